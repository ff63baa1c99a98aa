package main

import (
	"context"
	"errors"
	"fmt"
	"time"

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

// quiet waits until every satisfiable policy is exact and nothing moves. From then on the judge forgives no stale decision.
func (s *soak) quiet(ctx context.Context) error {
	s.world.cool()
	err := kube.Eventually(ctx, recovery, func() error {
		time.Sleep(200 * time.Millisecond)
		if err := errors.Join(s.judge.result(), s.Failure(), s.fleet.failure()); err != nil {
			return kube.Final(err)
		}
		if err := s.world.collectOrphans(ctx); err != nil {
			return err
		}
		moved := s.judge.lastMove()
		if time.Since(moved) < stillness {
			return errors.New("pods still move")
		}
		if err := errors.Join(s.judge.stillGated(), s.exact(ctx), s.fleet.ready(ctx)); err != nil {
			time.Sleep(500 * time.Millisecond) // The cluster needs the CPU more than we do.
			return err
		}
		if s.judge.lastMove() != moved {
			return errors.New("pods move again")
		}
		return nil
	})
	s.judge.forget()
	return err
}

// linger follows the last pause, to see what a back-off may have hidden from it.
func (s *soak) linger(ctx context.Context) error {
	_, before := s.judge.counts()
	time.Sleep(lingering)
	if _, after := s.judge.counts(); after != before {
		return fmt.Errorf("%d pods were evicted after the last pause", after-before)
	}
	return errors.Join(s.judge.result(), s.judge.stillGated(), s.exact(ctx))
}

func (s *soak) exact(ctx context.Context) error {
	var errs []error
	for _, a := range s.world.apps {
		if !s.world.satisfiable(a) {
			continue
		}
		target := a.shape.target(a.replicas)
		have, err := s.Shape(ctx, a.namespace, "app="+a.name, kube.Zones)
		if want := (kube.Shape{Counts: target[:]}); err == nil && have.String() != want.String() {
			err = fmt.Errorf("%s is %s, and %s of %d is %s", a.name, have, a.shape, a.replicas, want)
		}
		errs = append(errs, err, s.RolledOut(ctx, a.namespace, a.name))
		if a.replicas > 0 {
			errs = append(errs, s.Satisfied(ctx, a.namespace, a.name, a.replicas))
		}
	}
	return errors.Join(errs...)
}
