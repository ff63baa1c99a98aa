package kube

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

func settingsObject() *v1alpha1.Scheduler {
	return &v1alpha1.Scheduler{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.SchedulerObjectName}}
}

// Configure creates the Scheduler object, or replaces its spec.
func (c *Client) Configure(ctx context.Context, spec v1alpha1.SchedulerSpec) error {
	return untilNoConflict(func() error {
		object := settingsObject()
		_, err := controllerutil.CreateOrUpdate(ctx, c.Client, object, func() error {
			object.Spec = spec
			return nil
		})
		return err
	})
}

// Unconfigure deletes the Scheduler object, if there is one.
func (c *Client) Unconfigure(ctx context.Context) error {
	return client.IgnoreNotFound(c.Delete(ctx, settingsObject()))
}

// Settings returns the Scheduler object.
func (c *Client) Settings(ctx context.Context) (*v1alpha1.Scheduler, error) {
	object := settingsObject()
	return object, c.Get(ctx, client.ObjectKeyFromObject(object), object)
}

// SettingsCondition returns the message of a condition of the Scheduler, if that is about the current spec and has a reason.
func (c *Client) SettingsCondition(ctx context.Context, conditionType, reason string) (string, error) {
	object, err := c.Settings(ctx)
	if err != nil {
		return "", err
	}
	condition := meta.FindStatusCondition(object.Status.Conditions, conditionType)
	if condition == nil || condition.Reason != reason || object.Status.ObservedGeneration != object.Generation {
		return "", fmt.Errorf("at generation %d the condition %s is %+v, want the reason %s", object.Generation, conditionType, condition, reason)
	}
	return condition.Message, nil
}
