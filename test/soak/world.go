package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/overload"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	// The pods in the gated namespaces are assigned by our controller and bound by kube-scheduler. The others go to our scheduler.
	namespace, gatedNamespace = metav1.NamespaceDefault, "gated"
	// The cluster policy selects these two.
	fleetNamespace, gatedFleetNamespace = "fleet", "gated-fleet"
	appCount, nodeCount                 = 16, 7
	zoneCount, largestScale             = 3, 12
	// These are values of progressDeadlineSeconds, after which a surge is undone. A slow app's is short, so that it passes within an episode.
	progressDeadline, slowProgressDeadline = 60, 10
)

var namespaces = []string{namespace, gatedNamespace, fleetNamespace, gatedFleetNamespace}

func isGated(namespace string) bool {
	return namespace == gatedNamespace || namespace == gatedFleetNamespace
}

// homeOf returns an app's namespace, and the policy that it shares with others, if any.
func homeOf(app int) (_, shared string) {
	switch {
	case app < 4:
		return namespace, ""
	case app < 10:
		return gatedNamespace, ""
	case app < 12:
		return gatedFleetNamespace, clusterPolicy
	case app < 14:
		return fleetNamespace, clusterPolicy
	}
	return namespace, teamPolicy
}

// maxSurges are the apps' strategies. Those with Recreate or 0 do not qualify for a surge, so their pods are evicted.
var maxSurges = []string{"25%", "2", "Recreate", "1", "50%", "0", "25%"}

// setStrategy does not switch to Recreate in the middle of a rollout. Kubernetes' Deployment controller cannot
// scale two active ReplicaSets under that strategy, so the next change of replicas would stop the Deployment for good.
func setStrategy(d *appsv1.Deployment, maxSurge string) {
	status := d.Status
	if maxSurge != "Recreate" || (status.ObservedGeneration == d.Generation && status.Replicas == *d.Spec.Replicas && status.UpdatedReplicas == status.Replicas) {
		d.Spec.Strategy = strategy(maxSurge)
	}
}

func strategy(maxSurge string) appsv1.DeploymentStrategy {
	if maxSurge == "Recreate" {
		return appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	update := &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.Parse(maxSurge))}
	if maxSurge == "0" {
		update.MaxUnavailable = new(intstr.FromString("50%"))
	}
	return appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: update}
}

// world is what the cluster's users want, and what has happened to its nodes.
type world struct {
	*kube.Client
	random *rand.Rand
	apps   [appCount]app
	// shared has the shapes of the policies that count by workload.
	shared map[string]shape
	// evacuations stay in force until a change ends them. Those in expiring end before the next pause.
	evacuations, expiring []*v1alpha1.TopologyEvacuation
	evacuationCount       int

	// mu guards nodes and breakNext, for the goroutines that report the nodes' load and start pods.
	mu    sync.Mutex
	nodes [nodeCount]node
	// breakNext has the apps whose next replacement never starts.
	breakNext map[string]bool
}

type app struct {
	namespace, name string
	replicas        int
	// shape is that of the app's own policy, which comes before the one that it shares.
	shape  shape
	shared string
	// slow is true if a starter makes its pods Ready.
	slow bool
}

func (a *app) hasOwnPolicy() bool { return a.shape != shape{} }

// largestScale is lower for an app that shares a policy, because one edit moves the pods of several.
func (a *app) largestScale() int {
	if a.shared != "" {
		return largestScale * 2 / 3
	}
	return largestScale
}

type node struct {
	zone                       int
	lost, overloaded, cordoned bool
}

func nodeName(i int) string { return fmt.Sprint("node-", i) }

// persist repeats a request while the API server is down.
func persist(ctx context.Context, request func(context.Context) error) error {
	return kube.Eventually(ctx, 2*time.Minute, func() error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return request(ctx)
	})
}

func buildWorld(ctx context.Context, c *kube.Client, random *rand.Rand) (*world, error) {
	w := &world{Client: c, random: random, breakNext: map[string]bool{}}
	errs := []error{c.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: command.DefaultNamespace, Name: overload.ConfigMapName}})}
	for i := range w.nodes {
		w.nodes[i].zone = i % zoneCount
		errs = append(errs, w.createNode(ctx, i))
	}
	errs = append(errs, w.createSharedPolicies(ctx))
	for i := range w.apps {
		a := &w.apps[i]
		a.namespace, a.shared = homeOf(i)
		a.name, a.replicas = fmt.Sprint("app-", i), a.largestScale()/2
		scheduler := "super-scheduler"
		if isGated(a.namespace) {
			scheduler = corev1.DefaultSchedulerName
		}
		labels, meta := map[string]string{"app": a.name}, metav1.ObjectMeta{Namespace: a.namespace, Name: a.name}
		if a.shared == "" {
			a.shape = w.drawShape(i)
			errs = append(errs, c.Create(ctx, &v1alpha1.TopologySchedulingPolicy{ObjectMeta: meta, Spec: a.shape.spec(a.name)}))
		} else {
			labels[sharedLabel] = a.shared
		}
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}
		a.slow = i%3 == 1
		startAfter, deadline := "100ms", int32(progressDeadline)
		if a.slow {
			labels[slowLabel], startAfter, deadline = "true", "24h", slowProgressDeadline
		}
		errs = append(errs,
			c.Create(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector, MaxUnavailable: new(intstr.FromInt(1 + i%2))}}),
			c.Create(ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(a.replicas)), Selector: selector, RevisionHistoryLimit: new(int32(2)),
				Strategy: strategy(maxSurges[i%len(maxSurges)]), ProgressDeadlineSeconds: &deadline,
				Template: corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{
						localcluster.StartAfter: startAfter,
						// A workload of one pod must become exact too.
						"descheduler.alpha.kubernetes.io/evict": "true",
					}},
					Spec: corev1.PodSpec{SchedulerName: scheduler, Containers: []corev1.Container{{Name: "main", Image: "example.com/app"}}},
				},
			}}))
	}
	go wait.UntilWithContext(ctx, w.reportLoad, time.Second)
	kubelets := &starter{world: w, due: map[types.UID]time.Time{}, broken: map[types.UID]bool{}}
	go wait.UntilWithContext(ctx, kubelets.startPods, 300*time.Millisecond)
	return w, errors.Join(errs...)
}

// spec returns a policy that selects one app.
func (s shape) spec(app string) v1alpha1.TopologySchedulingPolicySpec {
	policy := pt.Policy(app, shape{replicas: s.replicas}.String())
	if s.fallback {
		policy.Fallback(time.Second)
	}
	if s.unnamed {
		policy.Spec.DeployPlacement = nil
	}
	return policy.Spec
}

// drawShape gives one app in three a fallback.
func (w *world) drawShape(app int) shape {
	return shape{replicas: w.drawReplicas(), fallback: app%3 == 0}
}

func (w *world) drawReplicas() (replicas counts) {
	for range 1 + w.random.IntN(8) {
		replicas[w.random.IntN(zoneCount)]++
	}
	return replicas
}

func (w *world) createNode(ctx context.Context, i int) error {
	node := localcluster.Node(nodeName(i), map[string]string{corev1.LabelTopologyZone: pt.Zone(w.nodes[i].zone)})
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("500")
	return client.IgnoreAlreadyExists(w.Create(ctx, node))
}

// reportLoad stands in for the agents. A report that is lost is made up for by the next.
func (w *world) reportLoad(ctx context.Context) {
	w.mu.Lock()
	nodes := w.nodes
	w.mu.Unlock()
	for i, n := range nodes {
		load := map[bool]float64{true: 5}[n.overloaded]
		lease, _ := sample.Report{CPUs: 1, Values: sample.Values{sample.Load1: load, sample.Load5: load, sample.Load15: load}}.Lease(nodeName(i), time.Now())
		lease.Namespace = command.DefaultNamespace
		if w.Patch(ctx, lease, client.Merge) != nil {
			_ = w.Create(ctx, lease)
		}
	}
}

// drawChange notes a change in the world, and returns the requests that make it, if any. They can be repeated.
func (w *world) drawChange() (string, func(context.Context) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	appIndex, i := w.random.IntN(appCount), w.random.IntN(nodeCount)
	a, n, name := &w.apps[appIndex], &w.nodes[i], nodeName(i)
	switch kind := w.random.IntN(100); {
	case kind < 3:
		maxSurge := maxSurges[w.random.IntN(len(maxSurges))]
		return fmt.Sprintf("set the maxSurge of %s to %s", a.name, maxSurge), func(ctx context.Context) error {
			return kube.Edit(ctx, w.Client, a.namespace, a.name, func(d *appsv1.Deployment) { setStrategy(d, maxSurge) })
		}
	case kind < 5:
		for other := range w.nodes {
			if w.nodes[other].zone == n.zone {
				w.nodes[other].cordoned = true
			}
		}
		return "cordon zone " + pt.Zone(n.zone), func(ctx context.Context) error { return w.setUnschedulable(ctx, true) }
	case kind < 6:
		return w.drawEvacuation(i)
	case kind < 9 && len(w.evacuations) > 0:
		return w.drawEvacuationEnd()
	case kind < 40:
		a.replicas = w.random.IntN(a.largestScale() + 1)
		return fmt.Sprintf("scale %s to %d", a.name, a.replicas), func(ctx context.Context) error { return w.Scale(ctx, a.namespace, a.name, a.replicas) }
	case kind < 52:
		return "roll out " + a.name, func(ctx context.Context) error { return w.Restart(ctx, a.namespace, a.name) }
	case kind < 75:
		change, apply := w.drawEdit(appIndex)
		if apply != nil && a.slow && w.random.IntN(2) == 0 {
			w.breakNext[a.name] = true
			change += ", and break its next replacement"
		}
		return change, apply
	case kind < 85:
		n.overloaded = !n.overloaded && w.random.IntN(3) == 0
		return fmt.Sprintf("%s is overloaded: %t", name, n.overloaded), nil
	case n.lost:
		n.lost = false
		return fmt.Sprintf("%s returns to zone %s", name, pt.Zone(n.zone)), func(ctx context.Context) error { return w.createNode(ctx, i) }
	case kind < 91:
		n.lost = true
		return "lose " + name, func(ctx context.Context) error {
			return client.IgnoreNotFound(w.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		}
	}
	n.zone = w.random.IntN(zoneCount)
	return fmt.Sprintf("relabel %s to zone %s", name, pt.Zone(n.zone)), func(ctx context.Context) error {
		return kube.Edit(ctx, w.Client, "", name, func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = pt.Zone(n.zone) })
	}
}

// cool ends all overload, or pods would go on moving for it.
func (w *world) cool() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.nodes {
		w.nodes[i].overloaded = false
	}
}

// uncordon opens the cordoned zones, as if an autoscaler had added nodes. It waits first, so that some probes fail and others succeed.
func (w *world) uncordon(ctx context.Context) error {
	if !slices.ContainsFunc(w.nodes[:], func(n node) bool { return n.cordoned }) {
		return nil
	}
	time.Sleep(probeTimeout)
	err := persist(ctx, func(ctx context.Context) error { return w.setUnschedulable(ctx, false) })
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.nodes {
		w.nodes[i].cordoned = false
	}
	return err
}

// setUnschedulable writes to each node that is noted as cordoned.
func (w *world) setUnschedulable(ctx context.Context, value bool) error {
	var errs []error
	for i, n := range w.nodes {
		if n.cordoned {
			errs = append(errs, client.IgnoreNotFound(kube.Edit(ctx, w.Client, "", nodeName(i), func(node *corev1.Node) { node.Spec.Unschedulable = value })))
		}
	}
	return errors.Join(errs...)
}

// collectOrphans deletes the pods of lost nodes, for which Kubernetes would take a minute.
// It also deletes those that kube-controller-manager marked as Failed just before it crashed. If their node is back, they would stay.
func (w *world) collectOrphans(ctx context.Context) error {
	orphans := []client.MatchingFields{{"status.phase": string(corev1.PodFailed)}}
	for i, n := range w.nodes {
		if n.lost {
			orphans = append(orphans, client.MatchingFields{"spec.nodeName": nodeName(i)})
		}
	}
	var errs []error
	for _, in := range namespaces {
		for _, fields := range orphans {
			errs = append(errs, w.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(in), client.GracePeriodSeconds(0), fields))
		}
	}
	return errors.Join(errs...)
}
