package kubectl

import (
	"cmp"
	"regexp"
	"slices"

	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/source"
	"github.com/super-scheduling/super-scheduling/pkg/batch"
)

// boilerplate is what Kubernetes adds to the scheduler's message about a gang.
var boilerplate = regexp.MustCompile(`^0/\d+ nodes are available: (gang )| no new claims to deallocate,?`)

func seesAllGangs(b *source.Batch) bool { return b.Sees(source.Pods, source.PodGroups) }

// waitingGangs returns a queue's admitted groups in the order in which the scheduler tries them, and then the others in the order of admission.
// ratios is the result of ShareRatios.
func waitingGangs(b *source.Batch, q *batch.Queue, ratios map[*batch.Queue]float64) []*batch.Group {
	var admitted []batch.SortKey
	var applicants []*batch.Group
	for g := range q.Groups() {
		switch {
		case !isWaiting(g):
		case g.Admitted():
			admitted = append(admitted, b.SortKeyOf(g, ratios))
		default:
			applicants = append(applicants, g)
		}
	}
	priority := func(g *batch.Group) int32 {
		if value, ok := b.Priorities[g.Spec.PriorityClass]; ok {
			return value
		}
		return g.PodPriority()
	}
	slices.SortFunc(applicants, func(x, y *batch.Group) int {
		return cmp.Or(cmp.Compare(priority(y), priority(x)), batch.CompareAge(x, y))
	})
	slices.SortFunc(admitted, batch.SortKey.Compare)
	var gangs []*batch.Group
	for _, key := range admitted {
		gangs = append(gangs, key.Group)
	}
	return append(gangs, applicants...)
}

func isWaiting(g *batch.Group) bool {
	return !g.Ended() && (!g.Admitted() || g.Need() > 0 || g.Count(batch.Waiting) > 0)
}

// whyGangWaits asks the index only if that has all that the scheduler's has. Otherwise it repeats what the controller and the scheduler last said.
func whyGangWaits(b *source.Batch, g *batch.Group) string {
	isComplete := len(b.Forbidden) == 0
	if !g.Admitted() {
		var why string
		if isComplete {
			why = b.QueueOf(g).WhyNotAdmit(g)
		}
		return "not admitted: " + cmp.Or(why, reportedWhyNotAdmitted(g))
	}
	waiting := g.Pods(batch.Waiting)
	if why := g.Incomplete(); why != "" || len(waiting) == 0 {
		return why
	}
	var why string
	if isComplete {
		why = b.WhyNotPlace(g, waiting[0])
	}
	return cmp.Or(why, boilerplate.ReplaceAllString(schedulerMessage(waiting[0]), "$1"), "scheduler "+waiting[0].Spec.SchedulerName+" has not tried it yet")
}

// reportedWhyNotAdmitted reads the conditions of a PodGroup of Volcano.
func reportedWhyNotAdmitted(g *batch.Group) string {
	why := "no controller that runs with --batch has looked at it"
	for _, condition := range g.Spec.Object.(*volcano.PodGroup).Status.Conditions {
		why = cmp.Or(condition.Message, why)
	}
	return why
}
