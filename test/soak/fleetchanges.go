package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

// These are the changes to evacuations, and to the policies that several apps share.

const (
	// clusterPolicy selects the namespaces that have fleetLabel. teamPolicy is a namespaced policy that counts by workload.
	clusterPolicy, teamPolicy = "fleet", "team"
	fleetLabel                = "example.com/fleet"
	// sharedLabel on a Deployment and its pods names the one of the two that it shares.
	sharedLabel = "example.com/shared-policy"
	// overriddenApp is the app of the cluster policy that at times has a policy of its own.
	overriddenApp = 11
)

func (w *world) createSharedPolicies(ctx context.Context) error {
	w.shared = map[string]shape{clusterPolicy: w.drawSharedShape(clusterPolicy), teamPolicy: w.drawSharedShape(teamPolicy)}
	return errors.Join(
		w.Create(ctx, &v1alpha1.ClusterTopologySchedulingPolicy{ObjectMeta: metav1.ObjectMeta{Name: clusterPolicy}, Spec: v1alpha1.ClusterTopologySchedulingPolicySpec{
			NamespaceSelector: *pt.Selector(fleetLabel, "true"), TopologySchedulingPolicySpec: w.sharedSpec(clusterPolicy),
		}}),
		w.Create(ctx, &v1alpha1.TopologySchedulingPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: teamPolicy}, Spec: w.sharedSpec(teamPolicy)}))
}

// drawSharedShape leaves the zones unnamed in one of three shapes of the cluster policy.
func (w *world) drawSharedShape(policy string) shape {
	s := shape{byWorkload: true, cluster: policy == clusterPolicy, fallback: policy == clusterPolicy}
	s.unnamed = s.cluster && w.random.IntN(3) == 0
	if !s.unnamed {
		s.replicas = w.drawReplicas()
	}
	return s
}

func (w *world) sharedSpec(policy string) v1alpha1.TopologySchedulingPolicySpec {
	s := w.shared[policy]
	spec := s.spec(policy)
	spec.CountBy, spec.LabelSelector = v1alpha1.CountByWorkload, pt.Selector(sharedLabel, policy)
	if s.cluster {
		spec.LabelSelector = nil
	}
	return spec
}

// drawEdit changes the policy of an app. It may instead create or delete the overriddenApp's own.
func (w *world) drawEdit(index int) (string, func(context.Context) error) {
	a := &w.apps[index]
	own := &v1alpha1.TopologySchedulingPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: a.namespace, Name: a.name}}
	switch {
	case index == overriddenApp && a.hasOwnPolicy():
		a.shape = shape{}
		return "delete the policy of " + a.name, func(ctx context.Context) error { return client.IgnoreNotFound(w.Delete(ctx, own)) }
	case index == overriddenApp:
		a.shape = w.drawShape(index)
		own.Spec = a.shape.spec(a.name)
		return fmt.Sprintf("give %s the policy %s", a.name, a.shape), func(ctx context.Context) error { return client.IgnoreAlreadyExists(w.Create(ctx, own.DeepCopy())) }
	case a.hasOwnPolicy():
		a.shape = w.drawShape(index)
		return fmt.Sprintf("edit %s to %s", a.name, a.shape), func(ctx context.Context) error {
			return kube.Edit(ctx, w.Client, a.namespace, a.name, func(p *v1alpha1.TopologySchedulingPolicy) { p.Spec = a.shape.spec(a.name) })
		}
	case w.random.IntN(2) == 0: // An edit of a shared policy moves the pods of several apps, so it is rarer.
		return "leave the policy of " + a.name, nil
	}
	w.shared[a.shared] = w.drawSharedShape(a.shared)
	spec := w.sharedSpec(a.shared)
	return fmt.Sprintf("edit %s to %s", a.shared, w.shared[a.shared]), func(ctx context.Context) error {
		if a.shared == teamPolicy {
			return kube.Edit(ctx, w.Client, a.namespace, teamPolicy, func(p *v1alpha1.TopologySchedulingPolicy) { p.Spec = spec })
		}
		return kube.Edit(ctx, w.Client, "", clusterPolicy, func(p *v1alpha1.ClusterTopologySchedulingPolicy) { p.Spec.TopologySchedulingPolicySpec = spec })
	}
}

// drawEvacuation starts an evacuation of a node or its zone. One in four expires within seconds, and one in four would after a day.
func (w *world) drawEvacuation(node int) (string, func(context.Context) error) {
	w.evacuationCount++
	e := &v1alpha1.TopologyEvacuation{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("evacuation-%04d", w.evacuationCount)}}
	key, value := corev1.LabelHostname, nodeName(node)
	if w.random.IntN(2) == 0 {
		key, value = corev1.LabelTopologyZone, pt.Zone(w.nodes[node].zone)
	}
	e.Spec.NodeSelector = *pt.Selector(key, value)
	change := fmt.Sprintf("start %s of %s", e.Name, value)
	switch w.random.IntN(4) {
	case 0:
		change += fmt.Sprint(" for ", w.drawExpiry(e))
	case 1:
		e.Spec.Until = new(metav1.NewTime(time.Now().Add(24 * time.Hour)))
		fallthrough
	default:
		w.evacuations = append(w.evacuations, e)
	}
	return change, func(ctx context.Context) error { return client.IgnoreAlreadyExists(w.Create(ctx, e.DeepCopy())) }
}

// drawEvacuationEnd deletes the oldest evacuation, or lets it expire.
func (w *world) drawEvacuationEnd() (string, func(context.Context) error) {
	e := w.evacuations[0]
	w.evacuations = w.evacuations[1:]
	if w.random.IntN(2) == 0 {
		return "delete " + e.Name, func(ctx context.Context) error { return client.IgnoreNotFound(w.Delete(ctx, e)) }
	}
	return fmt.Sprintf("let %s expire in %s", e.Name, w.drawExpiry(e)), func(ctx context.Context) error {
		return kube.Edit(ctx, w.Client, "", e.Name, func(stored *v1alpha1.TopologyEvacuation) { stored.Spec.Until = e.Spec.Until })
	}
}

func (w *world) drawExpiry(e *v1alpha1.TopologyEvacuation) time.Duration {
	d := time.Duration(2+w.random.IntN(5)) * time.Second
	e.Spec.Until = new(metav1.NewTime(time.Now().Add(d)).Rfc3339Copy())
	w.expiring = append(w.expiring, e)
	return d
}

// awaitExpiry waits until no evacuation is about to expire, and the last to do so has had time to start moves.
func (w *world) awaitExpiry() {
	for _, e := range w.expiring {
		time.Sleep(time.Until(e.Spec.Until.Add(stillness)))
	}
}

// deleteExpired deletes the evacuations that have expired, as their owner would.
func (w *world) deleteExpired(ctx context.Context) error {
	var errs []error
	for _, e := range w.expiring {
		errs = append(errs, persist(ctx, func(ctx context.Context) error { return client.IgnoreNotFound(w.Delete(ctx, e)) }))
	}
	w.expiring = nil
	return errors.Join(errs...)
}

// layoutOf returns what the world asks of an app. Which zones the cluster policy remembers depends on timing, so its status is asked.
func (w *world) layoutOf(ctx context.Context, a app) (layout, error) {
	s, nodes := a.shape, nodeZones{}
	if !a.hasOwnPolicy() {
		s = w.shared[a.shared]
	}
	if s.unnamed {
		policy := &v1alpha1.ClusterTopologySchedulingPolicy{}
		if err := w.Get(ctx, client.ObjectKey{Name: clusterPolicy}, policy); err != nil {
			return layout{}, err
		}
		s.replicas = shapeOf(policy.AsPolicy()).replicas
	}
	for i, n := range w.nodes {
		if !n.lost {
			nodes[nodeName(i)] = sets.New(n.zone)
		}
	}
	return s.layoutUnder(nodes, slices.Clone(w.evacuations)), nil
}
