package placement

import (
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

// Policy is a TopologySchedulingPolicy compiled for use. It is immutable.
// Domains are identified by their index in Domains.
type Policy struct {
	// Object is the policy as it was compiled. Its status may be out of date.
	Object *v1alpha1.TopologySchedulingPolicy
	// Domains are those of deployPlacement, then the fallback domains that it does not list.
	Domains []Domain
	// Err says why the spec cannot be used. Such a policy still selects its pods, but has no domains.
	Err error

	podSelector labels.Selector // nil if pods can join only by the policy label
	byValue     map[string]int  // the domains that a value of the topology key defines
	bySelector  []int           // the other domains, in order
	topology    string
	fixed       phase
	weighted    phase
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
}

// Compile prepares a policy. It cannot fail: what is wrong with the spec is left in Err,
// so that one bad object holds up only its own pods.
func Compile(object *v1alpha1.TopologySchedulingPolicy) *Policy {
	p := &Policy{Object: object, byValue: map[string]int{}}
	if err := errors.Join(p.compilePodSelector(), p.compileDomains()); err != nil {
		return p.Invalid(err)
	}
	p.compileFallback()
	p.topology = p.describeTopology()
	return p
}

// Name returns the policy's name.
func (p *Policy) Name() string { return p.Object.Name }

// Namespace returns the namespace of the policy and of its pods.
func (p *Policy) Namespace() string { return p.Object.Namespace }

// Topology is equal for two policies if DomainOf is the same function for both.
func (p *Policy) Topology() string { return p.topology }

// Invalid returns a policy that selects the same pods, but has err and no domains.
func (p *Policy) Invalid(err error) *Policy {
	return &Policy{Object: p.Object, podSelector: p.podSelector, Err: err}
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

func (p *Policy) compileDomains() error {
	spec := &p.Object.Spec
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
			p.Domains[d].Fallback = p.Has(Slot{Domain: d})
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
	p.Domains = append(p.Domains, domain)
	p.fixed.add(domain.Fixed, domain.Fixed)
	p.weighted.add(weight, domain.Max-domain.Fixed)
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
	}
	return strings.Join(parts, "\n")
}

// DomainOf returns the first domain that matches the node, or Outside.
func (p *Policy) DomainOf(node *corev1.Node) int {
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
