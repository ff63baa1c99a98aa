package topologyscheduling

import (
	"context"
	"slices"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// needsEvacuatedNode tells whether a pod fits on an evacuated node, and is kept out of its open domains by something other than
// a lack of nodes, CPU or memory. Its own spread constraint is enough, because PodTopologySpread does not know of the evacuation.
func (pl *TopologyScheduling) needsEvacuatedNode(ctx context.Context, a *attempt, options []placement.Option, own *probe) bool {
	isLastResort := a.distribution.Policy.LastResorts(options, a.nodes)
	if isLastResort == nil {
		return false
	}
	var evacuated *domainNodes
	for _, nodes := range a.domains {
		for _, info := range nodes.infos {
			if isLastResort(info.Node()) {
				evacuated = evacuated.with(info)
			}
		}
	}
	if !own.fits(ctx, evacuated) {
		return false
	}
	small := pl.newProbe(ctx, placement.WithoutCPUAndMemory(a.pod))
	return !slices.ContainsFunc(options, func(o placement.Option) bool {
		return o.Domain != placement.Outside && small.fits(ctx, a.domains[o.Domain])
	})
}
