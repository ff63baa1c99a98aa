package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// tryTopology runs the kubectl plugin, and wants of any output that it is safe for a terminal. A later flag overrides the usual ones.
func (w *world) tryTopology(stdin string, args ...string) (stdout, stderr string, err error) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, cluster.Path("bin/kubectl-topology"), slices.Concat(args[:1], []string{"--kubeconfig=" + cluster.Kubeconfig, "-n", w.namespace}, args[1:])...)
	var out, errOut bytes.Buffer
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &out, &errOut
	err = command.Run()
	if strings.ContainsFunc(out.String()+errOut.String(), func(r rune) bool { return r != '\n' && args[0] != "__complete" && !unicode.IsGraphic(r) }) {
		w.Errorf("%v prints control characters: %q", args, out.String()+errOut.String())
	}
	for line := range strings.SplitSeq(out.String(), "\n") {
		if utf8.RuneCountInString(line) > 80 && !slices.Contains(args, "-o") {
			w.Errorf("%v prints more than 80 columns: %s", args, line)
		}
	}
	return out.String(), errOut.String(), err
}

func (w *world) topology(args ...string) string {
	w.Helper()
	stdout, stderr, err := w.tryTopology("", args...)
	if err != nil {
		w.Fatalf("%v: %v: %s", args, err, stderr)
	}
	return stdout
}

// shows waits for a command to print some parts, however its lines are broken.
func (w *world) shows(command string, parts ...string) {
	w.Helper()
	var printed string
	w.eventually(func() error {
		printed = w.topology(strings.Fields(command)...)
		return containsAll(strings.Join(strings.Fields(printed), " "), parts...)
	})
	w.Logf("$ kubectl topology %s\n%s", command, printed)
}

func (w *world) topologyFails(want string, args ...string) {
	w.Helper()
	stdout, stderr, err := w.tryTopology("", args...)
	if err == nil || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) {
		w.Errorf("%v gave %v, %q and %q, want one line with %q", args, err, stdout, stderr, want)
	}
}

// file saves a policy as a user would write it.
func (w *world) file(policy pt.PolicyBuilder) string {
	w.Helper()
	policy.TypeMeta, policy.Namespace = metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "TopologySchedulingPolicy"}, ""
	text, err := yaml.Marshal(policy.Obj())
	w.must(err)
	return w.save(string(text))
}

func (w *world) pendingPod() string {
	w.Helper()
	pods := w.pods(web)
	return pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" })].Name
}

func TestStatusGivesTheReasonForEachGap(t *testing.T) {
	w := newWorld(t)
	w.shows("status", "has no policy")
	w.start(policy(), deployment("web", 9), "6/1/2")
	w.shows("status tsp/web", "web: 9 of 9 pods ready in place a ██████ 6/6 b █ 1/1 c ██ 2/2")

	w.fill("b")
	w.reshape(pt.Policy("web", "4/2/3"))
	w.patchStatus(&w.podsIn("c")[0], `{"conditions": [{"type": "Ready", "status": "False"}],
		"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "Pull\u001b[2J\u009b"}}}]}`)
	w.shows("status -A", "a ████++ 6/4 2 surplus: ", "b █· 1/2 1 missing: 0/2 nodes fit: 2 Insufficient cpu",
		"c █▒· 2/3 1 starting: ", `container main is waiting (Pull\u001b[2J\u009b)`, "1 missing: waits for a surplus pod to move")

	for _, format := range []string{"json", "yaml"} {
		var report struct {
			Policies []struct {
				Domains []struct {
					Desired, Ready, Starting, Missing, Surplus int
					Reasons                                    struct{ Starting string }
				}
			}
		}
		w.must(yaml.Unmarshal([]byte(w.topology("status", "-o", format)), &report))
		if got := fmt.Sprint(report.Policies[0].Domains); !strings.HasPrefix(got, "[{4 6 0 0 2 {}} {2 1 0 1 0 {}} {3 1 1 1 0 {") || !strings.Contains(got, "\x1b[2J\u009b") {
			t.Errorf("%s: got %q", format, got)
		}
	}
}

func TestStatusWatches(t *testing.T) {
	w := newWorld(t)
	w.start(policy(), deployment("web", 9), "6/1/2")
	network := w.newRelay(strings.Trim(strings.TrimPrefix(cluster.Config.Host, "https://"), "/"))
	watch := w.run("kubectl-topology", "status", "--watch", "--kubeconfig="+cluster.Kubeconfig, "--server=https://"+network.address, "-n", w.namespace)
	w.eventually(func() error { return containsAll(watch.Output(), "9 of 9 pods") })
	w.scale("web", 3)
	w.eventually(func() error { return containsAll(watch.Output(), "3 of 3 pods") })
	network.set(refuses)
	w.expectStartFailure(watch, "error: cannot reach the cluster")
}

func TestExplainSaysWhyAPodIsPending(t *testing.T) {
	w := newWorld(t)
	w.fill("b")
	w.create(policy().Obj(), deployment("web", 9))
	w.expectWaiting(1, "zone b has 0 of 1")
	w.expect(web, "6/0/2 +1 pending")
	pending := w.pendingPod()
	w.shows("explain "+pending, "Policy: web Slot: 5 of 9, in b", "no zone a: it has 6 of 6, and the policy has no fallback",
		"unfit zone b: 0/2 nodes fit: 2 Insufficient cpu", "The scheduler last said: 0/6 nodes")

	w.reshape(policy().Fallback(time.Hour, "c"))
	w.shows("explain pod/"+pending, "zone a: it has 6 of 6, and is no fallback domain", "best zone c: fits on", "is a fallback after 1h")
	w.shows("explain "+w.podsIn("c")[0].Name, "ready on node", "of 9, in c", "Where a replacement may go:", "best zone c")
	w.shows("explain filler-b-0", "Policy: (none)")

	// What it calls best is where the scheduler then puts the pod.
	w.reshape(policy().Fallback(0, "c"))
	w.expect(web, "6/0/3")
	w.shows("explain "+pending, "Slot: a surplus one in c")
}

type plannedMove struct{ Pod, From, To string }

func (w *world) plan(args ...string) (moves []plannedMove, after string) {
	w.Helper()
	var report struct {
		Plans []struct {
			Moves   []plannedMove
			Domains []struct{ After int }
		}
	}
	w.must(json.Unmarshal([]byte(w.topology(append([]string{"plan", "-o", "json"}, args...)...)), &report))
	return report.Plans[0].Moves, strings.NewReplacer("} {", "/", "[{", "", "}]", "").Replace(fmt.Sprint(report.Plans[0].Domains))
}

func TestPlanPredictsExactlyTheDeschedulersMoves(t *testing.T) {
	w := newWorld(t)
	w.start(policy(), deployment("web", 9), "6/1/2")
	descheduler := w.deschedule(w.policyFlag(ourProfile("")))
	for i, shape := range []string{"3/3/3", "1/6/2", "4/0/5", "7/1/1", "1/4/4"} {
		want := shape
		if i == 4 {
			w.fill("c")
			want = "4/4/1"
		}
		evicted, domainOf := w.countEvictions(), w.domainOfNodes()
		before, edited := byName(w.pods(web)), pt.Policy("web", shape)
		planned, after := w.plan("-f", w.file(edited))
		w.reshape(edited)
		w.expect(web, want)
		w.eventually(func() error { return cluster.RolledOut(t.Context(), w.namespace, "web") })
		evicted.are(len(planned))

		var made []plannedMove
		// Surges end in any order. The log has the order in which they began.
		told := descheduler.Output()
		for _, pod := range slices.SortedFunc(slices.Values(evicted.Seen()), func(a, b string) int { return strings.Index(told, a) - strings.Index(told, b) }) {
			_, rest, _ := strings.Cut(told, "released pod "+pod+";")
			_, to, _ := strings.Cut(rest, " to zone ")
			made = append(made, plannedMove{pod, domainOf[before[pod].Spec.NodeName], to[:min(len(to), 1)]})
		}
		if diff := cmp.Diff(planned, made); diff != "" || after != want {
			t.Fatalf("to %s, the plan ends at %s, and its moves differ:\n%s", shape, after, diff)
		}
	}
}

func TestPlanScalesAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	readOnly := w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
		if request.Method != http.MethodGet {
			t.Errorf("the plugin sent %s %s", request.Method, request.URL)
		}
		apiServer.ServeHTTP(response, request)
	})
	plan := "plan --kubeconfig=" + readOnly + " -f "
	w.shows(plan+cluster.Path("manifests/examples/zones.yaml"), "web (new), with 9 pods", "a 0 6 6 b 0 1 1 c 0 2 2", "creates 9 pods", "all fit")
	w.shows(plan+w.file(policy()), "Moves and capacity are not checked", "add its workload")

	w.start(policy(), deployment("web", 9, func(t *corev1.PodTemplateSpec) { remote("10")(t); scheduledBy("super-scheduler")(t) }), "6/1/2")
	w.shows(plan+w.file(policy()), "(unchanged)", "No pod moves")
	w.shows(plan+w.file(policy())+" --replicas=3", "a 6 2 2 b 1 0 0 c 2 1 1", "removes 6 pods", "No pod moves")
	w.shows(plan+w.file(policy())+" --replicas=18", "a 6 12 6 b 1 2 2 c 2 4 4", "zone a: 0/2 nodes fit: 2 Insufficient cpu", "6 pods would be pending", "not reached")
	w.shows(plan+w.file(policy().Capped())+" --replicas=10", "no slot for 1 pod")
	w.shows(plan+w.file(pt.Policy("web", "3/3/3")), "(edited)", "moves 3 pods", "from a to b", "All fit")

	w.kubectl("create", "poddisruptionbudget", "strict", "--selector="+web, "--max-unavailable=0")
	w.shows(plan+w.file(pt.Policy("web", "3/3/3")), "the disruption budget strict never allows an eviction", "not reached")
}

// files saves Deployments, and returns the flags for them.
func (w *world) files(deployments ...*appsv1.Deployment) (flags string) {
	w.Helper()
	for _, d := range deployments {
		d.TypeMeta = metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}
		text, err := yaml.Marshal(d)
		w.must(err)
		flags += " -f " + w.save(string(text))
	}
	return flags
}

func TestPlanFollowsTheWorkloadsInTheFiles(t *testing.T) {
	w := newWorld(t)
	cpus := func(amount string) templateEdit {
		return func(t *corev1.PodTemplateSpec) { remote(amount)(t); scheduledBy("super-scheduler")(t) }
	}
	w.start(policy(), deployment("web", 9), "6/1/2")
	w.restart("web")
	w.settle("6/1/2")
	plan := "plan -f " + w.file(policy())
	w.shows(plan+w.files(deployment("web", 9)), "c 2 2 2 No pod moves, and all fit")
	w.shows(plan+w.files(deployment("web", 9, cpus("100"))), "A rollout replaces 9 pods", "9 pods would be pending")
	w.shows(plan+w.files(deployment("web", 9), deployment("huge", 9, cpus("30"))), "creates 9 pods", "would be pending")
	w.shows(plan+w.files(deployment("huge", 1, cpus("30")), deployment("web", 19)), "with 20 pods", "all fit")
	w.shows(plan+" --scheduler-config="+cluster.Path("manifests/topologyscheduling/scheduler-config.yaml")+w.files(deployment("web", 9, scheduledBy(""))), "does not obey policies")
	w.shows("plan -f "+w.file(policy().Selecting("app", "wbe")), "9 pods would leave the policy")
	w.shows("plan -f "+w.file(policy().Edit(func(s *v1alpha1.TopologySchedulingPolicySpec) { s.TopologyKey = "topology.kubernetes.io/zoen" })), "did you mean")
	w.shows("plan --replicas=3 -f "+w.file(policy().Edit(func(s *v1alpha1.TopologySchedulingPolicySpec) { s.ScaleIn = v1alpha1.ScaleInUnmanaged })), "Kubernetes chooses which pods go")

	// In a stalled rollout the old pods still serve, and the repair is seen to work.
	edit(w, "web", func(d *appsv1.Deployment) { cpus("100")(&d.Spec.Template) })
	w.shows("status", "ready of older revisions")
	w.shows(plan+w.files(deployment("web", 9)), "all fit")
	w.eventually(func() error {
		if placement := w.policy("web").Status.Placement; placement[0].OlderReady == 0 {
			return fmt.Errorf("the status has %+v", placement)
		}
		return nil
	})
}

func TestThePluginUsesTheInstalledSettings(t *testing.T) {
	w := newWorld(t)
	w.start(policy(), deployment("web", 9), "6/1/2")
	w.create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "descheduler", Labels: map[string]string{"app.kubernetes.io/name": "descheduler"}},
		Data:       map[string]string{"policy.yaml": "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n" + ourProfile("labelSelector: {matchLabels: {tier: none}}")},
	})
	plan := "plan -f " + w.file(pt.Policy("web", "3/3/3"))
	w.shows(plan, "moves 3 pods", "assumes that one runs with the defaults")
	w.shows(plan+" --install-namespace="+w.namespace, "labelSelector or nodeSelector leaves pods out")
}

func TestInitWritesAPolicyThatIsSafeToScale(t *testing.T) {
	w := newWorld(t)
	w.start(pt.Policy("web", "0/1/1"), deployment("web", 2, func(t *corev1.PodTemplateSpec) {
		t.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
		}}
	}), "0/1/1")
	w.delete(w.policy("web"))
	drafted, notes, err := w.tryTopology("", "init", "deploy/web")
	w.must(errors.Join(err, containsAll(drafted, "fallback:"), containsAll(notes, "topologySpreadConstraint")))
	w.kubectl("apply", "-f", w.save(drafted))
	w.settle("0/1/1")
	w.scaleThrough("2/2/2")
}

func TestInitMatchesWhereAWorkloadRuns(t *testing.T) {
	w := newWorld(t)
	w.start(pt.Policy("web", "4/0/1"), deployment("web", 5), "4/0/1")
	w.delete(w.policy("web"))
	drafted := w.topology("init", "deploy/web", "--key", corev1.LabelTopologyZone)
	w.must(containsAll(drafted, "- name: b\n    replicas: 0", "workload: web"))
	planned, _, err := w.tryTopology(drafted, "plan", "-f", "-")
	w.must(errors.Join(err, containsAll(planned, "No pod moves")))
	w.kubectl("apply", "-f", w.save(drafted))
	w.settle("4/0/1")

	w.topologyFails("no node has the label rack", "init", "deployment/web", "--key=rack")
	w.topologyFails(`has no statefulset "web"`, "init", "sts", "web")
	w.topologyFails("name the workload as deployment/NAME", "init", "web")
}

func TestNodesShowsDomainLoadAndState(t *testing.T) {
	w := newLoadWorld(t)
	w.addNode("a")
	w.addNode("b")
	w.addNode("c", corev1.Taint{Key: v1alpha1.LoadTaint, Effect: corev1.TaintEffectPreferNoSchedule})
	w.runAgent(w.node("a"), 20)
	w.runAgent(w.node("b"), 1)
	w.kubectl("cordon", w.node("b"))
	w.create(pt.Policy("web", "1/1").Obj())
	w.shows("nodes", w.node("a")+" a 5.00 - - overloaded", w.node("b")+" b 0.25 - - normal, cordoned", w.node("c")+" c - - - hot, tainted")
	w.shows("nodes --policy=web", w.node("c")+" (none)")
	w.shows("nodes --descheduler-"+strings.TrimPrefix(strings.Replace(w.policyFlag(bothPlugins("thresholds: {load: {hot: 6, overloaded: 7}}")), "-config-file", "", 1), "--"), "5.00 - - normal")
}

func TestAUserOfOneNamespaceGetsWhatCanBeShown(t *testing.T) {
	w := newWorld(t)
	w.fill("b")
	w.create(policy().Obj(), deployment("web", 9))
	w.expect(web, "6/0/2 +1 pending")
	_, kubeconfig, err := cluster.AddUser(w.namespace)
	w.must(err)
	as := " --kubeconfig=" + kubeconfig
	w.topologyFails("you may not list topologyschedulingpolicies in namespace "+w.namespace, "status", as[1:])
	w.kubectl("create", "rolebinding", "view", "--clusterrole=view", "--user="+w.namespace)
	w.eventually(func() error { _, _, err := w.tryTopology("", "status", as[1:]); return err })

	const note = "Note: You may not list nodes"
	w.shows("status"+as, "a ██████ 6/6", "b · 0/1", "2 Insufficient cpu", note)
	w.shows("status -A"+as, "a ██████ 6/6", "only those of "+w.namespace)
	w.shows("explain "+w.pendingPod()+as, "Policy: web", "may zone b: it has 0 of 1", "2 Insufficient cpu", note)
	w.reshape(policy().Fallback(time.Hour))
	w.shows("explain po/"+w.pendingPod()+as, "may zone a: it has 6 of 6, but is a fallback")
	w.shows("plan -f "+w.file(pt.Policy("web", "3/3/3"))+as, "with 9 pods", "a 6 3 ?", "not checked", note)
	w.shows("init deployment/web"+as, "name: a replicas: 6")
	w.topologyFails("you may not list nodes", "nodes", as[1:])

	// With nodes but not the other namespaces' pods, any word on capacity would be a guess.
	w.kubectl("create", "clusterrole", w.namespace, "--verb=list", "--resource=nodes")
	w.kubectl("create", "clusterrolebinding", w.namespace+"-nodes", "--clusterrole="+w.namespace, "--user="+w.namespace)
	w.shows("explain "+w.pendingPod()+as, "may zone b: it has 0 of 1", "may not list the pods of all namespaces")
}

func TestThePluginFailsInOneLine(t *testing.T) {
	w, bare := installWorld(t)
	w.topologyFails("cannot reach the cluster at https://127.0.0.1:", "status", "--server=https://127.0.0.1:"+w.freePort())
	w.topologyFails("no cluster is configured", "status", "--kubeconfig="+w.save(""))
	w.topologyFails("no-such-file", "nodes", "--kubeconfig=no-such-file")
	w.topologyFails("is not installed", "status", "--kubeconfig="+bare.Kubeconfig)
	w.topologyFails("no CRD for queues: turn batch on", "queues", "--kubeconfig="+bare.Kubeconfig)
	w.topologyFails(`has no pod "nobody"`, "explain", "nobody")
	w.topologyFails(`has no policy "nothing\x1b"`, "status", "nothing\x1b")
	w.topologyFails("usage: kubectl topology explain POD", "explain")
	w.topologyFails("want json or yaml", "status", "-o", "wide")
	w.topologyFails("policy.yaml: ", "plan", "-f", w.save("kind: [\n"))
	w.topologyFails("must not be below replicas", "plan", "-f", w.file(policy().Edit(func(s *v1alpha1.TopologySchedulingPolicySpec) { s.DeployPlacement[0].MaxReplicas = new(int32(1)) })))
}

func TestFiftyLongDomainsFitEightyColumns(t *testing.T) {
	w := emptyWorld(t)
	wide := pt.Policy("web", strings.Repeat("2/", 49)+"1000")
	for i := range wide.Spec.DeployPlacement {
		name := fmt.Sprintf("%s-%02d", strings.Repeat("x", 60), i)
		wide.Spec.DeployPlacement[i].Name = v1alpha1.DomainName(name)
		if i%2 == 0 {
			w.must(cluster.Create(t.Context(), localcluster.Node(name, map[string]string{corev1.LabelTopologyZone: name})))
		}
	}
	file := w.file(wide)
	w.create(wide.Obj(), deployment("web", 12))
	w.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonDomainHasNoNodes)
	for _, command := range [][]string{{"status"}, {"explain", w.pods(web)[0].Name}, {"plan", "-f", file, "--replicas=1098"}, {"plan", "-f", file, "--offline", "--replicas=1098"}, {"nodes"}} {
		w.must(containsAll(strings.Join(strings.Fields(w.topology(command...)), ""), "x-48"))
	}
	for _, command := range []string{"status", "explain", "plan", "init", "nodes", "queues", "evacuate", "--help"} {
		w.topology(command, "--help")
	}
	w.must(containsAll(w.topology("--version"), "super-scheduling v"))
}

func TestCompletion(t *testing.T) {
	w := newWorld(t)
	w.start(policy(), deployment("web", 1), "1/0/0")
	for typed, want := range map[string]string{"status w": "web\n", "explain w": w.pods(web)[0].Name, "init d": "deployment/web", "init --key topo": corev1.LabelTopologyZone, "status -o j": "json"} {
		w.must(containsAll(w.topology(append([]string{"__complete"}, strings.Fields(typed)...)...), want))
	}
}
