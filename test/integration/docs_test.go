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

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// TestEveryExampleOfTheDocs fails for a block of any page that none of its steps takes.
func TestEveryExampleOfTheDocs(t *testing.T) {
	w := newBatchWorld(t)
	r := newReader(w.world)
	r.gangMessage(w)
	r.inTheSandbox()
	r.withTheChart()
	for page, examples := range r.untried {
		for _, example := range examples {
			t.Errorf("%s: nothing tries this example:\n%s", page, example)
		}
	}
}

func (r *reader) gangMessage(w *batchWorld) {
	r.page = "docs/concepts/batch.md"
	w.addNode("a", 4)
	w.addNode("b", 3)
	w.addNode("c", 3)
	w.plainPods("other", 1)
	w.expectBound("other:1")
	w.gang(kube.Volcano, "train", 10, w.priority(100, corev1.PreemptNever))
	w.expectTold("train", strings.TrimSpace(r.take("cannot start")))
}

func (r *reader) inTheSandbox() {
	defer r.use(localcluster.Start(r.Context()))()
	r.must(r.server.Furnish(r.Context()))
	r.firstScreen()
	r.placePods()
	r.configureCluster()

	r.page = "pkg/topologyscheduling/README.md"
	arguments := strings.NewReplacer("/etc/kubernetes/scheduler.conf", r.server.Kubeconfig, "https://api.example.com:6443", r.server.Config.Host, "\n", "\n  ")
	r.write("config.yaml", "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nprofiles:\n"+
		"- plugins: {multiPoint: {enabled: [{name: TopologyScheduling}]}}\n  "+arguments.Replace(r.take("pluginConfig")))
	r.await("scheduler --kubeconfig ~/.kube/config --secure-port=0 --config config.yaml --write-config-to all.yaml; cat all.yaml", "kubeMaster: "+r.server.Config.Host)
}

func (r *reader) expectShape(want string) {
	r.Helper()
	r.eventually(func() error {
		shape, err := r.server.Shape(r.Context(), metav1.NamespaceDefault, web, kube.Zones)
		if err == nil && shape.String() != want {
			err = fmt.Errorf("%s: the pods are %s, want %s", r.page, shape, want)
		}
		return errors.Join(err, r.server.RolledOut(r.Context(), metav1.NamespaceDefault, "web"))
	})
}

func (r *reader) firstScreen() {
	r.page = "README.md"
	r.follow("make demo", "bin/dev/demo")
	r.follow("make test", "./test/integration")
	r.write("policy.yaml", r.take("kind: TopologySchedulingPolicy"))
	r.shell(`kubectl cordon b-1 b-2; kubectl apply -f policy.yaml; sed '1,/^---/d' manifests/examples/zones.yaml | kubectl apply -f -`)
	r.replay("topology status", "")

	r.page = "docs/reference/kubectl.md"
	r.replay("topology explain", r.shell(`kubectl get pods --field-selector spec.nodeName= -o jsonpath='{.items[0].metadata.name}'`))
	r.shell(`kubectl uncordon b-1 b-2; sed 's/replicas: 6/replicas: 4/; s/replicas: 2/replicas: 4/' policy.yaml >edited.yaml`)
	r.expectShape("6/1/2")
	r.replay("topology plan", "")
	r.shell("kubectl delete -f manifests/examples/zones.yaml --cascade=foreground")
}

func (r *reader) placePods() {
	r.page = "docs/tasks/place-pods.md"
	r.follow("kubectl apply", "web created")
	r.follow("kubectl wait", "condition met")
	r.await(r.take("kubectl get tsp"), "SHAPE", "a 6/6")
	r.follow("kubectl scale")
	r.expectShape("3/1/1")
	r.follow("kubectl rollout")
	r.expectShape("3/1/1")
	r.follow("kubectl patch", "patched")
	r.watch("--watch", "a 2/2")
	r.expectShape("2/2/1")

	r.page = "docs/tasks/run-descheduler.md"
	r.watch("kubectl events", "TopologySchedulingPolicy/web", "from a to b")
	r.follow("make build", "./cmd/...")
	r.follow("--dry-run")

	r.page = "docs/tasks/watch-load.md"
	r.follow("kubectl get events", "No resources found")

	r.page = "docs/tasks/place-pods.md"
	r.follow("kubectl delete", "deleted")
	r.eventually(func() error {
		if pods := r.shell("kubectl get pods -o yaml"); strings.Contains(pods, corev1.PodDeletionCost) {
			return errors.New("pods keep their deletion costs")
		}
		return nil
	})
}

func (r *reader) configureCluster() {
	r.page = "docs/tasks/configure-cluster.md"
	r.follow("kubectl apply", "cluster created")
	r.await(r.take("kubectl get scheduler"), "HighNodeUtilization", "True")
	r.write("scheduler.yaml", r.take("kind: Scheduler"))
	r.shell("kubectl apply -f scheduler.yaml")
	r.await("kubectl get scheduler -o wide", "kubernetes.io/os=linux")
}

const (
	chartUpgrade   = "helm upgrade super-scheduling manifests/charts/super-scheduling --namespace super-scheduling "
	chartUninstall = "helm uninstall super-scheduling --namespace super-scheduling --no-hooks --wait"
	ourDeployments = "kubectl get deployments --namespace super-scheduling -o wide"
)

// withTheChart has simulated nodes, so the chart's pods are Ready and do nothing. The e2e suites run them.
func (r *reader) withTheChart() {
	defer r.use(localcluster.StartStock(r.Context()))()
	r.install()
	r.page = "README.md"
	r.follow("make push", "-registry 'registry.example.com/team'", "-push")
	r.follow("helm install", "deployed")
	r.await(ourDeployments, "registry.example.com/team/scheduler")
	r.addMembers()
	r.monitor()
	r.tuneTheDescheduler()
	r.runBatch()
}

func (r *reader) install() {
	r.page = "docs/tasks/install.md"
	r.follow("make push", "-push")
	r.follow("--wait", "deployed")
	r.await(ourDeployments, "super-scheduling-scheduler 2/2")
	r.shell(chartUninstall)
	r.follow("bin/descheduler untaint")
	r.follow("bin/controller unmark")
	r.follow("mode=Replacement", "replace-scheduler.sh")
	r.shell(chartUninstall)
	r.write("kustomize.sh", r.take("kubectl apply -k"))
	r.await(`kubectl() { command kubectl "$@" --dry-run=server; }; . ./kustomize.sh`, "deployment.apps/super-scheduling-scheduler created")
	// These need a release and real nodes. TestReleaseManifest and TestReplacementScheduler run them on kind.
	r.take("kubectl apply -f _output/release/install.yaml")
	r.take("kubeadm/replace-scheduler.sh\n")
}

func (r *reader) addMembers() {
	r.page = "docs/tasks/add-members.md"
	member, err := localcluster.StartAPIServer()
	r.must(err)
	defer func() { r.must(member.Stop()) }()
	r.write("cluster1-ca.crt", string(member.Config.CAData))
	r.write("admin.crt", string(member.Config.CertData))
	r.write("admin.key", string(member.Config.KeyData))
	r.shell(`kubectl config set-cluster cluster1 --server "$1" --certificate-authority cluster1-ca.crt
		kubectl config set-credentials cluster1 --client-certificate admin.crt --client-key admin.key
		kubectl config set-context cluster1 --cluster cluster1 --user cluster1`, member.Config.Host)
	for _, command := range []string{"member-role.yaml", "member-routing.yaml", "set-cluster", "set-credentials", "set-context", "use-context", "create secret"} {
		r.follow(command)
	}
	r.await("kubectl --kubeconfig member.yaml --server "+member.Config.Host+" auth can-i watch nodes", "yes")
	r.follow("helm upgrade", "deployed")
	r.follow("clusters.yaml", "web created")
	r.await("kubectl get configmaps --namespace super-scheduling -o yaml", "/etc/members/cluster1", "/etc/members/cluster2")
	r.shell("kubectl delete -f manifests/examples/clusters.yaml; " + chartUpgrade + "--reset-values")
}

// monitor has CRDs that accept anything in place of the Prometheus Operator's.
func (r *reader) monitor() {
	r.page = "docs/reference/monitoring.md"
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		r.write("crd.yaml", fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.monitoring.coreos.com},
 spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, strings.ToLower(kind)))
		r.shell("(echo ---; cat crd.yaml) >crds.yaml; kubectl apply -f crds.yaml; kubectl wait --for=condition=Established -f crds.yaml")
	}
	r.follow("helm upgrade", "deployed")
	r.await("kubectl get servicemonitors,prometheusrules,configmaps --namespace super-scheduling -o name", "servicemonitor.", "prometheusrule.", "dashboard")
}

func (r *reader) tuneTheDescheduler() {
	r.page = "docs/tasks/run-descheduler.md"
	r.write("values.yaml", r.take("deschedulerPolicy:"))
	r.await(chartUpgrade+`--reuse-values --values values.yaml
		kubectl get configmap super-scheduling-descheduler --namespace super-scheduling -o jsonpath='{.data.policy\.yaml}' | tee policy.yaml
		descheduler --kubeconfig ~/.kube/config --secure-port=0 --dry-run --descheduling-interval=0 --policy-config-file policy.yaml`, "nodeStableFor: 5m")
	r.write("my-values.yaml", "replicas: 1\n")
	r.follow("helm install", "deployed")
	r.await("kubectl get deployments --namespace descheduler -o wide", "registry.example.com/team/descheduler")
}

// runBatch starts our binaries in place of the chart's pods, with the chart's roles and configuration.
func (r *reader) runBatch() {
	r.page = "docs/tasks/run-batch.md"
	r.follow("helm upgrade", "deployed")
	config := r.shell(`kubectl get configmap super-scheduling-scheduler --namespace super-scheduling -o jsonpath='{.data.config\.yaml}'`)
	_, controllerErr := r.server.RunAsShipped("controller", append(slices.Clone(unhurried), "--batch")...)
	_, schedulerErr := r.server.RunAsShipped("scheduler", append(slices.Clone(unhurried), "--config="+r.save(config))...)
	r.must(errors.Join(controllerErr, schedulerErr))
	r.follow("gang.yaml", "solver created")
	r.await(r.take("kubectl get q,pg"), "research", "solver Running")
	r.follow("kubectl patch", "patched")
	r.await("kubectl get q research", "Closing")

	r.page = "docs/reference/job.md"
	r.shell("kubectl apply -f manifests/examples/job.yaml")
	r.await("kubectl get vcjob", "train Running")
	r.write("command.yaml", r.take("kind: Command"))
	r.shell("kubectl create -f command.yaml")
	r.await("kubectl get vcjob", "train Aborted")
}

func TestTheDocsNameWhatExists(t *testing.T) {
	var (
		link        = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
		heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
		punctuation = regexp.MustCompile(`[^\w -]`)
		target      = regexp.MustCompile("`make ([a-z0-9-]+)")
	)
	r := newReader(emptyWorld(t))
	r.home = t.TempDir()
	pages, help := r.pages(), r.shell(`HOME=$OWN_HOME command make --directory "$CHECKOUT" help`)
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
		if strings.HasPrefix(page, "docs/") && !strings.Contains(pages["README.md"], "("+page+")") {
			t.Errorf("the README's table lacks %s", page)
		}
	}
}
