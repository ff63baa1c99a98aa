package placement

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

const (
	// Outside stands for the domain of a node that is in none.
	Outside = -1
	// Unlimited is the Max of a domain without maxReplicas, and the largest size for which a target is computed.
	Unlimited = math.MaxInt32
)

// Policy is one sequence of slots, and the pods that share it. It is compiled from a policy of either kind, and is immutable.
// One that counts by workload has no pods itself: [Policies.Of] derives a Policy from it for each workload.
//
// Domains are identified by their index in Domains.
type Policy struct {
	// Object is the policy as it was compiled. Its status may be out of date. That of a cluster policy has no namespace.
	Object *v1alpha1.TopologySchedulingPolicy
	// Domains are those of deployPlacement or those discovered, then the fallback domains that are not among them. Listed counts the former.
	Domains []Domain
	Listed  int
	// Err says why the spec cannot be used. Such a policy still selects its pods, but has no domains.
	Err error

	key Key
	// parent is set for the policy of one workload, and workloads for a policy that counts by workload.
	parent    *Policy
	workloads *workloadPolicies

	// namespaces is the source of namespaceSelector.
	namespaces *v1alpha1.LabelSelector

	podSelector       labels.Selector // nil if pods can join only by the policy label
	namespaceSelector labels.Selector // nil unless it is a cluster policy
	byValue           map[string]int  // the domains that a value of the topology key defines
	bySelector        []int           // the other domains, in order
	// evacuated are the node selectors of the evacuations that concern the policy.
	evacuated []Requirements
	topology  string
	// phases make up the sequence of slots.
	phases []phase
}

// Domain is a group of nodes and its share of the pods.
type Domain struct {
	// Name is the label value, or just a name if there is a NodeSelector.
	Name string
	// Fixed is the number of the domain's fixed slots.
	Fixed int
	// Max is the domain's maxReplicas, or Unlimited.
	Max int
	// Fallback tells whether pods that wait for another domain may come here.
	Fallback bool
	// NodeSelector is nil if the topology key defines the domain.
	NodeSelector labels.Selector
	// Evacuated is true if an evacuation has the whole domain. Its slots then come after all others.
	Evacuated bool

	weight int
	// leftOut is true if the workload cannot run in the domain, which then has no slots.
	leftOut bool
}

// Cluster is what slots depend on besides a policy's spec. The zero value will do for a policy that lists its domains.
type Cluster struct {
	Nodes []*corev1.Node
	// Evacuations are those in force.
	Evacuations []Evacuation
}

// Compile prepares a policy for a cluster of which nothing is known.
func Compile(object *v1alpha1.TopologySchedulingPolicy) *Policy { return Cluster{}.Compile(object) }

// Compile prepares a policy. It cannot fail: what is wrong with the spec is left in Err,
// so that one bad object holds up only its own pods.
func (c Cluster) Compile(object *v1alpha1.TopologySchedulingPolicy) *Policy {
	p := &Policy{Object: object}
	return p.compile(c, nil)
}

// CompileClusterPolicy is Compile for the other kind.
func (c Cluster) CompileClusterPolicy(object *v1alpha1.ClusterTopologySchedulingPolicy) *Policy {
	p := &Policy{Object: object.AsPolicy(), podSelector: labels.Everything(), namespaceSelector: labels.Nothing()}
	selector, err := object.Spec.NamespaceSelector.AsSelector()
	if err != nil {
		return p.compile(c, fmt.Errorf("spec.namespaceSelector: %w", err))
	}
	p.namespaces, p.namespaceSelector = &object.Spec.NamespaceSelector, selector
	return p.compile(c, nil)
}

func (p *Policy) compile(c Cluster, err error) *Policy {
	p.key, p.byValue = Key{Namespace: p.Object.Namespace, Name: p.Object.Name, Cluster: p.namespaceSelector != nil}, map[string]int{}
	if err := errors.Join(err, p.compilePodSelector(), p.compileDomains(c.Nodes)); err != nil {
		return p.Invalid(err)
	}
	p.compileFallback()
	p.compileEvacuations(c)
	p.topology = p.describeTopology()
	if p.CountsByWorkload() {
		p.workloads = newWorkloadPolicies(c.Nodes)
	} else {
		p.arrangeSlots(p.listOrder())
	}
	return p
}

// Name returns the policy's name.
func (p *Policy) Name() string { return p.key.Name }

// Namespace returns the namespace of the policy's pods. It is empty for a cluster policy itself.
func (p *Policy) Namespace() string { return p.key.Namespace }

// Key identifies the policy across edits.
func (p *Policy) Key() Key { return p.key }

// IsCluster tells whether it is a cluster policy, or derived from one.
func (p *Policy) IsCluster() bool { return p.key.Cluster }

// NamespaceSelector returns that of a valid cluster policy, and nil for any other policy.
func (p *Policy) NamespaceSelector() *v1alpha1.LabelSelector { return p.namespaces }

// CountsByWorkload tells whether each workload has its own slots.
func (p *Policy) CountsByWorkload() bool {
	return p.IsCluster() || p.Object.Spec.CountBy == v1alpha1.CountByWorkload
}

// Root returns the policy that a workload's policy is derived from, and any other policy itself.
func (p *Policy) Root() *Policy { return cmp.Or(p.parent, p) }

// Discovers tells whether the domains are the values that nodes have.
func (p *Policy) Discovers() bool { return len(p.Object.Spec.DeployPlacement) == 0 }

// Variant is a suffix for the generation. It is empty if the spec alone decides the slots, and otherwise differs when they do.
func (p *Policy) Variant() string {
	var leftOut []string
	for _, d := range p.Domains {
		if d.leftOut {
			leftOut = append(leftOut, d.Name)
		}
	}
	if !p.Discovers() && !p.IsEvacuating() && len(leftOut) == 0 {
		return ""
	}
	return fmt.Sprintf("-%.4x", sha256.Sum256(fmt.Append(nil, p.topology, p.Listed, leftOut)))
}

// Topology is equal for two policies if DomainOf is the same function for both.
func (p *Policy) Topology() string { return p.topology }

// Invalid returns a policy that selects the same pods, but has err and no domains.
func (p *Policy) Invalid(err error) *Policy {
	return &Policy{Object: p.Object, key: p.key, podSelector: p.podSelector, namespaceSelector: p.namespaceSelector, Err: err}
}

func (p *Policy) compilePodSelector() error {
	selector, err := p.Object.Spec.LabelSelector.AsSelector()
	if err != nil {
		return fmt.Errorf("spec.labelSelector: %w", err)
	}
	if p.Object.Spec.LabelSelector != nil && !selector.Empty() {
		p.podSelector = selector
	}
	return nil
}

func (p *Policy) compileDomains(nodes []*corev1.Node) error {
	spec := &p.Object.Spec
	defer func() { p.Listed = len(p.Domains) }()
	if p.Discovers() {
		return p.discoverDomains(nodes)
	}
	hasWeights := slices.ContainsFunc(spec.DeployPlacement, func(d v1alpha1.Domain) bool { return d.Weight != nil })
	for i, d := range spec.DeployPlacement {
		domain := Domain{Name: string(d.Name), Fixed: int(d.Replicas), Max: int(ptr.Deref(d.MaxReplicas, Unlimited))}
		weight := domain.Fixed
		if hasWeights {
			weight = int(ptr.Deref(d.Weight, 0))
		}
		var err error
		switch {
		case domain.Fixed < 0 || weight < 0 || domain.Max < domain.Fixed:
			err = errors.New("a number is negative, or maxReplicas is below replicas")
		case p.indexOf(d.Name) != Outside:
			err = fmt.Errorf("the name %q is repeated", d.Name)
		case d.NodeSelector != nil:
			domain.NodeSelector, err = d.NodeSelector.AsSelector()
		case spec.TopologyKey == "":
			err = errors.New("it needs a nodeSelector, or the policy a topologyKey")
		}
		if err != nil {
			return fmt.Errorf("spec.deployPlacement[%d]: %w", i, err)
		}
		p.addDomain(domain, weight)
	}
	return nil
}

func (p *Policy) compileFallback() {
	fallback := p.Object.Spec.Fallback
	if fallback == nil {
		return
	}
	if len(fallback.Domains) == 0 {
		for d := range p.Domains {
			p.Domains[d].Fallback = p.Domains[d].Max > 0 && p.Domains[d].Fixed+p.Domains[d].weight > 0
		}
	}
	for _, name := range fallback.Domains {
		if d := p.indexOf(name); d != Outside {
			p.Domains[d].Fallback = true
		} else {
			p.addDomain(Domain{Name: string(name), Max: Unlimited, Fallback: true}, 0)
		}
	}
}

func (p *Policy) addDomain(domain Domain, weight int) {
	if domain.NodeSelector == nil {
		p.byValue[domain.Name] = len(p.Domains)
	} else {
		p.bySelector = append(p.bySelector, len(p.Domains))
	}
	domain.weight = weight
	p.Domains = append(p.Domains, domain)
}

func (p *Policy) indexOf(name v1alpha1.DomainName) int {
	return slices.IndexFunc(p.Domains, func(d Domain) bool { return d.Name == string(name) })
}

func (p *Policy) describeTopology() string {
	parts := []string{p.Object.Spec.TopologyKey}
	for _, d := range p.Domains {
		if d.NodeSelector == nil {
			parts = append(parts, d.Name)
		} else {
			parts = append(parts, "{"+d.NodeSelector.String()+"}")
		}
		if d.Evacuated {
			parts = append(parts, "(evacuated)")
		}
	}
	for _, nodes := range p.evacuated {
		parts = append(parts, "-{"+nodes.String()+"}")
	}
	return strings.Join(parts, "\n")
}

// DomainOf returns the first domain that matches the node, or Outside. An evacuated node is Outside, unless its whole domain is evacuated.
func (p *Policy) DomainOf(node *corev1.Node) int {
	domain := p.matchingDomain(node)
	if domain != Outside && p.Evacuates(node) && !p.Domains[domain].Evacuated {
		return Outside
	}
	return domain
}

func (p *Policy) matchingDomain(node *corev1.Node) int {
	domain := Outside
	if value, ok := TopologyValue(node.Labels, p.Object.Spec.TopologyKey); ok {
		if d, ok := p.byValue[value]; ok {
			domain = d
		}
	}
	for _, d := range p.bySelector {
		if domain != Outside && d > domain {
			break
		}
		if p.Domains[d].NodeSelector.Matches(labels.Set(node.Labels)) {
			return d
		}
	}
	return domain
}

var keyAliases = map[string]string{
	corev1.LabelTopologyZone:            corev1.LabelFailureDomainBetaZone,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelTopologyRegion:          corev1.LabelFailureDomainBetaRegion,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
}

// TopologyValue reads a topology key from a node's labels. The deprecated zone and region
// keys and their successors are aliases: if one is missing, the other is read.
func TopologyValue(nodeLabels map[string]string, key string) (string, bool) {
	value, ok := nodeLabels[key]
	if !ok {
		if alias, has := keyAliases[key]; has {
			value, ok = nodeLabels[alias]
		}
	}
	return value, ok
}

// FallbackAfter returns how long pods wait for their own domain before they may fall back.
func (p *Policy) FallbackAfter() time.Duration {
	if fallback := p.Object.Spec.Fallback; fallback != nil && fallback.After != nil {
		return fallback.After.Duration
	}
	return 0
}
