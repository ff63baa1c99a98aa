package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyARelabelledNodeExcusesAMisplacedReplacement(t *testing.T) {
	// The node c is in each of some zones in turn. The policy wants every pod in b.
	for name, tc := range map[string]struct {
		zones          []string
		paused, moving bool
		want           int
	}{
		"just relabelled":           {zones: []string{"b", "a"}, moving: true, want: 1},
		"relabelled before a pause": {zones: []string{"b", "a"}, paused: true, moving: true},
		"never relabelled":          {zones: []string{"a"}, moving: true},
		"now in the right zone":     {zones: []string{"a", "b"}, moving: true},
		"no replacement":            {zones: []string{"b", "a"}},
	} {
		h := newHistory()
		h.app("web").shared = "web"
		for _, zone := range tc.zones {
			h.nodeChanged("c", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelTopologyZone: zone}}})
		}
		if tc.paused {
			h.pause()
		}
		if tc.moving {
			h.release("old-1")
		}
		if got := h.start("new", "c").excusedFailures("web"); got != tc.want {
			t.Errorf("%s: %d failures are excused, want %d", name, got, tc.want)
		}
	}
}
