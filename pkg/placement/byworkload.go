package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

// Workload is a Deployment, a StatefulSet or another controller of pods, through all its revisions. Pods without a controller share the zero value.
type Workload struct{ Kind, Name string }

func (w Workload) String() string {
	if w == (Workload{}) {
		return "pods without a controller"
	}
	return w.Kind + "/" + w.Name
}

// revisionLabels have the hash with which a controller of ReplicaSets ends their names.
var revisionLabels = map[string]string{KindDeployment: appsv1.DefaultDeploymentUniqueLabelKey, "Rollout": "rollouts-pod-template-hash"}

// WorkloadOf returns a pod's workload. It reads only the pod, so the answer does not change when its ReplicaSet reaches a cache.
func WorkloadOf(pod *corev1.Pod) Workload {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil {
		return Workload{}
	}
	for kind, label := range revisionLabels {
		if hash := pod.Labels[label]; hash != "" && ref.Kind == KindReplicaSet {
			if name, found := strings.CutSuffix(ref.Name, "-"+hash); found {
				return Workload{kind, name}
			}
		}
	}
	return Workload{ref.Kind, ref.Name}
}

// Key identifies a policy, or the part of it that one workload has.
type Key struct {
	// Namespace is that of the pods. It is empty for a cluster policy itself.
	Namespace, Name string
	// Cluster is true for a cluster policy and its parts.
	Cluster bool
	// IsPart is true for the part of one Workload.
	IsPart   bool
	Workload Workload
}

// Root returns the key of the policy itself.
func (k Key) Root() Key {
	if k.Cluster {
		return Key{Name: k.Name, Cluster: true}
	}
	return Key{Namespace: k.Namespace, Name: k.Name}
}

func (k Key) String() string {
	if k.IsPart {
		return fmt.Sprintf("%s for %s/%s", k.Name, k.Namespace, k.Workload)
	}
	return klog.KRef(k.Namespace, k.Name).String()
}

// keyFor returns the key of the slots that a matching pod has a share in.
func (p *Policy) keyFor(pod *corev1.Pod) Key {
	if !p.CountsByWorkload() || p.Err != nil {
		return p.key
	}
	return Key{Namespace: pod.Namespace, Name: p.key.Name, Cluster: p.key.Cluster, IsPart: true, Workload: WorkloadOf(pod)}
}

// workloadPolicies keeps the policies that are derived from one that counts by workload. All pods that share slots get the same pointer.
type workloadPolicies struct {
	// mu guards all fields.
	mu    sync.Mutex
	nodes []*corev1.Node
	// byRevision spares the work for all but the first pod of a template. A value is nil if no domain is left for it.
	byRevision map[revision]*Policy
	byPart     map[part]*Policy
	// byConstraints has the exclusions that derived policies rest on.
	byConstraints map[string]excludedDomains
}

// revision identifies a pod template.
type revision struct {
	controller types.UID
	hash       string
}

// part identifies a derived policy. Two revisions of a workload have different ones if they can run in different domains.
type part struct {
	key        Key
	exclusions string
}

type excludedDomains struct {
	constraints
	exclusions []exclusion
}

func newWorkloadPolicies(nodes []*corev1.Node) *workloadPolicies {
	return &workloadPolicies{nodes: nodes, byRevision: map[revision]*Policy{}, byPart: map[part]*Policy{}, byConstraints: map[string]excludedDomains{}}
}

// For returns the policy whose slots a matching pod shares. It is nil if the pod is scheduled as if there were no policy:
// no domain has been discovered, or a cluster policy is invalid or has no domain in which the pod can run.
func (p *Policy) For(pod *corev1.Pod) *Policy {
	switch {
	case p.Err != nil && p.IsCluster(), p.Err == nil && p.Listed == 0:
		return nil
	case p.workloads == nil:
		return p
	}
	w := p.workloads
	w.mu.Lock()
	defer w.mu.Unlock()
	template := revision{OwnerOf(pod).UID, pod.Labels[appsv1.StatefulSetRevisionLabel]}
	derived, known := w.byRevision[template]
	if !known {
		derived = p.derive(pod)
		if template.controller != "" {
			w.byRevision[template] = derived
		}
	}
	return derived
}

func (p *Policy) derive(pod *corev1.Pod) *Policy {
	w, exclusions := p.workloads, make([]exclusion, len(p.Domains))
	// The owner of a namespaced policy has chosen its domains for these very pods.
	if p.IsCluster() {
		if p.defeatsAssignment(pod) {
			return nil
		}
		own := constraintsOf(pod)
		text := own.String()
		if _, known := w.byConstraints[text]; !known {
			w.byConstraints[text] = excludedDomains{own, p.exclusions(own, w.nodes)}
		}
		exclusions = w.byConstraints[text].exclusions
	}
	id := part{p.keyFor(pod), string(exclusions)}
	if derived, known := w.byPart[id]; known {
		return derived
	}
	derived := *p
	derived.key, derived.parent, derived.workloads, derived.Domains = id.key, p, nil, slices.Clone(p.Domains)
	for d, why := range exclusions {
		derived.Domains[d].leftOut = why != notExcluded
		derived.Domains[d].Fallback = derived.Domains[d].Fallback && why != ruledOut
	}
	derived.arrangeSlots(derived.hashOrder())
	if sum(derived.Target(1)) == 0 {
		return nil
	}
	w.byPart[id] = &derived
	return &derived
}

// These bound the memory of derived policies, which outlive their workloads. Past them, the next change to a node starts afresh.
const maxRevisions, maxConstraints = 200_000, 10_000

// Refresh gives a policy the nodes of a later compilation, and tells whether it can stay in use with them.
// Keeping it spares every process from counting its pods again after each change to a node.
func (p *Policy) Refresh(later *Policy) bool {
	if p.Object.UID != later.Object.UID || p.Object.Generation != later.Object.Generation || p.topology != later.topology || p.Listed != later.Listed {
		return false
	}
	w := p.workloads
	if w == nil {
		return true
	}
	w.mu.Lock()
	w.nodes = later.workloads.nodes
	known, size := slices.Collect(maps.Values(w.byConstraints)), len(w.byRevision)+len(w.byPart)
	w.mu.Unlock()
	return size <= maxRevisions && len(known) <= maxConstraints && !slices.ContainsFunc(known, func(e excludedDomains) bool {
		return !slices.Equal(e.exclusions, p.exclusions(e.constraints, later.workloads.nodes))
	})
}
