package kubectl

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

func (in *invocation) newQueues() *cobra.Command {
	return &cobra.Command{
		Use:               "queues [QUEUE]",
		Aliases:           []string{"queue"},
		Short:             "Show each queue's share and use, and its waiting gangs in order",
		Args:              argCount(0, 1),
		ValidArgsFunction: complete(in.names(volcano.SchemeGroupVersion.WithResource(source.Queues), "")),
		RunE: func(cmd *cobra.Command, args []string) error {
			var only string
			if len(args) > 0 {
				only = withoutType(args[0], "q", "queue", "queues")
			}
			return in.runOnce(cmd.Context(), func(ctx context.Context, s *source.Source) (report, error) { return queues(ctx, s, only) })
		},
	}
}

type queuesReport struct {
	Queues []queueStatus `json:"queues"`
	notes
	// isOfOne is set if the user has named the queue. Text then has all its waiting gangs.
	isOfOne bool
}

// queueMissing is the state of a queue that PodGroups name, and that has no Queue.
const queueMissing volcano.QueueState = "Missing"

type queueStatus struct {
	// queueReport has only the name if the user may not list Queues.
	queueReport
	Priority int32 `json:"priority,omitempty"`
	// Share is nil if the user may not list all that it depends on.
	Share   corev1.ResourceList `json:"share,omitzero"`
	Waiting []waitingGang       `json:"waiting"`
}

type waitingGang struct {
	// Position counts from 1. It is absent if the user cannot see all gangs.
	Position  int    `json:"position,omitempty"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Admitted  bool   `json:"admitted"`
	MinMember int    `json:"minMember"`
	Placed    int    `json:"placed"`
	Waiting   int    `json:"waiting"`
	Reason    string `json:"reason"`
}

// queues reports on one queue, or without a name on all.
func queues(ctx context.Context, s *source.Source, only string) (*queuesReport, error) {
	b, err := s.Batch(ctx)
	if err != nil {
		return nil, err
	}
	r, names := &queuesReport{Queues: []queueStatus{}, isOfOne: only != ""}, b.QueueNames
	if r.isOfOne {
		names = []string{only}
	}
	shares, ratios := b.Shares(), b.ShareRatios()
	for _, name := range names {
		q := b.Queue(name)
		switch {
		case q == nil && b.Sees(source.Queues):
			return nil, fmt.Errorf("there is no Queue %q", name)
		case q == nil:
			return nil, fmt.Errorf("you may not list queues, and no PodGroup that you may list is in queue %q", name)
		}
		status := describeQueue(b, q)
		if seesAllGangs(b) && b.Sees(source.Queues, source.Nodes) {
			status.Share = shares[q].List()
		}
		for i, g := range waitingGangs(b, q, ratios) {
			gang := waitingGang{
				Namespace: g.Key.Namespace, Name: g.Key.Name, Admitted: g.Admitted(), MinMember: g.Spec.MinMember,
				Placed: g.Count(batch.Bound, batch.Succeeded), Waiting: g.Count(batch.Waiting), Reason: whyGangWaits(b, g),
			}
			if seesAllGangs(b) {
				gang.Position = i + 1
			}
			status.Waiting = append(status.Waiting, gang)
		}
		r.Queues = append(r.Queues, status)
	}
	noteLimitsOfQueues(s, b)
	r.Notes = s.Notes
	return r, nil
}

func describeQueue(b *source.Batch, q *batch.Queue) queueStatus {
	status := queueStatus{queueReport: queueReport{Name: q.Name}, Waiting: []waitingGang{}}
	if q.Object != nil {
		status.queueReport, status.Priority = reportOfQueue(q.Object), q.Object.Spec.Priority
	} else if b.Sees(source.Queues) {
		status.State = queueMissing
	}
	if seesAllGangs(b) {
		status.Allocated = q.Allocated.List()
	}
	return status
}

func reportOfQueue(q *volcano.Queue) queueReport {
	capability := maps.Clone(q.Spec.Capability)
	// For these two, 0 is no limit.
	maps.DeleteFunc(capability, func(name corev1.ResourceName, limit resource.Quantity) bool {
		return limit.Sign() <= 0 && (name == corev1.ResourceCPU || name == corev1.ResourceMemory)
	})
	return queueReport{q.Name, cmp.Or(q.Status.State, volcano.QueueStateOpen), q.Spec.Weight, q.Status.Allocated, capability}
}

func noteLimitsOfQueues(s *source.Source, b *source.Batch) {
	if !b.Sees(source.Queues) {
		s.Note("You may not list queues, so their state, share and capability are not shown. Queues are cluster-scoped: the view role grants them only through a ClusterRoleBinding.")
	}
	switch others := slices.DeleteFunc(slices.Clone(b.Forbidden), func(resource string) bool { return resource == source.Queues }); {
	case !seesAllGangs(b):
		s.Note("You may not list the pods and podgroups of all namespaces, so shares and places in line are not shown, nor any gang outside namespace %s.", s.Home)
	case !b.Sees(source.Nodes):
		s.Note("You may not list %s, so shares are not shown, and the scheduler's order may differ.", strings.Join(others, " or "))
	case len(others) > 0:
		s.Note("You may not list %s, so the scheduler's order may differ.", strings.Join(others, " or "))
	}
}
