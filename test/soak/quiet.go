package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

const (
	// recovery is how long the cluster may take to become exact. Informers back off for up to a minute after an outage.
	recovery = 4 * time.Minute
	// stillness is how long no pod may then come, go or be bound.
	stillness = 2 * time.Second
	// lingering is longer than the descheduler's back-off for a node and its wait after an error.
	lingering = 15 * time.Second
)

// quiet waits until every satisfiable policy is exact, no pod is released and nothing moves. From then on the judge forgives no stale decision.
func (s *soak) quiet(ctx context.Context) error {
	s.world.cool()
	if err := s.world.uncordon(ctx); err != nil {
		return err
	}
	s.world.awaitExpiry()
	err := kube.Eventually(ctx, recovery, func() error {
		time.Sleep(200 * time.Millisecond)
		if err := errors.Join(s.judge.result(), s.Failure(), s.fleet.failure()); err != nil {
			return kube.Final(err)
		}
		if err := errors.Join(s.world.collectOrphans(ctx), s.restartStopped(ctx)); err != nil {
			return err
		}
		moved := s.judge.lastMove()
		if time.Since(moved) < stillness {
			return errors.New("pods still move")
		}
		if err := errors.Join(s.judge.stillGated(), s.judge.stillReleased(), s.judge.unsettled(), s.exact(ctx), s.fleet.ready(ctx)); err != nil {
			time.Sleep(500 * time.Millisecond) // The cluster needs the CPU more than we do.
			return errors.Join(err, s.world.standInForKwok(ctx))
		}
		if s.judge.lastMove() != moved {
			return errors.New("pods move again")
		}
		return nil
	})
	s.judge.forget()
	return errors.Join(err, s.world.deleteExpired(ctx))
}

// linger follows the last pause, to see what a back-off may have hidden from it.
func (s *soak) linger(ctx context.Context) error {
	_, evictionsBefore, before := s.judge.counts()
	time.Sleep(lingering)
	_, evictions, after := s.judge.counts()
	if evictions != evictionsBefore {
		return fmt.Errorf("%d pods were evicted after the last pause", evictions-evictionsBefore)
	}
	if released := (after.started - after.probes) - (before.started - before.probes); released > 0 {
		return fmt.Errorf("%d pods were released after the last pause, and not for a probe", released)
	}
	if err := s.exact(ctx); err != nil {
		return err
	}
	// Probes of a zone that has no node go on for ever. Each releases a pod, whose replacement is gated for a moment.
	err := kube.Eventually(ctx, recovery, func() error { return errors.Join(s.judge.stillGated(), s.judge.stillReleased(), s.judge.unsettled()) })
	return errors.Join(err, s.judge.result())
}

func (s *soak) exact(ctx context.Context) error {
	var errs []error
	for _, a := range s.world.apps {
		l, err := s.world.layoutOf(ctx, a)
		if err != nil {
			return err
		}
		if !l.isSatisfiable(a.replicas) {
			continue
		}
		have, err := s.Shape(ctx, a.namespace, "app="+a.name+",!"+v1alpha1.ReleasedLabel, kube.Zones)
		if err == nil {
			err = checkShape(a, l, have)
		}
		errs = append(errs, err, s.RolledOut(ctx, a.namespace, a.name))
		if a.replicas > 0 && a.hasOwnPolicy() { // The judge checks the totals of the others.
			errs = append(errs, s.Satisfied(ctx, a.namespace, a.name, a.replicas))
		}
	}
	return errors.Join(errs...)
}

func checkShape(a app, l layout, have kube.Shape) error {
	targets := l.targets(a.replicas)
	if have.Pending+have.Elsewhere == 0 && slices.Contains(targets, counts(have.Counts)) {
		return nil
	}
	return fmt.Errorf("%s is %s, and %s of %d is one of %v", a.name, have, l.shape, a.replicas, targets)
}
