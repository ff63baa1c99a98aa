package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TopologyEvacuation makes every policy leave some nodes for a while, such as a zone during its maintenance.
// No policy is written. The pods move back when it is deleted, or its time is up.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=evac;evacs
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, experimental-only"
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Leaving",type=integer,JSONPath=`.status.leaving`
// +kubebuilder:printcolumn:name="Staying",type=integer,JSONPath=`.status.staying`
// +kubebuilder:printcolumn:name="No-Policy",type=integer,JSONPath=`.status.withoutPolicy`
// +kubebuilder:printcolumn:name="Evacuated",type=string,JSONPath=`.status.conditions[?(@.type=="Evacuated")].status`
// +kubebuilder:printcolumn:name="Until",type=string,JSONPath=`.spec.until`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Evacuated")].message`
type TopologyEvacuation struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which nodes to leave, and for how long.
	// +required
	Spec TopologyEvacuationSpec `json:"spec"`

	// status says what is still on them.
	// +optional
	Status TopologyEvacuationStatus `json:"status,omitzero"`
}

// TopologyEvacuationList is a list of evacuations.
//
// +kubebuilder:object:root=true
type TopologyEvacuationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []TopologyEvacuation `json:"items"`
}

// TopologyEvacuationSpec says which nodes to leave, and for how long.
type TopologyEvacuationSpec struct {
	// nodeSelector selects the nodes. An evacuation of every node moves nothing.
	// +required
	NodeSelector LabelSelector `json:"nodeSelector"`

	// until is when the evacuation ends by itself. Without it, it lasts until it is deleted.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`
}

// TopologyEvacuationStatus counts the pods on the selected nodes. It leaves out those of DaemonSets, static pods, and pods that have finished.
type TopologyEvacuationStatus struct {
	// observedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// nodes is the number of selected nodes.
	// +optional
	Nodes int32 `json:"nodes"`

	// matchedSelector is nodeSelector as text, once it has matched a node.
	// +optional
	MatchedSelector string `json:"matchedSelector,omitempty"`

	// leaving is the number of pods that their policies want elsewhere, and that have not gone yet.
	// +optional
	Leaving int32 `json:"leaving"`

	// staying is the number of pods that have a policy, but nowhere else to go.
	// +optional
	Staying int32 `json:"staying"`

	// withoutPolicy is the number of pods that have no policy. The evacuation does not move them.
	// +optional
	WithoutPolicy int32 `json:"withoutPolicy"`

	// workloads are the first workloads that still have pods on the nodes: those that stay, then those that are leaving.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Workloads []EvacuatedWorkload `json:"workloads,omitempty"`

	// conditions has Evacuated.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MaxEvacuatedWorkloads is the limit of an evacuation's status.workloads.
const MaxEvacuatedWorkloads = 64

// EvacuatedWorkload is a workload that has pods on an evacuation's nodes, for one reason.
type EvacuatedWorkload struct {
	WorkloadCause `json:",inline"`

	// pods is the number of those pods.
	// +required
	Pods int32 `json:"pods"`
}

// ConditionEvacuated is true when every pod that can leave an evacuation's nodes has left them.
const ConditionEvacuated = "Evacuated"

// Reasons of the Evacuated condition. It is also false with ReasonInvalid.
const (
	// ReasonComplete means that no pod of any policy is on the nodes. The condition is true.
	ReasonComplete = "Complete"
	// ReasonSomeStay means that only pods with nowhere else to go are. The condition is true.
	ReasonSomeStay = "SomeStay"
	// ReasonLeaving means that pods have yet to be moved.
	ReasonLeaving = "Leaving"
	// ReasonNoNodes means that the selector matches no node, and never has.
	ReasonNoNodes = "NoNodes"
	// ReasonEveryNode means that no node is left that takes ordinary pods, so that nothing moves.
	ReasonEveryNode = "EveryNode"
	// ReasonEnded means that spec.until has passed.
	ReasonEnded = "Ended"
)

// Reasons why a workload stays on evacuated nodes. It may also stay with ReasonPinned, or be there with ReasonLeaving.
const (
	// ReasonNoOtherDomain means that its policy has no other domain with a node, or no open slot there.
	ReasonNoOtherDomain = "NoOtherDomain"
	// ReasonRebalanceNever means that its policy does not let the descheduler move pods.
	ReasonRebalanceNever = "RebalanceNever"
)
