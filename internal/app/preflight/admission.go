package preflight

import (
	"context"
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
)

// The resources of each kind of admission policy.
var (
	MutatingAdmission   = []string{"mutatingadmissionpolicies", "mutatingadmissionpolicybindings"}
	ValidatingAdmission = []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"}
)

// ErrAdmissionUnknown is in the error of AdmissionInstalledSince unless the policies are known to be missing.
var ErrAdmissionUnknown = errors.New("cannot look for the admission policies")

// AdmissionInstalledSince returns when the last of a chart component's policies and bindings was created. It wants one of each resource.
func AdmissionInstalledSince(ctx context.Context, client metadata.Interface, component string, resources []string) (since time.Time, err error) {
	ours := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=super-scheduling,app.kubernetes.io/component=" + component}
	for _, resource := range resources {
		list, err := client.Resource(admissionv1.SchemeGroupVersion.WithResource(resource)).List(ctx, ours)
		switch {
		case apierrors.IsNotFound(err):
			return since, fmt.Errorf("the cluster does not serve %s, which needs Kubernetes 1.36", resource)
		case err != nil:
			return since, fmt.Errorf("%w: %w", ErrAdmissionUnknown, err)
		case len(list.Items) == 0:
			return since, fmt.Errorf("none of the %s is ours: install them from the chart or the manifests", resource)
		}
		if created := list.Items[0].CreationTimestamp.Time; created.After(since) {
			since = created
		}
	}
	return since, nil
}
