package preflight

import (
	"context"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	componentconfig "k8s.io/component-base/config"
)

// CheckLeader is Check for a component that elects a leader. It also fails if the component could never lead.
func CheckLeader(ctx context.Context, connection *rest.Config, election componentconfig.LeaderElectionConfiguration, permissions ...Permission) error {
	if !election.LeaderElect {
		return Check(ctx, connection, permissions...)
	}
	const leases = "leases.coordination.k8s.io"
	err := Check(ctx, connection, slices.Concat(permissions, []Permission{
		{Verb: "create", Resource: leases, Namespace: election.ResourceNamespace},
		{Verb: "get", Resource: leases, Namespace: election.ResourceNamespace, Name: election.ResourceName},
		{Verb: "update", Resource: leases, Namespace: election.ResourceNamespace, Name: election.ResourceName},
	})...)
	if err != nil {
		return err
	}
	client, err := coordinationclient.NewForConfig(connection)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	// A dry run finds a missing namespace without a permission on namespaces. Leader election retries any other error.
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: election.ResourceName}}
	_, err = client.Leases(election.ResourceNamespace).Create(ctx, lease, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the namespace %s of the lease does not exist: create it, or set --leader-elect-resource-namespace", election.ResourceNamespace)
	}
	return nil
}
