package main

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// relabel puts the node c in each of some zones in turn.
func (h *history) relabel(zones ...string) *history {
	for _, zone := range zones {
		h.nodeChanged("c", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: zone}}})
	}
	return h
}

func TestOnlyARelabelledNodeAndAFaultExcuseAMisplacedReplacement(t *testing.T) {
	// The policy wants every pod in zone b.
	web := func() *history {
		h := newHistory()
		h.app("web").shared = "web"
		return h
	}
	misled := func() *history { return web().fault().relabel("b", "a") }
	for name, test := range map[string]struct {
		history *history
		want    int
	}{
		"a surge":                                {misled().release("old-1"), 1},
		"an eviction":                            {misled().evict("old-1"), 1},
		"two binds after an eviction":            {misled().evict("old-1").start("other", "c"), 1},
		"two binds after a release":              {misled().release("old-1").start("other", "c"), 1},
		"a failure that status lacks at a pause": {misled().evict("old-1").start("other", "c").pause(), 0},
		"no move":                                {misled(), 0},
		"no fault":                               {web().relabel("b", "a").release("old-1"), 0},
		"a fault long ago":                       {misled().wait(faultLasts + time.Second).release("old-1"), 0},
		"relabelled before a pause":              {misled().pause().release("old-1"), 0},
		"never relabelled":                       {web().fault().relabel("a").release("old-1"), 0},
		"now in the right zone":                  {web().fault().relabel("a", "b").release("old-1"), 0},
	} {
		if got := test.history.start("new", "c").excusedFailures("web"); got != test.want {
			t.Errorf("%s: %d failures are excused, want %d", name, got, test.want)
		}
	}
}
