package profile

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/clusterconfig"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
)

// keepReporting writes one entry for each of the named profiles to the Scheduler object's status, until the context ends.
func (s *switcher) keepReporting(ctx context.Context, client versioned.Interface, names []string) {
	ticker := time.NewTicker(clusterconfig.RenewInterval)
	defer ticker.Stop()
	for renew := true; ; {
		// After a conflict, the watch brings the newer object.
		switch err := report(ctx, client, s.object.Load().DeepCopy(), names, renew); {
		case err == nil:
			renew = false
		case !informer.IsOutdated(err):
			utilruntime.HandleErrorWithContext(ctx, err, "Cannot report the profile in force; will retry")
		}
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		case <-ticker.C:
			renew = true
		}
	}
}

// report writes the entries if they are missing, out of date or due to be renewed. It modifies the object, which may be nil.
func report(ctx context.Context, client versioned.Interface, object *v1alpha1.Scheduler, names []string, renew bool) error {
	if object == nil {
		return nil
	}
	now, reports := settingsOf(object), &object.Status.Schedulers
	for _, name := range names {
		i := slices.IndexFunc(*reports, func(report v1alpha1.SchedulerReport) bool { return report.Name == name })
		if i < 0 {
			i, *reports = len(*reports), append(*reports, v1alpha1.SchedulerReport{})
		}
		renew = renew || (*reports)[i].ObservedGeneration != object.Generation
		(*reports)[i] = v1alpha1.SchedulerReport{
			Name: name, Profile: now.profile, DynamicResourceAllocation: now.devices,
			ObservedGeneration: object.Generation, RenewTime: metav1.Now(),
		}
	}
	if !renew {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, err := client.SchedulingV1alpha1().Schedulers().UpdateStatus(ctx, object, metav1.UpdateOptions{})
	return err
}
