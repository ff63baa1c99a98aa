package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/informers"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// OutageStore keeps each policy's outages in its status, so that a restart forgets none. All of a policy's workloads share them.
// A change applies at once in this process, and is written by Save. It is safe for concurrent use.
type OutageStore struct {
	objects *Objects
	// saving lets one Save write at a time, so that an older list cannot overtake a newer.
	saving sync.Mutex
	// mu guards changes, which holds a policy's outages from Set until the informer shows them saved.
	mu      sync.Mutex
	changes map[types.UID]*outageChange
}

type outageChange struct {
	policy *placement.Policy
	list   []v1alpha1.Outage
	// savedAs is the resource version that Save wrote the list in. It is empty until then.
	savedAs string
}

// NewOutageStore returns a store that reads from the factory's informers.
func NewOutageStore(factory informers.SharedInformerFactory, client versioned.Interface) *OutageStore {
	return &OutageStore{objects: NewObjects(factory, client), changes: map[types.UID]*outageChange{}}
}

// Get returns a policy's outages, expired ones included.
func (s *OutageStore) Get(policy *placement.Policy) *placement.Outages {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &placement.Outages{Policy: policy, List: s.current(policy)}
}

func (s *OutageStore) current(policy *placement.Policy) []v1alpha1.Outage {
	stored := s.objects.Latest(policy)
	if stored == nil {
		return nil
	}
	if change := s.changes[stored.UID]; change != nil && change.policy.Object.Generation == stored.Generation {
		if order, err := resourceversion.CompareResourceVersion(stored.ResourceVersion, change.savedAs); err != nil || order < 0 {
			return change.list
		}
		delete(s.changes, stored.UID)
	}
	return stored.Status.Outages
}

// Set replaces a policy's outages, and tells whether that changed them.
func (s *OutageStore) Set(outages *placement.Outages) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects.Latest(outages.Policy) == nil || equality.Semantic.DeepEqual(outages.List, s.current(outages.Policy)) {
		return false
	}
	maps.DeleteFunc(s.changes, func(_ types.UID, change *outageChange) bool { return s.objects.Latest(change.policy) == nil })
	s.changes[outages.Policy.Object.UID] = &outageChange{policy: outages.Policy, list: outages.List}
	return true
}

// unsaved returns a policy's change if it is yet to be written, and otherwise nil.
func (s *OutageStore) unsaved(policy *placement.Policy) *outageChange {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change := s.changes[policy.Object.UID]; change != nil && change.savedAs == "" && s.objects.Latest(change.policy) != nil {
		return change
	}
	return nil
}

// Save writes a policy's outages if they have changed.
func (s *OutageStore) Save(ctx context.Context, policy *placement.Policy) error {
	if s.unsaved(policy) == nil {
		return nil
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	change := s.unsaved(policy)
	if change == nil {
		return nil
	}
	written, err := PatchStatus(ctx, s.objects, policy, "outages", change.list)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err == nil && len(written.Status.Outages) != len(change.list) {
		err = errors.New("the CRD has no status.outages: apply the one of this release")
	}
	if err != nil {
		return fmt.Errorf("recording outages in policy %s: %w", policy.Key().Root(), err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	change.savedAs = written.ResourceVersion
	return nil
}
