// Package placementtest builds policies, pods and workloads for tests.
package placementtest

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Namespace is the namespace of every object built here.
const Namespace = "test"

// Zone returns the name of the i-th zone: a, b, c and so on.
func Zone(i int) string { return string(rune('a' + i)) }

// Numbers parses "6/1/2".
func Numbers(text string) []int {
	var numbers []int
	for part := range strings.SplitSeq(text, "/") {
		n, err := strconv.Atoi(part)
		if err != nil {
			panic(err)
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// PolicyBuilder builds a policy.
type PolicyBuilder struct {
	*v1alpha1.TopologySchedulingPolicy
}

// Policy starts a policy with replicas such as "6/1/2" for the zones a, b and c. It selects the label app=name.
func Policy(name, replicas string) PolicyBuilder {
	b := PolicyBuilder{&v1alpha1.TopologySchedulingPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name}}}
	b.Spec.TopologyKey = corev1.LabelTopologyZone
	for i, n := range Numbers(replicas) {
		b.Spec.DeployPlacement = append(b.Spec.DeployPlacement, v1alpha1.Domain{Name: v1alpha1.DomainName(Zone(i)), Replicas: int32(n)})
	}
	return b.Selecting("app", name)
}

// Selecting replaces the selector with one label.
func (b PolicyBuilder) Selecting(key, value string) PolicyBuilder {
	b.Spec.LabelSelector = Selector(key, value)
	return b
}

// Selector selects one label.
func Selector(key, value string) *v1alpha1.LabelSelector {
	return &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{key: v1alpha1.LabelValue(value)}}
}

// Weights sets weights such as "6/1/2".
func (b PolicyBuilder) Weights(weights string) PolicyBuilder {
	for i, n := range Numbers(weights) {
		b.Spec.DeployPlacement[i].Weight = new(int32(n))
	}
	return b
}

// Capped makes each domain's replicas its maxReplicas.
func (b PolicyBuilder) Capped() PolicyBuilder {
	for i, domain := range b.Spec.DeployPlacement {
		b.Spec.DeployPlacement[i].MaxReplicas = new(domain.Replicas)
	}
	return b
}

// Fill sets the Fill strategy.
func (b PolicyBuilder) Fill() PolicyBuilder {
	b.Spec.ScheduleStrategy = v1alpha1.StrategyFill
	return b
}

// Fallback sets the fallback.
func (b PolicyBuilder) Fallback(after time.Duration, domains ...v1alpha1.DomainName) PolicyBuilder {
	b.Spec.Fallback = &v1alpha1.Fallback{After: &metav1.Duration{Duration: after}, Domains: domains}
	return b
}

// Edit makes any other change.
func (b PolicyBuilder) Edit(edit func(*v1alpha1.TopologySchedulingPolicySpec)) PolicyBuilder {
	edit(&b.Spec)
	return b
}

// Obj returns the policy.
func (b PolicyBuilder) Obj() *v1alpha1.TopologySchedulingPolicy { return b.TopologySchedulingPolicy }

// Compile returns the compiled policy.
func (b PolicyBuilder) Compile() *placement.Policy { return placement.Compile(b.Obj()) }

// Node returns a node in a zone, with the zone's name.
func Node(zone string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: map[string]string{corev1.LabelTopologyZone: zone}}}
}

// Revision returns a ReplicaSet of a Deployment whose pods have the label app=web.
func Revision(deployment string, number, desired int) *appsv1.ReplicaSet {
	name := fmt.Sprintf("%s-%d", deployment, number)
	rs := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
		Namespace: Namespace, Name: name, UID: types.UID(name),
		Annotations:     map[string]string{placement.RevisionAnnotation: strconv.Itoa(number), placement.DesiredReplicasAnnotation: strconv.Itoa(desired)},
		OwnerReferences: ControlledBy("apps/v1", "Deployment", deployment),
	}}
	rs.Spec.Template.Labels = map[string]string{"app": "web"}
	return rs
}

// ControlledBy returns the references to a controller whose UID is its name.
func ControlledBy(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
}

// Pod returns a pod with the label app=web. The node may be empty, and the ReplicaSet nil.
func Pod(name, node string, rs *appsv1.ReplicaSet) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name, UID: types.UID(name), Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{NodeName: node},
	}
	if rs != nil {
		pod.OwnerReferences = ControlledBy("apps/v1", placement.KindReplicaSet, rs.Name)
	}
	return pod
}

// Pods returns a ReplicaSet's pods in a shape such as "6/1/2", on the nodes of [Node].
func Pods(rs *appsv1.ReplicaSet, shape string) []*corev1.Pod {
	var pods []*corev1.Pod
	for zone, n := range Numbers(shape) {
		for i := range n {
			pods = append(pods, Pod(fmt.Sprintf("%s-%s%d", rs.Name, Zone(zone), i), Zone(zone), rs))
		}
	}
	return pods
}

// ZonalVolume returns a volume that can be used only in some zones.
func ZonalVolume(name string, zones ...string) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: zones}},
	}}}}
	return volume
}

// ReplicaSets is a [placement.Workloads].
type ReplicaSets []*appsv1.ReplicaSet

// ReplicaSet implements [placement.Workloads].
func (w ReplicaSets) ReplicaSet(_ string, owner placement.Owner) *appsv1.ReplicaSet {
	for _, rs := range w {
		if rs.UID == owner.UID {
			return rs
		}
	}
	return nil
}

// StatefulSet implements [placement.Workloads].
func (ReplicaSets) StatefulSet(string, placement.Owner) *appsv1.StatefulSet { return nil }

// Revisions implements [placement.Workloads].
func (w ReplicaSets) Revisions(controller types.UID) []*appsv1.ReplicaSet {
	var revisions []*appsv1.ReplicaSet
	for _, rs := range w {
		if ref := metav1.GetControllerOf(rs); ref != nil && ref.UID == controller {
			revisions = append(revisions, rs)
		}
	}
	return revisions
}

// ReadyNode returns a node that has long been Ready, with capacity for a number of pods.
func ReadyNode(name, zone string, pods int) *corev1.Node {
	node := Node(zone)
	node.Name, node.Labels[corev1.LabelHostname] = name, name
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(pods), resource.DecimalSI)}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return node
}

// Ready marks pods as Ready, and returns them.
func Ready(pods ...*corev1.Pod) []*corev1.Pod {
	for _, pod := range pods {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return pods
}

// ForCluster returns the policy as a cluster policy for all pods of the namespaces that have a label.
func (b PolicyBuilder) ForCluster(key, value string) *v1alpha1.ClusterTopologySchedulingPolicy {
	spec := v1alpha1.ClusterTopologySchedulingPolicySpec{NamespaceSelector: *Selector(key, value), TopologySchedulingPolicySpec: b.Spec}
	spec.LabelSelector = nil
	return &v1alpha1.ClusterTopologySchedulingPolicy{ObjectMeta: metav1.ObjectMeta{Name: b.Name}, Spec: spec}
}

// ByWorkload gives each workload its own slots.
func (b PolicyBuilder) ByWorkload() PolicyBuilder {
	b.Spec.CountBy = v1alpha1.CountByWorkload
	return b
}

// Unnamed drops the list of domains, so that they are discovered.
func (b PolicyBuilder) Unnamed() PolicyBuilder {
	b.Spec.DeployPlacement = nil
	return b
}

// Evacuation returns an evacuation of the nodes that have a label.
func Evacuation(key, value string) *v1alpha1.TopologyEvacuation {
	return &v1alpha1.TopologyEvacuation{ObjectMeta: metav1.ObjectMeta{Name: value}, Spec: v1alpha1.TopologyEvacuationSpec{NodeSelector: *Selector(key, value)}}
}
