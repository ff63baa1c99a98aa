package assignment

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// capacity keeps a simulated cluster up to date with the informers, rebuilding only the nodes that changed.
// The cluster has the bound pods, and each assigned pod on the node that is booked for it.
type capacity struct {
	checker *simulator.Checker
	pods    corelisters.PodLister
	podsOn  func(node string) []*corev1.Pod
	nodes   corelisters.NodeLister
	pvcs    corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	classes storagelisters.StorageClassLister

	// changedMu guards changed, the nodes that the cluster has not caught up with. Informer handlers take only this lock.
	changedMu sync.Mutex
	changed   sets.Set[string]

	// mu guards the rest, and lets one plan run at a time, so that no two are given the same capacity.
	mu       sync.Mutex
	cluster  *simulator.Cluster
	bookings map[types.UID]*corev1.Pod // each with the node that is booked for it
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
		checker: checker, pods: core.Pods().Lister(), podsOn: shared.PodsOn, nodes: core.Nodes().Lister(),
		pvcs: core.PersistentVolumeClaims().Lister(), volumes: core.PersistentVolumes().Lister(), classes: shared.Factory.Storage().V1().StorageClasses().Lister(),
		changed: sets.New[string](), bookings: map[types.UID]*corev1.Pod{}, affinities: map[domainKey][]placement.Requirements{},
	}
	_, podErr := informer.Handle(core.Pods().Informer(), func(before, after *corev1.Pod) {
		for _, pod := range []*corev1.Pod{before, after} {
			if pod != nil && pod.Spec.NodeName != "" {
				c.markChanged(pod.Spec.NodeName)
			}
		}
		if before != nil && before.Spec.NodeName != "" && (after == nil || placement.HoldsSlot(before) != placement.HoldsSlot(after)) {
			mayHaveGrown()
		}
	})
	_, nodeErr := informer.Handle(core.Nodes().Informer(), func(before, after *corev1.Node) {
		c.markChanged(informer.Latest(before, after).Name)
		if before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) || !equality.Semantic.DeepEqual(before.Spec, after.Spec) ||
			!equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) {
			mayHaveGrown()
		}
	})
	_, pvcErr := informer.Handle(core.PersistentVolumeClaims().Informer(), func(_, _ *corev1.PersistentVolumeClaim) { mayHaveGrown() })
	_, volumeErr := informer.Handle(core.PersistentVolumes().Informer(), func(_, _ *corev1.PersistentVolume) { mayHaveGrown() })
	return c, errors.Join(podErr, nodeErr, pvcErr, volumeErr)
}

func (c *capacity) markChanged(node string) {
	c.changedMu.Lock()
	defer c.changedMu.Unlock()
	c.changed.Insert(node)
}

// use calls plan with the current simulated cluster, and keeps the bookings that it makes.
func (c *capacity) use(plan func(*simulation)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catchUp()
	s := newSimulation(c.checker, c.cluster, c.bookings)
	s.affinitiesOf = c.affinities
	plan(s)
	c.cluster = s.cluster
}

// catchUp rebuilds the nodes that have changed, and drops the bookings of pods that are bound or gone.
func (c *capacity) catchUp() {
	c.changedMu.Lock()
	changed := c.changed
	c.changed = sets.New[string]()
	c.changedMu.Unlock()
	if c.cluster == nil {
		// The handlers may still be working through the informers' first lists.
		c.cluster = &simulator.Cluster{}
		nodes, _ := c.nodes.List(labels.Everything()) // A lister's List does not fail.
		for _, node := range nodes {
			changed.Insert(node.Name)
		}
	}
	for uid, booked := range c.bookings {
		pod, err := c.pods.Pods(booked.Namespace).Get(booked.Name)
		if err == nil && pod.UID == uid && pod.Spec.NodeName == "" && placement.HoldsSlot(pod) {
			continue
		}
		delete(c.bookings, uid)
		changed.Insert(booked.Spec.NodeName)
		if err == nil && pod.Spec.NodeName != "" {
			changed.Insert(pod.Spec.NodeName)
		}
	}
	if len(changed) == 0 {
		return
	}

	var nodes []*corev1.Node
	var pods []*corev1.Pod
	var gone []string
	for name := range changed {
		node, err := c.nodes.Get(name)
		if before := c.cluster.Node(name); err != nil || before == nil || (before != node && !maps.Equal(before.Labels, node.Labels)) {
			clear(c.affinities)
		}
		if err == nil {
			nodes, pods = append(nodes, node), append(pods, c.podsOn(name)...)
		} else if c.cluster.Node(name) != nil {
			gone = append(gone, name)
		}
	}
	// A pod that has been bound since its booking was checked must count once.
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return c.bookings[pod.UID] != nil })
	for _, booked := range c.bookings {
		if changed.Has(booked.Spec.NodeName) {
			pods = append(pods, booked)
		}
	}
	c.cluster = c.cluster.Updated(simulator.NewCluster(nodes, pods), gone...)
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
