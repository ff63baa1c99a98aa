package topologypolicy

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestOnlyAReplacementInTheWrongPlaceFailsAMove(t *testing.T) {
	policy, rs := placement.Compile(pt.Policy("web", "1/1/1").Obj()), pt.Revision("web", 1, 3)
	for name, test := range map[string]struct {
		// nodes has a node for each pod, oldest first. The move was planned for node b.
		nodes      []string
		sameSecond bool
		// zones has the nodes that have been relabelled, or lost.
		zones map[string]string
		want  int
	}{
		"it fills the slot":                   {nodes: []string{"a", "c", "b"}},
		"it comes back":                       {nodes: []string{"c", "a", "a"}, want: 1},
		"it goes to no domain":                {nodes: []string{"a", "c", "x"}, want: 1},
		"another node is relabelled":          {nodes: []string{"a", "c", "b"}, zones: map[string]string{"c": "a"}},
		"another node joins its domain":       {nodes: []string{"a", "c", "b"}, zones: map[string]string{"c": "b"}},
		"the planned node is relabelled":      {nodes: []string{"a", "c", "b"}, zones: map[string]string{"b": "a"}},
		"its node is lost":                    {nodes: []string{"a", "c", "b"}, zones: map[string]string{"b": ""}},
		"any of the youngest may be at fault": {nodes: []string{"a", "a", "c"}, sameSecond: true, want: 2},
	} {
		t.Run(name, func(t *testing.T) {
			node := func(name string) *corev1.Node {
				if zone, changed := test.zones[name]; changed && zone == "" {
					return nil
				}
				return pt.Node(cmp.Or(test.zones[name], name))
			}
			var pods []*corev1.Pod
			for i, name := range test.nodes {
				pod := pt.Pod(fmt.Sprint("web-", i), name, rs)
				if !test.sameSecond {
					pod.CreationTimestamp = metav1.Unix(int64(i), 0)
				}
				pods = append(pods, pod)
			}
			d := policy.PodDistribution(pods, node, pt.ReplicaSets{rs}).Distribution
			if got := countStrayReplacements(d, pods, []v1alpha1.Move{{Node: "b"}}, node); got != test.want {
				t.Errorf("got %d, want %d", got, test.want)
			}
		})
	}
}

func TestProbesBackOffToOnceAnHour(t *testing.T) {
	args := &Args{}
	SetDefaults(args)
	for failures, want := range map[int32]time.Duration{1: 20 * time.Minute, 2: 30 * time.Minute, 3: 50 * time.Minute, 4: time.Hour, 1000: time.Hour} {
		if period := args.ProbeTimeout.Duration + probePause(args.ProbeTimeout.Duration, failures); period != want {
			t.Errorf("after %d failures, a probe starts %s after the last, want %s", failures, period, want)
		}
	}
}
