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
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Journal keeps the records of moves in each policy's status, where they outlive the process and end with the policy.
// Only the leader writes them, so after reading a policy's once it trusts its own copy. One pass uses it at a time.
type Journal struct {
	client  versioned.Interface
	records map[types.UID][]v1alpha1.WorkloadMoves // by policy
}

// NewJournal returns a journal that writes with a client.
func NewJournal(client versioned.Interface) *Journal {
	return &Journal{client: client, records: map[types.UID][]v1alpha1.WorkloadMoves{}}
}

func (j *Journal) of(policy *placement.Policy) []v1alpha1.WorkloadMoves {
	records, known := j.records[policy.Object.UID]
	if !known {
		records = policy.Object.Status.Moves
		j.records[policy.Object.UID] = records
	}
	return records
}

// Of returns the records of some policies.
func (j *Journal) Of(policies ...*placement.Policy) []v1alpha1.WorkloadMoves {
	var all []v1alpha1.WorkloadMoves
	for _, policy := range policies {
		all = append(all, j.of(policy)...)
	}
	return all
}

// keepOnly forgets the policies that are gone.
func (j *Journal) keepOnly(policies []*placement.Policy) {
	live := map[types.UID]bool{}
	for _, policy := range policies {
		live[policy.Object.UID] = true
	}
	maps.DeleteFunc(j.records, func(uid types.UID, _ []v1alpha1.WorkloadMoves) bool { return !live[uid] })
}

// put replaces a workload's record, or drops it if it has nothing to remember.
func (j *Journal) put(ctx context.Context, policy *placement.Policy, record v1alpha1.WorkloadMoves) error {
	records := slices.Clone(j.of(policy))
	i := slices.IndexFunc(records, func(r v1alpha1.WorkloadMoves) bool { return r.UID == record.UID })
	if i < 0 {
		i, records = len(records), append(records, record)
	}
	records[i] = record
	if record.Misses == 0 && len(record.InFlight) == 0 {
		records = slices.Delete(records, i, i+1)
	}
	if equality.Semantic.DeepEqual(records, j.of(policy)) {
		return nil
	}
	if len(records) > v1alpha1.MaxWorkloadMoves {
		return fmt.Errorf("%d workloads of the policy have misses, which is the limit", v1alpha1.MaxWorkloadMoves)
	}

	var patch struct {
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
		Status struct {
			Moves []v1alpha1.WorkloadMoves `json:"moves"`
		} `json:"status"`
	}
	patch.Metadata.UID = policy.Object.UID
	if len(records) > 0 {
		patch.Status.Moves = records
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	written, err := j.client.SchedulingV1alpha1().TopologySchedulingPolicies(policy.Namespace()).
		Patch(ctx, policy.Name(), types.MergePatchType, data, metav1.PatchOptions{}, "status")
	if err == nil && len(written.Status.Moves) != len(records) {
		err = errors.New("the CRD has no status.moves: apply the one of this release")
	}
	if err != nil {
		return fmt.Errorf("recording moves in policy %s/%s: %w", policy.Namespace(), policy.Name(), err)
	}
	j.records[policy.Object.UID] = records
	return nil
}
