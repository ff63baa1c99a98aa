package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// fewGangs is the smallest size at which two queues can split the GPUs by their weights in whole gangs.
const fewGangs = 50

// startSeries has how fast a scheduler starts some gangs.
type startSeries struct{ rate, start series }

func (s *startSeries) add(run gangRun) {
	s.rate.unit, s.start.unit = "pods/s", "s"
	s.rate.add(float64(run.pods) / slices.Max(run.starts).Seconds())
	s.start.add(run.starts[len(run.starts)/2].Seconds())
}

// contenderSeries has all that is measured of one scheduler.
type contenderSeries struct {
	small, large, contended startSeries
	heavy, light            series
}

// measure takes one round on an API server of its own, since an API server slows as its history grows.
func (s *contenderSeries) measure(ctx context.Context, gangs int, start func(*contender)) {
	c := newContender(ctx, 2*gangs, start)
	defer func() { check(c.Stop()) }()
	s.small.add(c.startGangs(ctx, gangs, smallGang))
	s.large.add(c.startGangs(ctx, 1, 2*gangs))
	run := c.contend(ctx, gpuNodes(gangs))
	s.contended.add(run)
	s.heavy.unit, s.light.unit = "GPUs", "GPUs"
	s.heavy.add(float64(run.podsByQueue[heavyQueue]))
	s.light.add(float64(run.podsByQueue[lightQueue]))
}

func gpuNodes(gangs int) int { return 3 * gangs / fewGangs }

func measureBesideVolcano(ctx context.Context, rounds, gangs int) {
	var ours, theirs contenderSeries
	for range rounds {
		theirs.measure(ctx, gangs, (*contender).runVolcano)
		ours.measure(ctx, gangs, (*contender).runOurs)
	}
	compare := func(work string, ours, theirs *startSeries) {
		row(work+", against Volcano", &ours.rate, &theirs.rate)
		row("The same: the median time to a gang's start", &ours.start, &theirs.start)
	}
	compare(fmt.Sprintf("%d gangs of %d", gangs, smallGang), &ours.small, &theirs.small)
	compare(fmt.Sprintf("One gang of %d", 2*gangs), &ours.large, &theirs.large)
	compare(fmt.Sprintf("Two queues that each ask for all %d GPUs", gpuNodes(gangs)*gpusPerNode), &ours.contended, &theirs.contended)
	row("The same: the final share of the queue of weight 2", &ours.heavy, &theirs.heavy)
	row("The same: the final share of the queue of weight 1", &ours.light, &theirs.light)
}

// gangRun is a scheduler's work on some gangs.
type gangRun struct {
	// starts has, in order, the time to the bind of each gang's last pod.
	starts []time.Duration
	// These count the pods of the gangs that have started.
	pods        int
	podsByQueue map[string]int
}
