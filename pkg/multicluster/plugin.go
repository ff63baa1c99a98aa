// Package multicluster is the scheduler plugin that admits a pod to a virtual node
// only if a real node of the member cluster behind it can run the pod.
//
// It works at Filter alone. The first virtual node of a member that a cycle tries makes the
// decision for all of them, from the watched member and the snapshot's pods on those nodes.
package multicluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/apis/config/validation"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster/member"
)

// Name is the plugin's name in a KubeSchedulerConfiguration.
const Name = "MultiClusterScheduling"

// A node is virtual if it has this label.
const (
	typeLabel   = "type"
	virtualType = "virtual-kubelet"
)

// Plugin is the plugin.
type Plugin struct {
	handle       fwk.Handle
	nodes        corelisters.NodeLister
	clusterLabel string
	provider     member.Provider
	// links has the members by their value of clusterLabel.
	links       map[string]*link
	hostFilters []hostFilter
	// waiters is nil outside a scheduler.
	waiters *waiters
	// stateMu lets one of the Filter calls of a cycle create its state.
	stateMu sync.Mutex
}

var (
	_ fwk.FilterPlugin      = &Plugin{}
	_ fwk.EnqueueExtensions = &Plugin{}
	_ fwk.SignPlugin        = &Plugin{}
)

// Name implements [fwk.Plugin].
func (*Plugin) Name() string { return Name }

// New builds the plugin with watches of its own. A member that is down, or has no usable kubeconfig, only takes no pods.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return new(Members).New(ctx, object, handle)
}

// New builds the plugin for one profile of a scheduler.
func (ms *Members) New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	pl, err := ms.build(ctx, object, handle)
	if err != nil {
		return nil, err
	}
	pl.waiters, err = newWaiters(ctx, handle, slices.Collect(maps.Values(pl.links)))
	return pl, errors.Join(err, pl.warnOfStrangers(ctx))
}

// warnOfStrangers logs each virtual node that the plugin lets pass, because a typo in its label looks just the same.
func (pl *Plugin) warnOfStrangers(ctx context.Context) error {
	_, err := pl.handle.SharedInformerFactory().Core().V1().Nodes().Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: func(object any) bool {
			node, ok := object.(*corev1.Node)
			return ok && IsVirtual(node) && pl.linkOf(node) == nil
		},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
			node := object.(*corev1.Node)
			klog.FromContext(ctx).Info("A virtual node stands for no configured member, so its pods are not checked",
				"node", node.Name, "label", pl.clusterLabel, "value", node.Labels[pl.clusterLabel])
		}},
	})
	return err
}

// NewCheck builds the plugin for a framework that only filters, and has no queue to wake.
func (ms *Members) NewCheck(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return ms.build(ctx, object, handle)
}

// NewBlindCheck is NewCheck for someone without the members' credentials. It takes every member to have room.
func NewBlindCheck(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return (&Members{blind: true}).build(ctx, object, handle)
}

// IsVirtual tells whether a node stands for a cluster.
func IsVirtual(node *corev1.Node) bool { return node.Labels[typeLabel] == virtualType }

func (ms *Members) build(ctx context.Context, object runtime.Object, handle fwk.Handle) (*Plugin, error) {
	args, ok := object.(*config.MultiClusterSchedulingArgs)
	if !ok {
		return nil, fmt.Errorf("want args of type MultiClusterSchedulingArgs, got %T: import apis/config/scheme", object)
	}
	if err := validation.ValidateMultiClusterSchedulingArgs(field.NewPath("args"), args); err != nil {
		return nil, err
	}
	pl := &Plugin{handle: handle, nodes: handle.SharedInformerFactory().Core().V1().Nodes().Lister(), clusterLabel: args.ClusterLabel, links: map[string]*link{}}
	pl.provider = member.Provider{IsLiqo: strings.HasPrefix(args.ClusterLabel, "liqo.io/"), IgnoredLabels: args.IgnoredLabels}
	for _, key := range slices.Sorted(maps.Keys(args.ClusterConfiguration)) {
		m, err := ms.watch(ctx, args.ClusterLabel, key, args.ClusterConfiguration[key])
		if err != nil {
			return nil, err
		}
		pl.links[key] = &link{Member: m, provider: pl.provider}
	}
	var err error
	pl.hostFilters, err = newHostFilters(ctx, args.HostFilters, handle)
	return pl, err
}

// linkOf returns nil for a real node, after one look-up, and for a virtual node of an unknown cluster.
func (pl *Plugin) linkOf(node *corev1.Node) *link {
	if !IsVirtual(node) {
		return nil
	}
	return pl.links[node.Labels[pl.clusterLabel]]
}

// SignPod adds the annotation that we read. Built-in plugins sign the rest, and a batch's hint is filtered like any node.
func (*Plugin) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return []fwk.SignFragment{{Key: "v1.Pod.Annotations." + Name, Value: selectorOf(pod)}}, nil
}

func selectorOf(pod *corev1.Pod) string { return pod.Annotations[member.SelectorAnnotation] }
