package nputopology

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// chips is a set of a server's eight chips. The low four bits are one ring, and the high four the other.
type chips uint8

const allChips chips = 0xff

var rings = [2]chips{0x0f, 0xf0}

// ringOrder has for each size of request the numbers of free chips that its ring may have, best first.
// The best leaves the ring full, or with a number that the larger requests can use.
var ringOrder = map[int][]int{1: {1, 3, 2, 4}, 2: {2, 4, 3}, 4: {4}}

func validSize(size int64) bool { return size == 8 || (size < 8 && ringOrder[int(size)] != nil) }

func (c chips) count() int { return bits.OnesCount8(uint8(c)) }

// choose returns the chips for a request, or none, and how good their ring is: the lower the better.
func (c chips) choose(size int) (chosen chips, rank int) {
	if size == 8 && c == allChips {
		return c, 0
	}
	for rank, free := range ringOrder[size] {
		for _, ring := range rings {
			if left := c & ring; left.count() == free {
				for chosen.count() < size {
					lowest := left & -left
					chosen, left = chosen|lowest, left&^lowest
				}
				return chosen, rank
			}
		}
	}
	return 0, 0
}

func (c chips) fits(size int) bool {
	chosen, _ := c.choose(size)
	return chosen != 0
}

// chipList is a list such as "Ascend910-0,Ascend910-5".
type chipList struct {
	chips
	// prefix is the part before each number, such as "Ascend910-".
	prefix string
}

// parseChips allows spaces and empty items. With an error it returns the chips that it could read.
func parseChips(text string) (list chipList, err error) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		cut := strings.LastIndexByte(item, '-') + 1
		prefix, number := item[:cut], item[cut:]
		if cut < 2 || strings.ContainsAny(prefix, " ;") || len(number) != 1 || number[0] < '0' || number[0] > '7' || (list.prefix != "" && list.prefix != prefix) {
			// The scheduler takes messages for formats.
			err = fmt.Errorf("%.40q is not a chip from 0 to 7, such as Ascend910-0", item)
			continue
		}
		list.chips, list.prefix = list.chips|1<<(number[0]-'0'), prefix
	}
	return list, err
}

// String is in ascending order.
func (l chipList) String() string {
	var items []string
	for chip := range 8 {
		if l.chips&(1<<chip) != 0 {
			items = append(items, l.prefix+strconv.Itoa(chip))
		}
	}
	return strings.Join(items, ",")
}

// merit orders the servers that can take a request: more healthy chips, then the better ring, then fewer free chips. The higher the better.
func merit(healthy int, free chips, size int) int64 {
	_, rank := free.choose(size)
	return int64(min(healthy, 8)*100 + (3-rank)*10 + 8 - free.count())
}

// spreadMerits turns merits into scores from 0 to 100. The best is far ahead of the next, so that the other plugins only break ties.
func spreadMerits(merits []int64) []int64 {
	distinct := slices.Compact(slices.Sorted(slices.Values(merits)))
	scores := make([]int64, len(merits))
	for i, m := range merits {
		at, _ := slices.BinarySearch(distinct, m)
		if scores[i] = 100; at < len(distinct)-1 {
			scores[i] = int64(50 * (at + 1) / len(distinct))
		}
	}
	return scores
}
