package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

const notZoneA = corev1.LabelTopologyZone + " in (b, c)"

func (u *user) nodes(selector string) []corev1.Node {
	u.Helper()
	list, err := cluster.Core.CoreV1().Nodes().List(interrupted, metav1.ListOptions{LabelSelector: selector})
	u.must(err)
	return list.Items
}

func (u *user) nodeOfZone(zone string) *corev1.Node {
	return &u.nodes(corev1.LabelTopologyZone + "=" + zone)[0]
}

// tainted returns nil if the nodes of these zones have the load taint, and no others.
func (u *user) tainted(zones ...string) error {
	var have []string
	for _, node := range u.nodes("") {
		if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1alpha1.LoadTaint }) {
			have = append(have, node.Labels[corev1.LabelTopologyZone])
		}
	}
	slices.Sort(have)
	if !slices.Equal(have, zones) {
		return fmt.Errorf("the nodes of the zones %q have the load taint, want %q", have, zones)
	}
	return nil
}

func (u *user) awaitTaints(zones ...string) {
	u.Helper()
	u.eventually(func() error { return u.tainted(zones...) })
}

// crowd starts two pods in zone a, and leaves the other zones cordoned.
func (u *user) crowd(app string, container corev1.Container) {
	u.Helper()
	u.kubectl("cordon", "--selector", notZoneA)
	container.Name, container.Image, container.ImagePullPolicy = "main", workloadImage, corev1.PullNever
	labels := map[string]string{"app": app}
	u.must(cluster.Create(interrupted, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Name: app},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
		},
	}))
	u.running(app, kube.Zones, "2/0/0")
}

// relief is what both sources must bring about.
type relief struct {
	// test outlasts the steps.
	test      *testing.T
	app       string
	before    map[types.UID]int32
	evictions *kube.Evictions
}

func (r *relief) waitsForRoom(u *user) {
	evictions, err := cluster.WatchEvictions(r.test.Context(), u.namespace)
	u.must(err)
	r.before, r.evictions = u.identities(metav1.NamespaceAll), evictions
	u.awaitTaints("a")
	u.eventually(func() error {
		if events := u.kubectl("get", "events", "--field-selector", "reason=MoveBlocked,involvedObject.name="+u.nodeOfZone("a").Name); !strings.Contains(events, r.app) {
			return fmt.Errorf("no event says why %s stays:\n%s", r.app, events)
		}
		return nil
	})
	u.expectEvictions(r.evictions, 0)
}

func (r *relief) movesOnePod(u *user) {
	watch := u.watchPods(r.app)
	u.kubectl("uncordon", "--selector", notZoneA)
	u.eventually(func() error {
		shape, err := cluster.Shape(interrupted, u.namespace, "app="+r.app, kube.Zones)
		if err == nil && (shape.Counts[0] != 1 || shape.Counts[1]+shape.Counts[2] != 1) {
			err = fmt.Errorf("the pods of %s are %s, want one in zone a and one in another", r.app, shape)
		}
		return errors.Join(err, cluster.RolledOut(interrupted, u.namespace, r.app))
	})
	// The eviction is a surge's last step, so the old pod may still be stopping.
	for _, pod := range u.evicted(r.evictions) {
		u.kubectl("wait", "--for=delete", "pod/"+pod, "--namespace", u.namespace, "--timeout", patience.String())
	}
	u.expectNoDip(watch, 2)
	event := u.kubectl("get", "events", "--namespace", u.namespace, "--field-selector", "reason=Moving", "-o", "jsonpath={.items[0].message}")
	u.Log(event)
	if !strings.HasPrefix(event, "released pod ") || !strings.Contains(event, "; by surge") {
		u.Error("want the event of a surge")
	}
}

func (r *relief) endsThere(u *user) {
	u.awaitTaints()
	u.expectEvictions(r.evictions, 1)
	gone, after := maps.Clone(r.before), u.identities(metav1.NamespaceAll)
	maps.DeleteFunc(gone, func(uid types.UID, _ int32) bool { _, runs := after[uid]; return runs })
	if len(gone) != 1 {
		u.Errorf("%d of the cluster's pods are gone, want 1:\n%s", len(gone), cmp.Diff(r.before, after))
	}
	u.expectNothingForbidden()
}

func TestLoadFromMetricsServer(t *testing.T) {
	chart := useChart(t)
	outside, controlPlane := &user{T: t}, "node-role.kubernetes.io/control-plane"
	t.Cleanup(func() {
		outside.kubectl("delete", "--ignore-not-found", "-k", output("metrics-server"))
		outside.kubectl("label", "nodes", "--selector", controlPlane, v1alpha1.IgnoreLoadLabel+"-")
		outside.kubectl("uncordon", "--selector", notZoneA)
	})
	r := &relief{test: t, app: "burner"}
	runFeature(t, "CPU",
		step{"installs", func(u *user) {
			u.kubectl("apply", "-k", output("metrics-server"))
			u.kubectl("label", "nodes", "--selector", controlPlane, v1alpha1.IgnoreLoadLabel+"=true")
			// Every node has all the host's CPUs for its capacity, so the thresholds are low.
			u.helm("install", ours, chart, "--wait", "--set-json", `loadwatcher.args={"source": "MetricsServer",
				"thresholds": {"cpu": {"hot": 34, "overloaded": 37}}, "sustainFor": "15s", "pollInterval": "2s", "minPodAge": "0s"}`)
			u.awaitInstall()
			u.kubectl("wait", "apiservice/v1beta1.metrics.k8s.io", "--for=condition=Available", "--timeout", patience.String())
		}},
		step{"two pods burn 40% of a node, beside two that request more and idle", func(u *user) {
			cpu := func(millis int64) corev1.ResourceList {
				return corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(millis, resource.DecimalSI)}
			}
			fifth := u.nodeOfZone("a").Status.Capacity.Cpu().MilliValue() / 5
			u.crowd("burner", corev1.Container{Args: []string{"-burn"}, Resources: corev1.ResourceRequirements{Requests: cpu(fifth / 2), Limits: cpu(fifth)}})
			u.crowd("idler", corev1.Container{Resources: corev1.ResourceRequirements{Requests: cpu(fifth/2 + 10)}})
		}},
		step{"the node is tainted, and nothing moves while no node is open", r.waitsForRoom},
		step{"one burner moves to a cool node", r.movesOnePod},
		step{"the node cools, the taint goes, and nothing else is evicted", r.endsThere},
	)
}

const (
	// fixture is the directory on each node that the agents take for /proc, with the chart's fixtureValues.
	fixture       = "/var/lib/load-fixture"
	fixtureValues = "loadwatcher.agent.hostProc=" + fixture + ",loadwatcher.agent.interval=2s,loadwatcher.args.pollInterval=2s,loadwatcher.args.minPodAge=0s"
)

func (u *user) setLoad(node *corev1.Node, perCPU float64) {
	u.Helper()
	u.onNode(node.Name, `mkdir -p "$1"; cd "$1"; echo "$2 $2 $2 1/100 1" >next; mv next loadavg`,
		fixture, fmt.Sprintf("%.2f", perCPU*node.Status.Capacity.Cpu().AsApproximateFloat64()))
}

func (u *user) agentOn(node *corev1.Node) corev1.Pod {
	u.Helper()
	pods, err := cluster.Core.CoreV1().Pods(ours).List(interrupted, metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=loadwatcher", FieldSelector: "spec.nodeName=" + node.Name})
	u.must(err)
	if len(pods.Items) != 1 {
		u.Fatalf("node %s has %d agents", node.Name, len(pods.Items))
	}
	return pods.Items[0]
}

func TestLoadFromTheAgent(t *testing.T) {
	chart := useChart(t)
	t.Cleanup(func() { (&user{T: t}).kubectl("uncordon", "--selector", notZoneA) })
	r := &relief{test: t, app: "web"}
	runFeature(t, "load average",
		step{"installs", func(u *user) {
			for _, node := range u.nodes("") {
				u.setLoad(&node, 0.1)
			}
			u.kubectl("label", "namespace", ours, "--overwrite", "pod-security.kubernetes.io/enforce=privileged")
			u.helm("install", ours, chart, "--wait", "--set", fixtureValues)
			u.awaitInstall()
			u.crowd("web", corev1.Container{})
			u.must(u.tainted())
			u.setLoad(u.nodeOfZone("a"), 5)
		}},
		step{"the node is tainted, and nothing moves while no node is open", r.waitsForRoom},
		step{"one pod moves to a cool node", r.movesOnePod},
		step{"the node cools, the taint goes, and nothing else is evicted", func(u *user) {
			u.setLoad(u.nodeOfZone("a"), 0.1)
			r.endsThere(u)
		}},
		step{"the agent's token can write only its own sample", agentCanOnlyReport},
		step{"the agent is small", func(u *user) {
			resident := u.onNode(u.nodeOfZone("a").Name, `sed -n 's/^VmRSS:[^0-9]*\([0-9]*\).*/\1/p' $(grep -ls '^Name:.loadwatcher$' /proc/[0-9]*/status || true)`)
			kib, err := strconv.Atoi(resident)
			u.must(err)
			u.Logf("%.1f MiB are resident", float64(kib)/1024)
			if kib >= 40*1024 {
				u.Error("want under 40 MiB")
			}
		}},
		step{"turning the plugin off removes the taint", func(u *user) {
			u.setLoad(u.nodeOfZone("b"), 2)
			u.awaitTaints("b")
			u.helm("upgrade", ours, chart, "--wait", "--set", "loadwatcher.enabled=false")
			u.must(u.tainted())
		}},
		step{"so does uninstalling", func(u *user) {
			u.helm("upgrade", ours, chart, "--wait", "--set", fixtureValues)
			u.awaitTaints("b")
			u.helm("uninstall", ours, "--wait")
			u.must(u.tainted())
		}},
	)
}

func agentCanOnlyReport(u *user) {
	own, other := u.nodeOfZone("a"), u.nodeOfZone("b")
	config := rest.AnonymousClientConfig(cluster.Config)
	config.BearerToken = u.onNode(own.Name, `cat /var/lib/kubelet/pods/"$1"/volumes/*/kube-api-access-*/token`, string(u.agentOn(own).UID))
	agent, err := kubernetes.NewForConfig(config)
	u.must(err)
	leases := agent.CoordinationV1().Leases(ours)
	patchLease := func(name string) error {
		_, err := leases.Patch(interrupted, name, types.MergePatchType, []byte(`{"metadata": {"annotations": {"written": "yes"}}}`), metav1.PatchOptions{})
		return err
	}
	u.must(patchLease("load." + own.Name))

	_, taint := agent.CoreV1().Nodes().Patch(interrupted, own.Name, types.MergePatchType, []byte(`{"spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}}`), metav1.PatchOptions{})
	_, create := leases.Create(interrupted, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "load.new-node"}}, metav1.CreateOptions{})
	for action, err := range map[string]error{
		"evict":                        agent.CoreV1().Pods(u.namespace).EvictV1(interrupted, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Name: u.pods("web")[0].Name}}),
		"taint":                        taint,
		"change another node's sample": patchLease("load." + other.Name),
		"create another node's sample": create,
		"delete another node's sample": leases.Delete(interrupted, "load."+other.Name, metav1.DeleteOptions{}),
		"change a leader's lease":      patchLease("super-scheduler"),
	} {
		if !apierrors.IsForbidden(err) {
			u.Errorf("the agent's attempt to %s gave %v, want Forbidden", action, err)
		}
	}
}
