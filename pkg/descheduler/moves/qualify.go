package moves

import (
	"maps"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	networkinglisters "k8s.io/client-go/listers/networking/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/internal/surge"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// SurgeResources are those that SurgeSources lists and watches, written as for `kubectl auth can-i`.
var SurgeResources = []string{
	"deployments.apps", "services", "persistentvolumeclaims", "resourcequotas", "poddisruptionbudgets.policy", "networkpolicies.networking.k8s.io",
}

// SurgeSources looks up the objects that decide whether a pod qualifies for a surge.
type SurgeSources struct {
	deployments     appslisters.DeploymentLister
	services        corelisters.ServiceLister
	pvcs            corelisters.PersistentVolumeClaimLister
	quotas          corelisters.ResourceQuotaLister
	budgets         policylisters.PodDisruptionBudgetLister
	networkPolicies networkinglisters.NetworkPolicyLister
}

// NewSurgeSources adds the informers of SurgeResources to the factory, which the caller then starts.
func NewSurgeSources(factory informers.SharedInformerFactory) *SurgeSources {
	core := factory.Core().V1()
	return &SurgeSources{
		deployments: factory.Apps().V1().Deployments().Lister(),
		services:    core.Services().Lister(), pvcs: core.PersistentVolumeClaims().Lister(), quotas: core.ResourceQuotas().Lister(),
		budgets:         factory.Policy().V1().PodDisruptionBudgets().Lister(),
		networkPolicies: factory.Networking().V1().NetworkPolicies().Lister(),
	}
}

// deployment returns nil if the Deployment is not known. Without sources none is, so a descheduler with surges off undoes those that it finds.
func (s *SurgeSources) deployment(namespace, name string) *appsv1.Deployment {
	if s == nil {
		return nil
	}
	d, _ := s.deployments.Deployments(namespace).Get(name)
	return d
}

// qualify returns a permit with a release, or with the reason why the pod can only be evicted. It blocks the
// move if the pod is about to qualify, because waiting costs less than an eviction. InFlight counts the workload's moves.
func (c *Checker) qualify(pod *corev1.Pod, w *Workload, inFlight int) (Permit, *BlockReason) {
	if !c.Limits.Surges() {
		return Permit{NoSurge: NoSurge{turnedOff, "moveStrategy is Evict"}}, nil
	}
	owner := w.deploymentRef()
	if owner == nil || pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == "" {
		return Permit{NoSurge: NoSurge{noDeployment, w.Name + " does not belong to a Deployment"}}, nil
	}
	sources, now := c.Env.Surge, c.Env.Clock.Now()
	d := sources.deployment(pod.Namespace, owner.Name)
	switch {
	case d == nil || d.UID != owner.UID || d.DeletionTimestamp != nil:
		return Permit{}, Delay("the Deployment of %s is not yet seen, or being deleted", w.Name)
	case !isCurrent(w.replicaSet, d):
		return Permit{}, Delay("%s is rolling out", w.Name)
	}
	if why := sources.whyNoSurge(pod, d); why.Text != "" {
		return Permit{NoSurge: why}, nil
	}
	if why, blocked := c.checkQuotas(pod, inFlight+1); why.Text != "" || blocked != nil {
		return Permit{NoSurge: why}, blocked
	}
	if blocked := sources.checkBudgets(pod); blocked != nil {
		return Permit{}, blocked
	}
	if inFlight >= surge.MaxSurge(d) {
		return Permit{}, Skip("as many pods are released as maxSurge allows")
	}
	if available, retryIn := w.isAvailable(now, now); !available {
		return Permit{}, &BlockReason{Text: w.Name + " has pods that are not available yet", Temporary: true, RetryIn: retryIn}
	}
	// The owner has said how long a new pod may take. The largest value means for ever.
	patience := min(seconds(ptr.Deref(d.Spec.ProgressDeadlineSeconds, math.MaxInt32)), seconds(d.Spec.MinReadySeconds)+time.Hour)
	return Permit{Release: &surge.Release{
		Hash:       pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey],
		ReplicaSet: surge.Object{Name: w.replicaSet.Name, UID: w.UID}, Deployment: surge.Object{Name: d.Name, UID: d.UID},
		Revision: d.Annotations[placement.RevisionAnnotation], Replicas: ptr.Deref(d.Spec.Replicas, 1),
		Time: metav1.NewTime(now), Deadline: metav1.NewTime(now.Add(patience)),
	}}, nil
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// isCurrent tells whether a ReplicaSet is all that its Deployment wants.
func isCurrent(rs *appsv1.ReplicaSet, d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration >= d.Generation && ptr.Equal(rs.Spec.Replicas, d.Spec.Replicas) &&
		rs.Annotations[placement.RevisionAnnotation] == d.Annotations[placement.RevisionAnnotation]
}

// whyNoSurge returns the zero value if the pod can run beside its replacement, and loses nothing with its label.
func (s *SurgeSources) whyNoSurge(pod *corev1.Pod, d *appsv1.Deployment) NoSurge {
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return NoSurge{noMaxSurge, "Deployment " + d.Name + " has the strategy Recreate"}
	}
	if surge.MaxSurge(d) == 0 {
		return NoSurge{noMaxSurge, "Deployment " + d.Name + " has a maxSurge of 0"}
	}
	for _, volume := range pod.Spec.Volumes {
		if s.hasSingleWriter(pod.Namespace, volume) {
			return NoSurge{singleWriterVolume, "the volume " + volume.Name + " takes a single writer"}
		}
	}
	if object := s.selectsByHash(pod); object != "" {
		return NoSurge{selectedByHash, object + " selects on " + appsv1.DefaultDeploymentUniqueLabelKey}
	}
	return NoSurge{}
}

// hasSingleWriter tells whether a pod and its replacement would share a volume that is not meant for that.
// An ephemeral volume is not shared: each pod gets its own.
func (s *SurgeSources) hasSingleWriter(namespace string, v corev1.Volume) bool {
	if v.PersistentVolumeClaim == nil {
		return v.ISCSI != nil || v.FC != nil || v.RBD != nil || v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil ||
			v.AzureDisk != nil || v.Cinder != nil || v.VsphereVolume != nil || v.PortworxVolume != nil
	}
	pvc, err := s.pvcs.PersistentVolumeClaims(namespace).Get(v.PersistentVolumeClaim.ClaimName)
	if err != nil {
		return true
	}
	modes := pvc.Spec.AccessModes
	onlyRead := slices.Contains(modes, corev1.ReadOnlyMany) && (v.PersistentVolumeClaim.ReadOnly || len(modes) == 1)
	return !onlyRead && !slices.Contains(modes, corev1.ReadWriteMany)
}

// selectsByHash names an object that would treat a pod differently without its label pod-template-hash, or returns "".
func (s *SurgeSources) selectsByHash(pod *corev1.Pod) string {
	const hash = appsv1.DefaultDeploymentUniqueLabelKey
	without := maps.Clone(pod.Labels)
	delete(without, hash)
	differs := func(selector *metav1.LabelSelector) bool {
		if selector == nil || (selector.MatchLabels[hash] == "" && len(selector.MatchExpressions) == 0) {
			return false
		}
		return selects(selector, pod.Labels) != selects(selector, without)
	}
	var found []string
	services, _ := s.services.Services(pod.Namespace).List(labels.Everything()) // A lister's List does not fail.
	for _, service := range services {
		if differs(&metav1.LabelSelector{MatchLabels: service.Spec.Selector}) {
			found = append(found, "Service "+service.Name)
		}
	}
	budgets, _ := s.budgets.PodDisruptionBudgets(pod.Namespace).List(labels.Everything())
	for _, budget := range budgets {
		if differs(budget.Spec.Selector) {
			found = append(found, "PodDisruptionBudget "+budget.Name)
		}
	}
	// A NetworkPolicy of another namespace can have the pod as a peer.
	policies, _ := s.networkPolicies.List(labels.Everything())
	for _, policy := range policies {
		if slices.ContainsFunc(podSelectors(policy, pod.Namespace), differs) {
			found = append(found, "NetworkPolicy "+klog.KObj(policy).String())
		}
	}
	if len(found) == 0 {
		return ""
	}
	return slices.Min(found) // The same one each time, so that the event is not repeated.
}

// podSelectors returns those of a NetworkPolicy's selectors that may apply to the pods of a namespace.
func podSelectors(policy *networkingv1.NetworkPolicy, namespace string) []*metav1.LabelSelector {
	var peers []networkingv1.NetworkPolicyPeer
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	var selectors []*metav1.LabelSelector
	for _, peer := range append(peers, networkingv1.NetworkPolicyPeer{PodSelector: &policy.Spec.PodSelector}) {
		if policy.Namespace == namespace || peer.NamespaceSelector != nil {
			selectors = append(selectors, peer.PodSelector)
		}
	}
	return selectors
}

func selects(selector *metav1.LabelSelector, podLabels labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(podLabels)
}
