package moves

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util/podutils"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Workload is the pods of one controller.
type Workload struct {
	// Name is the controller's kind and name.
	Name string
	UID  types.UID
	// Template differs when the pod template does. A ReplicaSet has only one.
	Template string
	// Size is the desired number of pods, and Ready the number that are Ready.
	Size, Ready int
	// Busy says why the workload is not stable, such as "rolling out". It is empty otherwise.
	Busy string
	// NamesNode is true if the pod template sets nodeName, so that no scheduler places the pods.
	NamesNode bool

	pods       []*corev1.Pod
	replicaSet *appsv1.ReplicaSet // nil for other controllers
}

// StartingFor is how long after its creation a pod that is not Ready is taken to be starting, and not broken.
const StartingFor = 10 * time.Minute

// deploymentRef returns the Deployment that controls the workload's ReplicaSet, or nil.
func (w *Workload) deploymentRef() *metav1.OwnerReference {
	if w.replicaSet == nil {
		return nil
	}
	ref := metav1.GetControllerOfNoCopy(w.replicaSet)
	if ref == nil || ref.Kind != placement.KindDeployment || ref.APIVersion != appsv1.SchemeGroupVersion.String() {
		return nil
	}
	return ref
}

// isAvailable tells whether a ReplicaSet has all its pods, and they are available. If not, it also returns when time alone may change that.
// It counts pods, because the ReplicaSet's status can be stale. It excuses those that have been broken since some time, or one such pod would prevent every surge.
func (w *Workload) isAvailable(brokenSince, now time.Time) (available bool, retryIn time.Duration) {
	if w.replicaSet == nil || len(w.pods) < w.Size {
		return false, 0
	}
	for _, pod := range w.pods {
		var changed time.Time
		if _, condition := podutil.GetPodCondition(&pod.Status, corev1.PodReady); condition != nil {
			changed = condition.LastTransitionTime.Time
		}
		ready, starting := podutils.IsPodReady(pod), pod.CreationTimestamp.Add(StartingFor).Sub(brokenSince)
		switch minReady := w.replicaSet.Spec.MinReadySeconds; {
		case ready && !podutils.IsPodAvailable(pod, minReady, metav1.NewTime(now)):
			return false, max(changed.Add(seconds(minReady)).Sub(now), time.Second)
		case !ready && (starting > 0 || changed.After(brokenSince)):
			return false, max(starting, 0)
		}
	}
	return true, 0
}

// whyUnplaced completes "a replacement ..." for a workload that has too few pods on nodes at a move's deadline. The workload may be nil.
func (w *Workload) whyUnplaced() string {
	if w != nil && w.replicaSet != nil && len(w.pods) < w.Size {
		for _, condition := range w.replicaSet.Status.Conditions {
			if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Reason == "FailedCreate" {
				return "could not be created (" + condition.Message + ")"
			}
		}
	}
	return "found no node in time"
}

// ControllerOf returns the UID of a pod's controller, or none.
func ControllerOf(pod *corev1.Pod) types.UID {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		return ref.UID
	}
	return ""
}

// ByController groups pods by the UID of their controller.
func ByController(pods []*corev1.Pod) map[types.UID][]*corev1.Pod {
	grouped := map[types.UID][]*corev1.Pod{}
	for _, pod := range pods {
		grouped[ControllerOf(pod)] = append(grouped[ControllerOf(pod)], pod)
	}
	return grouped
}

// ByAge orders pods from the oldest to the youngest.
func ByAge(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }

// WorkloadOf describes the workload of pods that hold slots and have the same controller. It is nil if they have none.
func WorkloadOf(pods []*corev1.Pod, workloads placement.Workloads) *Workload {
	ref := metav1.GetControllerOfNoCopy(pods[0])
	if ref == nil {
		return nil
	}
	return describe(pods[0].Namespace, placement.Owner{Kind: ref.Kind, Name: ref.Name, UID: ref.UID}, pods, workloads)
}

// RecordedWorkload is WorkloadOf for the workload that a record names, which may have no pods.
func RecordedWorkload(namespace string, record v1alpha1.WorkloadMoves, pods []*corev1.Pod, workloads placement.Workloads) *Workload {
	kind, name, _ := strings.Cut(record.Workload, "/")
	return describe(namespace, placement.Owner{Kind: kind, Name: name, UID: record.UID}, pods, workloads)
}

// Version changes with the workload's pod template and with its policy, which may be nil.
func (w *Workload) Version(policy *placement.Policy) string {
	if policy == nil {
		return w.Template
	}
	return fmt.Sprintf("%d%s/%s", policy.Object.Generation, policy.Variant(), w.Template)
}

// describe takes the number of pods as the size, unless the owner is a ReplicaSet or a StatefulSet.
func describe(namespace string, owner placement.Owner, pods []*corev1.Pod, workloads placement.Workloads) *Workload {
	w := &Workload{Name: owner.Kind + "/" + owner.Name, UID: owner.UID, Size: len(pods), pods: pods}
	for _, pod := range pods {
		if podutils.IsPodReady(pod) {
			w.Ready++
		}
	}
	if rs := workloads.ReplicaSet(namespace, owner); rs != nil {
		w.replicaSet, w.Size, w.NamesNode = rs, int(ptr.Deref(rs.Spec.Replicas, 1)), rs.Spec.Template.Spec.NodeName != ""
		if rollingOut(rs, workloads) {
			w.Busy = "rolling out"
		}
	} else if set := workloads.StatefulSet(namespace, owner); set != nil {
		w.Size, w.Template, w.NamesNode = int(ptr.Deref(set.Spec.Replicas, 1)), set.Status.UpdateRevision, set.Spec.Template.Spec.NodeName != ""
		outdated := func(pod *corev1.Pod) bool {
			return pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
		}
		if set.Status.ObservedGeneration < set.Generation || slices.ContainsFunc(pods, outdated) {
			w.Busy = "rolling out"
		}
	} else if owner.Kind == placement.KindReplicaSet {
		w.Busy = "not yet seen, or being deleted"
	}
	if len(pods) > w.Size && w.Busy == "" {
		w.Busy = "scaling in"
	}
	return w
}

func rollingOut(rs *appsv1.ReplicaSet, workloads placement.Workloads) bool {
	controller := metav1.GetControllerOfNoCopy(rs)
	if controller == nil {
		return false
	}
	// Between two steps of a rollout the other revision may be empty, but then this one is not at full size.
	return placement.DesiredReplicas(rs) != int(ptr.Deref(rs.Spec.Replicas, 1)) ||
		slices.ContainsFunc(workloads.Revisions(controller.UID), func(other *appsv1.ReplicaSet) bool {
			return other.UID != rs.UID && (ptr.Deref(other.Spec.Replicas, 1) > 0 || other.Status.Replicas > 0)
		})
}
