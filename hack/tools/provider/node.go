package main

import (
	"context"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// virtualNode has the summed capacity of the member's nodes, and is Ready while the member answers.
type virtualNode struct {
	member kubernetes.Interface
	node   *corev1.Node
}

// Ping implements node.NodeProvider. The provider itself is alive, whatever the member does.
func (*virtualNode) Ping(ctx context.Context) error { return ctx.Err() }

// NotifyNodeStatus implements node.NodeProvider.
func (v *virtualNode) NotifyNodeStatus(ctx context.Context, notify func(*corev1.Node)) {
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		before := v.node.Status.DeepCopy()
		v.refresh(ctx)
		if !equality.Semantic.DeepEqual(before, &v.node.Status) {
			notify(v.node.DeepCopy())
		}
	}, 500*time.Millisecond)
}

func (v *virtualNode) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	status, ready := &v.node.Status, corev1.ConditionFalse
	nodes, err := v.member.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err == nil {
		ready, status.Allocatable = corev1.ConditionTrue, corev1.ResourceList{}
		for _, node := range nodes.Items {
			for name, amount := range node.Status.Allocatable {
				amount.Add(status.Allocatable[name])
				status.Allocatable[name] = amount
			}
		}
		status.Capacity = status.Allocatable
	}
	if len(status.Conditions) == 0 || status.Conditions[0].Status != ready {
		log.Printf("Ready: %s (%v)", ready, err)
		status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.Now()}}
	}
}
