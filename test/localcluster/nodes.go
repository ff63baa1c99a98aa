package localcluster

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations on a pod that steer the simulated kubelet.
const (
	// StartAfter is how long the pod takes to become Ready, such as "1s".
	StartAfter = "kwok.example/start-after"
	// StopAfter is how long it stays terminating.
	StopAfter = "kwok.example/stop-after"
	// NeverReady, with any value, keeps it from becoming Ready.
	NeverReady = "kwok.example/never-ready"
)

// NodeCPUs is the size of a node.
const NodeCPUs = 32

// Node returns a node for kwok to simulate, which has been Ready for an hour.
func Node(name string, labels map[string]string) *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(NodeCPUs, resource.DecimalSI),
		corev1.ResourceMemory: resource.MustParse("128Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity.DeepCopy(),
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))}},
		},
	}
	maps.Copy(node.Labels, labels)
	return node
}
