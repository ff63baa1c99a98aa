package source

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/utils/ptr"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	schedulerconfig "github.com/super-scheduling/super-scheduling/internal/scheduler/config"
)

// handover is the time that a standby replica may take to acquire a lease that has just become free.
const handover = 5 * time.Second

// StoppedController returns a message if the controller's lease has expired.
func (s *Source) StoppedController(ctx context.Context) []string {
	return s.stopped(ctx, "the controller", s.InstallNamespace, command.ControllerName, "Gated pods are not assigned, and the policies' status is out of date")
}

// StoppedDescheduler returns a message if an installed descheduler's lease has expired.
func (s *Source) StoppedDescheduler(ctx context.Context) []string {
	settings, err := s.Settings(ctx)
	if err != nil || settings.deschedulerLease == "" {
		return nil
	}
	return s.stopped(ctx, "the descheduler", s.InstallNamespace, settings.deschedulerLease, "No pod is moved")
}

// StoppedSchedulers returns a message for each scheduler of the pending pods whose lease has expired.
// It checks only our scheduler and kube-scheduler.
func (s *Source) StoppedSchedulers(ctx context.Context, pods ...*corev1.Pod) []string {
	names := sets.New[string]()
	for _, pod := range pods {
		if pod.Spec.NodeName == "" {
			names.Insert(pod.Spec.SchedulerName)
		}
	}
	var messages []string
	for _, name := range sets.List(names) {
		if namespace, lease := s.schedulerLease(ctx, name); lease != "" {
			messages = append(messages, s.stopped(ctx, "scheduler "+name, namespace, lease, "Its pods get no node")...)
		}
	}
	return messages
}

func (s *Source) schedulerLease(ctx context.Context, scheduler string) (namespace, name string) {
	if scheduler == corev1.DefaultSchedulerName {
		return schedulerv1.SchedulerDefaultLockObjectNamespace, schedulerv1.SchedulerDefaultLockObjectName
	}
	settings, err := s.Settings(ctx)
	if err != nil {
		return "", ""
	}
	ours := settings.Scheduler
	if ours == nil {
		ours, err = schedulerconfig.Load("")
		if err != nil {
			return "", ""
		}
		ours.LeaderElection.ResourceNamespace = s.InstallNamespace
	}
	if !ours.LeaderElection.LeaderElect || !slices.ContainsFunc(ours.Profiles, func(p config.KubeSchedulerProfile) bool { return p.SchedulerName == scheduler }) {
		return "", ""
	}
	return ours.LeaderElection.ResourceNamespace, ours.LeaderElection.ResourceName
}

// stopped returns a message if a lease has expired. A missing lease is fine: the component may run without leader election.
func (s *Source) stopped(ctx context.Context, component, namespace, name, consequence string) []string {
	// client-go would retry a lost connection for ten seconds, which would delay the error of --watch.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	lease, err := s.Kube.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		s.Note("You may not get the lease %s/%s, so whether %s runs is not checked.", namespace, name, component)
	}
	if err != nil || lease.Spec.RenewTime == nil {
		return nil
	}
	lapsed := lease.Spec.RenewTime.Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second)
	if s.Now().Sub(lapsed) < handover {
		return nil
	}
	return []string{fmt.Sprintf("%s is not running: its lease %s/%s lapsed at %s. %s.", component, namespace, name, lapsed.UTC().Format(time.RFC3339), consequence)}
}

// clockReader records the skew to the API server's clock. The user's clock may be off by more than a lease lasts.
type clockReader struct {
	http.RoundTripper
	skew *atomic.Int64
}

// RoundTrip implements [http.RoundTripper].
func (r clockReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.RoundTripper.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			r.skew.Store(int64(time.Until(date)))
		}
	}
	return response, err
}
