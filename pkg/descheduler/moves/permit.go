package moves

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/internal/simulator"
	"github.com/super-scheduling/super-scheduling/internal/surge"
)

// Permit says by which strategies a pod may be moved.
type Permit struct {
	// Release is set if the pod qualifies for a surge. Otherwise NoSurge says why it does not.
	Release *surge.Release
	NoSurge NoSurge
	// NoEviction is nil if the pod may be evicted before its replacement starts.
	NoEviction *BlockReason
}

// NoSurge is why a pod is not moved by surge.
type NoSurge struct {
	code noSurgeCode
	// Text completes "because ...".
	Text string
}

// noSurgeCode labels the metric of moves without a surge.
type noSurgeCode string

const (
	turnedOff          noSurgeCode = "turned_off"
	notReady           noSurgeCode = "not_ready"
	noDeployment       noSurgeCode = "no_deployment"
	noMaxSurge         noSurgeCode = "no_max_surge"
	singleWriterVolume noSurgeCode = "single_writer_volume"
	selectedByHash     noSurgeCode = "selected_by_hash"
	fullQuota          noSurgeCode = "quota"
	noCapacity         noSurgeCode = "no_capacity"
)

// Blocked returns why neither strategy is allowed, or nil.
func (p Permit) Blocked() *BlockReason {
	if p.Release != nil || p.NoEviction == nil {
		return nil
	}
	return p.NoSurge.addTo(p.NoEviction)
}

// addTo returns a reason against an eviction that also says why a surge is no way out.
func (n NoSurge) addTo(blocked *BlockReason) *BlockReason {
	both := *blocked
	if n.Text != "" {
		both.Text += " (no surge, because " + n.Text + ")"
	}
	return &both
}

// Plan chooses the strategy. It calls plan with the pod still present if it may be released. If that finds no
// destination, it calls plan with the pod gone, since the pod itself may be in the way of its replacement.
func (p Permit) Plan(simulation *simulator.Simulation, pod *corev1.Pod, plan func(*simulator.Simulation) (Move, *BlockReason)) (Move, *BlockReason) {
	if p.Release != nil {
		move, blocked := plan(simulation.Keeping(p.Release.Applied(pod)))
		if blocked == nil || blocked.Temporary {
			move.Release = p.Release
			return move, blocked
		}
		p.Release, p.NoSurge = nil, NoSurge{noCapacity, "a replacement fits only once the pod is gone: " + blocked.Text}
	}
	move, blocked := plan(simulation)
	move.NoSurge = p.NoSurge
	return move, cmp.Or(blocked, p.Blocked())
}
