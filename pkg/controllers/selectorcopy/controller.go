// Package selectorcopy is the controller that copies the label selectors of each namespace's policies into a PodTemplate.
// The one in the controller's own namespace also has the selectors of the cluster policies.
//
// For up to 30 seconds after it starts, an API server may not know our CRDs as kinds of admission parameter, and skips
// the admission policies that match pods by selector. It always knows built-in kinds, so further admission policies read
// the copies. A PodTemplate runs nothing, and its pod affinity terms hold label selectors in a form that CEL can read.
package selectorcopy

import (
	"cmp"
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
)

// Name is the name of the PodTemplate in each namespace. The chart's role and admission policies repeat it.
const Name = "super-scheduling-selectors"

// Controller keeps the copies up to date. It implements [podcache.Controller].
type Controller struct {
	shared *podcache.Cache
	copies corelisters.PodTemplateLister
	queue  *controllers.Reconciler[string]
}

// Permissions returns what the controller needs.
func Permissions() []preflight.Permission {
	var permissions []preflight.Permission
	for _, verb := range []string{"list", "watch", "create", "patch", "delete"} {
		permissions = append(permissions, preflight.Permission{Verb: verb, Resource: "podtemplates", Name: Name})
	}
	return permissions
}

// New returns the controller. Its queue has the names of namespaces.
func New(shared *podcache.Cache) (*Controller, error) {
	copies := informer.Informer(shared.Factory, &corev1.PodTemplate{}, func() cache.SharedIndexInformer {
		return coreinformers.NewFilteredPodTemplateInformer(shared.Kube, metav1.NamespaceAll, 0, cache.Indexers{}, func(options *metav1.ListOptions) {
			options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, Name).String()
		})
	})
	c := &Controller{shared: shared, copies: corelisters.NewPodTemplateLister(copies.GetIndexer())}
	c.queue = controllers.NewReconciler("selectorcopy", c.sync)
	shared.Placement.OnPolicyChange(func(namespace string) { c.queue.Add(cmp.Or(namespace, shared.OwnNamespace)) })
	_, err := informer.Handle(copies, func(before, after *corev1.PodTemplate) { c.queue.Add(informer.Latest(before, after).Namespace) })
	return c, err
}

// Run implements [podcache.Controller].
func (c *Controller) Run(ctx context.Context) error { return c.queue.Run(ctx) }

// Healthy implements [podcache.Controller].
func (c *Controller) Healthy() error { return c.queue.Healthy() }

func (c *Controller) sync(ctx context.Context, namespace string) error {
	if namespace == "" {
		return nil
	}
	index := c.shared.Placement.Policies()
	policies := index.In(namespace)
	if namespace == c.shared.OwnNamespace {
		policies = append(policies, index.Cluster()...)
	}
	want := copyOf(policies)
	have, err := c.copies.PodTemplates(namespace).Get(Name)
	exists := err == nil
	switch {
	case want == nil && exists:
		klog.FromContext(ctx).V(2).Info("Deleting the copy of the selectors", "podTemplate", klog.KObj(have))
		return ctrlclient.IgnoreNotFound(c.shared.Kube.CoreV1().PodTemplates(namespace).Delete(ctx, Name, metav1.DeleteOptions{}))
	case want == nil, exists && isUpToDate(have, want):
		return nil
	default:
		return c.apply(ctx, namespace, want)
	}
}

// isUpToDate compares the fields that matter. The API server and webhooks add others.
func isUpToDate(have, want *corev1.PodTemplate) bool {
	return have.Annotations[descriptionAnnotation] == description &&
		equality.Semantic.DeepEqual(have.OwnerReferences, want.OwnerReferences) &&
		equality.Semantic.DeepEqual(have.Template.Spec.Affinity, want.Template.Spec.Affinity)
}

// apply creates or updates a copy by server-side apply. Unlike a plain create, RBAC can restrict that to one name.
func (c *Controller) apply(ctx context.Context, namespace string, want *corev1.PodTemplate) error {
	patch, err := json.Marshal(want)
	if err != nil {
		return err
	}
	klog.FromContext(ctx).V(2).Info("Copying the selectors", "podTemplate", klog.KRef(namespace, Name), "policies", len(want.OwnerReferences))
	options := metav1.PatchOptions{FieldManager: Name, Force: new(true)}
	_, err = c.shared.Kube.CoreV1().PodTemplates(namespace).Patch(ctx, Name, types.ApplyPatchType, patch, options)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil // The policies are about to be deleted too.
	}
	return err
}
