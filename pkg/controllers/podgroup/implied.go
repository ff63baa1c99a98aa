package podgroup

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

// This file keeps the PodGroups of pods that name none, but ask for a queue or for the scheduler volcano. See [batch.KeyOf].

// checkImplied is called under the lock. A PodGroup that exists matters only while a pod waits.
func (c *Controller) checkImplied(key batch.Key) {
	switch g := c.index.Group(key); {
	case g == nil || !strings.HasPrefix(key.Name, batch.ImpliedPrefix):
	case g.Spec == nil:
		c.implied.Add(key)
	case g.Count(batch.Waiting) > 0:
		c.implied.AddAfter(key, statusDelay)
	}
}

func (c *Controller) syncImplied(ctx context.Context, key batch.Key) error {
	var pod *corev1.Pod
	var stored *volcano.PodGroup
	var defaultQueue string
	var hasPlacedPods bool
	c.withIndex(func(index *batch.Index) {
		g := index.Group(key)
		if g == nil || (g.Spec != nil && g.Spec.Defect != "") {
			return
		}
		pods := slices.DeleteFunc(g.Pods(batch.Gated, batch.Waiting, batch.Bound), func(pod *corev1.Pod) bool { _, named := batch.NamedKeyOf(pod); return named })
		if len(pods) > 0 {
			pod = slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		}
		defaultQueue, hasPlacedPods = index.DefaultQueueOf(key.Namespace), g.Count(batch.Bound, batch.Leaving) > 0
		if g.Spec != nil {
			stored, _ = g.Spec.Object.(*volcano.PodGroup)
		}
	})
	if pod == nil {
		return nil
	}
	annotations, most, err := c.readOwner(ctx, pod)
	if err != nil {
		return ctrlclient.IgnoreNotFound(err) // The pod is about to be deleted too.
	}
	group := stored.DeepCopy()
	if group == nil {
		group = &volcano.PodGroup{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, OwnerReferences: []metav1.OwnerReference{ownerOf(pod)}}}
	}
	annotations = labels.Merge(annotations, pod.Annotations)
	if stored == nil || !hasPlacedPods { // Running pods are never charged to a queue that has not let them in.
		group.Spec.Queue = cmp.Or(annotations[volcano.QueueNameAnnotationKey], defaultQueue)
	}
	c.configure(group, pod, annotations, most)

	api := c.Volcano.SchedulingV1beta1().PodGroups(key.Namespace)
	switch {
	case stored == nil:
		klog.FromContext(ctx).V(2).Info("Creating a PodGroup for pods that name none", "podGroup", klog.KObj(group), "pod", klog.KObj(pod), "queue", group.Spec.Queue)
		_, err = api.Create(ctx, group, metav1.CreateOptions{})
		err = ctrlclient.IgnoreAlreadyExists(err)
	case !equality.Semantic.DeepEqual(stored, group):
		_, err = api.Update(ctx, group, metav1.UpdateOptions{})
	}
	if err != nil && stored == nil {
		c.Recorder.Eventf(pod, nil, corev1.EventTypeWarning, "FailedCreate", "Sync", "%s", batchcache.Note("its PodGroup cannot be created: "+err.Error()))
	}
	return informer.IgnoreOutdated(err)
}

// configure sets the minimum and the topology. Without a minimum the pods are no gang, and can be preempted one by one.
func (c *Controller) configure(group *volcano.PodGroup, pod *corev1.Pod, annotations map[string]string, most int32) {
	group.Spec.MinMember = 0
	for _, key := range []string{v1alpha1.RequiredTopologyAnnotation, v1alpha1.PreferredTopologyAnnotation} {
		delete(group.Annotations, key)
		if label := annotations[key]; label != "" {
			metav1.SetMetaDataAnnotation(&group.ObjectMeta, key, label)
			group.Spec.MinMember = 1 // The first pod's plan chooses the domain.
		}
	}
	text, present := annotations[volcano.VolcanoGroupMinMemberAnnotationKey]
	if minimum, err := strconv.ParseUint(text, 10, 31); err == nil {
		group.Spec.MinMember = max(group.Spec.MinMember, min(int32(minimum), most))
	} else if present {
		c.Recorder.Eventf(pod, nil, corev1.EventTypeWarning, "Invalid", "Sync", "the annotation %s is ignored, because %.63q is not a number of pods", volcano.VolcanoGroupMinMemberAnnotationKey, text)
	}
}

// readOwner returns the annotations of a pod's controller, and the most pods that it creates before any of them runs. A higher minimum
// would never be reached. A ReplicaSet has its Deployment's annotations, and during a rollout it grows only as its pods start.
func (c *Controller) readOwner(ctx context.Context, pod *corev1.Pod) (annotations map[string]string, most int32, err error) {
	switch owner := ownerOf(pod); owner.APIVersion + "/" + owner.Kind {
	case "apps/v1/ReplicaSet":
		rs, err := c.Kube.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		return rs.Annotations, ptr.Deref(rs.Spec.Replicas, 1), err
	case "apps/v1/StatefulSet":
		set, err := c.Kube.AppsV1().StatefulSets(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
			return set.Annotations, 1, err
		}
		return set.Annotations, ptr.Deref(set.Spec.Replicas, 1), err
	case "batch/v1/Job":
		job, err := c.Kube.BatchV1().Jobs(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		return job.Annotations, min(ptr.Deref(job.Spec.Parallelism, 1), ptr.Deref(job.Spec.Completions, math.MaxInt32)), err
	case "v1/Pod":
		return nil, 1, nil
	}
	return nil, math.MaxInt32, nil
}

// ownerOf returns what a pod's PodGroup is deleted with.
func ownerOf(pod *corev1.Pod) metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return metav1.OwnerReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID, Controller: new(true)}
	}
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}
}
