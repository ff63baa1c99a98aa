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

// listLag is how long a device plugin is given to list the chips of a pod that has gone.
const listLag = 30 * time.Second

// servers knows the chips of one resource.
type servers struct {
	resource corev1.ResourceName
	// namespace has the device plugin's ConfigMaps.
	namespace string
	// handle is the scheduler's own.
	handle     fwk.Handle
	clock      clock.PassiveClock
	deviceInfo cache.ResourceEventHandlerRegistration
	activator  framework.Activator[struct{}]
	// checksOnly is as in Factory. Then readErr is set if the ConfigMaps cannot be read.
	checksOnly bool
	readErr    error

	mu sync.RWMutex
	// published are the lists of the device plugin's ConfigMaps, by node.
	published map[string]listing
	// reserved are the chips that we have chosen. The snapshot shows an assumed pod without its annotation.
	reserved map[types.UID]chipList
	// waiting are the pods that have been tried. Of those that have preempted, awaiting tells since when their victims are gone.
	waiting  map[string]*corev1.Pod
	awaiting map[types.UID]time.Time
}

type listing struct {
	chipList
	offline chips
	err     error
}

func newServers(ctx context.Context, args *config.NPUTopologyArgs, handle fwk.Handle, clock clock.WithTicker, checksOnly bool) (*servers, error) {
	s := &servers{
		resource: corev1.ResourceName(args.ResourceName), namespace: args.DeviceInfoNamespace, handle: handle, clock: clock, checksOnly: checksOnly,
		activator: framework.NewActivator[struct{}](ctx, clock),
		published: map[string]listing{}, reserved: map[types.UID]chipList{}, waiting: map[string]*corev1.Pod{}, awaiting: map[types.UID]time.Time{},
	}
	go s.activator.Run(ctx, handle, s.unschedulablePods)
	_, err := informer.Handle(handle.SharedInformerFactory().Core().V1().Pods().Informer(), s.podChanged)
	if err == nil && args.DeviceInfoNamespace != "" {
		if err := s.watchDeviceInfo(ctx, args.DeviceInfoNamespace); checksOnly {
			s.readErr = err // It concerns only the pods that ask for chips.
		} else if err != nil {
			return nil, err
		}
	}
	return s, err
}

func (s *servers) requestOf(pod *corev1.Pod) int64 {
	asks := func(c corev1.Container) bool { return !c.Resources.Requests.Name(s.resource, "").IsZero() }
	if !slices.ContainsFunc(pod.Spec.Containers, asks) && !slices.ContainsFunc(pod.Spec.InitContainers, asks) {
		return 0
	}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return requests.Name(s.resource, "").Value()
}

// freeOn returns the free chips of a node, which may be a copy with pods added or removed.
func (s *servers) freeOn(info fwk.NodeInfo) (server, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	listed := s.listOf(info.Node())
	if listed.err != nil {
		return server{}, listed.err
	}
	free, seen := server{chipList: listed.chipList, offline: listed.offline}, listed.chips
	// The chips of a pod that preemption has removed would be listed again.
	actual, err := s.handle.SnapshotSharedLister().NodeInfos().Get(info.Node().Name)
	copied, there := err == nil && actual != info, sets.New[types.UID]()
	if copied {
		for _, pod := range actual.GetPods() {
			if held, known := s.chipsOf(pod.GetPod()); known {
				there.Insert(pod.GetPod().UID)
				free.chips |= held.chips
				if free.prefix == "" {
					free.prefix = held.prefix
				}
			}
		}
	}
	var coming []demand
	for _, pod := range info.GetPods() {
		// A pod that is only planned may have an annotation from a bind that failed.
		if held, known := s.chipsOf(pod.GetPod()); known && (!copied || there.Has(pod.GetPod().UID)) {
			free.chips &^= held.chips
			seen |= held.chips
		} else if size := s.requestOf(pod.GetPod()); size > 0 && pod.GetPod().Status.Phase != corev1.PodRunning {
			coming = append(coming, demandOf(pod.GetPod(), size))
		}
	}
	free.hasRings = hasRings(info.Node(), seen|free.chips)
	// These are planned or nominated, or have been bound by someone else and not yet started.
	for _, d := range coming {
		chosen, _ := free.choose(d)
		if chosen == 0 {
			return server{hasRings: free.hasRings}, nil
		}
		free.chips &^= chosen
	}
	return free, nil
}

// listOf prefers the ConfigMap: a device plugin that writes one has left any annotation behind.
func (s *servers) listOf(node *corev1.Node) listing {
	if l, ok := s.published[node.Name]; ok {
		return l
	}
	text, ok := node.Annotations[string(s.resource)]
	if !ok {
		return listing{err: fmt.Errorf("node(s) list no chips in the annotation %s or in a ConfigMap", s.resource)}
	}
	list, listErr := parseChips(text)
	offline, offlineErr := parseChips(node.Annotations[string(s.resource)+offlineSuffix])
	if err := cmp.Or(listErr, offlineErr); err != nil {
		return listing{err: fmt.Errorf("node %s has a malformed annotation for %s: %w", node.Name, s.resource, err)}
	}
	return listing{chipList: list, offline: offline.chips}
}

func (s *servers) chipsOf(pod *corev1.Pod) (chipList, bool) {
	if list, ok := s.reserved[pod.UID]; ok {
		return list, true
	}
	text := pod.Annotations[string(s.resource)]
	// A replacement that a plan has booked has no phase yet, and the annotation of the pod that it replaces.
	if text == "" || s.requestOf(pod) == 0 || (s.checksOnly && pod.Status.Phase == "") {
		return chipList{}, false
	}
	list, _ := parseChips(text)
	return list, list.chips != 0
}

func (s *servers) enroll(ctx context.Context, pod *corev1.Pod) error {
	if s.deviceInfo != nil {
		if err := informer.WaitFor(ctx, s.deviceInfo); err != nil {
			return err
		}
	}
	if s.checksOnly {
		return s.readErr
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stillWaits(pod) {
		s.waiting[string(pod.UID)] = pod
	}
	return nil
}

// stillWaits asks the informer's store, which is ahead of its handlers: if it has the pod waiting, podChanged is yet to hear of its end.
func (s *servers) stillWaits(pod *corev1.Pod) bool {
	stored, err := s.handle.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	return err == nil && stored.UID == pod.UID && stored.Spec.NodeName == ""
}

// reserve takes nil to free a pod's chips.
func (s *servers) reserve(pod *corev1.Pod, list *chipList) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.reserved, pod.UID)
	if list != nil {
		s.reserved[pod.UID] = *list
	}
}

func (s *servers) reservationOf(pod *corev1.Pod) (chipList, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	list, ok := s.reserved[pod.UID]
	return list, ok
}

// podChanged keeps a reservation until its pod is gone, since the snapshot may show a bound pod later than we hear of it.
func (s *servers) podChanged(before, after *corev1.Pod) {
	gone := before != nil && (after == nil || after.UID != before.UID)
	if before == nil || (!gone && before.Spec.NodeName == after.Spec.NodeName) || s.requestOf(before) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, string(before.UID))
	delete(s.awaiting, before.UID)
	if gone {
		delete(s.reserved, before.UID)
	}
}

// awaits tells whether a pod is nominated to a node that may yet list the chips of its victims. The waiting pods are woken when that is no excuse
// any more. It reads the snapshot and the nominator: our own handler, and the pod's status, can be behind them.
func (s *servers) awaits(pod *corev1.Pod, node fwk.NodeInfo) bool {
	if !slices.ContainsFunc(s.handle.NominatedPodsForNode(node.Node().Name), func(info fwk.PodInfo) bool { return info.GetPod().UID == pod.UID }) {
		return false
	}
	leaving := slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool {
		return info.GetPod().DeletionTimestamp != nil && s.requestOf(info.GetPod()) > 0
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Now()
	since := cmp.Or(s.awaiting[pod.UID], now)
	left := since.Add(listLag).Sub(now)
	if leaving || left <= 0 || s.waiting[string(pod.UID)] == nil {
		delete(s.awaiting, pod.UID)
		return false
	}
	s.awaiting[pod.UID] = since
	s.activator.AddAfter(struct{}{}, left)
	return true
}

func (s *servers) unschedulablePods(context.Context, struct{}) framework.PodSet {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.waiting)
}
