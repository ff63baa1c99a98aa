package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

type evacuateRequest struct {
	name              string
	duration, timeout time.Duration
	dryRun, wait      bool
}

func (in *invocation) newEvacuate() *cobra.Command {
	var q evacuateRequest
	cmd := &cobra.Command{
		Use:   "evacuate SELECTOR",
		Short: "Make every policy leave some nodes for a while",
		Long: "Writes a TopologyEvacuation for the nodes that a label selector matches. The\n" +
			"pods of every policy leave them if they can, and move back when it ends. Running\n" +
			"it again updates the same object.",
		Example:           "  kubectl topology evacuate topology.kubernetes.io/zone=b --for 1h",
		Args:              argCount(1, 1),
		ValidArgsFunction: complete(in.nodeLabels),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.Flags().Changed("for") && q.duration < time.Second:
				return errors.New("--for must be at least 1s")
			case q.wait && q.dryRun:
				return errors.New("--dry-run writes nothing to wait for: leave out --wait")
			case cmd.Flags().Changed("timeout") && (!q.wait || q.timeout < 0):
				return errors.New("--timeout needs --wait, and must not be negative")
			case q.name != "" && len(apivalidation.NameIsDNSSubdomain(q.name, false)) > 0:
				return fmt.Errorf("--name must be a lower-case DNS name, which %q is not", q.name)
			}
			selector, err := parseSelector(args[0])
			if err != nil {
				return err
			}
			object := &v1alpha1.TopologyEvacuation{}
			object.Name, object.Spec.NodeSelector = cmp.Or(q.name, nameFor(selector)), selector
			in.allNamespaces = true
			return in.evacuate(cmd.Context(), q, object)
		},
	}
	cmd.Flags().DurationVar(&q.duration, "for", 0, "End it after this long, such as 90m. Without it, it lasts until it is deleted.")
	cmd.Flags().StringVar(&q.name, "name", "", "The evacuation's name. The default is derived from the selector.")
	cmd.Flags().BoolVar(&q.dryRun, "dry-run", false, "Change nothing, and show what would move and what would stay.")
	cmd.Flags().BoolVar(&q.wait, "wait", false, "Wait until every pod that can leave has left.")
	cmd.Flags().DurationVar(&q.timeout, "timeout", 30*time.Minute, "How long --wait waits. 0 is for ever.")
	completeFlag(cmd, "name", in.names(v1alpha1.EvacuationResource, ""))
	return cmd
}

// evacuation is a TopologyEvacuation in a report.
type evacuation struct {
	Name     string       `json:"name"`
	Selector string       `json:"selector"`
	Until    *metav1.Time `json:"until,omitempty"`
	// Progress is the message of the condition Evacuated.
	Progress string `json:"progress,omitempty"`
}

func describeEvacuation(object *v1alpha1.TopologyEvacuation) evacuation {
	e := evacuation{Name: object.Name, Selector: formatSelector(object.Spec.NodeSelector), Until: object.Spec.Until}
	if condition := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionEvacuated); condition != nil {
		e.Progress = condition.Message
	}
	return e
}

type evacuateReport struct {
	evacuation
	Nodes int `json:"nodes"`
	// Change is created, updated or unchanged. It is absent with DryRun.
	Change string `json:"change,omitempty"`
	DryRun bool   `json:"dryRun,omitempty"`
	evacuationResult
	// Stopped names the components that an evacuation needs and whose leases have expired.
	Stopped []string `json:"stopped,omitempty"`
	notes
}

// evacuationResult is what becomes of the pods.
type evacuationResult struct {
	// Status is the evacuation's own after --wait, and the one that it would start with after --dry-run.
	Status *v1alpha1.TopologyEvacuationStatus `json:"status,omitempty"`
	// Moves and Blocked are the forecast of --dry-run.
	Moves   []move         `json:"moves,omitempty"`
	Blocked []blockedGroup `json:"blocked,omitempty"`
}

func (in *invocation) evacuate(ctx context.Context, q evacuateRequest, object *v1alpha1.TopologyEvacuation) error {
	s, err := in.connect()
	if err != nil {
		return err
	}
	nodes, err := checkEvacuation(ctx, s, object, q.dryRun)
	if err != nil {
		return err
	}
	if q.duration > 0 {
		object.Spec.Until = new(metav1.NewTime(s.Now().Add(q.duration).Round(time.Second)))
	}
	r := &evacuateReport{evacuation: describeEvacuation(object), Nodes: nodes, DryRun: q.dryRun}
	if q.dryRun {
		r.evacuationResult, err = forecastEvacuation(ctx, s, object)
	} else {
		r.Change, err = writeEvacuation(ctx, s, object)
	}
	if err != nil {
		return err
	}
	r.Stopped = append(s.StoppedController(ctx), s.StoppedDescheduler(ctx)...)
	r.Notes = s.Notes
	if !q.wait {
		return in.print(r)
	}
	// Text says at once what was written, and how to end it. JSON and YAML are one document.
	var last report = r
	if in.output == "" {
		if err := in.print(r); err != nil {
			return err
		}
		last = &r.evacuationResult
	}
	r.Status, err = waitForEvacuation(ctx, s, object.Name, q.timeout)
	return cmp.Or(err, in.print(last))
}

// checkEvacuation returns the number of an evacuation's nodes, or why it is refused. It reads no pods, so that writing one is quick.
func checkEvacuation(ctx context.Context, s *source.Source, object *v1alpha1.TopologyEvacuation, dryRun bool) (int, error) {
	list, err := s.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		return 0, errors.New("you may not list nodes, so the selector cannot be checked")
	}
	if err != nil {
		return 0, err
	}
	nodes := make([]*corev1.Node, len(list.Items))
	for i := range list.Items {
		nodes[i] = &list.Items[i]
	}
	var inForce []placement.Evacuation
	switch stored, err := s.Evacuations().List(ctx, metav1.ListOptions{}); {
	case err == nil:
		for i := range stored.Items {
			if e := placement.CompileEvacuation(&stored.Items[i]); e.IsInForce(s.Now()) {
				inForce = append(inForce, e)
			}
		}
	case dryRun && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)): // Reading the cluster adds a note.
	case apierrors.IsNotFound(err):
		return 0, preflight.NotServed(v1alpha1.EvacuationResource.GroupResource())
	default:
		return 0, err
	}
	e := placement.CompileEvacuation(object)
	if e.Err != nil {
		return 0, e.Err
	}
	for _, other := range inForce {
		if before := formatSelector(other.Object.Spec.NodeSelector); other.Object.Name == object.Name && before != formatSelector(object.Spec.NodeSelector) {
			s.Note("Its selector was %s. With the new one, pods may move back to those nodes.", before)
		}
	}
	if zones := emptiedZones(e, nodes); len(zones) > 0 {
		s.Note("These zones would have no other node, so their pods go to the remaining zones: %s. Add a node in each to keep the pods spread.", placement.List(zones, strings.Clone))
	}
	return checkNodes(e, inForce, nodes)
}

// writeEvacuation creates an evacuation or replaces its spec, and names the change.
func writeEvacuation(ctx context.Context, s *source.Source, object *v1alpha1.TopologyEvacuation) (change string, _ error) {
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, isRace, func() error {
		stored, err := s.Evacuations().Get(ctx, object.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			change = "created"
			_, err = s.Evacuations().Create(ctx, object, metav1.CreateOptions{})
		case err != nil:
		case equality.Semantic.DeepEqual(stored.Spec, object.Spec):
			change = "unchanged"
		default:
			change, stored.Spec = "updated", object.Spec
			_, err = s.Evacuations().Update(ctx, stored, metav1.UpdateOptions{})
		}
		return err
	})
	return change, err
}

// waitForEvacuation waits for the condition Evacuated. It also returns the last status of the current generation with an error, if there was one.
func waitForEvacuation(ctx context.Context, s *source.Source, name string, timeout time.Duration) (status *v1alpha1.TopologyEvacuationStatus, _ error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	state := "it has no status yet; check that the controller runs"
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		object, err := s.Evacuations().Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return false, fmt.Errorf("evacuation %s was deleted", name)
		case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return false, err
		case err != nil:
			// The maintenance may include an API server, so the wait goes on.
			if ctx.Err() == nil {
				state = "it cannot be read: " + err.Error()
			}
			return false, nil
		}
		condition := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionEvacuated)
		if condition == nil || condition.ObservedGeneration != object.Generation {
			return false, nil
		}
		status, state = &object.Status, condition.Message
		if condition.Status != metav1.ConditionTrue && condition.Reason != v1alpha1.ReasonLeaving {
			return false, fmt.Errorf("evacuation %s cannot succeed: %s", name, condition.Message)
		}
		return condition.Status == metav1.ConditionTrue, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %s, and evacuation %s goes on: %s", timeout, name, state)
	}
	return status, err
}
