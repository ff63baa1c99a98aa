package placement

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Assignment is a domain as it is written into a pod.
type Assignment struct {
	Domain string
	// Affinity is appended to each term of the pod's required node affinity.
	Affinity Requirements
	Time     time.Time
}

// IsGated tells whether a pod has our scheduling gate.
func IsGated(pod *corev1.Pod) bool { return slices.ContainsFunc(pod.Spec.SchedulingGates, isOurGate) }

func isOurGate(gate corev1.PodSchedulingGate) bool { return gate.Name == v1alpha1.SchedulingGate }

// WaitsForController tells whether a pod is gated only because the controller has not processed it yet.
func WaitsForController(pod *corev1.Pod) bool {
	waitingFor := v1alpha1.WaitingFor(pod.Labels[v1alpha1.WaitingForLabel])
	return IsGated(pod) && (waitingFor == "" || waitingFor == v1alpha1.WaitingForController ||
		(waitingFor == v1alpha1.WaitingForOtherGates && len(pod.Spec.SchedulingGates) == 1))
}

// IsAssigned tells whether a pod has been assigned a domain. A gated pod never is, even if it was copied from an assigned pod.
func IsAssigned(pod *corev1.Pod) bool {
	return pod.Annotations[v1alpha1.DomainAnnotation] != "" && !IsGated(pod)
}

// AssignmentOf reads the assignment of a pod that has one.
func AssignmentOf(pod *corev1.Pod) Assignment {
	a := Assignment{Domain: pod.Annotations[v1alpha1.DomainAnnotation], Time: pod.CreationTimestamp.Time}
	if written, err := time.Parse(time.RFC3339, pod.Annotations[v1alpha1.AssignedAtAnnotation]); err == nil {
		a.Time = written
	}
	terms := requiredTerms(pod)
	i := slices.IndexFunc(terms, func(term corev1.NodeSelectorTerm) bool { return len(term.MatchExpressions) > 0 })
	if i < 0 {
		return a
	}
	for tail := Requirements(terms[i].MatchExpressions); len(tail) > 0; tail = tail[1:] {
		if tail.String() == pod.Annotations[v1alpha1.AddedAffinityAnnotation] {
			a.Affinity = tail
			break
		}
	}
	return a
}

// AssignedDomain returns the domain that a pod is assigned to, or Unplaced if it has no assignment.
// It returns Outside if the policy no longer has the domain, or was edited so that the pod could be bound in another domain.
// It also returns Outside for a pod that an evacuation displaces.
func (p *Policy) AssignedDomain(pod *corev1.Pod) int {
	if !IsAssigned(pod) {
		return Unplaced
	}
	a := AssignmentOf(pod)
	domain := p.indexOf(v1alpha1.DomainName(a.Domain))
	if domain == Outside || !p.liesIn(a.Affinity, domain) || p.displaces(pod, domain, a.Affinity) {
		return Outside
	}
	return domain
}

// displaces tells whether an assigned pod must give up its slot, because its affinity allows evacuated nodes. Only an unschedulable pod
// of a ReplicaSet or a StatefulSet does, since the controller replaces it. One that has not been tried yet is about to be bound,
// and one of another owner may yet be.
func (p *Policy) displaces(pod *corev1.Pod, domain int, affinity Requirements) bool {
	return IsUnschedulable(pod) && OwnerOf(pod) != (Owner{}) && slices.ContainsFunc(p.evacuatedFrom(domain), affinity.overlap)
}

// Assign returns a copy of a pod with an assignment, and without our gate.
func Assign(pod *corev1.Pod, a Assignment) *corev1.Pod {
	pod = WithAffinity(WithoutGate(pod), a.Affinity)
	pod.Annotations = maps.Clone(pod.Annotations)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.DomainAnnotation, a.Domain)
	pod.Annotations[v1alpha1.AddedAffinityAnnotation] = a.Affinity.String()
	pod.Annotations[v1alpha1.AssignedAtAnnotation] = a.Time.UTC().Format(time.RFC3339Nano)
	return pod
}

// WithoutGate returns a copy of a pod without our scheduling gate and the waiting-for label.
func WithoutGate(pod *corev1.Pod) *corev1.Pod {
	ungated := *pod
	ungated.Spec.SchedulingGates = slices.DeleteFunc(slices.Clone(pod.Spec.SchedulingGates), isOurGate)
	ungated.Labels = maps.Clone(pod.Labels)
	delete(ungated.Labels, v1alpha1.WaitingForLabel)
	return &ungated
}

// WithAffinity returns a copy of a pod that may run only on the nodes that also meet some requirements.
func WithAffinity(pod *corev1.Pod, added Requirements) *corev1.Pod {
	terms := slices.Clone(requiredTerms(pod))
	for i, term := range terms {
		// An empty term selects no node, and the API server rejects additions to it.
		if !isEmpty(term) {
			terms[i].MatchExpressions = slices.Concat(term.MatchExpressions, added)
		}
	}
	if len(terms) == 0 && len(added) > 0 {
		terms = []corev1.NodeSelectorTerm{{MatchExpressions: added}}
	}
	return withRequiredTerms(pod, terms)
}

// WithoutAffinity returns a pod without the node affinity that its assignment added, which is how its replacement will start.
// It returns the pod itself if there is nothing to remove, and otherwise a copy that keeps the domain annotation.
func WithoutAffinity(pod *corev1.Pod) *corev1.Pod {
	if !IsAssigned(pod) {
		return pod
	}
	added := len(AssignmentOf(pod).Affinity)
	if added == 0 {
		return pod
	}
	terms := slices.Clone(requiredTerms(pod))
	for i, term := range terms {
		terms[i].MatchExpressions = term.MatchExpressions[:max(len(term.MatchExpressions)-added, 0)]
	}
	if len(terms) == 1 && isEmpty(terms[0]) {
		terms = nil
	}
	pod = withRequiredTerms(pod, terms)
	pod.Annotations = maps.Clone(pod.Annotations)
	delete(pod.Annotations, v1alpha1.AddedAffinityAnnotation)
	return pod
}

// Unassigned returns a copy of a pod with no trace of its gate or its assignment.
func Unassigned(pod *corev1.Pod) *corev1.Pod {
	pod = WithoutGate(WithoutAffinity(pod))
	pod.Annotations = maps.Clone(pod.Annotations)
	delete(pod.Annotations, v1alpha1.DomainAnnotation)
	return pod
}

func isEmpty(term corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

func requiredTerms(pod *corev1.Pod) []corev1.NodeSelectorTerm {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

// withRequiredTerms returns a shallow copy of a pod with its required node affinity replaced. Empty structs become nil.
func withRequiredTerms(pod *corev1.Pod, terms []corev1.NodeSelectorTerm) *corev1.Pod {
	affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
	node := ptr.Deref(affinity.NodeAffinity, corev1.NodeAffinity{})
	node.RequiredDuringSchedulingIgnoredDuringExecution = nil
	if len(terms) > 0 {
		node.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	}
	affinity.NodeAffinity = nil
	if len(terms)+len(node.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		affinity.NodeAffinity = &node
	}
	changed := *pod
	changed.Spec.Affinity = nil
	if affinity != (corev1.Affinity{}) {
		changed.Spec.Affinity = &affinity
	}
	return &changed
}
