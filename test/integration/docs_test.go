package integration

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// TestEveryExampleOfTheDocs fails for a block of any page that none of its steps takes.
func TestEveryExampleOfTheDocs(t *testing.T) {
	w := newBatchWorld(t)
	n := newNewcomer(w.world)
	n.gangMessage(w)
	n.page = "docs/tasks/watch-load.md"
	n.take("kubectl get events") // TestTheBinariesRelieveANodeUnderTheirShippedRoles has the load for it.
	n.page = theirPage
	n.take("extraRules") // TestSchedulerPluginsRunInOurChart runs it.
	n.inTheSandbox()
	n.withTheChart()
	for page, examples := range n.untried {
		for _, example := range examples {
			t.Errorf("%s: nothing tries this example:\n%s", page, example)
		}
	}
}

func (n *newcomer) gangMessage(w *batchWorld) {
	n.page = "docs/concepts/gangs.md"
	w.addNode("a", 4)
	w.addNode("b", 3)
	w.addNode("c", 3)
	w.plainPods("other", 1)
	w.expectBound("other:1")
	w.gang(kube.Volcano, "train", 10, w.priority(100, corev1.PreemptNever))
	w.expectMessage("train", strings.Split(strings.TrimSpace(n.take("cannot start")), "\n")...)
}

func (n *newcomer) inTheSandbox() {
	defer n.use(localcluster.Start(n.Context()))()
	n.must(n.server.Furnish(n.Context()))
	n.firstScreen()
	n.placePods()
	n.runWithAutoscaler()
	n.runAFleet()
	n.configureCluster()

	n.page = "pkg/topologyscheduling/README.md"
	arguments := strings.NewReplacer("/etc/kubernetes/scheduler.conf", n.server.Kubeconfig, "https://api.example.com:6443", n.server.Config.Host, "\n", "\n  ")
	n.write("config.yaml", "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nprofiles:\n"+
		"- plugins: {multiPoint: {enabled: [{name: TopologyScheduling}]}}\n  "+arguments.Replace(n.take("pluginConfig")))
	n.await("scheduler --kubeconfig kubeconfig --secure-port=0 --config config.yaml --write-config-to all.yaml; cat all.yaml", "kubeMaster: "+n.server.Config.Host)
}

func (n *newcomer) expectShape(want string) {
	n.Helper()
	n.eventually(func() error {
		shape, err := n.server.Shape(n.Context(), metav1.NamespaceDefault, web, kube.Zones)
		if err == nil && shape.String() != want {
			err = fmt.Errorf("%s: the pods are %s, want %s", n.page, shape, want)
		}
		return errors.Join(err, n.server.RolledOut(n.Context(), metav1.NamespaceDefault, "web"))
	})
}

func (n *newcomer) firstScreen() {
	n.page = "README.md"
	n.follow("make demo", "bin/dev/demo")
	n.follow("make test", "./test/integration")
	n.write("policy.yaml", n.take("kind: TopologySchedulingPolicy"))
	n.shell(`kubectl cordon b-1 b-2; kubectl apply -f policy.yaml; sed '1,/^---/d' manifests/examples/zones.yaml | kubectl apply -f -`)
	n.replay("topology status", "")

	n.page = "docs/reference/kubectl.md"
	n.replay("topology explain", n.shell(`kubectl get pods --field-selector spec.nodeName= -o jsonpath='{.items[0].metadata.name}'`))
	n.shell(`kubectl uncordon b-1 b-2; sed 's/replicas: 6/replicas: 4/; s/replicas: 2/replicas: 4/' policy.yaml >edited.yaml`)
	n.expectShape("6/1/2")
	n.replay("topology plan", "")
	n.shell("kubectl delete -f manifests/examples/zones.yaml --cascade=foreground")
}

func (n *newcomer) placePods() {
	n.page = "docs/tasks/place-pods.md"
	n.follow("kubectl apply", "web created")
	n.follow("kubectl wait", "condition met")
	n.await(n.take("kubectl get tsp"), "SHAPE", "a 6/6")
	n.follow("kubectl scale")
	n.expectShape("3/1/1")
	n.follow("kubectl rollout")
	n.expectShape("3/1/1")
	// An emptyDir holds up the sandbox's descheduler, and not the dry run of the example policy.
	n.shell(`kubectl patch deployment web --patch '{"spec": {"template": {"spec": {"volumes": [{"name": "scratch", "emptyDir": {}}]}}}}'`)
	n.expectShape("3/1/1")
	n.follow("kubectl patch", "patched")
	n.watch("--watch", "a 3/2")

	n.page = "docs/tasks/run-descheduler.md"
	n.follow("make build", "./cmd/...")
	n.await(n.take("--dry-run"), "would evict", "from zone a to zone b", "by surge")
	n.shell("kubectl annotate pods --selector app=web cluster-autoscaler.kubernetes.io/safe-to-evict=true")
	n.expectShape("2/2/1")
	n.watch("kubectl events", "TopologySchedulingPolicy/web", "from zone a to zone b")

	n.page = "docs/tasks/place-pods.md"
	n.await("kubectl get pods -o yaml", corev1.PodDeletionCost)
	n.follow("kubectl delete", "deleted")
	n.eventually(func() error {
		if pods := n.shell("kubectl get pods -o yaml"); strings.Contains(pods, corev1.PodDeletionCost) {
			return errors.New("pods keep their deletion costs")
		}
		return nil
	})
}

// runWithAutoscaler labels the sandbox's nodes as Karpenter would. TestKarpenterSplitsSpotAndOnDemand has the real one.
func (n *newcomer) runWithAutoscaler() {
	n.page = "docs/tasks/run-with-autoscaler.md"
	n.shell("kubectl label nodes a-1 b-1 c-1 karpenter.sh/capacity-type=on-demand; kubectl label nodes a-2 b-2 c-2 karpenter.sh/capacity-type=spot")
	n.follow("kubectl apply", "shop created")
	n.await(n.take("kubectl topology status"), "10 of 10 pods ready in place", "7/7", "3/3")
}

func (n *newcomer) configureCluster() {
	n.page = "docs/tasks/configure-cluster.md"
	n.follow("kubectl apply", "cluster created")
	n.await(n.take("kubectl get scheduler"), "HighNodeUtilization", "True")
	n.write("scheduler.yaml", n.take("kind: Scheduler"))
	n.shell("kubectl apply -f scheduler.yaml")
	// The sandbox has no admission policies, which is then all that is missing.
	n.await(`kubectl get scheduler cluster -o jsonpath='{.status.observedGeneration} {range .status.conditions[*]}{.type}={.status} {end}'`,
		"2 ", "ProfileApplied=True", "MastersApplied=True", "NodeSelectorApplied=False")
}

const (
	chartUpgrade   = "helm upgrade super-scheduling manifests/charts/super-scheduling --namespace super-scheduling "
	chartUninstall = "helm uninstall super-scheduling --namespace super-scheduling --no-hooks --wait"
	ourDeployments = "kubectl get deployments --namespace super-scheduling -o wide"
)

// withTheChart has simulated nodes, so the chart's pods are Ready and do nothing. The e2e suites run them.
func (n *newcomer) withTheChart() {
	defer n.use(localcluster.StartStock(n.Context()))()
	n.install()
	n.page = "README.md"
	n.follow("make push", "-registry 'registry.example.com/team'", "-push")
	n.follow("helm install", "deployed")
	n.await(ourDeployments, "registry.example.com/team/scheduler")
	n.addMembers()
	n.monitor()
	n.tuneTheDescheduler()
	n.runBatch()
}

func (n *newcomer) install() {
	n.page = "docs/tasks/install.md"
	n.follow("make push", "-push")
	n.follow("--wait", "deployed")
	n.await(ourDeployments, "super-scheduling-scheduler 2/2")
	n.follow("kubectl topology bypass", "Deleted the binding")
	n.shell(chartUninstall)
	n.shell(`kubectl taint node a-1 "$1:PreferNoSchedule"
		kubectl run waiting --image app --overrides '{"spec": {"schedulerName": "super-scheduler"}}'
		kubectl run marked --image app --annotations "$2=1" --annotations "$3=1"`, v1alpha1.LoadTaint, corev1.PodDeletionCost, v1alpha1.ManagedCostAnnotation)
	n.follow("kubectl delete pods", `"waiting" deleted`)
	n.follow("bin/descheduler untaint")
	n.follow("bin/controller unmark", "pods unmarked: 1")
	if left := n.shell("kubectl get node/a-1 pod/marked -o yaml"); strings.Contains(left, v1alpha1.GroupName) {
		n.Errorf("something of ours is left:\n%s", left)
	}
	n.follow("mode=Replacement", "Everything but the scheduler is installed")
	n.shell(chartUninstall)
	n.write("kustomize.sh", n.take("kubectl apply -k"))
	n.await(`kubectl() { command kubectl "$@" --dry-run=server; }; . ./kustomize.sh`, "deployment.apps/super-scheduling-scheduler created")
	// These need a release and real nodes. TestReleaseManifest and TestReplacementScheduler run them on kind.
	n.take("kubectl apply -f _output/release/install.yaml")
	n.take("kubeadm/replace-scheduler.sh\n")
}

func (n *newcomer) addMembers() {
	n.page = "docs/tasks/add-members.md"
	member, err := localcluster.StartAPIServer()
	n.must(err)
	defer func() { n.must(member.Stop()) }()
	n.write("cluster1-ca.crt", string(member.Config.CAData))
	n.write("admin.crt", string(member.Config.CertData))
	n.write("admin.key", string(member.Config.KeyData))
	n.shell(`kubectl config set-cluster cluster1 --server "$1" --certificate-authority cluster1-ca.crt
		kubectl config set-credentials cluster1 --client-certificate admin.crt --client-key admin.key
		kubectl config set-context cluster1 --cluster cluster1 --user cluster1`, member.Config.Host)
	for _, command := range []string{"member-role.yaml", "member-routing.yaml", "set-cluster", "set-credentials", "set-context", "use-context", "create secret"} {
		n.follow(command)
	}
	n.await("kubectl --kubeconfig member.yaml --server "+member.Config.Host+" auth can-i watch nodes", "yes")
	n.follow("helm upgrade", "deployed")
	n.follow("clusters.yaml", "web created")
	n.await("kubectl get configmaps --namespace super-scheduling -o yaml", "/etc/members/cluster1", "/etc/members/cluster2")
	n.shell("kubectl delete -f manifests/examples/clusters.yaml; " + chartUpgrade + "--reset-values")
}

// monitor has CRDs that accept anything in place of the Prometheus Operator's.
func (n *newcomer) monitor() {
	n.page = "docs/reference/monitoring.md"
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		n.write("crd.yaml", fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.monitoring.coreos.com},
 spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, strings.ToLower(kind)))
		n.shell("(echo ---; cat crd.yaml) >crds.yaml; kubectl apply -f crds.yaml; kubectl wait --for=condition=Established -f crds.yaml")
	}
	n.follow("helm upgrade", "deployed")
	n.await("kubectl get servicemonitors,prometheusrules,configmaps --namespace super-scheduling -o name", "servicemonitor.", "prometheusrule.", "dashboard")
}

func (n *newcomer) tuneTheDescheduler() {
	n.page = "docs/tasks/unblock-drains.md"
	n.follow("helm upgrade", "deployed")
	n.await("kubectl get configmap super-scheduling-descheduler --namespace super-scheduling -o yaml", drainPlugin)
	n.shell(chartUpgrade + "--reuse-values --set drainHelper.enabled=false")

	n.page = "docs/tasks/run-descheduler.md"
	n.write("values.yaml", n.take("deschedulerPolicy:"))
	n.await(chartUpgrade+`--reuse-values --values values.yaml
		kubectl get configmap super-scheduling-descheduler --namespace super-scheduling -o jsonpath='{.data.policy\.yaml}' | tee policy.yaml
		descheduler --kubeconfig kubeconfig --secure-port=0 --dry-run --descheduling-interval=0 --policy-config-file policy.yaml`, "nodeStableFor: 5m")
	n.write("my-values.yaml", "replicas: 1\n")
	n.follow("helm install", "deployed")
	n.await("kubectl get deployments --namespace descheduler -o wide", "registry.example.com/team/descheduler")
}

// runBatch starts our binaries in place of the chart's pods, with the chart's roles and configuration.
func (n *newcomer) runBatch() {
	n.page = "docs/tasks/run-batch.md"
	n.follow("helm upgrade", "deployed")
	config := n.shell(`kubectl get configmap super-scheduling-scheduler --namespace super-scheduling -o jsonpath='{.data.config\.yaml}'`)
	_, controllerErr := n.server.RunAsShipped("controller", append(slices.Clone(unhurried), "--batch")...)
	_, schedulerErr := n.server.RunAsShipped("scheduler", append(slices.Clone(unhurried), "--config="+n.save(config))...)
	n.must(errors.Join(controllerErr, schedulerErr))
	n.follow("gang.yaml", "solver created")
	n.await(n.take("kubectl get q,pg"), "research", "solver Running")
	n.follow("kubectl patch", "patched")
	n.await("kubectl get q research", "Closing")

	n.page = "docs/reference/job.md"
	// Admission learns the schema of a new CRD only every five seconds, as run-batch.md warns.
	n.await("kubectl apply --dry-run=server -f manifests/examples/job.yaml")
	n.shell("kubectl apply -f manifests/examples/job.yaml")
	n.await("kubectl get vcjob", "train Running")
	n.write("command.yaml", n.take("kind: Command"))
	n.shell("kubectl create -f command.yaml")
	n.await("kubectl get vcjob", "train Aborted")

	for page, kind := range map[string]string{"gangs": "PodGroup", "queues": "Queue"} {
		n.page = "docs/concepts/" + page + ".md"
		n.write("example.yaml", n.take("kind: "+kind))
		n.shell("kubectl apply --dry-run=server -f example.yaml")
	}
}

func TestTheDocsNameWhatExists(t *testing.T) {
	var (
		link        = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
		heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
		punctuation = regexp.MustCompile(`[^\w -]`)
		target      = regexp.MustCompile("`make ([a-z0-9-]+)")
	)
	n := newNewcomer(emptyWorld(t))
	n.home = t.TempDir()
	pages, help := n.pages(), n.shell(`HOME=$OWN_HOME command make --directory "$CHECKOUT" help`)
	for page, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			file, anchor := path.Join(path.Dir(page), match[1]), match[2]
			if match[1] == "" {
				file = page
			}
			_, err := os.Stat(cluster.Path(file))
			if err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[file], -1), func(h []string) bool {
				return anchor == "#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")
			}) {
				t.Errorf("%s links to %s%s, which does not exist", page, file, anchor)
			}
		}
		for _, match := range target.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(help, "  "+match[1]+" ") {
				t.Errorf("%s names make %s, which make help does not", page, match[1])
			}
		}
		if name, inDocs := strings.CutPrefix(page, "docs/"); inDocs && name != "README.md" && !strings.Contains(pages["docs/README.md"], "("+name+")") {
			t.Errorf("the index in docs/README.md lacks %s", page)
		}
	}
}
