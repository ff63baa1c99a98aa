// Package cache feeds package placement from informer caches.
package cache

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const byController = "placement/controller"

// Cache looks up policies, workloads and volumes. It is safe for concurrent use.
type Cache struct {
	replicaSets  cache.Indexer
	statefulSets appslisters.StatefulSetLister
	pvcs         corelisters.PersistentVolumeClaimLister
	volumes      corelisters.PersistentVolumeLister
	*policyCache
}

// Config says where policies come from. With the zero value there are none, and their CRDs are not needed.
type Config struct {
	Client versioned.Interface
	Kube   kubernetes.Interface
	// OwnNamespace is where our components run. No cluster policy applies there, because their pods must not wait for them.
	OwnNamespace string
}

var _ placement.Sources = &Cache{}

// New returns a cache, and adds its informers to the factory, which the caller must start. Caches of one factory share the informers.
func New(factory informers.SharedInformerFactory, config Config) (*Cache, error) {
	replicaSets := factory.Apps().V1().ReplicaSets().Informer()
	if _, indexed := replicaSets.GetIndexer().GetIndexers()[byController]; !indexed {
		if err := replicaSets.AddIndexers(cache.Indexers{byController: controllerUID}); err != nil {
			return nil, fmt.Errorf("indexing ReplicaSets: %w", err)
		}
	}
	policies, err := newPolicyCache(factory, config)
	return &Cache{
		replicaSets:  replicaSets.GetIndexer(),
		statefulSets: factory.Apps().V1().StatefulSets().Lister(),
		pvcs:         factory.Core().V1().PersistentVolumeClaims().Lister(),
		volumes:      factory.Core().V1().PersistentVolumes().Lister(),
		policyCache:  policies,
	}, err
}

func controllerUID(object any) ([]string, error) {
	if ref := metav1.GetControllerOfNoCopy(object.(*appsv1.ReplicaSet)); ref != nil {
		return []string{string(ref.UID)}, nil
	}
	return nil, nil
}

// WorkloadReference returns the reference for an event about the workload of a pod that has a controller.
func (c *Cache) WorkloadReference(pod *corev1.Pod) corev1.ObjectReference {
	ref := metav1.GetControllerOfNoCopy(pod)
	if rs := c.ReplicaSet(pod.Namespace, placement.OwnerOf(pod)); rs != nil {
		ref = cmp.Or(metav1.GetControllerOfNoCopy(rs), ref)
	}
	return corev1.ObjectReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: pod.Namespace, Name: ref.Name, UID: ref.UID}
}

// ReplicaSet implements [placement.Workloads].
func (c *Cache) ReplicaSet(namespace string, owner placement.Owner) *appsv1.ReplicaSet {
	if owner.Kind == placement.KindReplicaSet {
		if rs, err := appslisters.NewReplicaSetLister(c.replicaSets).ReplicaSets(namespace).Get(owner.Name); err == nil && rs.UID == owner.UID {
			return rs
		}
	}
	return nil
}

// StatefulSet implements [placement.Workloads].
func (c *Cache) StatefulSet(namespace string, owner placement.Owner) *appsv1.StatefulSet {
	if owner.Kind == placement.KindStatefulSet {
		if set, err := c.statefulSets.StatefulSets(namespace).Get(owner.Name); err == nil && set.UID == owner.UID {
			return set
		}
	}
	return nil
}

// Revisions implements [placement.Workloads].
func (c *Cache) Revisions(controller types.UID) []*appsv1.ReplicaSet {
	objects, _ := c.replicaSets.ByIndex(byController, string(controller)) // New made the index.
	revisions := make([]*appsv1.ReplicaSet, len(objects))
	for i, object := range objects {
		revisions[i] = object.(*appsv1.ReplicaSet)
	}
	return revisions
}

// BoundVolumes implements [placement.Sources].
func (c *Cache) BoundVolumes(pod *corev1.Pod) []*corev1.PersistentVolume {
	var bound []*corev1.PersistentVolume
	for _, name := range PVCNames(pod) {
		if pvc, err := c.pvcs.PersistentVolumeClaims(pod.Namespace).Get(name); err == nil {
			if volume, err := c.volumes.Get(pvc.Spec.VolumeName); err == nil {
				bound = append(bound, volume)
			}
		}
	}
	return bound
}

// HasUnboundPVC implements [placement.Sources]. A missing PVC counts as unbound, because the cache may be behind.
func (c *Cache) HasUnboundPVC(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		if volume.PersistentVolumeClaim == nil {
			return false
		}
		pvc, err := c.pvcs.PersistentVolumeClaims(pod.Namespace).Get(volume.PersistentVolumeClaim.ClaimName)
		return err != nil || pvc.Spec.VolumeName == ""
	})
}

// PVCNames returns the PersistentVolumeClaims that a pod uses, those of ephemeral volumes included.
func PVCNames(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			names = append(names, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	return names
}
