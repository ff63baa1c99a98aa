package integration

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

const (
	// coveredLabel on a namespace names the world whose cluster policies select it.
	coveredLabel = "example.com/covered-by"
	capacityType = "karpenter.sh/capacity-type"
)

// cover makes the world's cluster policies select a namespace.
func (w *world) cover(other *world) {
	w.Helper()
	edit(other, other.namespace, func(namespace *corev1.Namespace) {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, coveredLabel, w.namespace)
	})
}

// clusterPolicy creates one for the world's namespace, and returns when it applies to new pods. It is named after that namespace.
func (w *world) clusterPolicy(b pt.PolicyBuilder) {
	w.Helper()
	w.cover(w)
	object := b.ForCluster(coveredLabel, w.namespace)
	object.Name = w.namespace
	w.createGlobal(object)
	w.awaitGate(w)
}

// awaitGate waits until admission knows that a cluster policy covers a namespace.
func (w *world) awaitGate(covered *world) {
	w.Helper()
	pod := barePod("probe", "none")
	pod.Namespace, pod.OwnerReferences = covered.namespace, pt.ControlledBy("apps/v1", placement.KindReplicaSet, "probe")
	w.awaitGateFor(pod)
}

func (w *world) clusterStatus() v1alpha1.TopologySchedulingPolicyStatus {
	w.Helper()
	object := &v1alpha1.ClusterTopologySchedulingPolicy{}
	w.must(cluster.Get(w.Context(), client.ObjectKey{Name: w.namespace}, object))
	return object.Status
}

// expectInShape waits for the world's cluster policy to have a number of workloads and of Ready pods, all in shape and at rest.
func (w *world) expectInShape(workloads, pods int) (status v1alpha1.TopologySchedulingPolicyStatus) {
	w.Helper()
	// Many workloads take longer than one. The wait starts again whenever one more is in shape.
	for best, done := int32(-1), false; !done; best = status.Workloads.InShape {
		w.eventually(func() error {
			status = w.clusterStatus()
			ready := 0
			for _, domain := range status.Placement {
				ready += int(domain.Ready)
			}
			if counted := status.Workloads; counted != nil {
				done = int(counted.Total) == workloads && counted.InShape == counted.Total && ready == pods && len(status.Moves) == 0 && status.Older+status.Released == 0
				if done || counted.InShape > best {
					return nil
				}
			}
			return fmt.Errorf("%d pods are Ready, and the status is %+v with %+v", ready, status, status.Workloads)
		})
	}
	return status
}

// shapes returns the shape of each workload.
func (w *world) shapes() map[string]string {
	w.Helper()
	domainOf, counts := w.domainOfNodes(), map[string][]int{}
	for _, pod := range w.pods("workload") {
		name := pod.Labels["workload"]
		if counts[name] == nil {
			counts[name] = make([]int, len(w.domains.Values))
		}
		if d := slices.Index(w.domains.Values, domainOf[pod.Spec.NodeName]); d >= 0 {
			counts[name][d]++
		}
	}
	shapes := map[string]string{}
	for name, pods := range counts {
		shapes[name] = strings.ReplaceAll(strings.Trim(fmt.Sprint(pods), "[]"), " ", "/")
	}
	return shapes
}

// expectShapes wants a number of workloads, each with the same shape.
func (w *world) expectShapes(workloads int, want string) {
	w.Helper()
	shapes := w.shapes()
	if len(shapes) != workloads || slices.ContainsFunc(slices.Collect(maps.Values(shapes)), func(shape string) bool { return shape != want }) {
		w.Errorf("got %v, want %d workloads of %s", shapes, workloads, want)
	}
}

// deployMany creates Deployments named prefix0, prefix1 and so on.
func (w *world) deployMany(prefix string, count, replicas int, edits ...templateEdit) {
	w.Helper()
	for i := range count {
		w.create(deployment(fmt.Sprint(prefix, i), replicas, edits...))
	}
}

func (w *world) expectReady(pods int) {
	w.Helper()
	w.eventually(func() error { return all(atLeastReady(pods), atMost(pods))(byName(w.pods(web))) })
}

// byCapacityType adds a spot node and an on-demand node to each zone.
func (w *world) byCapacityType() {
	w.Helper()
	for _, zone := range kube.Zones.Values {
		for _, kind := range []string{"spot", "on-demand"} {
			w.addNodes(zone+"-"+kind, 1, map[string]string{corev1.LabelTopologyZone: zone, capacityType: kind})
		}
	}
}

// spotSplit gives spot and on-demand nodes weights such as "2/1".
func spotSplit(name, weights string) pt.PolicyBuilder {
	return pt.Policy(name, "0/0").Weights(weights).Edit(func(spec *v1alpha1.TopologySchedulingPolicySpec) {
		spec.TopologyKey, spec.DeployPlacement[0].Name, spec.DeployPlacement[1].Name = capacityType, "spot", "on-demand"
	})
}

// zonesOn returns the shape by zone of the pods of a selector that are on one capacity type.
func (w *world) zonesOn(kind, selector string) string {
	w.Helper()
	var counts []string
	for _, zone := range kube.Zones.Values {
		pods := slices.DeleteFunc(w.pods(selector), func(pod corev1.Pod) bool { return pod.Spec.NodeName != w.nodeName(zone+"-"+kind, 0) })
		counts = append(counts, strconv.Itoa(len(pods)))
	}
	return strings.Join(counts, "/")
}

func selectingNodes(key, value string) templateEdit {
	return func(t *corev1.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{key: value} }
}
