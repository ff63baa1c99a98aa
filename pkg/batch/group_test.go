package batch

import (
	"fmt"
	"testing"

	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

func TestGrowing(t *testing.T) {
	for name, c := range map[string]struct {
		// minimums are the values that minMember takes in turn. With the last, the lost members go.
		minimums    []int
		bound, lost int
		// recorded is the transitionID of the condition Scheduled.
		recorded string
		want     bool
	}{
		"whole":                           {minimums: []int{3}, bound: 3},
		"never whole":                     {minimums: []int{3, 4}, bound: 2},
		"has lost a member":               {minimums: []int{3}, bound: 3, lost: 1},
		"raised":                          {minimums: []int{3, 5}, bound: 3, want: true},
		"raised twice":                    {minimums: []int{3, 5, 7}, bound: 3, want: true},
		"raised from 0":                   {minimums: []int{0, 5}, bound: 1, want: true},
		"raised and has lost a member":    {minimums: []int{3, 5}, bound: 3, lost: 1},
		"raised and has lost a spare one": {minimums: []int{3, 5}, bound: 4, lost: 1, want: true},
		"has reached the raised minimum":  {minimums: []int{2, 4}, bound: 4, lost: 1, recorded: "2"},
		"raised before a restart":         {minimums: []int{5}, bound: 3, recorded: "3", want: true},
		"a loss before a restart":         {minimums: []int{5}, bound: 2, recorded: "3"},
	} {
		r := NewIndex()
		for i := range c.bound {
			r.SetPod(nil, member(fmt.Sprint(i), "g", "n", 1))
		}
		for _, minimum := range c.minimums {
			object := podGroup("g", "q", minimum, 0, volcano.PodGroupUnknown).Object.(*volcano.PodGroup)
			object.Status.Conditions = []volcano.PodGroupCondition{{Reason: ReasonMinimumReached, TransitionID: c.recorded}}
			r.add(FromVolcano(object))
		}
		for i := range c.lost {
			r.SetPod(member(fmt.Sprint(i), "g", "n", 1), nil)
		}
		if got := r.named("g").Growing(); got != c.want {
			t.Errorf("%s: Growing is %t, want %t", name, got, c.want)
		}
	}
}
