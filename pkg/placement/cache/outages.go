package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/informers"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	policylisters "github.com/super-scheduling/super-scheduling/pkg/generated/listers/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// OutageStore keeps each policy's outages in its status, so that a restart forgets none. A change
// applies at once in this process, and is written by Save. It is safe for concurrent use.
type OutageStore struct {
	client  versioned.Interface
	objects policylisters.TopologySchedulingPolicyLister

	// mu guards changes, which holds a policy's outages from Set until the informer shows them saved.
	mu      sync.Mutex
	changes map[*placement.Policy]*outageChange
}

type outageChange struct {
	list []v1alpha1.Outage
	// savedAs is the resource version that Save wrote the list in. It is empty until then.
	savedAs string
}

// NewOutageStore returns a store that reads from the factory's policy informer.
func NewOutageStore(factory informers.SharedInformerFactory, client versioned.Interface) *OutageStore {
	return &OutageStore{
		client:  client,
		objects: policylisters.NewTopologySchedulingPolicyLister(PolicyInformer(factory, client).GetIndexer()),
		changes: map[*placement.Policy]*outageChange{},
	}
}

// Get returns a policy's outages, expired ones included.
func (s *OutageStore) Get(policy *placement.Policy) *placement.Outages {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &placement.Outages{Policy: policy, List: s.current(policy)}
}

func (s *OutageStore) current(policy *placement.Policy) []v1alpha1.Outage {
	stored := s.stored(policy)
	if stored == nil {
		return nil
	}
	if change := s.changes[policy]; change != nil {
		if order, err := resourceversion.CompareResourceVersion(stored.ResourceVersion, change.savedAs); err != nil || order < 0 {
			return change.list
		}
		delete(s.changes, policy)
	}
	return stored.Status.Outages
}

// stored returns the policy with its latest status, or nil if it has since been edited or deleted.
func (s *OutageStore) stored(policy *placement.Policy) *v1alpha1.TopologySchedulingPolicy {
	object, err := s.objects.TopologySchedulingPolicies(policy.Namespace()).Get(policy.Name())
	if err != nil || object.UID != policy.Object.UID || object.Generation != policy.Object.Generation {
		return nil
	}
	return object
}

// Set replaces a policy's outages, and tells whether that changed them.
func (s *OutageStore) Set(outages *placement.Outages) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if equality.Semantic.DeepEqual(outages.List, s.current(outages.Policy)) {
		return false
	}
	maps.DeleteFunc(s.changes, func(policy *placement.Policy, _ *outageChange) bool { return s.stored(policy) == nil })
	s.changes[outages.Policy] = &outageChange{list: outages.List}
	return true
}

// Save writes a policy's outages if they have changed. Calls for one policy must not overlap.
func (s *OutageStore) Save(ctx context.Context, policy *placement.Policy) error {
	s.mu.Lock()
	change := s.changes[policy]
	unsaved := change != nil && change.savedAs == "" && s.stored(policy) != nil
	s.mu.Unlock()
	if !unsaved {
		return nil
	}

	var patch struct {
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
		Status struct {
			Outages []v1alpha1.Outage `json:"outages"`
		} `json:"status"`
	}
	patch.Metadata.UID, patch.Status.Outages = policy.Object.UID, change.list
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	written, err := s.client.SchedulingV1alpha1().TopologySchedulingPolicies(policy.Namespace()).
		Patch(ctx, policy.Name(), types.MergePatchType, data, metav1.PatchOptions{}, "status")
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err == nil && len(written.Status.Outages) != len(change.list) {
		err = errors.New("the CRD has no status.outages: apply the one of this release")
	}
	if err != nil {
		return fmt.Errorf("recording outages in policy %s/%s: %w", policy.Namespace(), policy.Name(), err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	change.savedAs = written.ResourceVersion
	return nil
}
