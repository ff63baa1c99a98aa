package profile

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/clusterconfig"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
)

// reporter writes one entry for each of this scheduler's profiles to the Scheduler object's status.
type reporter struct {
	client  versioned.Interface
	clock   clock.WithTicker
	names   []string
	current func() *v1alpha1.Scheduler
	changed informer.Signal
}

func (r *reporter) run(ctx context.Context) {
	ticker := r.clock.NewTicker(clusterconfig.RenewInterval)
	defer ticker.Stop()
	for renew := true; ; {
		// After a conflict, the watch brings the newer object.
		switch err := r.report(ctx, renew); {
		case err == nil:
			renew = false
		case !informer.IsOutdated(err):
			utilruntime.HandleErrorWithContext(ctx, err, "Cannot report the profile in force; will retry")
		}
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
		case <-ticker.C():
			renew = true
		}
	}
}

// report writes the entries if they are missing, out of date or due to be renewed.
func (r *reporter) report(ctx context.Context, renew bool) error {
	object := r.current().DeepCopy()
	if object == nil {
		return nil
	}
	now, reports := settingsOf(object), &object.Status.Schedulers
	for _, name := range r.names {
		i := slices.IndexFunc(*reports, func(report v1alpha1.SchedulerReport) bool { return report.Name == name })
		if i < 0 {
			i, *reports = len(*reports), append(*reports, v1alpha1.SchedulerReport{})
		}
		renew = renew || (*reports)[i].ObservedGeneration != object.Generation
		(*reports)[i] = v1alpha1.SchedulerReport{
			Name: name, Profile: now.profile, DynamicResourceAllocation: now.devices,
			ObservedGeneration: object.Generation, RenewTime: metav1.NewTime(r.clock.Now()),
		}
	}
	if !renew {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, err := r.client.SchedulingV1alpha1().Schedulers().UpdateStatus(ctx, object, metav1.UpdateOptions{})
	return err
}
