package localcluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

const componentLabel = "app.kubernetes.io/component"

// GatePods installs the default install's admission policies that gate pods, and returns once they work.
// They apply to the namespaces that have some labels, or without any to all.
func (c *Cluster) GatePods(ctx context.Context, namespaceLabels map[string]string) error {
	// The admission policies that read the copies of the selectors come last, or the probe could pass before the others work.
	err := c.createGates(ctx, namespaceLabels, false)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "admission-probe", Labels: namespaceLabels}}
	policy, pod := pt.Policy("web", "1").Obj(), pt.Pod("probe", "", nil)
	policy.Namespace, pod.Namespace = namespace.Name, namespace.Name
	clusterPolicy := &v1alpha1.ClusterTopologySchedulingPolicy{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name}}
	clusterPolicy.Spec.NamespaceSelector = *pt.Selector(corev1.LabelMetadataName, namespace.Name)
	clusterPolicy.Spec.TopologyKey = corev1.LabelTopologyZone
	replica := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, OwnerReferences: []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "probe", UID: "probe", Controller: new(true)},
	}}}
	if err := errors.Join(err, c.Create(ctx, namespace), c.Create(ctx, policy), c.Create(ctx, clusterPolicy)); err != nil {
		return err
	}
	err = errors.Join(c.waitUntilGated(ctx, pod, "policy"), c.waitUntilGated(ctx, replica, "cluster policy"))
	return errors.Join(err, c.Delete(ctx, policy), c.Delete(ctx, clusterPolicy), c.Delete(ctx, namespace), c.createGates(ctx, namespaceLabels, true))
}

func (c *Cluster) waitUntilGated(ctx context.Context, pod *corev1.Pod, kind string) error {
	return kube.Eventually(ctx, time.Minute, func() error {
		admitted, err := c.Admit(ctx, pod)
		if err == nil && len(admitted.Spec.SchedulingGates) == 0 {
			err = fmt.Errorf("the pods of a %s are not gated", kind)
		}
		return err
	})
}

// createGates creates the admission policies that read the copies of the selectors, or else the others that gate pods, with their bindings.
func (c *Cluster) createGates(ctx context.Context, namespaceLabels map[string]string, readsCopy bool) error {
	return c.CreateShipped(ctx, "install", func(object *unstructured.Unstructured) bool {
		if !strings.HasPrefix(object.GetKind(), "MutatingAdmissionPolicy") || object.GetLabels()[componentLabel] != "gate" {
			return false
		}
		if strings.Contains(object.GetName(), "-copy") != readsCopy {
			return false
		}
		if object.GetKind() == "MutatingAdmissionPolicy" && len(namespaceLabels) > 0 {
			// The shipped policies have this selector, so this cannot fail.
			_ = unstructured.SetNestedStringMap(object.Object, namespaceLabels, "spec", "matchConstraints", "namespaceSelector", "matchLabels")
		}
		return true
	})
}
