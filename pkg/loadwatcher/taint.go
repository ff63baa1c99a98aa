package loadwatcher

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/pkg/controller"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Taint steers new pods away from a hot node.
var Taint = corev1.Taint{Key: v1alpha1.LoadTaint, Effect: corev1.TaintEffectPreferNoSchedule}

// IsTainted reports whether a node has the taint.
func IsTainted(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&Taint) })
}

// OptsOut reports whether a node has the label that excludes it from load watching.
func OptsOut(node *corev1.Node) bool { return node.Labels[v1alpha1.IgnoreLoadLabel] == "true" }

// SetTaint adds or removes the taint without overwriting concurrent changes. A deleted node is not an error.
func SetTaint(ctx context.Context, client kubernetes.Interface, node string, tainted bool) (err error) {
	if tainted {
		err = controller.AddOrUpdateTaintOnNode(ctx, client, node, new(Taint))
	} else {
		err = controller.RemoveTaintOffNode(ctx, client, node, nil, &Taint)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("writing the taints of node %s: %w", node, err)
	}
	return nil
}

// UntaintAll removes the taint from every node, and returns those that it was removed from.
func UntaintAll(ctx context.Context, client kubernetes.Interface) ([]string, error) {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var cleared []string
	var errs []error
	for _, node := range nodes.Items {
		if !IsTainted(&node) {
			continue
		}
		if err := SetTaint(ctx, client, node.Name, false); err != nil {
			errs = append(errs, err)
		} else {
			cleared = append(cleared, node.Name)
		}
	}
	return cleared, errors.Join(errs...)
}
