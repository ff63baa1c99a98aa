package kubectl

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/internal/kubectl/terminal"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

type gangReport struct {
	Name      string `json:"name"`
	MinMember int    `json:"minMember"`
	// Placed includes the members that have succeeded.
	Placed  int          `json:"placed"`
	Waiting int          `json:"waiting"`
	Queue   *queueReport `json:"queue,omitempty"`
}

type queueReport struct {
	Name       string              `json:"name"`
	State      volcano.QueueState  `json:"state,omitempty"`
	Weight     int32               `json:"weight,omitempty"`
	Allocated  corev1.ResourceList `json:"allocated,omitempty"`
	Capability corev1.ResourceList `json:"capability,omitempty"`
}

// explainGang adds the gang and the queue of a pod that has them, given the pods of its namespace.
func (r *explainReport) explainGang(ctx context.Context, s *source.Source, pod *corev1.Pod, pods []*corev1.Pod) {
	key, member := batch.KeyOf(pod)
	if !member {
		return
	}
	spec, err := readPodGroup(ctx, s, key)
	if err != nil && !apierrors.IsNotFound(err) {
		s.Note("the pod's PodGroup cannot be read: %v", err)
		return
	}
	roster := batch.NewIndex()
	roster.SetPodGroup(key, spec)
	for _, other := range append(slices.Clone(pods), pod) {
		roster.SetPod(nil, other)
	}
	g := roster.Group(key)
	var why string
	if spec != nil {
		r.Gang = &gangReport{Name: key.Name, MinMember: spec.MinMember, Placed: g.Count(batch.Bound, batch.Succeeded), Waiting: g.Count(batch.Waiting)}
		why = r.Gang.explainQueue(ctx, s, g)
	}
	if g.Member(pod.UID).State() != batch.Waiting {
		return
	}
	why = cmp.Or(why, g.Incomplete())
	if why == "" && g.Need() > 1 {
		why = fmt.Sprintf("it is placed only together with %d more of its gang", g.Need()-1)
		// Only the first members are sure to have the latest message.
		r.SchedulerMessage = cmp.Or(schedulersWord(g.Pods(batch.Waiting)[0]), r.SchedulerMessage)
	}
	if why != "" {
		r.Problems = append(r.Problems, why)
	}
}

func readPodGroup(ctx context.Context, s *source.Source, key batch.Key) (*batch.PodGroup, error) {
	clients, err := batchcache.NewClients(s.Config)
	if err != nil {
		return nil, err
	}
	if key.Kind == batch.Volcano {
		object, err := clients.Volcano.SchedulingV1beta1().PodGroups(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return batch.FromVolcano(object), nil
	}
	object, err := clients.Coscheduling.SchedulingV1alpha1().PodGroups(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return batch.FromCoscheduling(object), nil
}

// explainQueue returns why the group is not admitted, if it is not. Only the controller sees all of a queue, so that is its word.
func (r *gangReport) explainQueue(ctx context.Context, s *source.Source, g *batch.Group) string {
	object, queued := g.Spec.Object.(*volcano.PodGroup)
	if !queued {
		return ""
	}
	r.Queue = &queueReport{Name: g.Spec.Queue}
	clients, _ := batchcache.NewClients(s.Config) // It has worked for the PodGroup.
	switch q, err := clients.Volcano.SchedulingV1beta1().Queues().Get(ctx, g.Spec.Queue, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		return "there is no Queue " + g.Spec.Queue
	case err != nil:
		s.Note("the gang's Queue cannot be read: %v", err)
	default:
		r.Queue = &queueReport{q.Name, q.Status.State, q.Spec.Weight, q.Status.Allocated, q.Spec.Capability}
	}
	if g.Admitted() {
		return ""
	}
	why := "no controller that runs with --batch has looked at it"
	for _, condition := range object.Status.Conditions {
		why = cmp.Or(condition.Message, why)
	}
	return "its PodGroup is not admitted: " + why
}

// draw may be called on nil.
func (r *gangReport) draw(page *terminal.Page) {
	if r == nil {
		return
	}
	page.Say("Gang:    ", "%s, with %d placed and %d waiting, of a minimum of %d", r.Name, r.Placed, r.Waiting, r.MinMember)
	if q := r.Queue; q != nil {
		parts := []string{q.Name}
		if q.Weight > 0 {
			parts = append(parts, fmt.Sprintf("%s with weight %d", cmp.Or(q.State, volcano.QueueStateOpen), q.Weight))
		}
		for _, name := range slices.Sorted(maps.Keys(q.Capability)) {
			parts = append(parts, fmt.Sprintf("%s %s of %s", name, q.Allocated.Name(name, ""), q.Capability.Name(name, "")))
		}
		page.Say("Queue:   ", "%s", strings.Join(parts, ", "))
	}
}
