package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaxWorkloadMoves is the most workloads of one policy that the descheduler keeps a record of.
const MaxWorkloadMoves = 128

// WorkloadMoves is what the descheduler must remember about one workload across restarts.
type WorkloadMoves struct {
	// uid is that of the controller of the workload's pods.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`

	// workload is that controller's kind and name.
	// +required
	// +kubebuilder:validation:MaxLength=320
	Workload string `json:"workload"`

	// version identifies the policy's spec and the pod template. A change of it forgives the misses.
	// +required
	// +kubebuilder:validation:MaxLength=320
	Version string `json:"version"`

	// misses counts the evictions in a row whose replacement did not land where it should.
	// At three, the workload is left alone.
	// +optional
	Misses int32 `json:"misses,omitempty"`

	// retryAfter is when the workload may be tried again after a miss.
	// +optional
	RetryAfter *metav1.Time `json:"retryAfter,omitempty"`

	// inFlight are the moves whose replacements have not landed yet.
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

	// uid is that of the evicted pod.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`

	// node is where room is booked for the replacement.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`

	// deadline is when a replacement that has no node yet counts as a miss.
	// +required
	Deadline metav1.Time `json:"deadline"`

	// openAfter is how many of the target's slots should still be open once the replacement has landed.
	// +required
	OpenAfter int32 `json:"openAfter"`

	// pods is how many the workload had before the eviction, if its controller does not tell how many it wants.
	// The move has not landed until as many have a node again.
	// +optional
	Pods int32 `json:"pods,omitempty"`

	// stuckIn names the member cluster in which the pod found no node, if that is why it was evicted.
	// Such a move may fill no open slot, so elsewhereAfter judges it.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	StuckIn string `json:"stuckIn,omitempty"`

	// elsewhereAfter is how many of the workload's pods should be bound outside that member once the replacement has landed.
	// +optional
	ElsewhereAfter int32 `json:"elsewhereAfter,omitempty"`
}

const (
	// LoadTaint is the key of the taint that marks a node under load.
	LoadTaint = GroupName + "/load-exceeded"
	// IgnoreLoadLabel set to "true" keeps a node from being tainted, relieved or planned as a destination for load.
	IgnoreLoadLabel = GroupName + "/ignore-load"
)
