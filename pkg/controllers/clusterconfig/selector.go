package clusterconfig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
)

// admissionDelay is how long an API server may take to find a new policy's kind of parameter.
const admissionDelay = 32 * time.Second

// selectorCondition checks that the admission policies are installed. Testing them would need permission to create pods.
func (c *Controller) selectorCondition(ctx context.Context, selector string) metav1.Condition {
	const applied conditionType = v1alpha1.ConditionNodeSelectorApplied
	since, err := preflight.AdmissionInstalledSince(ctx, c.metadata, "default-node-selector", slices.Concat(preflight.MutatingAdmission, preflight.ValidatingAdmission))
	switch unset := strings.TrimSpace(selector) == ""; {
	case unset && err != nil:
		return applied.isTrue("Unset", fmt.Sprintf("there is no default node selector, and namespaces' own may not apply: %v", err))
	case unset:
		return applied.isTrue("Unset", "there is no default node selector")
	case errors.Is(err, preflight.ErrAdmissionUnknown):
		return metav1.Condition{Type: string(applied), Status: metav1.ConditionUnknown, Reason: "CannotCheck", Message: err.Error()}
	case err != nil:
		return applied.isFalse("NotInstalled", err.Error())
	case time.Since(since) < admissionDelay:
		return applied.isFalse("Starting", "the API server may take 30 seconds to start on newly installed admission policies")
	}
	return applied.isTrue("InForce", "new pods get the node selector "+selector)
}
