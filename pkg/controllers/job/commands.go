package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

// targetOf names a Job in the Command's own namespace, or a Queue, which has none. For any other target the name is empty.
func targetOf(command *bus.Command) cache.ObjectName {
	switch target := command.TargetObject; {
	case target == nil:
	case target.Kind == "Job" && target.APIVersion == volcano.SchemeGroupVersion.String():
		return cache.NewObjectName(command.Namespace, target.Name)
	case target.Kind == "Queue" && target.APIVersion == scheduling.SchemeGroupVersion.String():
		return cache.NewObjectName("", target.Name)
	}
	return cache.ObjectName{}
}

// matchesUID tells whether a Command is meant for this object, and not for an earlier one of the same name.
func matchesUID(command *bus.Command, object metav1.Object) bool {
	return command.TargetObject.UID == "" || command.TargetObject.UID == object.GetUID()
}

// firstCommand returns the oldest Command for a target, or nil. The next one is handled once that has left the cache.
func (c *Controller) firstCommand(target cache.ObjectName) *bus.Command {
	objects, _ := c.commands.ByIndex(byTarget, target.String()) // New made the index.
	var commands []*bus.Command
	for _, object := range objects {
		if command := object.(*bus.Command); command.DeletionTimestamp == nil && targetOf(command) == target { // A name with a slash can collide with another target's key.
			commands = append(commands, command)
		}
	}
	if len(commands) == 0 {
		return nil
	}
	return slices.MinFunc(commands, func(a, b *bus.Command) int {
		order, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), order)
	})
}

// deleteCommand deletes a handled Command, which may be nil. If it was ignored, an event on the given object says why.
func (c *Controller) deleteCommand(ctx context.Context, command *bus.Command, about runtime.Object, ignored string) error {
	if command == nil {
		return nil
	}
	klog.FromContext(ctx).V(2).Info("Handled a Command", "command", klog.KObj(command), "action", command.Action, "target", targetOf(command), "ignoredBecause", ignored)
	if ignored != "" {
		c.Recorder.Eventf(about, command, corev1.EventTypeWarning, "CommandIgnored", "Command", "%s", batchcache.Note("Command "+command.Name+": "+ignored))
	}
	return informer.IgnoreOutdated(c.Volcano.BusV1alpha1().Commands(command.Namespace).Delete(ctx, command.Name, *metav1.NewPreconditionDeleteOptions(string(command.UID))))
}

// dropOrphanedCommands deletes the first Command for a Job that does not exist. It asks the API server, since the cache may lack a Job that was just created.
func (c *Controller) dropOrphanedCommands(ctx context.Context, name cache.ObjectName) error {
	command := c.firstCommand(name)
	if command == nil {
		return nil
	}
	switch job, err := c.Volcano.BatchV1alpha1().Jobs(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{}); {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case err == nil && job.DeletionTimestamp == nil && matchesUID(command, job):
		return nil
	}
	return c.deleteCommand(ctx, command, command, fmt.Sprintf("its own namespace has no Job %.253q of that uid", name.Name))
}

// syncQueueCommand carries out the first Command for a Queue, or drops the first for a target of no known kind.
// Opening or closing twice is the same as once, so a restart in between does no harm.
func (c *Controller) syncQueueCommand(ctx context.Context, target cache.ObjectName) error {
	command := c.firstCommand(target)
	if command == nil {
		return nil
	}
	ignored, err := c.commandQueue(ctx, command, target.Name)
	if err != nil {
		return err
	}
	return c.deleteCommand(ctx, command, command, ignored)
}

func (c *Controller) commandQueue(ctx context.Context, command *bus.Command, name string) (ignored string, err error) {
	state, known := map[bus.Action]scheduling.QueueState{
		bus.OpenQueueAction: scheduling.QueueStateOpen, bus.CloseQueueAction: scheduling.QueueStateClosing,
	}[bus.Action(command.Action)]
	switch {
	case name == "":
		return fmt.Sprintf("its target must be a Job of %s or a Queue of %s", volcano.SchemeGroupVersion, scheduling.SchemeGroupVersion), nil
	case !known:
		return fmt.Sprintf("the action %.63q is not OpenQueue or CloseQueue", command.Action), nil
	}
	if authorized, err := c.isAuthorized(ctx, command); err != nil || !authorized {
		return fmt.Sprintf("nothing has checked that its author may change Queues: create it in namespace %s, or install our admission policies", c.options.Namespace), err
	}
	patch := fmt.Appendf(nil, `{"status": {"state": %q}}`, state)
	queues := c.Volcano.SchedulingV1beta1().Queues()
	queue, err := queues.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && !matchesUID(command, queue)) {
		return fmt.Sprintf("there is no Queue %.253q of that uid", name), nil
	}
	if err == nil {
		_, err = queues.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return "", err
}

// isAuthorized tells whether a Command's author may change Queues. A Command does not record its author, so it must come
// from our own namespace, or have been created while the admission policy that checks the author was in force.
func (c *Controller) isAuthorized(ctx context.Context, command *bus.Command) (bool, error) {
	if command.Namespace == c.options.Namespace {
		return true, nil
	}
	since, err := preflight.AdmissionInstalledSince(ctx, c.Metadata, "queue-commands", preflight.ValidatingAdmission)
	if errors.Is(err, preflight.ErrAdmissionUnknown) && !apierrors.IsForbidden(err) {
		return false, err
	}
	const loading = 5 * time.Second
	return err == nil && since.Add(loading).Before(command.CreationTimestamp.Time), nil
}
