// Package preflight checks at start-up that a cluster has what a component needs, and says what to fix if not.
// Informers and leader election would retry forever instead.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Timeout is how long start-up waits for an API server that does not answer.
const Timeout = 15 * time.Second

// The error of Check wraps these.
var (
	ErrNoCRD       = errors.New("not installed")
	ErrUnreachable = errors.New("cannot use the API server")
	ErrForbidden   = errors.New("missing permissions")
)

// Permission is one thing that a component must be allowed to do.
type Permission struct {
	Verb string
	// Resource is written as for `kubectl auth can-i`: pods, pods/binding, replicasets.apps.
	Resource string
	// Namespace is empty for all of them, and Name for every object.
	Namespace, Name string
}

func (p Permission) String() string {
	text := strings.TrimSpace(p.Verb + " " + p.Resource + " " + p.Name)
	if p.Namespace != "" {
		text += " in namespace " + p.Namespace
	}
	return text
}

// Watching returns the permissions of informers for the resources.
func Watching(resources ...string) []Permission {
	var permissions []Permission
	for _, resource := range resources {
		permissions = append(permissions, Permission{Verb: "list", Resource: resource}, Permission{Verb: "watch", Resource: resource})
	}
	return permissions
}

// optionalAPI is an API that we watch and that a cluster may lack. For a CRD, install says how to get it.
type optionalAPI struct{ version, install string }

// optionalAPIs are keyed by group, or by resource where that differs from the rest of its group.
var optionalAPIs = map[string]optionalAPI{
	v1alpha1.SchemeGroupVersion.Group: {"v1alpha1", "run `kubectl apply -f manifests/crds`"},
	"scheduling.volcano.sh":           {"v1beta1", batchCRDs},
	"batch.volcano.sh":                {"v1alpha1", batchCRDs},
	"bus.volcano.sh":                  {"v1alpha1", batchCRDs},
	"scheduling.x-k8s.io":             {"v1alpha1", batchCRDs},
	"resource.k8s.io":                 {version: "v1"},

	"elasticquotas.scheduling.x-k8s.io":   {"v1alpha1", "apply manifests/capacityscheduling/crd.yaml of scheduler-plugins"},
	"appgroup.diktyo.x-k8s.io":            {"v1alpha1", "apply manifests/appgroup/crd.yaml of scheduler-plugins"},
	"networktopology.diktyo.x-k8s.io":     {"v1alpha1", "apply manifests/networktopology/crd.yaml of scheduler-plugins"},
	"security-profiles-operator.x-k8s.io": {"v1beta1", "apply manifests/sysched/crd.yaml of scheduler-plugins"},
}

const batchCRDs = "run `kubectl apply --server-side -f manifests/crds/batch`"

// optionalAPIOf returns the zero value for a resource that every cluster has.
func optionalAPIOf(resource schema.GroupResource) optionalAPI {
	return cmp.Or(optionalAPIs[resource.String()], optionalAPIs[resource.Group])
}

// NotServed returns the error for a resource of an optional API that the cluster does not serve.
func NotServed(resource schema.GroupResource) error {
	api := optionalAPIOf(resource)
	if api.install == "" {
		return fmt.Errorf("the cluster does not serve %s/%s: it needs Kubernetes 1.34 or later, with that API on", resource.Group, api.version)
	}
	return fmt.Errorf("the CRD %s is %w: %s", resource, ErrNoCRD, api.install)
}

// Check reports every permission that is missing, and every resource that is to be listed and is not served.
func Check(ctx context.Context, connection *rest.Config, permissions ...Permission) error {
	connection = rest.CopyConfig(connection)
	connection.QPS = -1
	client, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return err
	}
	return CheckWith(ctx, client, permissions...)
}

// CheckWith is Check for a caller that has only a client.
func CheckWith(ctx context.Context, client kubernetes.Interface, permissions ...Permission) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	allowed, errs := make([]bool, len(permissions)), make([]error, len(permissions))
	var reviews errgroup.Group
	reviews.SetLimit(8)
	for i, permission := range permissions {
		reviews.Go(func() (err error) {
			allowed[i], err = isAllowed(ctx, client, permission)
			if allowed[i] && permission.Verb == "list" {
				errs[i] = checkServed(ctx, client, schema.ParseGroupResource(permission.Resource))
			}
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return fmt.Errorf("%w at %s; check the kubeconfig: %w", ErrUnreachable, client.Discovery().RESTClient().Get().URL().Host, err)
	}
	var missing []Permission
	for i, permission := range permissions {
		if !allowed[i] {
			missing = append(missing, permission)
		}
	}
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	errs = slices.CompactFunc(errs, func(a, b error) bool { return a.Error() == b.Error() })
	if len(missing) > 0 {
		errs = append(errs, forbidden(ctx, client, missing))
	}
	return errors.Join(errs...)
}

func isAllowed(ctx context.Context, client kubernetes.Interface, p Permission) (bool, error) {
	name, subresource, _ := strings.Cut(p.Resource, "/")
	resource := schema.ParseGroupResource(name)
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: p.Verb, Group: resource.Group, Resource: resource.Resource, Subresource: subresource, Namespace: p.Namespace, Name: p.Name,
		},
	}}
	for {
		answer, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err == nil {
			return answer.Status.Allowed, nil
		}
		if apierrors.IsUnauthorized(err) {
			return false, err
		}
		select {
		case <-ctx.Done():
			return false, err
		case <-time.After(time.Second):
		}
	}
}

// checkServed leaves any error but NotFound to the informer, which retries.
func checkServed(ctx context.Context, client kubernetes.Interface, resource schema.GroupResource) error {
	api := optionalAPIOf(resource)
	if api.version == "" {
		return nil
	}
	list := client.Discovery().RESTClient().Get().AbsPath("/apis", resource.Group, api.version, resource.Resource).Param("limit", "1")
	if apierrors.IsNotFound(list.SetHeader("Accept", "application/json").Do(ctx).Error()) {
		return NotServed(resource)
	}
	return nil
}

func forbidden(ctx context.Context, client kubernetes.Interface, missing []Permission) error {
	user := ""
	if self, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}); err == nil {
		user = " for " + self.Status.UserInfo.Username
	}
	var names, customResources []string
	for _, p := range missing {
		names = append(names, p.String())
		if (p.Verb == "list" || p.Verb == "watch") && optionalAPIOf(schema.ParseGroupResource(p.Resource)).install != "" {
			customResources = append(customResources, p.Resource)
		}
	}
	text := strings.Join(names, ", ")
	if len(customResources) > 0 {
		text += ". No role of Kubernetes covers custom resources: grant list and watch on " + strings.Join(slices.Compact(customResources), ", ") + " in a ClusterRole"
	}
	return fmt.Errorf("%w%s; grant them to this component's account: %s", ErrForbidden, user, text)
}
