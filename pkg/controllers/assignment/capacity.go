package assignment

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// capacity is the simulated cluster that all plans share. It has the bound pods, and each assigned pod on the node that is booked for it.
type capacity struct {
	checker *simulator.Checker
	pods    corelisters.PodLister
	podsOn  func(node string) []*corev1.Pod
	pvcs    corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	classes storagelisters.StorageClassLister

	// mu guards the rest, and lets one plan run at a time, so that no two are given the same capacity.
	mu       sync.Mutex
	cluster  *simulator.ClusterCache
	bookings map[types.UID]*corev1.Pod // each with the node that is booked for it
	// bookedOn groups the bookings by node, while the cluster catches up.
	bookedOn map[string][]*corev1.Pod
	// affinities is shared by the plans of all workloads, since each entry takes a walk over the nodes.
	affinities map[domainKey][]placement.Requirements
}

// newCapacity calls mayHaveGrown after each change that could let a waiting pod fit.
func newCapacity(ctx context.Context, shared *podcache.Cache, mayHaveGrown func()) (*capacity, error) {
	checker, err := simulator.New(ctx, shared.Kube, shared.Factory, simulator.Options{})
	if err != nil {
		return nil, err
	}
	core := shared.Factory.Core().V1()
	c := &capacity{
		checker: checker, pods: core.Pods().Lister(), podsOn: shared.PodsOn,
		pvcs: core.PersistentVolumeClaims().Lister(), volumes: core.PersistentVolumes().Lister(), classes: shared.Factory.Storage().V1().StorageClasses().Lister(),
		bookings: map[types.UID]*corev1.Pod{}, affinities: map[domainKey][]placement.Requirements{},
	}
	c.cluster, err = simulator.NewClusterCache(shared.Factory, c.podsAndBookingsOn)
	if err != nil {
		return nil, err
	}
	c.cluster.OnRelabel = func() { clear(c.affinities) }
	_, podErr := informer.Handle(core.Pods().Informer(), func(before, after *corev1.Pod) {
		if before != nil && before.Spec.NodeName != "" && (after == nil || placement.HoldsSlot(before) != placement.HoldsSlot(after)) {
			c.cluster.MarkChanged(before.Spec.NodeName) // The cache's own handler may run after the next plan.
			mayHaveGrown()
		}
	})
	_, nodeErr := informer.Handle(core.Nodes().Informer(), func(before, after *corev1.Node) {
		if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) || !equality.Semantic.DeepEqual(before.Spec, after.Spec) ||
			!equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) {
			c.cluster.MarkChanged(informer.Latest(before, after).Name)
			mayHaveGrown()
		}
	})
	_, pvcErr := informer.Handle(core.PersistentVolumeClaims().Informer(), func(_, _ *corev1.PersistentVolumeClaim) { mayHaveGrown() })
	_, volumeErr := informer.Handle(core.PersistentVolumes().Informer(), func(_, _ *corev1.PersistentVolume) { mayHaveGrown() })
	return c, errors.Join(podErr, nodeErr, pvcErr, volumeErr)
}

// use calls plan with the current simulated cluster, and keeps the bookings that it makes.
func (c *capacity) use(plan func(*simulation)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropOutdatedBookings()
	s := newSimulation(c.checker, c.cluster.Current(), c.bookings)
	s.affinitiesOf = c.affinities
	plan(s)
	c.cluster.Keep(s.cluster)
}

// dropOutdatedBookings drops those of pods that are bound or gone.
func (c *capacity) dropOutdatedBookings() {
	c.bookedOn = map[string][]*corev1.Pod{}
	for uid, booked := range c.bookings {
		pod, err := c.pods.Pods(booked.Namespace).Get(booked.Name)
		if err == nil && pod.UID == uid && pod.Spec.NodeName == "" && placement.HoldsSlot(pod) {
			c.bookedOn[booked.Spec.NodeName] = append(c.bookedOn[booked.Spec.NodeName], booked)
			continue
		}
		delete(c.bookings, uid)
		c.cluster.MarkChanged(booked.Spec.NodeName)
		if err == nil && pod.Spec.NodeName != "" {
			c.cluster.MarkChanged(pod.Spec.NodeName)
		}
	}
}

// podsAndBookingsOn counts a pod once, even if it has been bound since its booking was checked.
func (c *capacity) podsAndBookingsOn(node string) []*corev1.Pod {
	return append(slices.DeleteFunc(c.podsOn(node), func(pod *corev1.Pod) bool { return c.bookings[pod.UID] != nil }), c.bookedOn[node]...)
}

// unboundPVC returns a PVC that the pod must wait for, or "": one that is missing, whose volume is missing, or that is unbound with Immediate binding.
func (c *capacity) unboundPVC(pod *corev1.Pod) string {
	for _, name := range placementcache.PVCNames(pod) {
		pvc, err := c.pvcs.PersistentVolumeClaims(pod.Namespace).Get(name)
		if err != nil {
			return name
		}
		if pvc.Spec.VolumeName != "" {
			_, err = c.volumes.Get(pvc.Spec.VolumeName)
		} else if followsPod, _ := volume.IsDelayBindingMode(pvc, c.classes); !followsPod {
			return name
		}
		if err != nil {
			return name
		}
	}
	return ""
}
