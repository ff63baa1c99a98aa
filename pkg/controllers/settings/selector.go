package settings

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

const (
	// admissionLabel is on the admission policies that apply the default node selector, and on their bindings.
	admissionLabel = "app.kubernetes.io/name=super-scheduling,app.kubernetes.io/component=default-node-selector"
	// admissionDelay is how long an API server may take to find a new policy's kind of parameter.
	admissionDelay = 32 * time.Second
)

var admissionResources = []string{
	"mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
}

// selectorCondition looks for the admission policies. To try them out, it would need leave to create pods.
func (c *Controller) selectorCondition(ctx context.Context, selector string) metav1.Condition {
	const applied conditionType = v1alpha1.ConditionNodeSelectorApplied
	since, err := installedSince(ctx, c.metadata)
	switch unset := strings.TrimSpace(selector) == ""; {
	case unset && err != nil:
		return applied.holds("Unset", fmt.Sprintf("there is no default node selector, and namespaces' own may not apply: %v", err))
	case unset:
		return applied.holds("Unset", "there is no default node selector")
	case errors.As(err, new(*apierrors.StatusError)) || errors.As(err, new(*url.Error)):
		return metav1.Condition{Type: string(applied), Status: metav1.ConditionUnknown, Reason: "CannotCheck", Message: err.Error()}
	case err != nil:
		return applied.fails("NotInstalled", err.Error())
	case c.clock.Since(since) < admissionDelay:
		return applied.fails("Starting", "the API server may take 30 seconds to start on newly installed admission policies")
	}
	return applied.holds("InForce", "new pods get the node selector "+selector)
}

// installedSince returns when the last of the policies and bindings was created.
func installedSince(ctx context.Context, client metadata.Interface) (since time.Time, err error) {
	for _, resource := range admissionResources {
		list, err := client.Resource(admissionv1.SchemeGroupVersion.WithResource(resource)).List(ctx, metav1.ListOptions{LabelSelector: admissionLabel})
		switch {
		case apierrors.IsNotFound(err):
			return since, fmt.Errorf("the cluster does not serve %s, which needs Kubernetes 1.36", resource)
		case err != nil:
			return since, fmt.Errorf("cannot look for the admission policies: %w", err)
		case len(list.Items) == 0:
			return since, fmt.Errorf("none of the %s is ours: install them from the chart or the manifests", resource)
		}
		if created := list.Items[0].CreationTimestamp.Time; created.After(since) {
			since = created
		}
	}
	return since, nil
}
