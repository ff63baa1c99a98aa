package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaxWorkloadMoves is the most workloads of one policy that the descheduler keeps a record of.
const MaxWorkloadMoves = 128

// WorkloadMoves is what the descheduler must remember about one workload across restarts.
type WorkloadMoves struct {
	// uid is the UID of the controller that owns the workload's pods.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`

	// workload is that controller's kind and name.
	// +required
	// +kubebuilder:validation:MaxLength=320
	Workload string `json:"workload"`

	// version identifies the policy's spec and the pod template. When it changes, misses is reset.
	// +required
	// +kubebuilder:validation:MaxLength=320
	Version string `json:"version"`

	// misses counts consecutive failed moves: evictions whose replacement was not bound where it should be.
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
}

// Move is an eviction. It is recorded just before it is made.
type Move struct {
	// pod is the name of the evicted pod.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Pod string `json:"pod"`

	// uid is the UID of the evicted pod.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`

	// node is where capacity is reserved for the replacement.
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

	// stuckIn names the member cluster in which the pod found no node, if that is why it was evicted.
	// Such a move may fill no open slot, so elsewhereAfter decides whether it succeeded.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	StuckIn string `json:"stuckIn,omitempty"`

	// elsewhereAfter is how many of the workload's pods should be bound outside the stuckIn cluster once the move has succeeded.
	// +optional
	ElsewhereAfter int32 `json:"elsewhereAfter,omitempty"`
}

const (
	// LoadTaint is the key of the taint that marks a node under load.
	LoadTaint = GroupName + "/load-exceeded"
	// IgnoreLoadLabel set to "true" keeps a node from being tainted for load, and from being the source or the destination of a move for load.
	IgnoreLoadLabel = GroupName + "/ignore-load"
)
