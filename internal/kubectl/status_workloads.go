package kubectl

import (
	"context"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// maxShown bounds each list of workloads, as in a policy's status.
const maxShown = v1alpha1.MaxOutOfShape

// workloadsStatus counts the workloads of a policy that counts by workload. Its lists have only the first few.
type workloadsStatus struct {
	Total   int `json:"total"`
	InShape int `json:"inShape"`
	// Ignored counts further workloads, which can run in none of a cluster policy's domains.
	Ignored      int              `json:"ignored,omitempty"`
	OutOfShape   []workloadStatus `json:"outOfShape,omitempty"`
	FirstInShape []workloadName   `json:"firstInShape,omitempty"`
	FirstIgnored []workloadName   `json:"firstIgnored,omitempty"`
}

type workloadStatus struct {
	workloadName
	slotCounts
}

func workloadsFromStatus(status *v1alpha1.WorkloadsStatus) *workloadsStatus {
	if status == nil {
		return nil
	}
	w := &workloadsStatus{Total: int(status.Total), InShape: int(status.InShape), Ignored: int(status.Ignored)}
	for _, cause := range status.OutOfShape {
		w.OutOfShape = append(w.OutOfShape, workloadStatus{workloadName{cause.Namespace, cause.Name}, slotCounts{Domains: []domainCount{}, Problems: []string{cause.Message}}})
	}
	return w
}

// isInShape tells whether every pod is placed, and in a slot of the target.
func isInShape(dist *placement.Distribution) bool {
	return dist.Open() == 0 && dist.Size == dist.Slots()
}

// addWorkloads adds up a policy's workloads, and explains the gaps of those that are shown. It adds their targets to that of total.
func (p *policyStatus) addWorkloads(ctx context.Context, c *counter, groups []*placement.Group, total *placement.PodDistribution) error {
	ignored := c.groups.ignoredBy(total.Policy)
	w := &workloadsStatus{Total: len(groups), Ignored: len(ignored)}
	p.slotCounts, p.Workloads = c.count(total), w
	for _, k := range ignored[:min(len(ignored), maxShown)] {
		w.FirstIgnored = append(w.FirstIgnored, nameOfWorkload(k))
	}
	for _, group := range groups {
		podDist := group.Policy.PodDistribution(group.Pods, c.Node, c)
		one := workloadStatus{nameOfWorkload(group.Policy.Key()), c.count(podDist)}
		p.add(one.slotCounts)
		for d, desired := range podDist.Target {
			total.Target[d] += desired
		}
		switch {
		case isInShape(podDist.Distribution):
			w.InShape++
			if w.InShape <= maxShown {
				w.FirstInShape = append(w.FirstInShape, one.workloadName)
			}
		case len(w.OutOfShape) < maxShown:
			if err := c.explainGaps(ctx, group, one.Domains); err != nil {
				return err
			}
			one.dropUnusedRows(group.Policy)
			w.OutOfShape = append(w.OutOfShape, one)
		}
	}
	return nil
}
