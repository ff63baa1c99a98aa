package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TopologySchedulingPolicyStatus counts the newest revision of each of a policy's workloads. If it counts by workload, the numbers are totals.
type TopologySchedulingPolicyStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// shape summarizes each domain's current and desired pods, such as "a 6/6, b 0/1, c 2/2". A long one is truncated.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Shape string `json:"shape,omitempty"`

	// placement has an entry for each domain of deployPlacement, then for each further fallback domain.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=1024
	Placement []DomainStatus `json:"placement,omitempty"`

	// pending is the number of pods that have no node yet.
	// +optional
	Pending int32 `json:"pending"`

	// gated is the number of pending pods that have the scheduling gate scheduling.sigs.k8s.io/topology,
	// and so have not been assigned a domain yet.
	// +optional
	Gated int32 `json:"gated,omitempty"`

	// outside is the number of pods on nodes that are in no domain.
	// +optional
	Outside int32 `json:"outside,omitempty"`

	// older is the number of pods of older revisions, which only placement[].olderReady also counts.
	// +optional
	Older int32 `json:"older,omitempty"`

	// released is the number of pods that serve until their replacements are available. No other field counts them.
	// +optional
	Released int32 `json:"released,omitempty"`

	// workloads is set if the policy counts by workload.
	// +optional
	Workloads *WorkloadsStatus `json:"workloads,omitempty"`

	// discovered has the domains of a policy that omits deployPlacement.
	// +optional
	Discovered *DiscoveredDomains `json:"discovered,omitempty"`

	// moves is written by the descheduler, for the workloads that have a move in flight or a failed move.
	// +optional
	// +listType=map
	// +listMapKey=uid
	// +kubebuilder:validation:MaxItems=2048
	Moves []WorkloadMoves `json:"moves,omitempty"`

	// outages are the domains that pods have fallen back from. Later pods fall back without waiting.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1024
	Outages []Outage `json:"outages,omitempty"`

	// conditions are Satisfied, DomainsFound and Overlapping.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MaxOutOfShape is the limit of status.workloads.outOfShape.
const MaxOutOfShape = 8

// WorkloadsStatus counts the workloads of a policy that counts by workload.
type WorkloadsStatus struct {
	// total is the number of workloads that have pods under the policy.
	// +required
	Total int32 `json:"total"`

	// inShape is the number of those whose pods are all where they should be.
	// +required
	InShape int32 `json:"inShape"`

	// ignored is the number of further workloads that can run in none of a cluster policy's domains, and so are scheduled without it.
	// +optional
	Ignored int32 `json:"ignored,omitempty"`

	// outOfShape has the first few workloads that are not in shape, by namespace and name.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	OutOfShape []WorkloadCause `json:"outOfShape,omitempty"`
}

// WorkloadCause says why a workload's pods are not where they should be.
type WorkloadCause struct {
	// namespace is the workload's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the workload's kind and name, such as Deployment/web.
	// +required
	// +kubebuilder:validation:MaxLength=320
	Name string `json:"name"`

	// reason is the cause in one word.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Reason string `json:"reason"`

	// message is the cause in a sentence.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}

// MaxDomains is the most domains that a policy can list or discover.
const MaxDomains = 512

// DiscoveredDomains are the values of a label that nodes have, or had within the last day.
type DiscoveredDomains struct {
	// topologyKey is the label.
	// +required
	// +kubebuilder:validation:MaxLength=317
	TopologyKey string `json:"topologyKey"`

	// domains are its values.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=512
	Domains []DiscoveredDomain `json:"domains,omitempty"`
}

// DiscoveredDomain is one value of a topology key.
type DiscoveredDomain struct {
	// name is the value.
	// +required
	Name DomainName `json:"name"`

	// emptySince is when the domain lost its last node. It is forgotten a day later, so that an outage changes no target.
	// +optional
	EmptySince *metav1.Time `json:"emptySince,omitempty"`

	// introducedBy is the first node of a domain that has appeared after the others. If the domain
	// is empty although that node still exists, its label was a mistake, and the domain is forgotten at once.
	// +optional
	IntroducedBy string `json:"introducedBy,omitempty"`
}

// DomainStatus counts the pods of one domain.
type DomainStatus struct {
	// name is the domain's name.
	// +required
	Name DomainName `json:"name"`

	// replicas is the number of pods on the domain's nodes.
	// +required
	Replicas int32 `json:"replicas"`

	// desired is the number of pods that the policy wants there, at the workloads' current size.
	// +required
	Desired int32 `json:"desired"`

	// ready is the number of the domain's pods that are Ready.
	// +required
	Ready int32 `json:"ready"`

	// assigned is the number of pending pods that are assigned to the domain and wait for a node there.
	// +optional
	Assigned int32 `json:"assigned,omitempty"`

	// olderReady counts the Ready pods of older revisions in the domain. The other numbers leave them out.
	// +optional
	OlderReady int32 `json:"olderReady,omitempty"`

	// pinned is the number of pods above desired whose volumes keep them in the domain.
	// +optional
	Pinned int32 `json:"pinned,omitempty"`
}

// MaxOutages is the limit of status.outages.
const MaxOutages = 1024

// Outage records that a domain had no node for a pod throughout the fallback's wait.
type Outage struct {
	// domain is the domain's name.
	// +required
	Domain DomainName `json:"domain"`

	// workload is the kind and name of the only workload that the outage applies to, after its namespace if the policy counts by workload.
	// It is set until one of that workload's pods finds a node elsewhere, since they may fit nowhere at all.
	// +optional
	// +kubebuilder:validation:MaxLength=384
	Workload string `json:"workload,omitempty"`

	// time is when a pod last fell back from the domain, to within a minute. The outage expires an hour later.
	// +required
	Time metav1.Time `json:"time"`

	// observedGeneration is the generation of the spec at that time. An edit ends every outage.
	// +required
	ObservedGeneration int64 `json:"observedGeneration"`
}

// Condition types.
const (
	// ConditionSatisfied is true when every domain has its desired pods and no pod is anywhere else or waiting.
	ConditionSatisfied = "Satisfied"
	// ConditionDomainsFound is false when a domain has no node.
	ConditionDomainsFound = "DomainsFound"
	// ConditionOverlapping is true when this policy's selector and another's match the same pod.
	ConditionOverlapping = "Overlapping"
)

// Reasons of the Satisfied condition.
const (
	// ReasonOnTarget is the reason when the condition is true.
	ReasonOnTarget = "OnTarget"
	// ReasonInvalid means that the spec cannot be used.
	ReasonInvalid = "Invalid"
	// ReasonNoMembers means that no pod belongs to the policy.
	ReasonNoMembers = "NoMembers"
	// ReasonDomainHasNoNodes means that a domain that should have pods has no node.
	ReasonDomainHasNoNodes = "DomainHasNoNodes"
	// ReasonNoSlot means that the workloads ask for more pods than the policy has slots.
	ReasonNoSlot = "NoSlot"
	// ReasonRolloutStalled means that a new revision's pod waits for capacity that an older one holds.
	ReasonRolloutStalled = "RolloutStalled"
	// ReasonPodsPending means that pods wait for a node.
	ReasonPodsPending = "PodsPending"
	// ReasonAboveMaxReplicas means that a domain has more pods than its cap.
	ReasonAboveMaxReplicas = "AboveMaxReplicas"
	// ReasonPinned means that the only misplaced pods are held by their volumes.
	ReasonPinned = "Pinned"
	// ReasonMisplaced means that pods run above a domain's target or outside all domains.
	ReasonMisplaced = "Misplaced"
	// ReasonRollingOut means that the newest revision does not have all its pods yet.
	ReasonRollingOut = "RollingOut"
	// ReasonPodsMissing means that the workloads have not created all the pods that they ask for.
	ReasonPodsMissing = "PodsMissing"
)

// Reasons of the other conditions. DomainsFound is false with ReasonDomainHasNoNodes.
const (
	// ReasonAllDomainsHaveNodes is the reason when DomainsFound is true.
	ReasonAllDomainsHaveNodes = "AllDomainsHaveNodes"
	// ReasonSharedPods is the reason when Overlapping is true.
	ReasonSharedPods = "SharedPods"
	// ReasonNoSharedPods is the reason when Overlapping is false.
	ReasonNoSharedPods = "NoSharedPods"
)
