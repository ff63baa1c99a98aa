package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// PolicyLabel on a pod names its policy, which must be in the pod's namespace.
	PolicyLabel = "topology-scheduling-policy." + GroupName

	// ManagedCostAnnotation on a pod repeats the deletion cost that the controller gave it.
	// A deletion cost that differs from it is someone else's.
	ManagedCostAnnotation = GroupName + "/managed-deletion-cost"
)

// TopologySchedulingPolicy says how many of a workload's pods run in each zone, region,
// node pool or other group of nodes.
//
// +genclient
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=tsp;tsps
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, experimental-only"
// +kubebuilder:printcolumn:name="Key",type=string,JSONPath=`.spec.topologyKey`
// +kubebuilder:printcolumn:name="Shape",type=string,JSONPath=`.status.shape`
// +kubebuilder:printcolumn:name="Satisfied",type=string,JSONPath=`.status.conditions[?(@.type=="Satisfied")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Satisfied")].message`
type TopologySchedulingPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says where the pods should be.
	// +required
	Spec TopologySchedulingPolicySpec `json:"spec"`

	// status says where the pods are.
	// +optional
	Status TopologySchedulingPolicyStatus `json:"status,omitzero"`
}

// TopologySchedulingPolicyList is a list of policies.
//
// +kubebuilder:object:root=true
type TopologySchedulingPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TopologySchedulingPolicy `json:"items"`
}

// TopologySchedulingPolicySpec says which pods belong to a policy and where they go.
//
// +kubebuilder:validation:XValidation:rule="has(self.topologyKey) || (has(self.deployPlacement) && self.deployPlacement.all(d, has(d.nodeSelector)))",message="topologyKey is required unless every domain has a nodeSelector",fieldPath=".topologyKey",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="has(self.topologyKey) || !has(self.deployPlacement) || !has(self.fallback) || !has(self.fallback.domains) || sets.contains(self.deployPlacement.map(d, d.name), self.fallback.domains)",message="without a topologyKey, every fallback domain must be listed in deployPlacement",fieldPath=".fallback.domains"
type TopologySchedulingPolicySpec struct {
	// topologyKey is the node label whose values are the domains, such as topology.kubernetes.io/zone.
	// It is required unless every domain has a nodeSelector.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:XValidation:rule="!format.qualifiedName().validate(self).hasValue()",message="must be a label key, such as topology.kubernetes.io/zone"
	TopologyKey string `json:"topologyKey,omitempty"`

	// labelSelector selects the pods that belong to the policy. If it is omitted or empty, a TopologySchedulingPolicy has only
	// the pods that name it in their label topology-scheduling-policy.scheduling.sigs.k8s.io, and a cluster policy has all.
	// +optional
	LabelSelector *LabelSelector `json:"labelSelector,omitempty"`

	// countBy says whether all the pods share the slots (Policy), or each Deployment or StatefulSet has them for itself (Workload).
	// A TopologySchedulingPolicy counts by Policy unless it says otherwise. A cluster policy always counts by Workload.
	// +optional
	CountBy CountBy `json:"countBy,omitempty"`

	// deployPlacement lists the domains. A node is in the first one that matches it.
	// If it is omitted, each value of topologyKey that nodes have is a domain, and all have the same weight.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=512
	// +kubebuilder:validation:XValidation:rule="self.all(d, has(d.weight)) || self.all(d, !has(d.weight))",message="set weight on every domain or on none (0 is allowed)"
	// +kubebuilder:validation:XValidation:rule="self.exists(d, (has(d.replicas) && d.replicas > 0) || (has(d.weight) && d.weight > 0 && (!has(d.maxReplicas) || d.maxReplicas > 0)))",message="no domain can take a pod: give one replicas or a weight above 0"
	DeployPlacement []Domain `json:"deployPlacement,omitempty"`

	// scheduleStrategy is the order in which the fixed replicas are filled. Balance keeps the
	// domains in proportion at every size. Fill completes one domain after the other, in list order.
	// +optional
	// +kubebuilder:default=Balance
	ScheduleStrategy ScheduleStrategy `json:"scheduleStrategy,omitempty"`

	// fallback lets pods run elsewhere when their domain cannot take them.
	// If a TopologySchedulingPolicy omits it they stay Pending, also when a whole zone is lost. A cluster policy always has one.
	// +optional
	Fallback *Fallback `json:"fallback,omitempty"`

	// scaleIn says whether pods get deletion costs that keep the shape when their
	// ReplicaSet shrinks (KeepShape) or not (Unmanaged).
	// +optional
	// +kubebuilder:default=KeepShape
	ScaleIn ScaleIn `json:"scaleIn,omitempty"`

	// rebalance says whether a descheduler may move running pods to restore the shape
	// (Automatic) or not (Never).
	// +optional
	// +kubebuilder:default=Automatic
	Rebalance Rebalance `json:"rebalance,omitempty"`
}

// Domain is a group of nodes and its share of the pods.
//
// +kubebuilder:validation:XValidation:rule="!has(self.maxReplicas) || !has(self.replicas) || self.maxReplicas >= self.replicas",message="must not be below replicas",fieldPath=".maxReplicas"
type Domain struct {
	// name is the value of the topologyKey label on the domain's nodes.
	// With a nodeSelector it is only a name.
	// +required
	Name DomainName `json:"name"`

	// replicas is the fixed number of pods that the domain gets before weights apply. It is not a cap.
	// If no domain has a weight, pods beyond the fixed numbers are shared in the same ratio.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Replicas int32 `json:"replicas,omitempty"`

	// maxReplicas is the most pods that are placed in the domain, counting each
	// revision of a workload on its own. If it is omitted there is no cap.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`

	// weight is the domain's share of the pods beyond the fixed numbers.
	// Set it on every domain or on none.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Weight *int32 `json:"weight,omitempty"`

	// nodeSelector defines the domain's nodes in place of topologyKey and name.
	// An empty selector matches every node that no earlier domain has.
	// +optional
	NodeSelector *LabelSelector `json:"nodeSelector,omitempty"`
}

// DomainName is a label value that is not empty.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
type DomainName string

// Fallback says when and where pods go if their own domain cannot take them.
type Fallback struct {
	// after is how long pods wait for their own domain, such as 30s or 5m.
	// +optional
	// +kubebuilder:default="30s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$') && duration(self) >= duration('0s')",message="must be a duration that is not negative, such as 30s, 5m or 1h30m"
	After *metav1.Duration `json:"after,omitempty"`

	// domains are the domains that pods may fall back to. A name that deployPlacement does not list is
	// a value of topologyKey that is used only as a fallback. The default is every domain that has a slot.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=512
	Domains []DomainName `json:"domains,omitempty"`

	// newVolumes says whether a pod may fall back while one of its PersistentVolumeClaims has no volume yet.
	// A zonal volume is created where the pod goes, and keeps it there for good. The default is Deny, and Allow in a cluster policy.
	// +optional
	NewVolumes NewVolumes `json:"newVolumes,omitempty"`
}

// NewVolumes says whether persistent volumes may be created in a fallback domain.
//
// +kubebuilder:validation:Enum=Allow;Deny
type NewVolumes string

const (
	// NewVolumesAllow lets such a pod fall back like any other.
	NewVolumesAllow NewVolumes = "Allow"
	// NewVolumesDeny makes it wait for its own domain.
	NewVolumesDeny NewVolumes = "Deny"
)

// CountBy says which pods share a policy's slots.
//
// +kubebuilder:validation:Enum=Policy;Workload
type CountBy string

const (
	// CountByPolicy has all of a policy's pods share them.
	CountByPolicy CountBy = "Policy"
	// CountByWorkload gives each workload its own.
	CountByWorkload CountBy = "Workload"
)

// ScheduleStrategy is the order of the fixed slots.
//
// +kubebuilder:validation:Enum=Balance;Fill
type ScheduleStrategy string

const (
	// StrategyBalance interleaves the domains in proportion to their replicas.
	StrategyBalance ScheduleStrategy = "Balance"
	// StrategyFill takes the domains in list order.
	StrategyFill ScheduleStrategy = "Fill"
)

// ScaleIn says who decides which pods go when a ReplicaSet shrinks.
//
// +kubebuilder:validation:Enum=KeepShape;Unmanaged
type ScaleIn string

const (
	// ScaleInKeepShape gives pods deletion costs by slot.
	ScaleInKeepShape ScaleIn = "KeepShape"
	// ScaleInUnmanaged leaves the order to Kubernetes.
	ScaleInUnmanaged ScaleIn = "Unmanaged"
)

// Rebalance says whether running pods may be moved.
//
// +kubebuilder:validation:Enum=Automatic;Never
type Rebalance string

const (
	// RebalanceAutomatic lets a descheduler move misplaced pods.
	RebalanceAutomatic Rebalance = "Automatic"
	// RebalanceNever leaves misplaced pods where they are.
	RebalanceNever Rebalance = "Never"
)
