package clusterconfig

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// controlPlaneRoles are the keys both of the labels that mark a control-plane node and of the taints that close it.
var controlPlaneRoles = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

const workerRole = "node-role.kubernetes.io/worker"

// applyMasters makes each control-plane node schedulable or not, and returns the MastersApplied condition.
func (c *Controller) applyMasters(ctx context.Context, schedulable *bool) metav1.Condition {
	const masters conditionType = v1alpha1.ConditionMastersApplied
	if schedulable == nil {
		return masters.isTrue("Unset", "control-plane nodes are left as they are")
	}
	nodes := map[string]*corev1.Node{}
	for _, factory := range c.factories {
		listed, _ := factory.Core().V1().Nodes().Lister().List(labels.Everything()) // A cache does not fail.
		for _, node := range listed {
			nodes[node.Name] = node
		}
	}
	if len(nodes) == 0 {
		return masters.isTrue("NoNodes", "no node has a control-plane role label")
	}
	var failures []string
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		switch err := c.patch(ctx, nodes[name], withSchedulable(nodes[name], *schedulable)); {
		case apierrors.IsConflict(err): // The watch brings the newer node.
			return masters.isFalse("Updating", "control-plane nodes are being updated")
		case err != nil && !apierrors.IsNotFound(err):
			failures = append(failures, fmt.Sprintf("node %s: %v", name, err))
		}
	}
	if len(failures) > 0 {
		return masters.isFalse("NodeNotUpdated", strings.Join(failures[:min(len(failures), 3)], "; "))
	}
	state := map[bool]string{true: "open", false: "closed"}[*schedulable]
	return masters.isTrue("InForce", fmt.Sprintf("control-plane nodes are %s to workloads (%d in all)", state, len(nodes)))
}

// withSchedulable returns a control-plane node as the setting wants it.
func withSchedulable(node *corev1.Node, schedulable bool) *corev1.Node {
	node = node.DeepCopy()
	for _, role := range controlPlaneRoles {
		taint := corev1.Taint{Key: role, Effect: corev1.TaintEffectNoSchedule}
		closes := func(t corev1.Taint) bool { return t.MatchTaint(&taint) }
		if schedulable {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, closes)
		} else if metav1.HasLabel(node.ObjectMeta, role) && !slices.ContainsFunc(node.Spec.Taints, closes) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	if !schedulable {
		delete(node.Labels, workerRole)
	} else if !metav1.HasLabel(node.ObjectMeta, workerRole) {
		metav1.SetMetaDataLabel(&node.ObjectMeta, workerRole, "")
	}
	return node
}

// patch updates a node. A merge patch replaces the whole list of taints, so it is conditional on the node's version.
func (c *Controller) patch(ctx context.Context, have, want *corev1.Node) error {
	if equality.Semantic.DeepEqual(have, want) {
		return nil
	}
	data, err := ctrlclient.MergeFromWithOptions(have, ctrlclient.MergeFromWithOptimisticLock{}).Data(want)
	if err != nil {
		return err
	}
	_, err = c.kube.CoreV1().Nodes().Patch(ctx, have.Name, types.MergePatchType, data, metav1.PatchOptions{})
	if err == nil {
		klog.FromContext(ctx).Info("Updated a control-plane node", "node", klog.KObj(have), "schedulable", metav1.HasLabel(want.ObjectMeta, workerRole))
	}
	return err
}
