package surge

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Grace is how long after a move's deadline others wait for the descheduler to end it.
const Grace = 15 * time.Second

// MaxSurge returns how many extra pods a Deployment's owner has agreed to.
func MaxSurge(d *appsv1.Deployment) int {
	update := d.Spec.Strategy.RollingUpdate
	if d.Spec.Strategy.Type != appsv1.RollingUpdateDeploymentStrategyType || update == nil {
		return 0
	}
	pods, _ := intstr.GetScaledValueFromIntOrPercent(update.MaxSurge, int(ptr.Deref(d.Spec.Replicas, 1)), true) // The API server has checked the value.
	return pods
}

// WhyOutdated says what the Deployment's owner has done that ends the move, or returns "". The Deployment is nil if it is gone.
// A move outlasts a scale-out, which leaves the released pod's replacement in place.
func (r Release) WhyOutdated(d *appsv1.Deployment) string {
	switch {
	case d == nil || d.UID != r.Deployment.UID || d.DeletionTimestamp != nil:
		return "its Deployment is deleted"
	case ptr.Deref(d.Spec.Replicas, 1) < r.Replicas:
		return "its Deployment has been scaled in"
	case d.Annotations[placement.RevisionAnnotation] != r.Revision:
		return "its Deployment is rolling out"
	case MaxSurge(d) == 0:
		return "its Deployment no longer allows an extra pod"
	}
	return ""
}

// WhyAbandoned is WhyOutdated for those who do not follow the move. They also end one that is well past its deadline.
func (r Release) WhyAbandoned(d *appsv1.Deployment, now time.Time) string {
	if r.IsOverdue(now) {
		return "its move is past its deadline"
	}
	return r.WhyOutdated(d)
}

// IsOverdue tells whether the descheduler should have ended the move by now.
func (r Release) IsOverdue(now time.Time) bool { return now.After(r.Deadline.Add(Grace)) }
