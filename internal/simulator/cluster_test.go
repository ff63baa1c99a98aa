package simulator

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"pgregory.net/rapid"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

func describe(node *corev1.Node, pods []*corev1.Pod, milliCPU int64) string {
	var versions []string
	for _, pod := range pods {
		versions = append(versions, pod.Name+"@"+pod.ResourceVersion)
	}
	slices.Sort(versions)
	return fmt.Sprint(node.Name, "@", node.ResourceVersion, versions, milliCPU)
}

func contents(c *Cluster) (lines []string) {
	for _, info := range c.infos {
		var pods []*corev1.Pod
		for _, pod := range info.GetPods() {
			pods = append(pods, pod.GetPod())
		}
		lines = append(lines, describe(c.Node(info.Node().Name), pods, info.GetRequested().GetMilliCPU()))
	}
	return lines
}

func TestACachedClusterHasTheInformersObjectsAndLeavesTheOldOneAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCachedCluster()
		nodes, pods := c.nodes, c.pods
		cluster, version := c.current(), 0
		nodeName, podName := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"p", "q", "r", "s", "t"})
		newPod := func(t *rapid.T) *corev1.Pod {
			version++
			pod := pt.Pod(podName.Draw(t, "pod"), rapid.OneOf(nodeName, rapid.Just("")).Draw(t, "on"), nil)
			pod.ResourceVersion = fmt.Sprint(version)
			pod.Status.Phase = rapid.SampledFrom([]corev1.PodPhase{corev1.PodRunning, corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed}).Draw(t, "phase")
			pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(version), resource.DecimalSI)},
			}}}
			if rapid.Bool().Draw(t, "repels") {
				pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{}}}}
			}
			return pod
		}
		t.Repeat(map[string]func(*rapid.T){
			"write a node": func(t *rapid.T) {
				version++
				node := pt.ReadyNode(nodeName.Draw(t, "node"), "a", 10)
				node.ResourceVersion, nodes[node.Name] = fmt.Sprint(version), node
				c.MarkChanged(node.Name)
			},
			"write a pod": func(t *rapid.T) {
				pod := newPod(t)
				c.deletePod(pod.Name)
				pods[pod.Name] = pod
				c.MarkChanged(pod.Spec.NodeName)
			},
			"delete a node": func(t *rapid.T) {
				name := nodeName.Draw(t, "node")
				delete(nodes, name)
				c.MarkChanged(name)
			},
			"delete a pod": func(t *rapid.T) { c.deletePod(podName.Draw(t, "pod")) },
			"book":         func(t *rapid.T) { cluster = cluster.With(newPod(t), nodeName.Draw(t, "node")) },
			"move": func(t *rapid.T) {
				if pod := pods[podName.Draw(t, "pod")]; pod != nil {
					cluster = cluster.Without(pod).With(pod, nodeName.Draw(t, "node"))
				}
			},
			"vacate": func(t *rapid.T) {
				name := podName.Draw(t, "pod")
				cluster = cluster.WithoutAll(func(pod *corev1.Pod) bool { return pod.Name == name })
			},
			"": func(t *rapid.T) {
				want := slices.DeleteFunc(slices.Clone(cluster.infos), func(info fwk.NodeInfo) bool { return len(info.GetPodsWithRequiredAntiAffinity()) == 0 })
				if got, _ := (&lister{cluster: cluster}).HavePodsWithRequiredAntiAffinityList(); !slices.Equal(got, want) {
					t.Fatalf("the nodes with anti-affinity are listed as %v, want %v", got, want)
				}
			},
			"rebuild": func(t *rapid.T) {
				var want []string
				for _, name := range slices.Sorted(maps.Keys(nodes)) {
					var here []*corev1.Pod
					var milliCPU int64
					for _, pod := range pods {
						if pod.Spec.NodeName == name && (pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodPending) {
							here, milliCPU = append(here, pod), milliCPU+pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
						}
					}
					want = append(want, describe(nodes[name], here, milliCPU))
				}
				old, before := cluster, contents(cluster)
				cluster = c.current()
				if diff := cmp.Diff(want, contents(cluster)) + cmp.Diff(before, contents(old)); diff != "" {
					t.Fatal(diff)
				}
			},
		})
	})
}

func TestACachedClusterSharesTheNodesThatDidNotChange(t *testing.T) {
	c := newCachedCluster()
	c.nodes["a"], c.nodes["b"] = pt.ReadyNode("a", "a", 10), pt.ReadyNode("b", "b", 10)
	c.pods["p"], c.pods["q"] = pt.Pod("p", "a", nil), pt.Pod("q", "b", nil)
	old := c.current()
	c.deletePod("q")
	next := c.current()
	if next.infos[0] != old.infos[0] {
		t.Error("node a was built again")
	}
	if left := next.infos[1].GetPods(); len(left) > 0 {
		t.Errorf("node b still has %v", left)
	}
}

// cachedCluster is a ClusterCache over maps, in place of informers.
type cachedCluster struct {
	*ClusterCache
	store cache.Indexer
	nodes map[string]*corev1.Node
	pods  map[string]*corev1.Pod
}

func newCachedCluster() *cachedCluster {
	c := &cachedCluster{store: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}}
	c.ClusterCache = &ClusterCache{nodes: corelisters.NewNodeLister(c.store), podsOn: func(node string) []*corev1.Pod {
		return slices.DeleteFunc(slices.Collect(maps.Values(c.pods)), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != node })
	}}
	return c
}

func (c *cachedCluster) deletePod(name string) {
	if pod := c.pods[name]; pod != nil {
		delete(c.pods, name)
		c.MarkChanged(pod.Spec.NodeName)
	}
}

func (c *cachedCluster) current() *Cluster {
	// An indexer without indexes cannot fail.
	_ = c.store.Replace(nil, "")
	for _, node := range c.nodes {
		_ = c.store.Add(node)
	}
	return c.Current()
}
