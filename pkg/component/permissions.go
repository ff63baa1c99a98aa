package component

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	componentconfig "k8s.io/component-base/config"
)

// connectTimeout is how long start-up waits for an API server that does not answer.
const connectTimeout = 15 * time.Second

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

// electing returns the permissions of leader election, if it is on.
func electing(election componentconfig.LeaderElectionConfiguration) []Permission {
	if !election.LeaderElect {
		return nil
	}
	const leases = "leases.coordination.k8s.io"
	return []Permission{
		{Verb: "create", Resource: leases, Namespace: election.ResourceNamespace},
		{Verb: "get", Resource: leases, Namespace: election.ResourceNamespace, Name: election.ResourceName},
		{Verb: "update", Resource: leases, Namespace: election.ResourceNamespace, Name: election.ResourceName},
	}
}

// Preflight says what to fix if a component could not work or could never lead.
// Informers and leader election would retry forever instead.
func Preflight(ctx context.Context, connection *rest.Config, permissions []Permission, election componentconfig.LeaderElectionConfiguration) error {
	if err := requirePermissions(ctx, connection, slices.Concat(permissions, electing(election))); err != nil || !election.LeaderElect {
		return err
	}
	client, err := coordinationclient.NewForConfig(connection)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// A dry run finds a missing namespace without a permission on namespaces. Leader election retries any other error.
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: election.ResourceName}}
	_, err = client.Leases(election.ResourceNamespace).Create(ctx, lease, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the namespace %s of the lease does not exist: create it, or set --leader-elect-resource-namespace", election.ResourceNamespace)
	}
	return nil
}

func requirePermissions(ctx context.Context, connection *rest.Config, permissions []Permission) error {
	connection = rest.CopyConfig(connection)
	connection.QPS = -1
	client, err := authorizationclient.NewForConfig(connection)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	allowed := make([]bool, len(permissions))
	var reviews errgroup.Group
	reviews.SetLimit(8)
	for i, permission := range permissions {
		reviews.Go(func() (err error) {
			allowed[i], err = isAllowed(ctx, client, permission)
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return fmt.Errorf("cannot use the API server at %s; check the kubeconfig: %w", connection.Host, err)
	}
	var missing []string
	for i, permission := range permissions {
		if !allowed[i] {
			missing = append(missing, permission.String())
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("missing permissions; grant them to this component's account: %s", strings.Join(missing, ", "))
	}
	return nil
}

func isAllowed(ctx context.Context, client authorizationclient.AuthorizationV1Interface, p Permission) (bool, error) {
	name, subresource, _ := strings.Cut(p.Resource, "/")
	resource := schema.ParseGroupResource(name)
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: p.Verb, Group: resource.Group, Resource: resource.Resource, Subresource: subresource, Namespace: p.Namespace, Name: p.Name,
		},
	}}
	for {
		answer, err := client.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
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
