// Soak runs two replicas of each of our binaries under a seeded stream of changes and faults. Run it with `make soak`.
//
// A run is made of episodes: some changes, with faults among them, and then a pause in which the
// cluster must become exact and stay still. A judge reads etcd's own history throughout.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

type soak struct {
	*localcluster.Cluster
	random  *rand.Rand
	world   *world
	network *network
	fleet   *replicas
	judge   *judge
	// rest is the longest wait between two changes.
	rest time.Duration
	// diary has what the current episode has done.
	diary []string
}

func main() {
	seed := flag.Uint64("seed", rand.Uint64N(1_000_000), "It fixes the changes and the faults, but not their timing.")
	operations := flag.Int("operations", 2000, "The number of changes.")
	faults := flag.Int("faults", 100, "The number of faults. The last fifth of the changes has none, to see whether memory grows.")
	perPause := flag.Int("faults-per-pause", 1, "How many faults follow one another before the cluster may settle. More make the run shorter.")
	rest := flag.Duration("rest", 400*time.Millisecond, "The longest wait between two changes.")
	flag.Parse()
	if flag.NArg() > 0 || *faults < 0 || *operations <= *faults || *perPause < 1 || *faults%*perPause != 0 {
		fmt.Fprintln(os.Stderr, "The soak takes only flags. It needs more -operations than -faults, which is 0 or a multiple of -faults-per-pause.")
		os.Exit(2)
	}
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	fmt.Println("seed", *seed)
	err := run(ctx, *seed, *operations, *faults, *perPause, *rest)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\n\nTo repeat it: make soak SOAKFLAGS='-seed %d -operations %d -faults %d -faults-per-pause %d -rest %s'\n",
			err, *seed, *operations, *faults, *perPause, *rest)
		os.Exit(1)
	}
}

func run(ctx context.Context, seed uint64, operations, faults, perPause int, rest time.Duration) (err error) {
	s := &soak{random: rand.New(rand.NewPCG(seed, seed)), rest: rest}
	s.Cluster, err = localcluster.StartWith(ctx)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		if err != nil {
			err = errors.Join(err, s.keepEvidence(context.WithoutCancel(ctx)))
		}
		err = errors.Join(err, s.Stop())
	}()
	if err := s.setUp(ctx); err != nil {
		return err
	}
	start, faulty := time.Now(), faults/perPause
	var usages []usage
	for episode, episodes := 0, faulty+max(faulty/4, 1); episode < episodes; episode++ {
		changes, strikes := share(operations, episode, episodes), perPause
		if episode >= faulty {
			strikes = 0
		}
		if err := s.episode(ctx, changes, strikes); err != nil {
			return fmt.Errorf("episode %d: %w\nIt did: %q", episode+1, err, s.diary)
		}
		if episode >= faulty {
			u, err := s.fleet.usage(ctx)
			if err != nil {
				return err
			}
			usages = append(usages, u)
		}
		fmt.Printf("%3d/%d  %s  %s\n", episode+1, episodes, time.Since(start).Round(time.Second), s.judge)
	}
	if err := s.linger(ctx); err != nil {
		return err
	}
	if err := s.judge.checkCoverage(operations); err != nil {
		return err
	}
	if err := checkFlat(usages); err != nil {
		return err
	}
	fmt.Printf("clean: %d changes, %d faults, %s\n", operations, faults, s.judge)
	return nil
}

// checkCoverage fails a run that has not seen what one of its length should.
func (j *judge) checkCoverage(operations int) error {
	binds, evictions, surges := j.counts()
	j.mu.Lock()
	fleet := j.fleet
	j.mu.Unlock()
	switch {
	case binds == 0 || evictions == 0:
		return fmt.Errorf("the run proves nothing: %s", j)
	case operations >= 100 && surges.finished == 0:
		return fmt.Errorf("the run has seen no surge finish: %s", j)
	case operations >= 1000 && (surges.undone == 0 || surges.probes == 0 || evictions == surges.finished):
		return fmt.Errorf("a run of this length must see an undo, a probe and a move by eviction: %s", j)
	case operations >= 1000 && (fleet.evacuations == 0 || fleet.clusterEdits == 0):
		return fmt.Errorf("a run of this length must see an evacuation and an edit of the cluster policy: %s", j)
	}
	return nil
}

func (s *soak) setUp(ctx context.Context) (err error) {
	s.judge, err = startJudge(ctx, s.EtcdAddress())
	if err != nil {
		return err
	}
	s.network, err = startNetwork(ctx, s.Cluster, s.judge)
	if err != nil {
		return err
	}
	gated := map[string]string{"example.com/gated": "true"}
	_, err = s.RunKubeScheduler()
	errs := []error{err, s.GatePods(ctx, gated)}
	for name, labels := range map[string]map[string]string{
		gatedNamespace: gated, fleetNamespace: {fleetLabel: "true"}, gatedFleetNamespace: {fleetLabel: "true", "example.com/gated": "true"},
	} {
		errs = append(errs, s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	s.world, err = buildWorld(ctx, s.Client, s.random)
	if err != nil {
		return err
	}
	s.fleet, err = startReplicas(ctx, s.Cluster, s.network.kubeconfig)
	if err != nil {
		return err
	}
	return s.quiet(ctx)
}

func (s *soak) note(format string, args ...any) {
	s.diary = append(s.diary, time.Now().Format("15:04:05.0 ")+fmt.Sprintf(format, args...))
}

// share returns the size of one of so many nearly equal parts of a total.
func share(total, part, parts int) int { return total*(part+1)/parts - total*part/parts }

// episode spreads its faults evenly among its changes. The changes go on during a fault, but the next fault waits for it to end.
func (s *soak) episode(ctx context.Context, changes, faults int) error {
	s.diary = nil
	over := make(chan error, 1)
	over <- nil
	for fault := range faults {
		around := share(changes, fault, faults)
		before := s.random.IntN(max(around, 1))
		if err := errors.Join(s.change(ctx, before), <-over); err != nil {
			return err
		}
		name, strike := s.drawFault()
		s.note("%s", name)
		go func() { over <- s.judge.during(strike) }()
		if err := s.change(ctx, around-before); err != nil {
			return err
		}
	}
	if faults == 0 {
		if err := s.change(ctx, changes); err != nil {
			return err
		}
	}
	if err := <-over; err != nil {
		return err
	}
	s.note("quiet")
	return s.quiet(ctx)
}

// change makes so many random changes, with a short rest after each.
func (s *soak) change(ctx context.Context, changes int) error {
	for range changes {
		name, apply := s.world.drawChange()
		s.note("%s", name)
		if apply != nil {
			if err := persist(ctx, apply); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		time.Sleep(time.Duration(s.random.Float64() * float64(s.rest)))
	}
	return nil
}
