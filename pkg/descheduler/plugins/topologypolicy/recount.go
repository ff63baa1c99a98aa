package topologypolicy

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// recount picks the namespaces that a pass must count. One in which the last pass found nothing to do is left out until something in it changes.
type recount struct {
	// changed has the namespaces for the next pass, or NamespaceAll.
	changed informer.Changes
	// policies are those of the last pass, and nil before the first.
	policies *placement.Policies
}

// namespaces is a set in which NamespaceAll stands for all.
type namespaces sets.Set[string]

func (n namespaces) has(namespace string) bool {
	return sets.Set[string](n).HasAny(namespace, corev1.NamespaceAll)
}

// MarkChanged has every profile count a namespace, or all, in its next pass. Call it for each change to
// a pod, a ReplicaSet or a StatefulSet, and to a node's labels or its being drained. Nothing else has an idle namespace
// counted, not even the start of an interval. It must not be called before the profiles are built.
func (e *Environment) MarkChanged(namespace string) {
	for _, s := range e.recounts {
		s.changed.Add(namespace)
	}
}

// namespacesToCount starts a pass.
func (pl *Plugin) namespacesToCount(policies *placement.Policies) namespaces {
	chosen, last := pl.recount.changed.Take(), pl.recount.policies
	pl.recount.policies = policies
	// Nothing marks the namespace of a pod that gets stuck in a member cluster.
	if last == nil || len(pl.Members.All()) > 0 {
		chosen.Insert(corev1.NamespaceAll)
	} else if policies != last {
		chosen = chosen.Union(policies.ChangedNamespaces(last))
	}
	for _, policy := range policies.All() {
		for _, record := range pl.Store.of(policy) {
			namespace := cmp.Or(record.Namespace, policy.Namespace())
			chosen.Insert(namespace)
			pl.countAgain(namespace) // Another profile may drop the record before our next pass.
		}
	}
	return namespaces(chosen)
}

// countAgain keeps a namespace in the next pass.
func (pl *Plugin) countAgain(namespace string) { pl.recount.changed.Add(namespace) }

func (pl *Plugin) podsIn(chosen namespaces) []*corev1.Pod {
	if chosen.has(corev1.NamespaceAll) {
		return pl.PodsIn(corev1.NamespaceAll)
	}
	var pods []*corev1.Pod
	for namespace := range chosen {
		pods = append(pods, pl.PodsIn(namespace)...)
	}
	return pods
}
