package topologypolicy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/moves"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// StatusStore keeps the records of moves in each policy's status, where they outlive the process and end with the policy.
// Only the leader writes them, so the store reads a policy once and then trusts its own copy. It is not safe for concurrent use.
type StatusStore struct {
	client  versioned.Interface
	records map[types.UID][]v1alpha1.WorkloadMoves // by policy
}

// NewStatusStore returns a store that writes with a client.
func NewStatusStore(client versioned.Interface) *StatusStore {
	return &StatusStore{client: client, records: map[types.UID][]v1alpha1.WorkloadMoves{}}
}

// Records returns a copy of the records of some policies.
func (s *StatusStore) Records(policies ...*placement.Policy) []v1alpha1.WorkloadMoves {
	var all []v1alpha1.WorkloadMoves
	for _, policy := range policies {
		if _, known := s.records[policy.Object.UID]; !known {
			s.records[policy.Object.UID] = policy.Object.Status.Moves
		}
		all = append(all, s.records[policy.Object.UID]...)
	}
	return all
}

// keepOnly forgets the policies that are gone.
func (s *StatusStore) keepOnly(policies []*placement.Policy) {
	live := map[types.UID]bool{}
	for _, policy := range policies {
		live[policy.Object.UID] = true
	}
	maps.DeleteFunc(s.records, func(uid types.UID, _ []v1alpha1.WorkloadMoves) bool { return !live[uid] })
}

// put replaces a workload's record, or removes it if it is empty.
func (s *StatusStore) put(ctx context.Context, policy *placement.Policy, record v1alpha1.WorkloadMoves) error {
	records := s.Records(policy)
	i := slices.IndexFunc(records, func(r v1alpha1.WorkloadMoves) bool { return r.UID == record.UID })
	if i < 0 {
		i, records = len(records), append(records, record)
	}
	records[i] = record
	if moves.IsEmpty(record) {
		records = slices.Delete(records, i, i+1)
	}
	if equality.Semantic.DeepEqual(records, s.Records(policy)) {
		return nil
	}
	if len(records) > v1alpha1.MaxWorkloadMoves {
		return fmt.Errorf("%d workloads of the policy have failed moves, which is the limit", v1alpha1.MaxWorkloadMoves)
	}
	if len(records) == 0 {
		records = nil // A null removes the field.
	}
	list, err := json.Marshal(records)
	if err != nil {
		return err
	}
	data := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"moves":%s}}`, policy.Object.UID, list)
	written, err := s.client.SchedulingV1alpha1().TopologySchedulingPolicies(policy.Namespace()).
		Patch(ctx, policy.Name(), types.MergePatchType, data, metav1.PatchOptions{}, "status")
	if err == nil && len(written.Status.Moves) != len(records) {
		err = errors.New("the CRD has no status.moves: apply the one of this release")
	}
	if err != nil {
		return fmt.Errorf("recording moves in policy %s/%s: %w", policy.Namespace(), policy.Name(), err)
	}
	s.records[policy.Object.UID] = records
	return nil
}
