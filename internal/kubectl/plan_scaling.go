package kubectl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/manifest"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// maxSimulatedPods is the most new pods that a plan finds nodes for, one by one.
const maxSimulatedPods = 5000

// scaling describes a policy's pods once every workload has its planned size and its newest template.
type scaling struct {
	live *placement.PodDistribution
	// matching are the policy's pods as they are now.
	matching  []*corev1.Pod
	workloads []*workload
	size      int
	// pods are the matching pods that stay, and the simulated new ones, which have no node yet. gone are the other matching pods.
	pods, gone []*corev1.Pod
	// replaced counts the pods that rollouts replace. They count as neither created nor removed.
	created, removed, replaced int
	// unknown says why the outcome cannot be predicted, if it cannot.
	unknown string
}

// workload is one of a policy's workloads, from the files or from the cluster.
type workload struct {
	size int
	// example is the model for the workload's new pods.
	example *corev1.Pod
	// current are the workload's pods that already have the planned template.
	current []placement.MatchingPod
}

func tooManyForReplicas(policy *placement.Policy, workloads int) error {
	return fmt.Errorf("policy %s has %d workloads: give their replicas in the files, and leave out --replicas", policy.Name(), workloads)
}

// scale plans the size of a group's workloads. written are those in the files, and replicas may be nil.
func scale(c *source.Cluster, group *placement.Group, written []*manifest.Workload, replicas *int) (*scaling, error) {
	policy, s := group.Policy, &scaling{matching: group.Pods}
	s.live = policy.PodDistribution(s.matching, c.Node, c)
	s.workloads = workloadsOf(c, written, s.live)
	switch {
	case len(s.workloads) == 0:
		s.size = ptr.Deref(replicas, cmp.Or(s.live.Size, fixedSlots(policy)))
		s.unknown = "No pod would belong to policy " + policy.Name() + ". Check its labelSelector, or add its workload to the files."
		return s, nil
	case replicas != nil && len(s.workloads) > 1:
		return nil, tooManyForReplicas(policy, len(s.workloads))
	case replicas != nil:
		s.workloads[0].size = *replicas
	}
	added, staying := 0, 0
	for _, w := range s.workloads {
		s.size, added, staying = s.size+w.size, added+max(w.size-len(w.current), 0), staying+len(w.current)
	}
	if s.size > maxPlannedPods {
		return nil, fmt.Errorf("policy %s would have %d pods, and a plan takes at most %d", policy.Name(), s.size, maxPlannedPods)
	}
	s.replaced = min(len(s.matching)-staying, added)
	s.created, s.removed = added-s.replaced, len(s.matching)+added-s.size-s.replaced
	switch {
	case added > maxSimulatedPods:
		s.unknown = fmt.Sprintf("Capacity is checked for at most %d new pods.", maxSimulatedPods)
	case staying+added > s.size && policy.Object.Spec.ScaleIn == v1alpha1.ScaleInUnmanaged:
		s.unknown = "With scaleIn: Unmanaged, Kubernetes chooses which pods go, and the descheduler then moves as many as it must."
	default:
		s.resize(c)
	}
	return s, nil
}

// resize drops surplus pods in scale-in order, and simulates the missing ones.
func (s *scaling) resize(c *source.Cluster) {
	policy := s.live.Policy
	slots := s.live.SlotsOf(s.live.Counted(), c)
	position := func(m placement.MatchingPod) int {
		if ordinal, ok := placement.Ordinal(m.Pod, c); ok {
			return ordinal
		}
		if m.Domain == placement.Unplaced {
			return placement.Unlimited
		}
		return placement.FirstSlotCost - policy.CostOf(slots[m.Pod])
	}
	stays := map[*corev1.Pod]bool{}
	for i, w := range s.workloads {
		slices.SortStableFunc(w.current, func(a, b placement.MatchingPod) int { return cmp.Compare(position(a), position(b)) })
		for _, m := range w.current[:min(w.size, len(w.current))] {
			s.pods, stays[m.Pod] = append(s.pods, m.Pod), true
		}
		// A common ReplicaSet marks the new pods as identical, so the search for nodes stops at the first that does not fit.
		owner := fmt.Sprintf("%s.%d", policy.Key(), i)
		for number := len(w.current); number < w.size; number++ {
			pod := simulatedPod(w.example, fmt.Sprintf("%06d.%s", number, owner))
			pod.CreationTimestamp = metav1.Now()
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: placement.KindReplicaSet, Name: owner, UID: types.UID(owner), Controller: new(true)}}
			s.pods = append(s.pods, pod)
		}
	}
	s.gone = slices.DeleteFunc(slices.Clone(s.matching), func(pod *corev1.Pod) bool { return stays[pod] })
}

// withoutReplicas hides the workloads' replica counts, so that a distribution is sized by its pods alone.
type withoutReplicas struct{ placement.Sources }

func (withoutReplicas) ReplicaSet(string, placement.Owner) *appsv1.ReplicaSet { return nil }

// StatefulSet keeps the start ordinal, which determines each pod's slot.
func (s withoutReplicas) StatefulSet(namespace string, owner placement.Owner) *appsv1.StatefulSet {
	if set := s.Sources.StatefulSet(namespace, owner); set != nil {
		return &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: new(int32), Ordinals: set.Spec.Ordinals}}
	}
	return nil
}

// workloadsOf returns a group's workloads: those in the files, and then the cluster's others.
func workloadsOf(c *source.Cluster, inFiles []*manifest.Workload, live *placement.PodDistribution) (all []*workload) {
	var inCluster []*workload
	byOwner := map[placement.Owner]*workload{}
	for _, m := range live.Counted() {
		if byOwner[m.Owner] == nil {
			byOwner[m.Owner] = &workload{example: m.Pod}
			inCluster = append(inCluster, byOwner[m.Owner])
		}
		w := byOwner[m.Owner]
		w.current = append(w.current, m)
		if replicas, template := ownerSpec(c, m); template != nil && live.Policy.Selects(template.Labels) {
			w.size = replicas
		} else {
			w.size++
		}
	}
	for _, written := range inFiles {
		w := &workload{size: 1, example: podOf(written)}
		selector, err := metav1.LabelSelectorAsSelector(written.Spec.Selector)
		if err != nil {
			continue
		}
		selected := func(running *workload) bool { return selector.Matches(labels.Set(running.example.Labels)) }
		for _, running := range inCluster {
			if selected(running) {
				if _, template := ownerSpec(c, running.current[0]); template != nil && sameTemplate(written.Spec.Template, template) {
					w.current = running.current
				}
				w.size = running.size
			}
		}
		inCluster = slices.DeleteFunc(inCluster, selected)
		w.size, all = max(int(ptr.Deref(written.Spec.Replicas, int32(w.size))), 0), append(all, w)
	}
	return append(all, inCluster...)
}

// ownerSpec returns the replicas and the template of a pod's workload. The template is nil if the workload is unknown.
func ownerSpec(c *source.Cluster, m placement.MatchingPod) (int, *corev1.PodTemplateSpec) {
	if rs := c.ReplicaSet(m.Pod.Namespace, m.Owner); rs != nil {
		return placement.DesiredReplicas(rs), &rs.Spec.Template
	}
	if set := c.StatefulSet(m.Pod.Namespace, m.Owner); set != nil {
		return int(ptr.Deref(set.Spec.Replicas, 1)), &set.Spec.Template
	}
	return 0, nil
}

// sameTemplate reports whether applying a template would start no rollout. Stored annotations that the file lacks, such as restartedAt,
// survive an apply and so are ignored.
func sameTemplate(written corev1.PodTemplateSpec, stored *corev1.PodTemplateSpec) bool {
	defaulted := &corev1.PodTemplate{Template: *written.DeepCopy()}
	coredefaults.SetObjectDefaults_PodTemplate(defaulted)
	spec, storedLabels := &defaulted.Template.Spec, maps.Clone(stored.Labels)
	spec.DeprecatedServiceAccount = stored.Spec.DeprecatedServiceAccount
	delete(storedLabels, appsv1.DefaultDeploymentUniqueLabelKey)
	return equality.Semantic.DeepEqual(spec, &stored.Spec) && maps.Equal(written.Labels, storedLabels) &&
		equality.Semantic.DeepDerivative(written.Annotations, stored.Annotations)
}

// podOf returns a pod as a workload's controller would create it. Policies tell its workload by its owner.
func podOf(w *manifest.Workload) *corev1.Pod {
	template := w.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: w.Kind, Name: w.Name, UID: types.UID(w.Namespace + "/" + w.Kind + "/" + w.Name), Controller: new(true)}
	if w.Kind == placement.KindDeployment {
		const hash = "planned"
		owner.Kind, owner.Name = placement.KindReplicaSet, w.Name+"-"+hash
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	}
	pod.Namespace, pod.OwnerReferences = w.Namespace, []metav1.OwnerReference{owner}
	coredefaults.SetObjectDefaults_Pod(pod)
	return pod
}

func fixedSlots(policy *placement.Policy) (slots int) {
	for _, domain := range policy.Domains {
		slots += domain.Fixed
	}
	return slots
}

// simulatedPod returns a new, unassigned pod like another. It has no PVCs or ResourceClaims, because a new pod would get its own.
func simulatedPod(example *corev1.Pod, name string) *corev1.Pod {
	example = placement.Unassigned(example)
	pod := &corev1.Pod{Spec: example.Spec}
	pod.Namespace, pod.Labels, pod.Annotations, pod.OwnerReferences = example.Namespace, example.Labels, example.Annotations, example.OwnerReferences
	pod.Name = "simulated." + name
	pod.UID, pod.Spec.NodeName, pod.Spec.ResourceClaims = types.UID(pod.Name), "", nil
	pod.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	return pod
}
