package nputopology

import (
	"slices"
	"testing"

	fwk "k8s.io/kube-scheduler/framework"
	"pgregory.net/rapid"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

func TestEveryChoiceOfChips(t *testing.T) {
	best := map[int][]int{1: {1, 3, 2, 4}, 2: {2, 4, 3}, 4: {4}}
	for set := range 256 {
		free := chips(set)
		for size, order := range best {
			chosen, _ := free.choose(size)
			i := slices.IndexFunc(order, func(n int) bool { return (free&0x0f).count() == n || (free&0xf0).count() == n })
			ring := rings[0]
			if chosen&ring == 0 {
				ring = rings[1]
			}
			if (i < 0) != (chosen == 0) || (i >= 0 && (chosen.count() != size || chosen&^(free&ring) != 0 || (free&ring).count() != order[i])) {
				t.Errorf("of %08b, a request for %d gets %08b", free, size, chosen)
			}
		}
		if chosen, _ := free.choose(8); (chosen == allChips) != (free == allChips) || (chosen != 0 && chosen != allChips) {
			t.Errorf("of %08b, a request for 8 gets %08b", free, chosen)
		}
	}
}

func TestAServerWithoutRingsGivesAnyFreeChips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		free, size := chips(rapid.Uint16().Draw(t, "free")), rapid.IntRange(1, maxChips).Draw(t, "size")
		chosen := free.chooseNeighbours(size)
		if (free.count() < size && chosen != 0) || (free.count() >= size && (chosen.count() != size || chosen&^free != 0)) {
			t.Fatalf("of %016b, a request for %d gets %016b", free, size, chosen)
		}
		if oneBoard := max((free&0xff).count(), (free>>8).count()) >= size; oneBoard && chosen&0xff != 0 && chosen>>8 != 0 {
			t.Fatalf("of %016b, a request for %d gets %016b, from both boards", free, size, chosen)
		}
	})
}

func TestServersInOrderOfScore(t *testing.T) {
	// For one chip: more healthy chips, then the better ring, then fewer free chips.
	rawScore := func(healthy int, free chips, size int) int64 {
		return server{chipList: chipList{chips: free}, hasRings: true}.rawScore(healthy, demand{size: size})
	}
	rawScores := []int64{rawScore(8, 0x01, 1), rawScore(8, 0xf1, 1), rawScore(8, 0x07, 1), rawScore(8, 0x03, 1), rawScore(8, 0x0f, 1), rawScore(8, 0xff, 1), rawScore(7, 0x01, 1)}
	var nodes fwk.NodeScoreList
	for _, raw := range rawScores {
		nodes = append(nodes, fwk.NodeScore{Score: raw})
	}
	if status := (NPUTopology{}).NormalizeScore(t.Context(), nil, nil, nodes); !status.IsSuccess() {
		t.Fatal(status)
	}
	var scores []int64
	for _, node := range nodes {
		scores = append(scores, node.Score)
	}
	if scores[0] != 100 || scores[1] > 50 || !slices.IsSortedFunc(scores, func(a, b int64) int { return int(b - a) }) || len(slices.Compact(scores)) != len(rawScores) {
		t.Errorf("the raw scores %v score %v", rawScores, scores)
	}
}

func TestAListReadsBackAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := chipList{chips(rapid.Uint16Min(1).Draw(t, "chips")), rapid.SampledFrom([]string{"Ascend910-", "NPU-"}).Draw(t, "prefix")}
		if got, err := parseChips(" " + want.String() + ",\r\n"); err != nil || got != want {
			t.Fatalf("%s reads as %v, %v", want, got, err)
		}
	})
}

func TestMalformedLists(t *testing.T) {
	for _, text := range []string{"0,1", "-1", "Ascend910-16", "Ascend910-+1", "Ascend910-", "Ascend910-0,NPU-1", "Ascend910-0;Ascend910-1,Ascend910-2"} {
		if list, err := parseChips(text); err == nil {
			t.Errorf("%q reads as %s", text, list)
		}
	}
}

func FuzzChipList(f *testing.F) {
	f.Add("Ascend910-0, Ascend910-5")
	f.Fuzz(func(t *testing.T, text string) {
		if list, err := parseChips(text); err == nil {
			if again, err := parseChips(list.String()); err != nil || again != list {
				t.Errorf("%q is written as %q, which reads as %v, %v", text, list, again, err)
			}
		}
	})
}
