package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// IgnoreClusterPoliciesLabel set to "true" on a pod keeps it out of every ClusterTopologySchedulingPolicy.
const IgnoreClusterPoliciesLabel = GroupName + "/ignore-cluster-policies"

// ClusterTopologySchedulingPolicy gives each Deployment and StatefulSet of many namespaces the same shape.
// It takes the pods of ReplicaSets and StatefulSets that no TopologySchedulingPolicy takes. Of several, the oldest wins.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=ctsp;ctsps
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="api-approved.kubernetes.io=unapproved, experimental-only"
// +kubebuilder:printcolumn:name="Key",type=string,JSONPath=`.spec.topologyKey`
// +kubebuilder:printcolumn:name="Workloads",type=integer,JSONPath=`.status.workloads.total`
// +kubebuilder:printcolumn:name="In-Shape",type=integer,JSONPath=`.status.workloads.inShape`
// +kubebuilder:printcolumn:name="Shape",type=string,JSONPath=`.status.shape`
// +kubebuilder:printcolumn:name="Satisfied",type=string,JSONPath=`.status.conditions[?(@.type=="Satisfied")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Satisfied")].message`
type ClusterTopologySchedulingPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says where each workload's pods should be.
	// +required
	Spec ClusterTopologySchedulingPolicySpec `json:"spec"`

	// status says where the pods are, in total.
	// +optional
	Status TopologySchedulingPolicyStatus `json:"status,omitzero"`
}

// ClusterTopologySchedulingPolicyList is a list of cluster policies.
//
// +kubebuilder:object:root=true
type ClusterTopologySchedulingPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterTopologySchedulingPolicy `json:"items"`
}

// ClusterTopologySchedulingPolicySpec is the spec of a TopologySchedulingPolicy, and the namespaces that it applies to.
//
// +kubebuilder:validation:XValidation:rule="!has(self.countBy) || self.countBy == 'Workload'",message="a cluster policy always counts by Workload",fieldPath=".countBy"
type ClusterTopologySchedulingPolicySpec struct {
	// namespaceSelector selects the namespaces. {} selects all. Those whose names start with kube-,
	// and the one that super-scheduling runs in, are never selected.
	// +required
	NamespaceSelector LabelSelector `json:"namespaceSelector"`

	TopologySchedulingPolicySpec `json:",inline"`
}

// AsPolicy returns all but the namespaceSelector as a policy that has no namespace. The two share memory.
func (p *ClusterTopologySchedulingPolicy) AsPolicy() *TopologySchedulingPolicy {
	return &TopologySchedulingPolicy{ObjectMeta: p.ObjectMeta, Spec: p.Spec.TopologySchedulingPolicySpec, Status: p.Status}
}
