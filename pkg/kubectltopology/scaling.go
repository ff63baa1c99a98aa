package kubectltopology

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/kubectltopology/manifest"
	"github.com/super-scheduling/super-scheduling/pkg/kubectltopology/source"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// maxImagined is the most new pods that a plan finds nodes for, one by one.
const maxImagined = 5000

// scaling is a policy's members as they would be at a plan's size.
type scaling struct {
	live *placement.Survey
	// members are the pods as they are.
	members []*corev1.Pod
	size    int
	// pods are the members less those removed, and the created ones, which wait for a node.
	pods, removed []*corev1.Pod
	created       int
	// like is what a new pod would be like.
	like    *corev1.Pod
	sources moves.Sources
	// unknown says why the pods cannot be imagined, if they cannot.
	unknown string
}

func (p proposal) scale(c *source.Cluster, policies *placement.Policies, policy *placement.Policy) (*scaling, error) {
	s := &scaling{members: c.Members(policies, policy), sources: c}
	s.live, s.pods = policy.Survey(s.members, c.Node, c), s.members
	counted, workloads := s.live.Counted(), p.workloadsOf(policy, policies)
	if len(workloads) > 0 {
		s.like = podOf(workloads[0])
	} else if len(counted) > 0 {
		s.like = counted[0].Pod
	}
	if s.size = ptr.Deref(p.replicas, sizeWith(workloads, s.live)); s.size > maxPlanned {
		return nil, fmt.Errorf("policy %s would have %d pods, and a plan takes at most %d", policy.Name(), s.size, maxPlanned)
	}
	if s.like == nil && p.replicas == nil {
		s.size = fixedSlots(policy)
	}
	switch s.created = max(s.size-len(counted), 0); {
	case s.like == nil:
		s.created, s.unknown = 0, "No pod belongs to policy "+policy.Name()+". Add its workload to the files to check whether it would fit."
	case s.created > maxImagined:
		s.unknown = fmt.Sprintf("Room is checked for at most %d new pods.", maxImagined)
	case s.size != len(counted) || s.size != s.live.Size:
		s.resize(c, counted)
	}
	return s, nil
}

// resize removes pods in the order of a ReplicaSet's scale-in.
func (s *scaling) resize(c *source.Cluster, counted []placement.Member) {
	s.pods, s.sources = nil, sizeless{c}
	slots := s.live.SlotsOf(counted, c)
	position := func(m placement.Member) int {
		if ordinal, ok := placement.Ordinal(m.Pod, c); ok {
			return ordinal
		}
		if m.Domain == placement.Unplaced {
			return placement.Unlimited
		}
		return placement.FirstSlotCost - s.live.Policy.CostOf(slots[m.Pod])
	}
	slices.SortStableFunc(counted, func(a, b placement.Member) int { return cmp.Compare(position(a), position(b)) })
	for i, m := range counted {
		if i < s.size {
			s.pods = append(s.pods, m.Pod)
		} else {
			s.removed = append(s.removed, m.Pod)
		}
	}
	// As pods of one ReplicaSet, they are known to be alike, and the search ends at the first that fits nowhere.
	alike := []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: placement.KindReplicaSet, Name: "imagined", UID: "imagined", Controller: new(true)}}
	for i := range s.created {
		pod := imagine(s.like, i+1)
		pod.Name, pod.UID, pod.OwnerReferences = pod.Name+"."+s.live.Policy.Name(), pod.UID+"."+types.UID(s.live.Policy.Name()), alike
		s.pods = append(s.pods, pod)
	}
}

// sizeless hides what workloads ask for, so that a census goes by the pods alone.
type sizeless struct{ moves.Sources }

func (sizeless) ReplicaSet(string, placement.Owner) *appsv1.ReplicaSet   { return nil }
func (sizeless) StatefulSet(string, placement.Owner) *appsv1.StatefulSet { return nil }

// workloadsOf returns the workloads of the files whose pods would belong to a policy.
func (p proposal) workloadsOf(policy *placement.Policy, policies *placement.Policies) []*manifest.Workload {
	return slices.DeleteFunc(slices.Clone(p.Workloads), func(w *manifest.Workload) bool {
		own, _ := policies.Of(podOf(w))
		return own != policy
	})
}

func podOf(w *manifest.Workload) *corev1.Pod {
	template := w.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = w.Namespace
	coredefaults.SetObjectDefaults_Pod(pod)
	return pod
}

// sizeWith returns the number of pods once the workloads are applied. One that gives no replicas keeps those that it has.
func sizeWith(workloads []*manifest.Workload, live *placement.Survey) int {
	if len(workloads) == 0 {
		return live.Size
	}
	size, others := 0, live.Counted()
	for _, w := range workloads {
		has := len(others)
		if selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector); err == nil {
			others = slices.DeleteFunc(others, func(m placement.Member) bool { return selector.Matches(labels.Set(m.Pod.Labels)) })
		}
		size += max(int(ptr.Deref(w.Spec.Replicas, int32(max(has-len(others), 1)))), 0)
	}
	return size + len(others)
}

func fixedSlots(policy *placement.Policy) (slots int) {
	for _, domain := range policy.Domains {
		slots += domain.Fixed
	}
	return slots
}
