package nputopology

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/informer"
)

// listLag is how long a device plugin may take to list a deleted pod's chips as free.
const listLag = 30 * time.Second

// chipCache tracks the free and the reserved chips of one resource on all nodes.
type chipCache struct {
	resource corev1.ResourceName
	// namespace has the device plugin's ConfigMaps.
	namespace string
	// handle belongs to the scheduler itself, not to a simulator.
	handle     fwk.Handle
	deviceInfo cache.ResourceEventHandlerRegistration
	activator  framework.Activator[struct{}]
	// checksOnly is Factory.ChecksOnly. With it, a failure to read the ConfigMaps is kept in readErr, and does not stop start-up.
	checksOnly bool
	readErr    error

	mu sync.RWMutex // guards the fields below
	// published are the lists of the device plugin's ConfigMaps, by node.
	published map[string]listing
	// reserved are the chips that we have chosen. The snapshot shows an assumed pod without its annotation.
	reserved map[types.UID]chipList
	// waiting are the unbound pods that PreFilter has seen. victimsGoneAt has, for each that has preempted, when its victims were first seen gone.
	waiting       framework.PodSet
	victimsGoneAt map[types.UID]time.Time
}

// listing is what a device plugin reports for a node.
type listing struct {
	chipList
	offline chips
	err     error
}

func parseListing(free, offline string) (listing, error) {
	list, listErr := parseChips(free)
	offlineList, offlineErr := parseChips(offline)
	return listing{chipList: list, offline: offlineList.chips}, cmp.Or(listErr, offlineErr)
}

func newChipCache(ctx context.Context, args *config.NPUTopologyArgs, handle fwk.Handle, checksOnly bool) (*chipCache, error) {
	c := &chipCache{
		resource: corev1.ResourceName(args.ResourceName), namespace: args.DeviceInfoNamespace, handle: handle, checksOnly: checksOnly,
		activator: framework.NewActivator[struct{}](ctx, clock.RealClock{}),
		published: map[string]listing{}, reserved: map[types.UID]chipList{}, waiting: framework.PodSet{}, victimsGoneAt: map[types.UID]time.Time{},
	}
	go c.activator.Run(ctx, handle, c.unschedulablePods)
	if _, err := informer.Handle(handle.SharedInformerFactory().Core().V1().Pods().Informer(), c.podChanged); err != nil {
		return nil, err
	}
	if c.namespace == "" {
		return c, nil
	}
	err := c.watchDeviceInfo(ctx)
	if checksOnly {
		c.readErr = err // It only affects the pods that ask for chips.
		return c, nil
	}
	return c, err
}

func (c *chipCache) requestOf(pod *corev1.Pod) int64 {
	asks := func(ctr corev1.Container) bool { return !ctr.Resources.Requests.Name(c.resource, "").IsZero() }
	if !slices.ContainsFunc(pod.Spec.Containers, asks) && !slices.ContainsFunc(pod.Spec.InitContainers, asks) {
		return 0
	}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return requests.Name(c.resource, "").Value()
}

// freeOn returns the free chips of a node, which may be a copy with pods added or removed.
func (c *chipCache) freeOn(info fwk.NodeInfo) (server, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	listed := c.listOf(info.Node())
	if listed.err != nil {
		return server{}, listed.err
	}
	free, seen := server{chipList: listed.chipList, offline: listed.offline}, listed.chips
	// If info is a copy, preemption may have removed pods from it, and their chips would be free. So add the chips of all real pods first.
	actual, err := c.handle.SnapshotSharedLister().NodeInfos().Get(info.Node().Name)
	copied, realPods := err == nil && actual != info, sets.New[types.UID]()
	if copied {
		for _, pod := range actual.GetPods() {
			if held, known := c.chipsOf(pod.GetPod()); known {
				realPods.Insert(pod.GetPod().UID)
				free.chips |= held.chips
				free.prefix = cmp.Or(free.prefix, held.prefix)
			}
		}
	}
	var pending []demand
	for _, pod := range info.GetPods() {
		// A simulated pod's annotation is ignored, because it may be left over from a failed bind.
		if held, known := c.chipsOf(pod.GetPod()); known && (!copied || realPods.Has(pod.GetPod().UID)) {
			free.chips &^= held.chips
			seen |= held.chips
		} else if size := c.requestOf(pod.GetPod()); size > 0 && pod.GetPod().Status.Phase != corev1.PodRunning {
			pending = append(pending, demandOf(pod.GetPod(), size))
		}
	}
	free.hasRings = hasRings(info.Node(), seen|free.chips)
	// Set chips aside for pods that have none yet: simulated or nominated pods, and those that another scheduler has bound but that do not run yet.
	for _, d := range pending {
		chosen, _ := free.choose(d)
		if chosen == 0 {
			return server{hasRings: free.hasRings}, nil
		}
		free.chips &^= chosen
	}
	return free, nil
}

// listOf returns a node's listing. It prefers the ConfigMap, because a device plugin that writes one no longer updates the annotation.
func (c *chipCache) listOf(node *corev1.Node) listing {
	if l, ok := c.published[node.Name]; ok {
		return l
	}
	text, ok := node.Annotations[string(c.resource)]
	if !ok {
		return listing{err: fmt.Errorf("node(s) list no chips in the annotation %s or in a ConfigMap", c.resource)}
	}
	l, err := parseListing(text, node.Annotations[string(c.resource)+offlineSuffix])
	if err != nil {
		return listing{err: fmt.Errorf("node %s has a malformed annotation for %s: %w", node.Name, c.resource, err)}
	}
	return l
}

func (c *chipCache) chipsOf(pod *corev1.Pod) (chipList, bool) {
	if list, ok := c.reserved[pod.UID]; ok {
		return list, true
	}
	text := pod.Annotations[string(c.resource)]
	// A simulated replacement has no phase, and still has the annotation of the pod that it replaces.
	if text == "" || c.requestOf(pod) == 0 || (c.checksOnly && pod.Status.Phase == "") {
		return chipList{}, false
	}
	list, _ := parseChips(text)
	return list, list.chips != 0
}

func (c *chipCache) trackPod(ctx context.Context, pod *corev1.Pod) error {
	if c.deviceInfo != nil {
		if err := informer.WaitFor(ctx, c.deviceInfo); err != nil {
			return err
		}
	}
	if c.checksOnly {
		return c.readErr
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isUnbound(pod) {
		c.waiting.Add(pod)
	}
	return nil
}

// isUnbound reads the informer's store, which is ahead of its handlers. If the pod is unbound there, podChanged will still see it bound or deleted.
func (c *chipCache) isUnbound(pod *corev1.Pod) bool {
	stored, err := c.handle.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	return err == nil && stored.UID == pod.UID && stored.Spec.NodeName == ""
}

func (c *chipCache) reserve(pod *corev1.Pod, list chipList) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reserved[pod.UID] = list
}

func (c *chipCache) unreserve(pod *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.reserved, pod.UID)
}

func (c *chipCache) reservationOf(pod *corev1.Pod) (chipList, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	list, ok := c.reserved[pod.UID]
	return list, ok
}

// podChanged forgets bound and deleted pods. It keeps a reservation until the pod is deleted, because the snapshot can lag behind this handler.
func (c *chipCache) podChanged(before, after *corev1.Pod) {
	gone := before != nil && (after == nil || after.UID != before.UID)
	if before == nil || (!gone && before.Spec.NodeName == after.Spec.NodeName) || c.requestOf(before) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting.Delete(before)
	delete(c.victimsGoneAt, before.UID)
	if gone {
		delete(c.reserved, before.UID)
	}
}

// waitsForVictimChips tells whether a pod is nominated to a node that may still list its victims' chips as free. The waiting pods are activated
// when listLag is over. It reads the snapshot and the nominator, because our own handler and the pod's status can lag behind them.
func (c *chipCache) waitsForVictimChips(pod *corev1.Pod, node fwk.NodeInfo) bool {
	if !slices.ContainsFunc(c.handle.NominatedPodsForNode(node.Node().Name), func(info fwk.PodInfo) bool { return info.GetPod().UID == pod.UID }) {
		return false
	}
	terminating := slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool {
		return info.GetPod().DeletionTimestamp != nil && c.requestOf(info.GetPod()) > 0
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	since := cmp.Or(c.victimsGoneAt[pod.UID], now)
	left := since.Add(listLag).Sub(now)
	if terminating || left <= 0 || !c.waiting.Has(pod) {
		delete(c.victimsGoneAt, pod.UID)
		return false
	}
	c.victimsGoneAt[pod.UID] = since
	c.activator.AddAfter(struct{}{}, left)
	return true
}

func (c *chipCache) unschedulablePods(context.Context, struct{}) framework.PodSet {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.waiting)
}
