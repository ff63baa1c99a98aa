package descheduler

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
)

// controllerIsDown reads the controller's lease, once in a pass. It returns false if the lease is
// missing or cannot be read, because the controller may run without leader election.
func (d *Descheduler) controllerIsDown(ctx context.Context) bool {
	if d.controllerDown == nil {
		d.controllerDown = new(false)
		lease, err := d.kube.CoordinationV1().Leases(d.options.Namespace).Get(ctx, command.ControllerName, metav1.GetOptions{})
		if err == nil && lease.Spec.RenewTime != nil {
			duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
			*d.controllerDown = ptr.Deref(lease.Spec.HolderIdentity, "") == "" || time.Since(lease.Spec.RenewTime.Time) > duration
		}
	}
	return *d.controllerDown
}
