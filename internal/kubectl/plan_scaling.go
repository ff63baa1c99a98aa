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

// maxImagined is the most new pods that a plan finds nodes for, one by one.
const maxImagined = 5000

// scaling is a policy's members as they would be once every workload has its size and its newest template.
type scaling struct {
	live *placement.PodDistribution
	// members are the pods as they are.
	members   []*corev1.Pod
	workloads []*workload
	size      int
	// pods are the members that stay, and new ones, which wait for a node. The other members are gone.
	pods, gone []*corev1.Pod
	// replaced counts the pods that rollouts exchange for new ones. They are in neither of the other two.
	created, removed, replaced int
	sources                    placement.Sources
	// unknown says why the outcome cannot be told, if it cannot.
	unknown string
}

// workload is one of a policy's workloads, from the files or from the cluster.
type workload struct {
	size int
	// like is what its new pods are like.
	like *corev1.Pod
	// current are its members that have the template which it ends with.
	current []placement.MatchingPod
}

func (p proposal) scale(c *source.Cluster, policies *placement.Policies, policy *placement.Policy) (*scaling, error) {
	s := &scaling{members: c.Members(policies, policy), sources: sizeless{c}}
	s.live = policy.PodDistribution(s.members, c.Node, c)
	s.workloads = p.workloadsOf(c, policies, s.live)
	switch {
	case len(s.workloads) == 0:
		s.size = ptr.Deref(p.replicas, cmp.Or(s.live.Size, fixedSlots(policy)))
		s.unknown = "No pod would belong to policy " + policy.Name() + ". Check its labelSelector, or add its workload to the files."
		return s, nil
	case p.replicas != nil && len(s.workloads) > 1:
		return nil, fmt.Errorf("policy %s has %d workloads: give their replicas in the files, and leave out --replicas", policy.Name(), len(s.workloads))
	case p.replicas != nil:
		s.workloads[0].size = *p.replicas
	}
	added, staying := 0, 0
	for _, w := range s.workloads {
		s.size, added, staying = s.size+w.size, added+max(w.size-len(w.current), 0), staying+len(w.current)
	}
	if s.size > maxPlanned {
		return nil, fmt.Errorf("policy %s would have %d pods, and a plan takes at most %d", policy.Name(), s.size, maxPlanned)
	}
	s.replaced = min(len(s.members)-staying, added)
	s.created, s.removed = added-s.replaced, len(s.members)+added-s.size-s.replaced
	switch {
	case added > maxImagined:
		s.unknown = fmt.Sprintf("Room is checked for at most %d new pods.", maxImagined)
	case staying+added > s.size && policy.Object.Spec.ScaleIn == v1alpha1.ScaleInUnmanaged:
		s.unknown = "With scaleIn: Unmanaged, Kubernetes chooses which pods go, and the descheduler then moves as many as it must."
	default:
		s.resize(c)
	}
	return s, nil
}

// resize removes pods in the order of a scale-in.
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
		// As pods of one ReplicaSet, they are known to be alike, and the search ends at the first that fits nowhere.
		owner := fmt.Sprintf("%s.%d", policy.Name(), i)
		for number := len(w.current); number < w.size; number++ {
			pod := imagine(w.like, fmt.Sprintf("%06d.%s", number, owner))
			pod.CreationTimestamp = metav1.Now()
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: placement.KindReplicaSet, Name: owner, UID: types.UID(owner), Controller: new(true)}}
			s.pods = append(s.pods, pod)
		}
	}
	s.gone = slices.DeleteFunc(slices.Clone(s.members), func(pod *corev1.Pod) bool { return stays[pod] })
}

// sizeless hides what workloads ask for, so that a census goes by the pods alone.
type sizeless struct{ placement.Sources }

func (sizeless) ReplicaSet(string, placement.Owner) *appsv1.ReplicaSet { return nil }

// StatefulSet keeps the first ordinal, by which pods find their slots.
func (s sizeless) StatefulSet(namespace string, owner placement.Owner) *appsv1.StatefulSet {
	if set := s.Sources.StatefulSet(namespace, owner); set != nil {
		return &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: new(int32), Ordinals: set.Spec.Ordinals}}
	}
	return nil
}

// workloadsOf returns the files' workloads whose pods would belong to a policy, and then the cluster's others.
func (p proposal) workloadsOf(c *source.Cluster, policies *placement.Policies, live *placement.PodDistribution) (all []*workload) {
	var owners []placement.Owner
	byOwner := map[placement.Owner]*workload{}
	for _, m := range live.Counted() {
		if byOwner[m.Owner] == nil {
			owners, byOwner[m.Owner] = append(owners, m.Owner), &workload{like: m.Pod}
		}
		w := byOwner[m.Owner]
		w.current = append(w.current, m)
		if asks, template := asksOf(c, m); template != nil && live.Policy.Selects(template.Labels) {
			w.size = asks
		} else {
			w.size++
		}
	}
	for _, written := range p.Workloads {
		w := &workload{size: 1, like: podOf(written)}
		selector, err := metav1.LabelSelectorAsSelector(written.Spec.Selector)
		if own, _ := policies.Of(w.like); own != live.Policy || err != nil {
			continue
		}
		for _, owner := range owners {
			if running := byOwner[owner]; running != nil && selector.Matches(labels.Set(running.like.Labels)) {
				if _, template := asksOf(c, running.current[0]); template != nil && sameTemplate(written.Spec.Template, template) {
					w.current = running.current
				}
				w.size, byOwner[owner] = running.size, nil
			}
		}
		w.size, all = max(int(ptr.Deref(written.Spec.Replicas, int32(w.size))), 0), append(all, w)
	}
	for _, owner := range owners {
		if byOwner[owner] != nil {
			all = append(all, byOwner[owner])
		}
	}
	return all
}

// asksOf returns the size and the template of a member's workload. The template is nil if that is not known.
func asksOf(c *source.Cluster, m placement.MatchingPod) (int, *corev1.PodTemplateSpec) {
	if rs := c.ReplicaSet(m.Pod.Namespace, m.Owner); rs != nil {
		return placement.AsksFor(rs), &rs.Spec.Template
	}
	if set := c.StatefulSet(m.Pod.Namespace, m.Owner); set != nil {
		return int(ptr.Deref(set.Spec.Replicas, 1)), &set.Spec.Template
	}
	return 0, nil
}

// sameTemplate tells whether applying a template starts no rollout. Annotations that a file lacks, such as that of a restart, stay.
func sameTemplate(written corev1.PodTemplateSpec, stored *corev1.PodTemplateSpec) bool {
	defaulted := &corev1.PodTemplate{Template: *written.DeepCopy()}
	coredefaults.SetObjectDefaults_PodTemplate(defaulted)
	spec, storedLabels := &defaulted.Template.Spec, maps.Clone(stored.Labels)
	spec.DeprecatedServiceAccount = stored.Spec.DeprecatedServiceAccount
	delete(storedLabels, appsv1.DefaultDeploymentUniqueLabelKey)
	return equality.Semantic.DeepEqual(spec, &stored.Spec) && maps.Equal(written.Labels, storedLabels) &&
		equality.Semantic.DeepDerivative(written.Annotations, stored.Annotations)
}

func podOf(w *manifest.Workload) *corev1.Pod {
	template := w.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = w.Namespace
	coredefaults.SetObjectDefaults_Pod(pod)
	return pod
}

func fixedSlots(policy *placement.Policy) (slots int) {
	for _, domain := range policy.Domains {
		slots += domain.Fixed
	}
	return slots
}

// imagine returns a new pod like another. It has no claims: a new pod of a StatefulSet gets others.
func imagine(like *corev1.Pod, name string) *corev1.Pod {
	like = placement.Unassigned(like)
	pod := &corev1.Pod{Spec: like.Spec}
	pod.Namespace, pod.Labels, pod.Annotations, pod.OwnerReferences = like.Namespace, like.Labels, like.Annotations, like.OwnerReferences
	pod.Name = "imagined." + name
	pod.UID, pod.Spec.NodeName, pod.Spec.ResourceClaims = types.UID(pod.Name), "", nil
	pod.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	return pod
}
