package plugin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/framework"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

const (
	// shortlisted is how many of the best nodes are kept from a search. So many pods of the same shape then choose among those alone.
	shortlisted = 16
	// unschedulableShapes is how many shapes may find no node before a plan that cannot be complete stops counting the pods that fit.
	unschedulableShapes = 4
	// reorderings is how often a gang of unlike pods is planned again, with the shape that found no node first.
	reorderings = 2
)

// planner places gangs on a simulated cluster. It takes no lock, and changes nothing.
type planner struct{ *simulator.Planner }

// request is what a gang wants placed: need of these pods, by preference in their order.
type request struct {
	pods []*corev1.Pod
	need int
	// lacking is the part of need that must be of certain tasks.
	lacking batch.Lacking
	domains domains
	// within limits the plan to some nodes, unless it is nil.
	within []string
	// shapes are equal for pods that the filters will treat alike.
	shapes map[*corev1.Pod]string
}

// withShapes completes a request. It is costly, and needs no lock.
func (r request) withShapes() request {
	r.shapes = make(map[*corev1.Pod]string, len(r.pods))
	ignored := identityLabels(r.pods)
	for _, pod := range r.pods {
		r.shapes[pod] = shapeOf(pod, ignored)
	}
	return r
}

// identityLabels returns the keys that have many values in a gang, such as a pod's index.
// With those, every pod would have its own shape, and a plan that fails would try every node for every pod.
func identityLabels(pods []*corev1.Pod) sets.Set[string] {
	const many = 16
	values, keys := map[string]sets.Set[string]{}, sets.New[string]()
	for _, pod := range pods {
		for key, value := range pod.Labels {
			if values[key] == nil {
				values[key] = sets.New[string]()
			}
			if values[key].Insert(value).Len() > many && key != v1alpha1.PolicyLabel {
				keys.Insert(key)
			}
		}
	}
	return keys
}

// shapeOf has the pod's labels too, by which policies and other pods' rules select it.
func shapeOf(pod *corev1.Pod, ignoredLabels sets.Set[string]) string {
	spec := corev1.PodSpec{
		NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, Tolerations: pod.Spec.Tolerations, Resources: pod.Spec.Resources,
		TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints, ResourceClaims: pod.Spec.ResourceClaims, Overhead: pod.Spec.Overhead,
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		spec.Containers = append(spec.Containers, corev1.Container{Resources: c.Resources, Ports: c.Ports})
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			spec.Volumes = append(spec.Volumes, volume)
		}
	}
	shape := corev1.PodTemplateSpec{Spec: spec}
	shape.Labels = maps.Clone(pod.Labels)
	maps.DeleteFunc(shape.Labels, func(key, _ string) bool { return ignoredLabels.Has(key) })
	encoded, _ := shape.Marshal() // It has no failure but that of a buffer.
	return string(encoded)
}

// plan is nodes for some of a request's pods.
type plan struct {
	// pods are simulated: they have their node's name filled in. The cluster has them.
	pods    []*corev1.Pod
	cluster *simulator.Cluster
	// complete tells that they are enough. Otherwise unschedulable is the first that found no node.
	complete      bool
	unschedulable *corev1.Pod
	why           simulator.Result
}

func (p plan) nodes() []string {
	nodes := sets.New[string]()
	for _, pod := range p.pods {
		nodes.Insert(pod.Spec.NodeName)
	}
	return sets.List(nodes)
}

// place plans a request on a cluster. It keeps the simulated pods that it is given to start with, and takes the first of the preferred nodes that fits.
//
// It is greedy, so unlike pods may fail to fit where some cleverer packing would do.
func (p planner) place(ctx context.Context, cluster *simulator.Cluster, r request, start []*corev1.Pod, preferred []string) plan {
	if r.domains.Label != "" {
		return p.placeInDomains(ctx, cluster, r, preferred)
	}
	best := p.placeInOrder(ctx, cluster, r, start, preferred)
	for last, tries := best, 0; !best.complete && last.unschedulable != nil && tries < reorderings; tries++ {
		var first, rest []*corev1.Pod
		for _, pod := range r.pods {
			if r.shapes[pod] == r.shapes[last.unschedulable] {
				first = append(first, pod)
			} else {
				rest = append(rest, pod)
			}
		}
		// Without others before it, that shape has had its best chance.
		if len(rest) == 0 || len(last.pods) == 0 || (r.pods[0] == first[0] && start == nil) {
			break
		}
		r.pods, start = slices.Concat(first, rest), nil
		last = p.placeInOrder(ctx, cluster, r, nil, preferred)
		if len(last.pods) > len(best.pods) {
			best = last
		}
	}
	return best
}

func (p planner) placeInOrder(ctx context.Context, cluster *simulator.Cluster, r request, start []*corev1.Pod, preferred []string) plan {
	result, placed := plan{pods: slices.Clone(start), cluster: cluster.WithAll(start)}, framework.NewPodSet(start...)
	searches, exhausted, left := map[string]*search{}, 0, len(r.pods)-len(start)
	lacking := maps.Clone(r.lacking)
	for _, pod := range start {
		lacking.Count(pod)
	}
	for _, pod := range r.pods {
		if len(result.pods) >= r.need || (exhausted >= unschedulableShapes && len(result.pods)+left < r.need) {
			break
		}
		if placed.Has(pod) {
			continue
		}
		left--
		s := searches[r.shapes[pod]]
		if s == nil {
			s = &search{preferred: preferred, within: r.within}
			searches[r.shapes[pod]] = s
		}
		if s.exhausted || !lacking.Allows(pod, r.need-len(result.pods)) {
			continue
		}
		node, why := s.next(ctx, p.Try(ctx, result.cluster, pod))
		if node != "" {
			result.pods, result.cluster = append(result.pods, onNode(pod, node)), result.cluster.With(pod, node)
			lacking.Count(pod)
			continue
		}
		s.exhausted, exhausted = true, exhausted+1
		if result.unschedulable == nil {
			result.unschedulable, result.why = pod, why
		}
	}
	result.complete = len(result.pods) >= r.need
	return result
}

// search finds nodes for the pods of one shape.
type search struct {
	preferred, within []string
	// last is the index of the preferred node that fitted last.
	last      int
	shortlist []string
	uses      int
	exhausted bool
}

func (s *search) next(ctx context.Context, trial *simulator.Trial) (string, simulator.Result) {
	for i := range s.preferred {
		if at := (s.last + i) % len(s.preferred); trial.Fits(ctx, s.preferred[at]) {
			s.last = at
			return s.preferred[at], simulator.Result{}
		}
	}
	s.preferred = nil
	s.uses++
	if s.uses < shortlisted {
		if ranked := trial.RankAmong(ctx, s.shortlist); len(ranked) > 0 {
			return ranked[0], simulator.Result{}
		}
	}
	var ranked []string
	var why simulator.Result
	if s.within == nil {
		ranked, why = trial.Rank(ctx)
	} else {
		ranked = trial.RankAmong(ctx, s.within)
	}
	s.shortlist, s.uses = ranked[:min(len(ranked), shortlisted)], 0
	if len(ranked) == 0 {
		return "", why
	}
	return ranked[0], why
}

// explain says how far an incomplete plan came, for a gang that has some members already.
func (p plan) explain(gang string, r request, minimum int) string {
	text := fmt.Sprintf("gang %s cannot start: %d of %d pods fit", gang, len(p.pods), r.need)
	if r.need < minimum {
		text = fmt.Sprintf("gang %s has %d of its minimum of %d: %d of the missing %d pods fit", gang, minimum-r.need, minimum, len(p.pods), r.need)
	}
	switch {
	case r.domains.Required && p.unschedulable == nil:
		return text + " " + r.domains.describe() + ", and no such node takes pods"
	case r.domains.Required:
		return text + " " + r.domains.describe()
	case p.unschedulable == nil:
		return text + ", and a task has too few pods for our scheduler"
	}
	return fmt.Sprintf("%s, and %s does not (%s)", text, p.unschedulable.Name, p.why)
}

// key differs when explain's text does in more than the numbers of nodes.
func (p plan) key(r request) string {
	if p.unschedulable == nil {
		return fmt.Sprint(len(p.pods), r.need)
	}
	return fmt.Sprint(len(p.pods), r.need, p.unschedulable.Name, slices.Sorted(maps.Keys(p.why.Reasons)))
}
