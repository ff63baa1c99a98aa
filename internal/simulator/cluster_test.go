package simulator

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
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

func TestARebuiltClusterHasTheObjectsGivenAndLeavesTheOldOneAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, pods := map[string]*corev1.Node{}, map[string]*corev1.Pod{}
		cluster, version := NewCluster(nil, nil), 0
		nodeName, podName := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"p", "q", "r", "s", "t"})
		newPod := func(t *rapid.T) *corev1.Pod {
			version++
			pod := pt.Pod(podName.Draw(t, "pod"), rapid.OneOf(nodeName, rapid.Just("")).Draw(t, "on"), nil)
			pod.ResourceVersion = fmt.Sprint(version)
			pod.Status.Phase = rapid.SampledFrom([]corev1.PodPhase{corev1.PodRunning, corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed}).Draw(t, "phase")
			pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(version), resource.DecimalSI)},
			}}}
			return pod
		}
		t.Repeat(map[string]func(*rapid.T){
			"write a node": func(t *rapid.T) {
				version++
				node := pt.ReadyNode(nodeName.Draw(t, "node"), "a", 10)
				node.ResourceVersion, nodes[node.Name] = fmt.Sprint(version), node
			},
			"write a pod":   func(t *rapid.T) { pod := newPod(t); pods[pod.Name] = pod },
			"delete a node": func(t *rapid.T) { delete(nodes, nodeName.Draw(t, "node")) },
			"delete a pod":  func(t *rapid.T) { delete(pods, podName.Draw(t, "pod")) },
			"book":          func(t *rapid.T) { cluster = cluster.With(newPod(t), nodeName.Draw(t, "node")) },
			"move": func(t *rapid.T) {
				if pod := pods[podName.Draw(t, "pod")]; pod != nil {
					cluster = cluster.Without(pod).With(pod, nodeName.Draw(t, "node"))
				}
			},
			"vacate": func(t *rapid.T) {
				name := podName.Draw(t, "pod")
				cluster = cluster.WithoutAll(func(pod *corev1.Pod) bool { return pod.Name == name })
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
				cluster = old.Rebuilt(slices.Collect(maps.Values(nodes)), slices.Collect(maps.Values(pods)))
				if diff := cmp.Diff(want, contents(cluster)) + cmp.Diff(before, contents(old)); diff != "" {
					t.Fatal(diff)
				}
			},
		})
	})
}

func TestRebuildingSharesTheNodesThatDidNotChange(t *testing.T) {
	nodes := []*corev1.Node{pt.ReadyNode("a", "a", 10), pt.ReadyNode("b", "b", 10)}
	pods := []*corev1.Pod{pt.Pod("p", "a", nil), pt.Pod("q", "b", nil), pt.Pod("r", "b", nil)}
	old := NewCluster(nodes, pods)
	next := old.Rebuilt(nodes, pods[:2])
	if next.infos[0] != old.infos[0] {
		t.Error("node a was built again")
	}
	if kept := next.infos[1].GetPods(); !slices.Equal(kept, []fwk.PodInfo{old.infos[1].GetPods()[0]}) {
		t.Errorf("node b has %v, not the old entry of pod q", kept)
	}
}
