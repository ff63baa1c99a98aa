// Package multicluster is the scheduler plugin that admits a pod to a virtual node
// only if a real node of the member cluster behind it can run the pod.
//
// It only implements Filter. In each scheduling cycle, the first virtual node of a member cluster that is filtered
// decides for all of them, using the cached member cluster and the snapshot's pods on those virtual nodes.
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
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/apis/config/validation"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster/member"
)

// Name is the plugin's name in a KubeSchedulerConfiguration.
const Name = "MultiClusterScheduling"

// A node is virtual if it has this label.
const (
	typeLabel   = "type"
	virtualType = "virtual-kubelet"
)

// Plugin is the MultiClusterScheduling plugin of one profile.
type Plugin struct {
	handle       fwk.Handle
	nodes        corelisters.NodeLister
	clusterLabel string
	provider     member.Provider
	// clusters has the member clusters by their value of clusterLabel.
	clusters    map[string]*memberCluster
	hostFilters []hostFilter
	// unschedulable is nil outside a scheduler.
	unschedulable *unschedulablePods
	// stateMu guards the creation of a cycle's filterState, because Filter runs in parallel.
	stateMu sync.Mutex
}

var (
	_ fwk.FilterPlugin      = &Plugin{}
	_ fwk.EnqueueExtensions = &Plugin{}
	_ fwk.SignPlugin        = &Plugin{}
)

// Name implements [fwk.Plugin].
func (*Plugin) Name() string { return Name }

// New builds the plugin with watches of its own.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return new(MemberClusters).New(ctx, object, handle)
}

// New builds the plugin for one profile of a scheduler. A member cluster that is down, or has no usable kubeconfig, is no error: it takes no pods.
func (ms *MemberClusters) New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	pl, err := ms.build(ctx, object, handle)
	if err != nil {
		return nil, err
	}
	pl.unschedulable, err = newUnschedulablePods(ctx, handle, slices.Collect(maps.Values(pl.clusters)))
	return pl, errors.Join(err, pl.logUnknownVirtualNodes(ctx))
}

// logUnknownVirtualNodes logs each virtual node that the plugin does not check, because the cause may be a typo in its label.
func (pl *Plugin) logUnknownVirtualNodes(ctx context.Context) error {
	isUnknown := func(node *corev1.Node) bool { return node != nil && IsVirtual(node) && pl.clusterOf(node) == nil }
	_, err := informer.Handle(pl.handle.SharedInformerFactory().Core().V1().Nodes().Informer(), func(before, after *corev1.Node) {
		if isUnknown(after) && !isUnknown(before) {
			klog.FromContext(ctx).Info("A virtual node stands for no configured member cluster, so its pods are not checked",
				"node", klog.KObj(after), "label", pl.clusterLabel, "value", after.Labels[pl.clusterLabel])
		}
	})
	return err
}

// NewCheck builds the plugin for a simulator, which only filters and has no scheduling queue.
func (ms *MemberClusters) NewCheck(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return ms.build(ctx, object, handle)
}

// NewBlindCheck is NewCheck for a caller without credentials for the member clusters. It assumes that they all have free capacity.
func NewBlindCheck(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return (&MemberClusters{blind: true}).build(ctx, object, handle)
}

// IsVirtual tells whether a node stands for a cluster.
func IsVirtual(node *corev1.Node) bool { return node.Labels[typeLabel] == virtualType }

func (ms *MemberClusters) build(ctx context.Context, object runtime.Object, handle fwk.Handle) (*Plugin, error) {
	args, ok := object.(*config.MultiClusterSchedulingArgs)
	if !ok {
		return nil, fmt.Errorf("want args of type MultiClusterSchedulingArgs, got %T: import apis/config/scheme", object)
	}
	if err := validation.ValidateMultiClusterSchedulingArgs(field.NewPath("args"), args); err != nil {
		return nil, err
	}
	pl := &Plugin{handle: handle, nodes: handle.SharedInformerFactory().Core().V1().Nodes().Lister(), clusterLabel: args.ClusterLabel, clusters: map[string]*memberCluster{}}
	pl.provider = member.Provider{IsLiqo: strings.HasPrefix(args.ClusterLabel, "liqo.io/"), IgnoredLabels: args.IgnoredLabels}
	for _, key := range slices.Sorted(maps.Keys(args.ClusterConfiguration)) {
		m, err := ms.watch(ctx, args.ClusterLabel, key, args.ClusterConfiguration[key])
		if err != nil {
			return nil, err
		}
		pl.clusters[key] = &memberCluster{Cluster: m, provider: pl.provider}
	}
	var err error
	pl.hostFilters, err = newHostFilters(ctx, args.HostFilters, handle)
	return pl, err
}

// clusterOf returns a node's member cluster. It returns nil for a real node, and for a virtual node of an unknown cluster.
func (pl *Plugin) clusterOf(node *corev1.Node) *memberCluster {
	if !IsVirtual(node) {
		return nil
	}
	return pl.clusters[node.Labels[pl.clusterLabel]]
}

// SignPod signs the clusterSelector annotation. Built-in plugins sign the other fields, and a node hinted by batching still goes through Filter.
func (*Plugin) SignPod(_ context.Context, pod *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return []fwk.SignFragment{{Key: "v1.Pod.Annotations." + Name, Value: selectorOf(pod)}}, nil
}

func selectorOf(pod *corev1.Pod) string { return pod.Annotations[member.SelectorAnnotation] }
