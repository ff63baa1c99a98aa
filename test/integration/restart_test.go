package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/controllers/selectorcopy"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// justRestarted is a cluster whose admission cannot resolve the policies' kinds, like an API server that has just started.
type justRestarted struct {
	*localcluster.Cluster
	w      *world
	method method
}

func startJustRestarted(t *testing.T, m method) *justRestarted {
	t.Helper()
	w := emptyWorld(t)
	server, err := localcluster.StartWith(t.Context(), strings.Fields(m.pick("controller scheduler", "controller"))...)
	w.must(err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(server.Logs())
		}
		w.must(server.Stop())
	})
	_, err = server.RunKubeScheduler()
	w.must(err)
	for _, zone := range kube.Zones.Values {
		w.must(server.Create(t.Context(), localcluster.Node(zone, map[string]string{corev1.LabelTopologyZone: zone})))
	}
	c := &justRestarted{Cluster: server, w: w, method: m}
	c.installAdmission()
	return c
}

// installAdmission creates the shipped admission policies and bindings that are missing, with an unknown kind in place of ours.
func (c *justRestarted) installAdmission() {
	c.w.Helper()
	c.w.must(c.CreateShipped(c.w.Context(), c.method.pick("install-scheduler-routing", "install"), func(object *unstructured.Unstructured) bool {
		if !strings.Contains(object.GetName(), "-route-by-") {
			return false
		}
		if kind, _, _ := unstructured.NestedString(object.Object, "spec", "paramKind", "kind"); strings.HasSuffix(kind, "TopologySchedulingPolicy") {
			c.w.must(unstructured.SetNestedField(object.Object, "Unknown", "spec", "paramKind", "kind"))
		}
		return apierrors.IsNotFound(c.Get(c.w.Context(), client.ObjectKeyFromObject(object), object.DeepCopy()))
	}))
}

func (c *justRestarted) create(object client.Object) {
	c.w.Helper()
	object.SetNamespace(metav1.NamespaceDefault)
	c.w.must(c.Create(c.w.Context(), object))
}

func (c *justRestarted) setSelector(policy string, selector *v1alpha1.LabelSelector) {
	c.w.Helper()
	c.w.must(kube.Edit(c.w.Context(), c.Client, metav1.NamespaceDefault, policy, func(p *v1alpha1.TopologySchedulingPolicy) { p.Spec.LabelSelector = selector }))
}

// expectMatched waits until admission gates or routes a pod with the label app, or until it does not.
func (c *justRestarted) expectMatched(app string, want bool) {
	c.w.Helper()
	c.w.eventually(func() error {
		pod, err := c.Admit(c.w.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Labels: map[string]string{"app": app}}})
		matched := len(pod.Spec.SchedulingGates) > 0 || pod.Spec.SchedulerName != corev1.DefaultSchedulerName
		if err == nil && matched != want {
			err = fmt.Errorf("a pod with app=%s is gated or routed: %t, want %t", app, matched, want)
		}
		return err
	})
}

// expectCopy waits for a copy with so many selectors and owners, or with 0 until there is no copy.
func (c *justRestarted) expectCopy(count int) *corev1.PodTemplate {
	c.w.Helper()
	return c.expectCopyIn(metav1.NamespaceDefault, count)
}

func (c *justRestarted) expectCopyIn(namespace string, count int) *corev1.PodTemplate {
	c.w.Helper()
	var copied *corev1.PodTemplate
	c.w.eventually(func() error {
		copied = &corev1.PodTemplate{}
		err := c.Get(c.w.Context(), client.ObjectKey{Namespace: namespace, Name: selectorcopy.Name}, copied)
		switch affinity := copied.Template.Spec.Affinity; {
		case count == 0 && apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		case affinity == nil || len(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) != count || len(copied.OwnerReferences) != count:
			return fmt.Errorf("the copy does not have %d selectors and owners", count)
		}
		return nil
	})
	return copied
}

func TestSelectorsMatchJustAfterAnAPIServerStarts(t *testing.T) {
	underBothMethods(t, selectorsMatchJustAfterAnAPIServerStarts)
}

func selectorsMatchJustAfterAnAPIServerStarts(t *testing.T, m method) {
	c := startJustRestarted(t, m)
	w, ctx := c.w, t.Context()
	byLabelOnly := pt.Policy("by-label", "1").Obj()
	byLabelOnly.Spec.LabelSelector = &v1alpha1.LabelSelector{}
	c.create(byLabelOnly)
	c.create(policy().Obj())
	c.expectMatched("web", true)
	c.expectMatched("other", false)
	c.create(deployment("web", 9, scheduledBy(corev1.DefaultSchedulerName)))
	w.eventually(func() error {
		shape, err := c.Shape(ctx, metav1.NamespaceDefault, web, kube.Zones)
		if err == nil && shape.String() != "6/1/2" {
			err = fmt.Errorf("the shape is %s, want 6/1/2", shape)
		}
		return err
	})

	// The copy is restored after a deletion, and after an edit.
	w.must(c.Delete(ctx, c.expectCopy(1)))
	c.expectCopy(1)
	w.must(kube.Edit(ctx, c.Client, metav1.NamespaceDefault, selectorcopy.Name, func(p *corev1.PodTemplate) { p.Template.Spec.Affinity = nil }))
	c.expectCopy(1)

	// Admission follows an edit of the selector, also after a bypass has ended.
	if m == byNodeAffinity {
		w.topology("bypass", "--kubeconfig="+c.Kubeconfig)
		c.expectMatched("web", false)
		c.installAdmission()
		c.expectMatched("web", true)
	}
	c.setSelector("web", pt.Selector("app", "api"))
	c.expectMatched("api", true)
	c.expectMatched("web", false)
	c.setSelector("web", nil)
	c.expectCopy(0)

	// The last of 500 selectors is within CEL's cost budget, although only the last requirement of each rules a pod out.
	const many = 500
	for i := range many {
		p := pt.Policy(fmt.Sprintf("app-%03d", i), "1").Obj()
		p.Spec.LabelSelector = &v1alpha1.LabelSelector{MatchExpressions: []v1alpha1.LabelSelectorRequirement{
			{Key: "app", Operator: metav1.LabelSelectorOpExists},
			{Key: "tier", Operator: metav1.LabelSelectorOpDoesNotExist},
			{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []v1alpha1.LabelValue{"web", "api"}},
			{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []v1alpha1.LabelValue{"api", v1alpha1.LabelValue(p.Name)}},
		}}
		c.create(p)
	}
	c.expectCopy(many)
	c.expectMatched(fmt.Sprintf("app-%03d", many-1), true)
	c.expectMatched("api", false)

	// With no controller, as after an uninstall, the copy goes with the last policy.
	allButOne := client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector(metav1.ObjectNameField, "app-000")}
	w.must(c.DeleteAllOf(ctx, &v1alpha1.TopologySchedulingPolicy{}, client.InNamespace(metav1.NamespaceDefault), allButOne))
	c.expectCopy(1)
	c.Controller.Stop()
	w.must(c.DeleteAllOf(ctx, &v1alpha1.TopologySchedulingPolicy{}, client.InNamespace(metav1.NamespaceDefault)))
	c.expectCopy(0)
}
