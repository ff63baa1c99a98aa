package localcluster

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

const componentLabel = "app.kubernetes.io/component"

// GatePods installs the default install's admission policies that gate pods, and returns once they work.
// They apply to the namespaces that have some labels, or without any to all.
func (c *Cluster) GatePods(ctx context.Context, namespaceLabels map[string]string) error {
	// The admission policy that reads the copy of the selectors comes last, or the probe could pass before the others work.
	err := c.createGates(ctx, namespaceLabels, false)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "admission-probe", Labels: namespaceLabels}}
	policy, pod := pt.Policy("web", "1").Obj(), pt.Pod("probe", "", nil)
	policy.Namespace, pod.Namespace = namespace.Name, namespace.Name
	if err := errors.Join(err, c.Create(ctx, namespace), c.Create(ctx, policy)); err != nil {
		return err
	}
	err = kube.Eventually(ctx, time.Minute, func() error {
		admitted, err := c.Admit(ctx, pod)
		if err == nil && len(admitted.Spec.SchedulingGates) == 0 {
			err = errors.New("the pods of a policy are not gated")
		}
		return err
	})
	return errors.Join(err, c.Delete(ctx, policy), c.Delete(ctx, namespace), c.createGates(ctx, namespaceLabels, true))
}

// createGates creates the admission policy that reads the copy of the selectors, or else the others that gate pods, with their bindings.
func (c *Cluster) createGates(ctx context.Context, namespaceLabels map[string]string, readsCopy bool) error {
	return c.CreateShipped(ctx, "install", func(object *unstructured.Unstructured) bool {
		if !strings.HasPrefix(object.GetKind(), "MutatingAdmissionPolicy") || object.GetLabels()[componentLabel] != "gate" {
			return false
		}
		if strings.Contains(object.GetName(), "-selector-copy") != readsCopy {
			return false
		}
		if object.GetKind() == "MutatingAdmissionPolicy" && len(namespaceLabels) > 0 {
			// The shipped policies have this selector, so this cannot fail.
			_ = unstructured.SetNestedStringMap(object.Object, namespaceLabels, "spec", "matchConstraints", "namespaceSelector", "matchLabels")
		}
		return true
	})
}
