package nputopology

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

// chips is a bit set of a server's chips. On a server with rings, bits 0 to 3 are one ring, and bits 4 to 7 the other.
type chips uint16

const (
	maxChips = 16
	// allChips are all the chips of a server with rings.
	allChips chips = 0xff
)

var rings = [2]chips{0x0f, 0xf0}

// ringOrder maps a request's size to the numbers of free chips that its ring may have, best first.
// The best choice fills the ring, or leaves a number of chips that larger requests can use.
var ringOrder = map[int][]int{1: {1, 3, 2, 4}, 2: {2, 4, 3}, 4: {4}}

func fitsRings(size int) bool { return size == 8 || ringOrder[size] != nil }

func (c chips) count() int { return bits.OnesCount16(uint16(c)) }

// choose returns chips from one ring, or none if the request does not fit. A lower rank means a better ring.
func (c chips) choose(size int) (chosen chips, rank int) {
	if size == 8 && c == allChips {
		return c, 0
	}
	for rank, free := range ringOrder[size] {
		for _, ring := range rings {
			if left := c & ring; left.count() == free {
				return left.lowest(size), rank
			}
		}
	}
	return 0, 0
}

// chooseNeighbours chooses chips on a server without rings. It takes the fullest of the smallest
// aligned blocks that have enough free chips, because chips on one card or board have the fastest links.
func (c chips) chooseNeighbours(size int) chips {
	for width := 1; width <= maxChips; width *= 2 {
		var best chips
		for first := 0; first < maxChips; first += width {
			block := c & chips((1<<width-1)<<first)
			if block.count() >= size && (best == 0 || block.count() < best.count()) {
				best = block
			}
		}
		if best != 0 {
			return best.lowest(size)
		}
	}
	return 0
}

// lowest returns the n lowest-numbered chips. The set must have at least n.
func (c chips) lowest(n int) (chosen chips) {
	for range n {
		chip := c & -c
		chosen, c = chosen|chip, c&^chip
	}
	return chosen
}

// chipList is a list such as "Ascend910-0,Ascend910-5".
type chipList struct {
	chips
	// prefix is the part before each number, such as "Ascend910-".
	prefix string
}

// parseChips parses a chipList, and allows spaces and empty items. With an error, it also returns the chips that it could read.
func parseChips(text string) (list chipList, err error) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		cut := strings.LastIndexByte(item, '-') + 1
		prefix := item[:cut]
		number, numberErr := strconv.ParseUint(item[cut:], 10, 4)
		if cut < 2 || strings.ContainsAny(prefix, " ;") || numberErr != nil || (list.prefix != "" && list.prefix != prefix) {
			err = fmt.Errorf("%.40q is not a chip from 0 to 15, such as Ascend910-0", item)
			continue
		}
		list.chips, list.prefix = list.chips|1<<number, prefix
	}
	return list, err
}

// String lists the chips in ascending order.
func (l chipList) String() string {
	var items []string
	for chip := range maxChips {
		if l.chips&(1<<chip) != 0 {
			items = append(items, l.prefix+strconv.Itoa(chip))
		}
	}
	return strings.Join(items, ",")
}
