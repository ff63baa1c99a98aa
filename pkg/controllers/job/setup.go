package job

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/informer"
)

// setUp creates what a Job's pods need: its PVCs, and the objects of its plugins.
func (c *Controller) setUp(ctx context.Context, job *volcano.Job, p plugins) error {
	core, namespace := c.Kube.CoreV1(), job.Namespace
	var errs []error
	for i, volume := range job.Spec.Volumes {
		if volume.VolumeClaim != nil {
			pvc := &corev1.PersistentVolumeClaim{ObjectMeta: owned(job, pvcName(job, i)), Spec: *volume.VolumeClaim}
			_, err := ensure(ctx, core.PersistentVolumeClaims(namespace), "PersistentVolumeClaim", job, pvc)
			errs = append(errs, err)
		}
	}
	if p.svc {
		_, err := ensure(ctx, core.Services(namespace), "Service", job, newService(job, p))
		errs = append(errs, err, c.writeHosts(ctx, job, newHosts(job)))
	}
	if p.svc && !p.noNetworkPolicy {
		_, err := ensure(ctx, c.Kube.NetworkingV1().NetworkPolicies(namespace), "NetworkPolicy", job, newNetworkPolicy(job))
		errs = append(errs, err)
	}
	if p.ssh {
		keys, err := newKeys(job, p)
		if err == nil {
			_, err = ensure(ctx, core.Secrets(namespace), "Secret", job, keys)
		}
		errs = append(errs, err)
	}
	for _, f := range p.frameworks {
		if r, isRay := f.(*ray); isRay {
			_, err := ensure(ctx, core.Services(namespace), "Service", job, r.newHeadService(job))
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (c *Controller) writeHosts(ctx context.Context, job *volcano.Job, hosts *corev1.ConfigMap) error {
	api := c.Kube.CoreV1().ConfigMaps(job.Namespace)
	stored, err := ensure(ctx, api, "ConfigMap", job, hosts)
	if err == nil && !equality.Semantic.DeepEqual(stored.Data, hosts.Data) {
		stored.Data = hosts.Data
		_, err = api.Update(ctx, stored, metav1.UpdateOptions{})
	}
	return err
}

type creator[T metav1.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Get(context.Context, string, metav1.GetOptions) (T, error)
}

// ensure creates an object unless the Job has it, and returns the stored one. It never takes over somebody else's.
func ensure[T metav1.Object](ctx context.Context, api creator[T], kind string, job *volcano.Job, object T) (T, error) {
	stored, err := api.Create(ctx, object, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		stored, err = api.Get(ctx, object.GetName(), metav1.GetOptions{})
		if err == nil && !metav1.IsControlledBy(stored, job) {
			err = errors.New("one of that name exists, and is not this Job's")
		}
	}
	if err != nil {
		return stored, fmt.Errorf("creating the %s %s: %w", kind, object.GetName(), err)
	}
	return stored, nil
}

// syncGroup creates, updates or deletes the Job's PodGroup. have is the cached one, or nil.
func (c *Controller) syncGroup(ctx context.Context, job *volcano.Job, have *scheduling.PodGroup, d decision) (err error) {
	api := c.Volcano.SchedulingV1beta1().PodGroups(job.Namespace)
	switch {
	case d.group == deleteGroup && have != nil:
		err = api.Delete(ctx, have.Name, *metav1.NewPreconditionDeleteOptions(string(have.UID)))
	case d.group == ensureGroup && have == nil:
		_, err = api.Create(ctx, updatedGroup(job, d.gang, nil), metav1.CreateOptions{})
	case d.group == ensureGroup:
		if updated := updatedGroup(job, d.gang, have); !equality.Semantic.DeepEqual(have, updated) {
			_, err = api.Update(ctx, updated, metav1.UpdateOptions{})
		}
	}
	if err != nil && !informer.IsOutdated(err) {
		return fmt.Errorf("writing the PodGroup: %w", err)
	}
	return nil
}
