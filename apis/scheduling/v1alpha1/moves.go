package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaxWorkloadMoves is the most workloads of one policy that the descheduler keeps a record of.
const MaxWorkloadMoves = 2048

// WorkloadMoves is what the descheduler must remember about one workload across restarts.
type WorkloadMoves struct {
	// uid is the UID of the controller that owns the workload's pods.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`

	// namespace is that controller's. A namespaced policy leaves it out.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// workload is that controller's kind and name.
	// +required
	// +kubebuilder:validation:MaxLength=320
	Workload string `json:"workload"`

	// version identifies the policy's spec, its domains and the pod template. When it changes, misses is reset.
	// +required
	// +kubebuilder:validation:MaxLength=320
	Version string `json:"version"`

	// misses counts consecutive failed moves: those whose replacement was not bound where it should be, or in a surge did not become available.
	// At three, the descheduler stops rebalancing the workload.
	// +optional
	Misses int32 `json:"misses,omitempty"`

	// retryAfter is when the workload may be tried again after a failed move.
	// +optional
	RetryAfter *metav1.Time `json:"retryAfter,omitempty"`

	// inFlight are the moves that have neither succeeded nor failed yet.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	InFlight []Move `json:"inFlight,omitempty"`

	// evenOutAfter is when a pod may next move inside its domain, after such a move has failed. That counts as no failed move.
	// +optional
	EvenOutAfter *metav1.Time `json:"evenOutAfter,omitempty"`

	// probes are the domains that are below their target, and in which the workload's last probe found no node.
	// +optional
	// +listType=map
	// +listMapKey=domain
	// +kubebuilder:validation:MaxItems=512
	Probes []ProbeBackoff `json:"probes,omitempty"`
}

// ProbeBackoff is the pause between two probes of a domain.
type ProbeBackoff struct {
	// domain is the domain that was probed.
	// +required
	Domain DomainName `json:"domain"`

	// failures counts the consecutive probes that did not end in a move.
	// +required
	Failures int32 `json:"failures"`

	// retryAfter is when the policy may probe the domain again.
	// +required
	RetryAfter metav1.Time `json:"retryAfter"`
}

// MoveStrategy is the order in which a pod and its replacement stop and start.
// +kubebuilder:validation:Enum=Surge;Evict
type MoveStrategy string

const (
	// MoveBySurge releases the pod from its ReplicaSet, and evicts it once the replacement is available.
	MoveBySurge MoveStrategy = "Surge"
	// MoveByEviction evicts the pod first.
	MoveByEviction MoveStrategy = "Evict"
)

// Move is recorded just before its pod is released or evicted.
type Move struct {
	// pod is the name of the pod that moves.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Pod string `json:"pod"`

	// uid is the UID of the pod that moves.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`

	// strategy is Surge if the pod serves until its replacement is available. Without it, the pod is evicted first.
	// +optional
	Strategy MoveStrategy `json:"strategy,omitempty"`

	// probe is set for a surge toward a domain that has no free capacity, and names that domain.
	// +optional
	Probe DomainName `json:"probe,omitempty"`

	// node is where capacity is reserved for the replacement. It is empty if no node has any.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`

	// deadline is when the move fails if the replacement still has no node.
	// +required
	Deadline metav1.Time `json:"deadline"`

	// openAfter is how many of the target's slots should still be open once the replacement is bound.
	// +required
	OpenAfter int32 `json:"openAfter"`

	// pods is the workload's number of pods before the eviction. It is set if the workload's desired size is unknown.
	// The move has not succeeded until that many pods have a node again.
	// +optional
	Pods int32 `json:"pods,omitempty"`

	// unevenness is set for a move inside a domain, for the pod's own spread constraint. It is the sum of the squares of the
	// workload's pod counts in each part of each domain. The move has succeeded if that has fallen.
	// +optional
	Unevenness int64 `json:"unevenness,omitempty"`

	// stuckIn names the member cluster in which the pod found no node, if that is why it was evicted.
	// Such a move may fill no open slot, so elsewhereAfter decides whether it succeeded.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	StuckIn string `json:"stuckIn,omitempty"`

	// elsewhereAfter is how many of the workload's pods should be bound outside the stuckIn cluster once the move has succeeded.
	// +optional
	ElsewhereAfter int32 `json:"elsewhereAfter,omitempty"`
}

// These are on a pod that is released from its ReplicaSet for a surge.
const (
	// ReleasedLabel is "true". It stands in for the label pod-template-hash, which the pod has lost.
	ReleasedLabel = GroupName + "/released"
	// ReleaseAnnotation has, as JSON, all that is needed to give the pod back.
	ReleaseAnnotation = GroupName + "/release"
)

const (
	// LoadTaint is the key of the taint that marks a node under load.
	LoadTaint = GroupName + "/load-exceeded"
	// IgnoreLoadLabel set to "true" keeps a node from being tainted for load, and from being the source or the destination of a move for load.
	IgnoreLoadLabel = GroupName + "/ignore-load"
)
