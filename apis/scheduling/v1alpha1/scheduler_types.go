package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SchedulerObjectName is the only name that a Scheduler can have.
const SchedulerObjectName = "cluster"

// Scheduler holds the cluster-wide scheduling settings. There is at most one, named cluster.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, experimental-only"
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="there is one Scheduler for the whole cluster: set metadata.name to cluster"
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=`.spec.profile`
// +kubebuilder:printcolumn:name="Selector",type=string,JSONPath=`.spec.defaultNodeSelector`
// +kubebuilder:printcolumn:name="Masters",type=boolean,JSONPath=`.spec.mastersSchedulable`
// +kubebuilder:printcolumn:name="Applied",type=string,JSONPath=`.status.conditions[?(@.type=="Applied")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Applied")].message`
type Scheduler struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec has the settings.
	// +optional
	// +kubebuilder:default={}
	Spec SchedulerSpec `json:"spec"`

	// status says which settings are in force.
	// +optional
	Status SchedulerStatus `json:"status,omitzero"`
}

// SchedulerList is a list of at most one Scheduler.
//
// +kubebuilder:object:root=true
type SchedulerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Scheduler `json:"items"`
}

// SchedulerSpec has the fields of OpenShift's schedulers.config.openshift.io.
type SchedulerSpec struct {
	// profile chooses how nodes are ranked, for the pods of the schedulers in status.schedulers.
	// LowNodeUtilization, or empty, uses the scheduler's configuration file unchanged, which by default spreads pods.
	// HighNodeUtilization packs them on few nodes. NoScoring takes the first node that fits.
	// +optional
	Profile SchedulerProfile `json:"profile,omitempty"`

	// profileCustomizations change every profile.
	// +optional
	ProfileCustomizations ProfileCustomizations `json:"profileCustomizations,omitzero"`

	// defaultNodeSelector is merged into the nodeSelector of each new pod. It is comma-separated
	// key=value, such as type=user-node,region=east. A namespace's openshift.io/node-selector annotation
	// replaces it. DaemonSet and mirror pods, kube-system and super-scheduling's own namespace are exempt.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^ *$') || self.split(',').all(p, p.matches('^[^=]*=[^=]*$'))",message="write comma-separated key=value, such as type=user-node,region=east"
	// +kubebuilder:validation:XValidation:rule="!self.matches('[^,=]{254}/') && (self + ',').matches(r'^ *([^=,]*,| *([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])? *=[^,]*,)*$')",message="before each = write a label key, such as type or example.com/pool; there is no operator but ="
	// +kubebuilder:validation:XValidation:rule="(self + ',').matches(r'^([^=,]*,|[^=,]*= *([A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?|\"\")? *,)*$')",message="after each = write a label value: up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
	// +kubebuilder:validation:XValidation:rule="size(self.split(',', 64)) < 64 && self.split(',', 64).all(p, size((',' + self.replace(' ', '')).split(',' + p.split('=', 2)[0].trim() + '=', 3)) < 3)",message="name each key once, and fewer than 64 in all"
	DefaultNodeSelector string `json:"defaultNodeSelector,omitempty"`

	// mastersSchedulable opens the control-plane nodes to workloads, or closes them. True removes their
	// NoSchedule role taints and adds the worker role label, and false does the reverse.
	// Unset leaves the nodes as they are. No pod is evicted.
	// +optional
	MastersSchedulable *bool `json:"mastersSchedulable,omitempty"`

	// policy is accepted only with an empty name, which OpenShift's objects have.
	// +optional
	Policy LegacyPolicyReference `json:"policy,omitzero"`
}

// SchedulerProfile is a way to rank nodes.
//
// +kubebuilder:validation:Enum="";LowNodeUtilization;HighNodeUtilization;NoScoring
type SchedulerProfile string

// The profiles.
const (
	LowNodeUtilization  SchedulerProfile = "LowNodeUtilization"
	HighNodeUtilization SchedulerProfile = "HighNodeUtilization"
	NoScoring           SchedulerProfile = "NoScoring"
)

// ProfileCustomizations change every profile.
type ProfileCustomizations struct {
	// dynamicResourceAllocation set to Disabled keeps pods that need a dynamic resource Pending.
	// Enabled, or empty, keeps Kubernetes' default, which is on.
	// +optional
	DynamicResourceAllocation Enablement `json:"dynamicResourceAllocation,omitempty"`
}

// Enablement turns a feature on or off.
//
// +kubebuilder:validation:Enum="";Enabled;Disabled
type Enablement string

// The values of an Enablement.
const (
	Enabled  Enablement = "Enabled"
	Disabled Enablement = "Disabled"
)

// LegacyPolicyReference named a ConfigMap with a scheduler Policy, a format that Kubernetes has removed.
type LegacyPolicyReference struct {
	// name is deprecated, and must be empty.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == ''",message="scheduler policies are deprecated: remove this, and set spec.profile or give the scheduler a KubeSchedulerConfiguration"
	Name string `json:"name,omitempty"`
}

// The conditions of a Scheduler.
const (
	// ConditionApplied is true when the other three are.
	ConditionApplied = "Applied"
	// ConditionProfileApplied is true when there are running schedulers, and all follow the spec.
	ConditionProfileApplied = "ProfileApplied"
	// ConditionNodeSelectorApplied is true when new pods get the default node selector, or none is set.
	ConditionNodeSelectorApplied = "NodeSelectorApplied"
	// ConditionMastersApplied is true when every control-plane node is as mastersSchedulable says, or that is unset.
	ConditionMastersApplied = "MastersApplied"
)

// SchedulerStatus says what is in force.
type SchedulerStatus struct {
	// observedGeneration is the generation of the spec that the conditions describe.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// schedulers has an entry for each scheduler name that follows this object, written by the process
	// that serves it. Pods with any other schedulerName are not governed by the profile.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=256
	Schedulers []SchedulerReport `json:"schedulers,omitempty"`

	// conditions are Applied, and its parts ProfileApplied, NodeSelectorApplied and MastersApplied.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SchedulerReport has the settings that a running scheduler has applied.
type SchedulerReport struct {
	// name is the schedulerName that the scheduler serves.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// profile is the profile that the scheduler uses.
	// +required
	Profile SchedulerProfile `json:"profile"`

	// dynamicResourceAllocation is the setting that the scheduler uses.
	// +required
	DynamicResourceAllocation Enablement `json:"dynamicResourceAllocation"`

	// observedGeneration is the generation of the spec that the scheduler has applied.
	// +required
	ObservedGeneration int64 `json:"observedGeneration"`

	// renewTime is when the scheduler last wrote this entry. The controller removes an entry that is no longer renewed.
	// +required
	RenewTime metav1.Time `json:"renewTime"`
}
