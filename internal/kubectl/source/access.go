package source

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
)

// The resources without which a command can do little.
const (
	Pods     = "pods"
	Nodes    = "nodes"
	Policies = "topologyschedulingpolicies"
)

// The resources that decide which slots a pod has, besides its namespace's policies.
const (
	clusterPolicies = "clustertopologyschedulingpolicies"
	evacuations     = "topologyevacuations"
	namespaces      = "namespaces"
)

// scope is the part of a resource that is wanted.
type scope int

const (
	clusterWide scope = iota
	// ownNamespace is the command's namespace.
	ownNamespace
	// everyNamespace is all namespaces if the whole cluster is read, and otherwise the command's.
	everyNamespace
)

// kind is a resource that some informer of a Cluster may ask for.
type kind struct {
	resource string
	example  runtime.Object
	client   rest.Interface
	scope    scope
	// onlyForFit marks a resource that is read only with the whole cluster.
	onlyForFit bool
}

func (s *Source) kinds() []kind {
	core, apps, storage, devices := s.Kube.CoreV1().RESTClient(), s.Kube.AppsV1().RESTClient(), s.Kube.StorageV1().RESTClient(), s.Kube.ResourceV1().RESTClient()
	ours := s.policies.SchedulingV1alpha1().RESTClient()
	return []kind{
		{Policies, &v1alpha1.TopologySchedulingPolicy{}, ours, ownNamespace, false},
		{clusterPolicies, &v1alpha1.ClusterTopologySchedulingPolicy{}, ours, clusterWide, false},
		{evacuations, &v1alpha1.TopologyEvacuation{}, ours, clusterWide, false},
		{namespaces, &corev1.Namespace{}, core, clusterWide, false},
		{Pods, &corev1.Pod{}, core, everyNamespace, false},
		{Nodes, &corev1.Node{}, core, clusterWide, false},
		{"replicasets", &appsv1.ReplicaSet{}, apps, ownNamespace, false},
		{"statefulsets", &appsv1.StatefulSet{}, apps, ownNamespace, false},
		{"persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, core, everyNamespace, true},
		{"persistentvolumes", &corev1.PersistentVolume{}, core, clusterWide, true},
		{"services", &corev1.Service{}, core, ownNamespace, true},
		{"replicationcontrollers", &corev1.ReplicationController{}, core, ownNamespace, true},
		{"poddisruptionbudgets", &policyv1.PodDisruptionBudget{}, s.Kube.PolicyV1().RESTClient(), ownNamespace, true},
		{"deployments", &appsv1.Deployment{}, apps, ownNamespace, true},
		{"resourcequotas", &corev1.ResourceQuota{}, core, ownNamespace, true},
		{"networkpolicies", &networkingv1.NetworkPolicy{}, s.Kube.NetworkingV1().RESTClient(), everyNamespace, true},
		{"storageclasses", &storagev1.StorageClass{}, storage, clusterWide, true},
		{"csinodes", &storagev1.CSINode{}, storage, clusterWide, true},
		{"csidrivers", &storagev1.CSIDriver{}, storage, clusterWide, true},
		{"csistoragecapacities", &storagev1.CSIStorageCapacity{}, storage, clusterWide, true},
		{"volumeattachments", &storagev1.VolumeAttachment{}, storage, clusterWide, true},
		{"resourceclaims", &resourcev1.ResourceClaim{}, devices, everyNamespace, true},
		{"resourceslices", &resourcev1.ResourceSlice{}, devices, clusterWide, true},
		{"deviceclasses", &resourcev1.DeviceClass{}, devices, clusterWide, true},
	}
}

// access is what the user may read of a kind.
type access struct {
	// namespace is empty for all.
	namespace string
	// none is set if nothing is read. narrowed is set if the user's permissions allow less than was wanted.
	none, narrowed bool
	// absent is set if the cluster does not serve the resource.
	absent bool
}

const probeTimeout = 15 * time.Second

func (k kind) probe(ctx context.Context, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return k.client.Get().Namespace(namespace).Resource(k.resource).Param("limit", "1").Do(ctx).Error()
}

func (s *Source) probeAllAccess(ctx context.Context, kinds []kind, whole bool) (map[string]access, error) {
	results := make([]access, len(kinds))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, k := range kinds {
		group.Go(func() (err error) {
			results[i], err = s.probeAccess(groupCtx, k, whole)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	allowed := map[string]access{}
	var forbidden, forbiddenOfOurs, absentOfOurs []string
	for i, k := range kinds {
		allowed[k.resource] = results[i]
		isForbidden, isOurs := results[i].none && results[i].narrowed, k.resource == clusterPolicies || k.resource == evacuations
		switch {
		case isOurs && results[i].absent:
			absentOfOurs = append(absentOfOurs, k.resource)
		case isOurs && isForbidden:
			forbiddenOfOurs = append(forbiddenOfOurs, k.resource)
		case isForbidden && k.resource != Nodes && k.resource != Pods && k.resource != namespaces:
			forbidden = append(forbidden, k.resource)
		}
	}
	switch policies := allowed[Policies]; {
	case policies.absent:
		return nil, preflight.NotServed(v1alpha1.PolicyResource.GroupResource())
	case policies.none:
		return nil, fmt.Errorf("you may not list %s in namespace %s", Policies, s.Home)
	case policies.narrowed:
		s.Note("You may not list the policies of all namespaces, so only those of %s are shown.", s.Home)
	}
	const statusOnly = "You may not list %s, so the counts are from each policy's status, and whether a pod fits is not checked."
	switch {
	case allowed[Nodes].none:
		s.Note(statusOnly, Nodes)
	case allowed[Pods].none:
		s.Note(statusOnly, Pods)
	case len(forbidden) > 0 && !allowed[Pods].narrowed:
		s.Note("You may not list %s. The answer assumes that there are none.", strings.Join(forbidden, ", "))
	}
	if len(forbiddenOfOurs) > 0 {
		s.Note("You may not list %s. The answer assumes that there are none.", strings.Join(forbiddenOfOurs, " or "))
	}
	if len(absentOfOurs) > 0 {
		s.Note("The cluster has no CRD for %s. To use them, apply the CRDs of this release.", strings.Join(absentOfOurs, " or "))
	}
	return allowed, nil
}

// probeAccess finds out what the user may read by trying a list, which works with every authorizer.
func (s *Source) probeAccess(ctx context.Context, k kind, whole bool) (access, error) {
	if k.onlyForFit && !whole {
		return access{none: true}, nil
	}
	var a access
	if k.scope == ownNamespace || (k.scope == everyNamespace && !whole) {
		a.namespace = s.Namespace
	}
	err := k.probe(ctx, a.namespace)
	if apierrors.IsForbidden(err) && k.scope != clusterWide && a.namespace == "" {
		a = access{namespace: s.Home, narrowed: true}
		err = k.probe(ctx, a.namespace)
	}
	switch {
	case apierrors.IsForbidden(err):
		return access{none: true, narrowed: true}, nil
	case apierrors.IsNotFound(err):
		return access{none: true, absent: true}, nil
	}
	return a, err
}

// listWatch lists in pages, and watches only if live is set.
func (k kind) listWatch(a access, live bool) cache.ListerWatcher {
	lw := cache.NewListWatchFromClient(k.client, k.resource, a.namespace, fields.Everything())
	if a.none {
		lw.ListWithContextFunc = func(context.Context, metav1.ListOptions) (runtime.Object, error) { return &metav1.List{}, nil }
	}
	if a.none || !live {
		lw.WatchFuncWithContext = func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }
	}
	return listFirst{lw}
}

// listFirst stops an informer from streaming its initial list through the watch, which may be a fake.
type listFirst struct{ *cache.ListWatch }

func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }
