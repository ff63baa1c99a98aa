package topologypolicy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	placementcache "github.com/super-scheduling/super-scheduling/pkg/placement/cache"
)

// StatusStore keeps the records of moves in each policy's status, where they outlive the process and end with the policy.
// Only the leader writes them, so the store reads a policy once and then trusts its own copy. It is not safe for concurrent use.
type StatusStore struct {
	objects *placementcache.Objects
	records map[types.UID][]v1alpha1.WorkloadMoves // by policy
}

// NewStatusStore returns a store. Objects may be nil if it is only read.
func NewStatusStore(objects *placementcache.Objects) *StatusStore {
	return &StatusStore{objects: objects, records: map[types.UID][]v1alpha1.WorkloadMoves{}}
}

// Records returns a copy of the records of some policies.
func (s *StatusStore) Records(policies ...*placement.Policy) []v1alpha1.WorkloadMoves {
	var all []v1alpha1.WorkloadMoves
	for _, policy := range policies {
		all = append(all, s.of(policy)...)
	}
	return all
}

// of returns the records of all of a policy's workloads. The caller must not change them.
func (s *StatusStore) of(policy *placement.Policy) []v1alpha1.WorkloadMoves {
	if policy.Err != nil {
		return nil // No pass follows them, so they must not count as moves in flight.
	}
	if _, known := s.records[policy.Object.UID]; !known {
		s.records[policy.Object.UID] = policy.Object.Status.Moves
	}
	return s.records[policy.Object.UID]
}

// inFlight counts the moves of all policies, and the probes among them. It leaves out those that nobody follows, as in a namespace that is no longer in scope.
func (s *StatusStore) inFlight(now time.Time) (all, probes int) {
	const longestSurge = time.Hour
	for _, records := range s.records {
		for i := range records {
			for _, move := range records[i].InFlight {
				if now.Sub(move.Deadline.Time) < longestSurge {
					all++
					if move.Probe != "" {
						probes++
					}
				}
			}
		}
	}
	return all, probes
}

// keepOnly forgets the policies that are gone or invalid.
func (s *StatusStore) keepOnly(policies []*placement.Policy) {
	live := map[types.UID]bool{}
	for _, policy := range policies {
		live[policy.Object.UID] = policy.Err == nil
	}
	maps.DeleteFunc(s.records, func(uid types.UID, _ []v1alpha1.WorkloadMoves) bool { return !live[uid] })
}

// put replaces a workload's record, or removes it if it is empty.
func (s *StatusStore) put(ctx context.Context, policy *placement.Policy, record v1alpha1.WorkloadMoves) error {
	i := slices.IndexFunc(s.of(policy), func(r v1alpha1.WorkloadMoves) bool { return r.UID == record.UID })
	if (i < 0 && moves.IsEmpty(record)) || (i >= 0 && equality.Semantic.DeepEqual(record, s.of(policy)[i])) {
		return nil
	}
	records := s.Records(policy)
	if i < 0 {
		i, records = len(records), append(records, record)
	}
	records[i] = record
	if moves.IsEmpty(record) {
		records = slices.Delete(records, i, i+1)
	}
	if len(records) > v1alpha1.MaxWorkloadMoves {
		return fmt.Errorf("%d workloads of the policy have failed moves, which is the limit", v1alpha1.MaxWorkloadMoves)
	}
	if len(records) == 0 {
		records = nil // A null removes the field.
	}
	written, err := placementcache.PatchStatus(ctx, s.objects, policy, "moves", records)
	if err == nil && len(written.Status.Moves) != len(records) {
		err = errors.New("the CRD has no status.moves: apply the one of this release")
	}
	if err != nil {
		return fmt.Errorf("recording moves in policy %s: %w", policy.Key().Root(), err)
	}
	s.records[policy.Object.UID] = records
	return nil
}
