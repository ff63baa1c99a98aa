// Package clusterconfig follows the cluster's one Scheduler object, for the scheduler and for the controller.
package clusterconfig

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
)

const (
	// RenewInterval is how often a leading scheduler repeats its report in the object's status.
	RenewInterval = 20 * time.Second
	// ReportLifetime is how long a report stays valid if it is not renewed.
	ReportLifetime = 3 * RenewInterval

	// retryInterval bounds the time to notice a new CRD or permission. An informer would back off for up to a minute.
	retryInterval = 5 * time.Second
)

// Follow calls changed with each version of the Scheduler object until the context ends.
// It passes nil if the object does not exist, the CRD is missing, or reading it is forbidden.
func Follow(ctx context.Context, client versioned.Interface, changed func(*v1alpha1.Scheduler)) {
	store := cache.NewUndeltaStore(func(objects []any) {
		var current *v1alpha1.Scheduler
		if len(objects) > 0 {
			current = objects[0].(*v1alpha1.Scheduler)
		}
		changed(current)
	}, cache.MetaNamespaceKeyFunc)

	resource := v1alpha1.SchedulerResource.GroupResource()
	source := cache.NewListWatchFromClient(client.SchedulingV1alpha1().RESTClient(), resource.Resource, metav1.NamespaceNone,
		fields.OneTermEqualSelector(metav1.ObjectNameField, v1alpha1.SchedulerObjectName))
	reflector := cache.NewReflector(source, &v1alpha1.Scheduler{}, store, 0)

	logger := klog.FromContext(ctx)
	var lastReason metav1.StatusReason
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := reflector.ListAndWatchWithContext(ctx)
		reasonChanged := apierrors.ReasonForError(err) != lastReason
		lastReason = apierrors.ReasonForError(err)
		switch {
		case apierrors.IsNotFound(err) && reasonChanged:
			logger.Info("The CRD is not installed, so there are no cluster-wide settings", "resource", resource)
			_ = store.Replace(nil, "") // It fails only for an object without a key.
		case apierrors.IsForbidden(err) && reasonChanged:
			logger.Error(nil, "Cluster-wide settings are not followed. To use them, grant list and watch in a ClusterRole", "resource", resource)
			_ = store.Replace(nil, "")
		case err != nil && lastReason != metav1.StatusReasonNotFound && lastReason != metav1.StatusReasonForbidden && ctx.Err() == nil:
			logger.Error(err, "Cannot read the cluster-wide settings; will retry", "resource", resource)
		}
	}, retryInterval)
}
