package batch

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
)

// Kind is the API group of a PodGroup.
type Kind string

// Only Volcano's PodGroups are in queues.
const (
	Volcano      Kind = "scheduling.volcano.sh"
	Coscheduling Kind = "scheduling.x-k8s.io"
)

// Key names a group.
type Key struct {
	Kind            Kind
	Namespace, Name string
}

// ImpliedPrefix starts the name of a PodGroup that the controller creates for pods that name none.
const ImpliedPrefix = "podgroup-"

// KeyOf returns a pod's group, if it has one. As in Volcano, a pod that names none but asks for a queue,
// or for the scheduler volcano, shares one with the other pods of its controller.
func KeyOf(pod *corev1.Pod) (Key, bool) {
	if key, named := NamedKeyOf(pod); named {
		return key, true
	}
	if pod.Spec.SchedulerName != "volcano" && pod.Annotations[volcano.QueueNameAnnotationKey] == "" {
		return Key{}, false
	}
	owner, queue := metav1.GetControllerOfNoCopy(pod), pod.Annotations[volcano.QueueNameAnnotationKey]
	switch {
	case owner == nil:
		return Key{Volcano, pod.Namespace, ImpliedPrefix + string(pod.UID)}, true
	case queue == "" || owner.Kind == "ReplicaSet" || owner.Kind == "Job":
		return Key{Volcano, pod.Namespace, ImpliedPrefix + string(owner.UID)}, true
	}
	// Other controllers have one template after another, and so may have pods in several queues.
	return Key{Volcano, pod.Namespace, fmt.Sprintf("%s%s-%08x", ImpliedPrefix, owner.UID, crc32.ChecksumIEEE([]byte(queue)))}, true
}

// NamedKeyOf returns the group that a pod names, if any. Volcano's annotations win over the label.
func NamedKeyOf(pod *corev1.Pod) (Key, bool) {
	if name := cmp.Or(pod.Annotations[volcano.KubeGroupNameAnnotationKey], pod.Annotations[volcano.VolcanoGroupNameAnnotationKey]); name != "" {
		return Key{Volcano, pod.Namespace, name}, true
	}
	name := pod.Labels[cosched.PodGroupLabel]
	return Key{Coscheduling, pod.Namespace, name}, name != ""
}

// Compare orders keys by name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name), cmp.Compare(k.Kind, other.Kind))
}

// Missing says that the group has no PodGroup. The name is an annotation's free text.
func (k Key) Missing() string {
	return fmt.Sprintf("namespace %s has no PodGroup %.253q of %s", k.Namespace, k.Name, k.Kind)
}

// PodGroup is one of either kind.
type PodGroup struct {
	// Object is a *volcano.PodGroup or a *cosched.PodGroup.
	Object metav1.Object
	Key
	MinMember int
	// Timeout is 0 if the group has none of its own.
	Timeout time.Duration

	Topology Topology

	// Defect is set if its spec cannot be read or honoured. Its pods then wait.
	Defect string

	// These are Volcano's alone.
	Queue, PriorityClass string
	MinResources         Resources
	// MinTaskMember is the part of MinMember that must be of each task.
	MinTaskMember map[string]int

	// These come from its status.
	admitted, started, ended bool
	whyNotAdmitted           string
	lastMinimum              int
}

// ReasonNotAdmitted is that of the condition in which the controller says why a queue keeps a PodGroup out.
const ReasonNotAdmitted = "NotAdmitted"

// ReasonMinimumReached is that of the condition Scheduled. Its transitionID is the minMember that was reached.
const ReasonMinimumReached = "MinimumReached"

// FromVolcano reads a PodGroup of Volcano.
func FromVolcano(object *volcano.PodGroup) *PodGroup {
	phase := object.Status.Phase
	started := phase == volcano.PodGroupRunning || phase == volcano.PodGroupUnknown
	var why string
	var lastMinimum int
	for _, condition := range object.Status.Conditions {
		switch condition.Reason {
		case ReasonNotAdmitted:
			why = condition.Message
		case ReasonMinimumReached:
			lastMinimum, _ = strconv.Atoi(condition.TransitionID) // An earlier release has written none.
		}
	}
	return &PodGroup{
		Object: object, Key: Key{Volcano, object.Namespace, object.Name}, MinMember: int(object.Spec.MinMember), MinTaskMember: minTaskMember(&object.Spec),
		Topology: topologyOf(object), Defect: cmp.Or(defectOf("PodGroup", object), whyNoNetworkTopology(object)),
		Queue: cmp.Or(object.Spec.Queue, volcano.DefaultQueue), PriorityClass: object.Spec.PriorityClassName,
		MinResources: ResourcesOf(ptr.Deref(object.Spec.MinResources, nil)),
		admitted:     started || phase == volcano.PodGroupInqueue, started: started, ended: phase == volcano.PodGroupCompleted, whyNotAdmitted: why,
		lastMinimum: lastMinimum,
	}
}

// minTaskMember is nil if the tasks' minimums add up to more than the group's. Volcano ignores them then too.
func minTaskMember(spec *volcano.PodGroupSpec) map[string]int {
	minimums, total := map[string]int{}, 0
	for task, pods := range spec.MinTaskMember {
		if pods > 0 {
			minimums[task], total = int(pods), total+int(pods)
		}
	}
	if total == 0 || total > int(spec.MinMember) {
		return nil
	}
	return minimums
}

func whyNoNetworkTopology(object *volcano.PodGroup) string {
	isHard := func(topology *volcano.NetworkTopologySpec) bool {
		return topology != nil && topology.Mode != volcano.SoftNetworkTopologyMode
	}
	if !isHard(object.Spec.NetworkTopology) && !slices.ContainsFunc(object.Spec.SubGroupPolicy, func(p volcano.SubGroupPolicySpec) bool { return isHard(p.NetworkTopology) }) {
		return ""
	}
	return fmt.Sprintf("PodGroup %s has a hard networkTopology, and HyperNodes are not supported: use the annotation %s instead", object.Name, v1alpha1.RequiredTopologyAnnotation)
}

// FromCoscheduling reads a PodGroup of scheduler-plugins. Its minResources are a guess at what a plan finds exactly, and are left out.
func FromCoscheduling(object *cosched.PodGroup) *PodGroup {
	phase := object.Status.Phase
	return &PodGroup{
		Object: object, Key: Key{Coscheduling, object.Namespace, object.Name}, MinMember: int(object.Spec.MinMember), Defect: defectOf("PodGroup", object),
		Topology: topologyOf(object),
		Timeout:  time.Duration(max(ptr.Deref(object.Spec.ScheduleTimeoutSeconds, 0), 0)) * time.Second,
		admitted: true, started: phase != "" && phase != cosched.PodGroupPending, ended: phase == cosched.PodGroupFinished || phase == cosched.PodGroupFailed,
	}
}

func defectOf(kind string, object metav1.Object) string {
	if err := informer.Defect(object); err != nil {
		return fmt.Sprintf("%s %s cannot be read: %v", kind, object.GetName(), err)
	}
	return ""
}
