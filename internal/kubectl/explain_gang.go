package kubectl

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
)

type gangReport struct {
	Name      string `json:"name"`
	MinMember int    `json:"minMember"`
	// Placed includes the gang members that have succeeded.
	Placed  int          `json:"placed"`
	Waiting int          `json:"waiting"`
	Queue   *queueReport `json:"queue,omitempty"`
	// Place is set if the gang waits in a queue, and the user can see all gangs.
	Place *placeInLine `json:"place,omitempty"`
}

type placeInLine struct {
	// Position counts from 1 among the waiting gangs of the queue, which number Of.
	Position int `json:"position"`
	Of       int `json:"of"`
	// Behind is the namespace and the name of the gang just before it.
	Behind string `json:"behind,omitempty"`
}

type queueReport struct {
	Name       string              `json:"name"`
	State      volcano.QueueState  `json:"state,omitempty"`
	Weight     int32               `json:"weight,omitempty"`
	Allocated  corev1.ResourceList `json:"allocated,omitempty"`
	Capability corev1.ResourceList `json:"capability,omitempty"`
}

// explainGang adds the pod's gang and queue, if it has any. pods are those of its namespace.
func (r *explainReport) explainGang(ctx context.Context, s *source.Source, pod *corev1.Pod, pods []*corev1.Pod) {
	key, inGang := batch.KeyOf(pod)
	if !inGang {
		return
	}
	var spec *batch.PodGroup
	clients, err := batchcache.NewClients(s.Config)
	if err == nil {
		spec, err = readPodGroup(ctx, clients, key)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		s.Note("the pod's PodGroup cannot be read: %v", err)
		return
	}
	index := batch.NewIndex()
	index.SetPodGroup(key, spec)
	for _, other := range append(slices.Clone(pods), pod) {
		index.SetPod(nil, other)
	}
	g := index.Group(key)
	var why string
	if spec != nil {
		r.Gang = &gangReport{Name: key.Name, MinMember: spec.MinMember, Placed: g.Count(batch.Bound, batch.Succeeded), Waiting: g.Count(batch.Waiting)}
		why = r.Gang.explainQueue(ctx, s, clients, g)
		if r.Gang.Queue != nil && isWaiting(g) {
			r.Gang.Place = findPlace(ctx, s, key)
		}
	}
	if g.Member(pod.UID).State() != batch.Waiting {
		return
	}
	why = cmp.Or(why, g.Incomplete())
	if why == "" && g.Need() > 1 {
		why = fmt.Sprintf("it is placed only together with %d more of its gang", g.Need()-1)
		// The scheduler updates the message only on the first waiting members of a gang.
		r.SchedulerMessage = cmp.Or(schedulerMessage(g.Pods(batch.Waiting)[0]), r.SchedulerMessage)
	}
	if why != "" {
		r.Problems = append(r.Problems, why)
	}
}

func readPodGroup(ctx context.Context, clients batchcache.Clients, key batch.Key) (*batch.PodGroup, error) {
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

// explainQueue fills in the queue, and returns why the PodGroup is not admitted, if it is not. The reason comes from the PodGroup's
// conditions, because only the controller sees the whole queue.
func (r *gangReport) explainQueue(ctx context.Context, s *source.Source, clients batchcache.Clients, g *batch.Group) string {
	if g.Key.Kind != batch.Volcano {
		return ""
	}
	r.Queue = &queueReport{Name: g.Spec.Queue}
	switch q, err := clients.Volcano.SchedulingV1beta1().Queues().Get(ctx, g.Spec.Queue, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		return "there is no Queue " + g.Spec.Queue
	case apierrors.IsForbidden(err):
		s.Note("You may not get queues, so the state and use of the gang's queue are not shown.")
	case err != nil:
		s.Note("the gang's Queue cannot be read: %v", err)
	default:
		r.Queue = new(reportOfQueue(q))
	}
	if g.Admitted() {
		return ""
	}
	return "its PodGroup is not admitted: " + reportedWhyNotAdmitted(g)
}

// findPlace returns a group's place among the waiting gangs of its queue, or nil.
func findPlace(ctx context.Context, s *source.Source, key batch.Key) *placeInLine {
	b, err := s.Batch(ctx)
	switch {
	case err != nil:
		s.Note("The gang's place in line is not shown: %v.", err)
		return nil
	case !seesAllGangs(b):
		s.Note("You may not list the pods and podgroups of all namespaces, so the gang's place in line is not shown.")
		return nil
	case len(b.Forbidden) > 0:
		s.Note("You may not list %s, so the scheduler's order may differ.", strings.Join(b.Forbidden, " or "))
	}
	// The group may have started or been deleted since it was first read.
	g := b.Group(key)
	if b.QueueOf(g) == nil || !isWaiting(g) {
		return nil
	}
	gangs := waitingGangs(b, b.QueueOf(g), b.ShareRatios())
	i := slices.Index(gangs, g)
	place := &placeInLine{Position: i + 1, Of: len(gangs)}
	if i > 0 {
		place.Behind = gangs[i-1].Key.Namespace + "/" + gangs[i-1].Key.Name
	}
	return place
}
