// Package surge takes a pod from its ReplicaSet and gives it back.
//
// A ReplicaSet that has lost a pod creates another, while the released pod still serves. That starts a replacement
// first, without writing to the Deployment or creating a pod. The descheduler decides when to do it, in package moves.
// A released pod carries all that is needed to give it back, so the controller and the clean-up commands can do that too.
package surge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Release is the annotation of a released pod.
type Release struct {
	// Hash is the pod's label pod-template-hash, and ReplicaSet was its controller.
	Hash       string `json:"hash"`
	ReplicaSet Object `json:"replicaSet"`
	// Deployment is the pod's controller while it is released. Without a controller the pod would outlive the Deployment,
	// and with one that has no scale a disruption budget would reject every eviction.
	Deployment Object `json:"deployment"`
	// Revision and Replicas are the Deployment's at the time.
	Revision string `json:"revision"`
	Replicas int32  `json:"replicas"`
	// Plugin is the descheduler's plugin that follows the move.
	Plugin string `json:"plugin,omitempty"`
	// Probe is the domain in which the replacement must wait for a node, if the move is a probe.
	Probe v1alpha1.DomainName `json:"probe,omitempty"`
	Time  metav1.Time         `json:"time"`
	// Deadline is when the move is undone, if it has not ended.
	Deadline metav1.Time `json:"deadline"`
}

// Object identifies an owner in the pod's namespace.
type Object struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// Of reads the annotation of a released pod.
func Of(pod *corev1.Pod) (Release, error) {
	var r Release
	err := json.Unmarshal([]byte(pod.Annotations[v1alpha1.ReleaseAnnotation]), &r)
	if err == nil && (r.Hash == "" || r.ReplicaSet.Name == "" || r.ReplicaSet.UID == "" || r.Deployment.Name == "") {
		err = errors.New("it does not name the hash, the ReplicaSet and the Deployment")
	}
	if err != nil {
		return Release{}, fmt.Errorf("pod %s cannot be given back to its ReplicaSet, so delete it once its replacement is Ready: the annotation %s is damaged: %w",
			klog.KObj(pod), v1alpha1.ReleaseAnnotation, err)
	}
	return r, nil
}

// Applied returns a copy of a pod as it is once it is released.
func (r Release) Applied(pod *corev1.Pod) *corev1.Pod {
	released := withController(pod, metav1.OwnerReference{Kind: placement.KindDeployment, Name: r.Deployment.Name, UID: r.Deployment.UID})
	delete(released.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	metav1.SetMetaDataLabel(&released.ObjectMeta, v1alpha1.ReleasedLabel, "true")
	text, _ := json.Marshal(r) // It has only strings, numbers and times.
	metav1.SetMetaDataAnnotation(&released.ObjectMeta, v1alpha1.ReleaseAnnotation, string(text))
	return released
}

// withController returns a copy of a pod, with metadata of its own, whose controller is an object of the apps group.
func withController(pod *corev1.Pod, controller metav1.OwnerReference) *corev1.Pod {
	changed := *pod
	changed.ObjectMeta = *pod.ObjectMeta.DeepCopy()
	controller.APIVersion, controller.Controller = appsv1.SchemeGroupVersion.String(), new(true)
	others := slices.DeleteFunc(changed.OwnerReferences, func(ref metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) })
	changed.OwnerReferences = slices.Insert(others, 0, controller)
	return &changed
}

// Apply releases a pod with one patch, which fails if the pod has changed. It returns the pod as it was stored.
func (r Release) Apply(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (*corev1.Pod, error) {
	return patch(ctx, client, pod, r.Applied(pod))
}

func patch(ctx context.Context, client kubernetes.Interface, from, to *corev1.Pod) (*corev1.Pod, error) {
	data, err := ctrlclient.MergeFromWithOptions(from, ctrlclient.MergeFromWithOptimisticLock{}).Data(to)
	if err != nil {
		return nil, err
	}
	return client.CoreV1().Pods(from.Namespace).Patch(ctx, from.Name, types.MergePatchType, data, metav1.PatchOptions{})
}
