package plugin

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// sharedCluster is queues and gangs on a few nodes. An evicted pod waits again at once.
type sharedCluster struct {
	*batch.Index
	sizes      []int64
	guarantees map[string]int64
	gangs      []*batch.Group
}

func drawSharedCluster(t *rapid.T) sharedCluster {
	c := sharedCluster{Index: batch.NewIndex(), sizes: rapid.SliceOfN(rapid.Int64Range(2, 8), 1, 3).Draw(t, "nodes"), guarantees: map[string]int64{}}
	c.Reclaims = true
	for node := range clusterOf(c.sizes).Nodes() {
		c.SetNode(nil, node)
	}
	queues := []string{"a", "b", "c"}
	for _, name := range queues {
		spec := volcano.QueueSpec{Weight: rapid.Int32Range(1, 3).Draw(t, "weight")}
		c.guarantees[name] = rapid.SampledFrom([]int64{0, 0, 1, 2}).Draw(t, "guarantee")
		if c.guarantees[name] > 0 {
			spec.Guarantee.Resource = cpus(c.guarantees[name])
		}
		c.SetQueue(name, &volcano.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	}
	for i := range rapid.IntRange(2, 8).Draw(t, "gangs") {
		name, pods, size := fmt.Sprint("gang", i), rapid.IntRange(1, 4).Draw(t, "pods"), rapid.Int64Range(1, 3).Draw(t, "size")
		spec := batch.FromVolcano(&volcano.PodGroup{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Status: volcano.PodGroupStatus{Phase: volcano.PodGroupInqueue},
			Spec: volcano.PodGroupSpec{Queue: rapid.SampledFrom(queues).Draw(t, "queue"), MinMember: int32(rapid.IntRange(1, pods).Draw(t, "minimum"))},
		})
		c.SetPodGroup(spec.Key, spec)
		for index := range pods {
			c.SetPod(nil, memberOf(name, index, size, ""))
		}
		c.gangs = append(c.gangs, c.Group(spec.Key))
	}
	return c
}

// step starts a gang's next pods, if they fit or may reclaim. It tells whether it has.
func (c sharedCluster) step(t *rapid.T, p planner, g *batch.Group, mayReclaim bool) bool {
	if g.Count(batch.Waiting) == 0 {
		return false
	}
	var bound []*corev1.Pod
	for _, other := range c.gangs {
		bound = append(bound, other.Pods(batch.Bound)...)
	}
	pods := c.NextPods(g)[:max(g.Need(), 1)]
	r, cluster := request{pods: pods, need: len(pods)}.withShapes(), clusterOf(c.sizes, bound...)
	planned := p.place(t.Context(), cluster, r, nil, nil)
	var victims []*corev1.Pod
	if !planned.complete && mayReclaim {
		victims, planned = p.chooseReclaimed(t.Context(), r, cluster, loansFor(c.Index, g, pods))
	}
	if !planned.complete {
		if len(victims) > 0 {
			t.Fatalf("%s are evicted, and %s does not start", placements(victims), g.Key.Name)
		}
		return false
	}
	for _, victim := range victims {
		c.SetPod(victim, onNode(victim, ""))
	}
	for _, victim := range victims {
		gang := c.GroupOf(victim)
		switch queue := c.QueueOf(gang); {
		case queue == c.QueueOf(g):
			t.Fatalf("%s reclaims from its own queue", g.Key.Name)
		case gang.PartiallyBound():
			t.Fatalf("%s is left below its minimum", gang.Key.Name)
		case queue.Allocated[corev1.ResourceCPU] < 1000*c.guarantees[queue.Name]:
			t.Fatalf("queue %s is taken below its guarantee", queue.Name)
		}
	}
	for _, pod := range planned.pods {
		c.SetPod(onNode(pod, ""), pod)
	}
	if queue := c.QueueOf(g); len(victims) > 0 && queue.Allocated[corev1.ResourceCPU] > c.Shares()[queue][corev1.ResourceCPU] {
		t.Fatalf("queue %s has reclaimed more than its share", queue.Name)
	}
	return true
}

func TestReclaimEndsAndKeepsGangsAndGuarantees(t *testing.T) {
	p, reclaimed := newTestPlanner(t), 0
	rapid.Check(t, func(t *rapid.T) {
		c := drawSharedCluster(t)
		for _, g := range c.gangs { // The first to come borrow all that they can.
			for c.step(t, p, g, false) {
				continue
			}
		}
		for steps := 0; ; steps++ {
			ratios := c.ShareRatios()
			order := slices.SortedFunc(slices.Values(c.gangs), func(a, b *batch.Group) int { return c.SortKeyOf(a, ratios).Compare(c.SortKeyOf(b, ratios)) })
			if !slices.ContainsFunc(order, func(g *batch.Group) bool { return c.step(t, p, g, true) }) {
				return
			}
			reclaimed++
			if steps > 100 {
				t.Fatal("the queues take capacity from each other for ever")
			}
		}
	})
	if reclaimed == 0 {
		t.Error("no case reclaimed anything")
	}
}
