package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	podsPerWorkload, fleetNodes, fleetNamespaces, fewWorkloads = 10, 1000, 100, 50
	// afterStatus is longer than the controller waits between two writes of a status, so no work is left after it.
	afterStatus = 1200 * time.Millisecond
)

// fleetPolicy spreads each workload of the namespaces that have the label tier=prod evenly. It has the CRD's defaults.
func fleetPolicy() *v1alpha1.ClusterTopologySchedulingPolicy {
	return pt.Policy("fleet", "1/1/1").ByWorkload().Fallback(3*time.Minute).ForCluster("tier", "prod")
}

func fleetNamespace(i int) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("team-", i%fleetNamespaces), Labels: map[string]string{"tier": "prod"}}}
}

// fleetApp returns the i-th Deployment. Its pods have the label by which the controller finds the Deployment's name.
func fleetApp(i, replicas int) app {
	a := newApp(fleetNamespace(i).Name, fmt.Sprint("app-", i), replicas)
	a.rs.ResourceVersion, a.rs.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "1", "1"
	return a
}

// nodeIn returns the i-th node of a zone, and starts again after its last.
func (f *fleet) nodeIn(zone, i int) string {
	return nodeName(i%(len(f.nodes.Items)/zones)*zones + zone)
}

func running(pod *corev1.Pod, node string) *corev1.Pod {
	pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodRunning
	return pt.Ready(pod)[0]
}

// fleet is a cluster whose Deployments are in shape under one cluster policy, and whose pods have their deletion costs.
type fleet struct {
	policy      *v1alpha1.ClusterTopologySchedulingPolicy
	nodes       *corev1.NodeList
	namespaces  *corev1.NamespaceList
	replicaSets *appsv1.ReplicaSetList
	pods        *corev1.PodList
}

func newFleet(nodes, workloads, replicas int) *fleet {
	f := &fleet{fleetPolicy(), &corev1.NodeList{}, &corev1.NamespaceList{}, &appsv1.ReplicaSetList{}, &corev1.PodList{}}
	f.policy.SetGroupVersionKind(v1alpha1.SchemeGroupVersion.WithKind("ClusterTopologySchedulingPolicy"))
	f.policy.UID, f.policy.Generation, f.policy.ResourceVersion = "fleet", 1, "1"
	var cluster placement.Cluster
	for i := range nodes {
		f.nodes.Items, cluster.Nodes = append(f.nodes.Items, *newNode(i)), append(cluster.Nodes, newNode(i))
	}
	for i := range fleetNamespaces {
		f.namespaces.Items = append(f.namespaces.Items, *fleetNamespace(i))
	}
	compiled := cluster.CompileClusterPolicy(f.policy)
	for i := range workloads {
		a := fleetApp(i, replicas)
		f.replicaSets.Items = append(f.replicaSets.Items, *a.rs)
		policy := compiled.For(a.pod("", ""))
		for zone, target := range policy.Target(replicas) {
			for slot := range target {
				number, cost := len(f.pods.Items), strconv.Itoa(policy.CostOf(placement.Slot{Domain: zone, Index: slot}))
				pod := running(a.pod(fmt.Sprint("pod-", number), ""), f.nodeIn(zone, number))
				pod.ResourceVersion, pod.Annotations = "1", map[string]string{corev1.PodDeletionCost: cost, v1alpha1.ManagedCostAnnotation: cost}
				f.pods.Items = append(f.pods.Items, *pod)
			}
		}
	}
	return f
}

// fleetRun is the controller's binary at work on a fleet.
type fleetRun struct {
	*fleet
	server  *fleetServer
	process *localcluster.Process
	metrics *rest.Config
	// workloads and ready are what the policy's status should say.
	workloads, ready int
}

// start returns the controller's CPU time per pod, from its request for the pods until the status is complete.
// The cluster only looks after the process.
func (f *fleet) start(ctx context.Context, c *localcluster.Cluster) (r *fleetRun, microseconds float64) {
	r = &fleetRun{fleet: f, server: newFleetServer(f), workloads: len(f.replicaSets.Items), ready: len(f.pods.Items)}
	kubeconfig := r.server.writeKubeconfig(c.Dir)
	free := must((&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0"))
	check(free.Close())
	r.metrics = &rest.Config{Host: "https://" + free.Addr().String(), TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(c.Dir, command.ControllerName+".crt")}}
	r.process = must(c.Run("controller", "--leader-elect=false", "--routing-method=NodeAffinity", "--kube-api-qps=5000", "--kube-api-burst=5000", "--kubeconfig="+kubeconfig,
		"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", free.Addr().(*net.TCPAddr).Port), "--cert-dir="+c.Dir, "--authorization-always-allow-paths=/metrics"))
	select {
	case <-r.server.podsListed:
	case <-r.process.Ended():
		panic(r.process.Output())
	}
	return r, r.cpuUntilCounted(ctx, func() {}) * 1e6 / float64(r.ready)
}

func (r *fleetRun) stop() {
	r.process.Stop()
	r.server.Close()
}

// cpuSeconds reads Linux's clock of the controller's CPU time. The ticks of /proc are longer than one change takes.
func (r *fleetRun) cpuSeconds() float64 {
	var used unix.Timespec
	check(unix.ClockGettime(int32(^r.process.Pid()<<3|2), &used))
	return time.Duration(used.Nano()).Seconds()
}

// cpuUntilCounted returns the CPU seconds that the controller uses from a change until it has written the right status and is idle.
func (r *fleetRun) cpuUntilCounted(ctx context.Context, change func()) float64 {
	before := r.cpuSeconds()
	change()
	err := kube.Eventually(ctx, 5*time.Minute, func() error {
		status, ready := r.server.storedPolicy().Status, 0
		for _, domain := range status.Placement {
			ready += int(domain.Ready)
		}
		if ready != r.ready || !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionSatisfied) || int(status.Workloads.InShape) != r.workloads {
			return fmt.Errorf("want %d workloads in shape and %d Ready pods, but the status is %+v", r.workloads, r.ready, status)
		}
		return nil
	})
	if err != nil {
		panic(fmt.Sprintf("%v\n%s", err, r.process.Output()))
	}
	time.Sleep(afterStatus)
	return r.cpuSeconds() - before
}

// reconcileCounts matches the number of items that each of the controller's work queues has finished.
var reconcileCounts = regexp.MustCompile(`(?m)^workqueue_work_duration_seconds_count\{.*\} (.+)$`)

func (r *fleetRun) reconciles(ctx context.Context) float64 {
	response, err := must(rest.HTTPClientFor(r.metrics)).Do(must(http.NewRequestWithContext(ctx, http.MethodGet, r.metrics.Host+"/metrics", nil)))
	check(err)
	defer func() { check(response.Body.Close()) }()
	count := sumMatches(must(io.ReadAll(response.Body)), reconcileCounts)
	if count == 0 {
		panic("the metrics count no reconcile: " + response.Status)
	}
	return count
}

// changeSeries is what one change to one workload costs.
type changeSeries struct{ cpu, reconciles series }

// change makes a pod unready in each of a few workloads, one after the other, and adds the medians.
// Three reconciles are the least: the workload, the totals, and the totals again when the watch shows their write.
func (r *fleetRun) change(ctx context.Context, s *changeSeries) {
	const changes = 5
	var cpu, reconciles series
	for i := range changes {
		pod, before := r.pods.Items[i*podsPerWorkload].DeepCopy(), r.reconciles(ctx)
		pod.Status.Conditions = scheduled
		r.ready--
		cpu.add(r.cpuUntilCounted(ctx, func() { r.server.updatePod(pod) }) * 1000)
		reconciles.add(r.reconciles(ctx) - before)
	}
	s.cpu.unit, s.reconciles.unit = "ms", "reconciles"
	s.cpu.add(cpu.median())
	s.reconciles.add(reconciles.median())
}

// deploy creates Deployments all at once, and returns the controller's CPU time per pod until they are assigned, Ready and counted.
func (r *fleetRun) deploy(ctx context.Context, workloads, replicas int) (microseconds float64) {
	return r.cpuUntilCounted(ctx, func() {
		for range workloads {
			r.server.create(fleetApp(r.workloads, replicas))
			r.workloads++
			r.ready += replicas
		}
	}) * 1e6 / float64(workloads*replicas)
}

func measureFleet(ctx context.Context, rounds, workloads int) {
	c := must(localcluster.StartAPIServer())
	defer func() { check(c.Stop()) }()
	pods, added := workloads*podsPerWorkload, workloads/10
	many, one, few := newFleet(fleetNodes, workloads, podsPerWorkload), newFleet(fleetNodes, 1, pods), newFleet(fleetNodes, fewWorkloads, podsPerWorkload)
	countMany, countOne, assignMany, assignOne := &series{unit: "µs"}, &series{unit: "µs"}, &series{unit: "µs"}, &series{unit: "µs"}
	var amongMany, amongFew changeSeries
	for range rounds {
		r, cpu := many.start(ctx, c)
		countMany.add(cpu)
		r.change(ctx, &amongMany)
		assignMany.add(r.deploy(ctx, added, podsPerWorkload))
		r.stop()

		r, cpu = one.start(ctx, c)
		countOne.add(cpu)
		assignOne.add(r.deploy(ctx, 1, added*podsPerWorkload))
		r.stop()

		r, _ = few.start(ctx, c)
		r.change(ctx, &amongFew)
		r.stop()
	}
	row(fmt.Sprintf("The controller's CPU per pod to count %d Deployments of ten pods under a cluster policy, against one of %d", workloads, pods), countMany, countOne)
	row(fmt.Sprintf("Its CPU per pod to assign and count %d more, against one more of %d", added, added*podsPerWorkload), assignMany, assignOne)
	row(fmt.Sprintf("Its reconciles after a change to one of %d Deployments, against one of %d", workloads, fewWorkloads), &amongMany.reconciles, &amongFew.reconciles)
	row("Its CPU for that change, against the same", &amongMany.cpu, &amongFew.cpu)
	measureClusterAdmission(ctx, c, rounds)
}

// measureScale has the controller assign the same new pods in a large cluster, and in a tenth of it.
func measureScale(ctx context.Context, rounds int) {
	const added = 300
	c := must(localcluster.StartAPIServer())
	defer func() { check(c.Stop()) }()
	large, tenth := &series{unit: "µs"}, &series{unit: "µs"}
	fleets := map[*series]*fleet{large: largeFleet(1), tenth: largeFleet(10)}
	for range rounds {
		for s, f := range fleets {
			r, _ := f.start(ctx, c)
			s.add(r.deploy(ctx, added, podsPerWorkload))
			r.stop()
		}
	}
	row("The controller's CPU per pod to assign and count 3,000 more among 5,000 nodes and 150,000 pods, against a tenth of those", large, tenth)
}

// largeFleet returns the largest cluster that Kubernetes supports, divided by a number.
func largeFleet(divisor int) *fleet { return newFleet(5000/divisor, 15_000/divisor, podsPerWorkload) }
