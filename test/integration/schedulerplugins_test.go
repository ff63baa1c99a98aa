package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

const theirPage = "docs/tasks/from-scheduler-plugins.md"

func TestSchedulerPluginsScoreByTheirArguments(t *testing.T) {
	w := &batchWorld{world: emptyWorld(t)}
	w.createPods()
	ranked := func(rank string) func(*corev1.Node) { return func(node *corev1.Node) { node.Labels["rank"] = rank } }
	small, medium, large := w.addNode("small", 8, ranked("2")).Name, w.addNode("medium", 16, ranked("3")).Name, w.addNode("large", 32, ranked("1")).Name
	watcher := "watcherAddress: " + w.serveLoad(map[string]int{small: 5, medium: 90, large: 30})
	const byRank = "metadataKey: rank, metadataSource: Label, metadataType: Number, scoringStrategy: "
	cases := []struct{ plugin, args, want string }{
		{"NodeResourcesAllocatable", "", small},
		{"NodeResourcesAllocatable", "mode: Most", large},
		{"NodeMetadata", byRank + "Highest", medium},
		{"NodeMetadata", byRank + "Lowest", large},
		{"TargetLoadPacking", watcher, large},
		{"LoadVariationRiskBalancing", watcher, small},
	}
	var profiles strings.Builder
	for i, tc := range cases {
		fmt.Fprintf(&profiles, `- schedulerName: case-%d
  plugins: {score: {enabled: [{name: %s}], disabled: [{name: "*"}]}}
  pluginConfig: [{name: %[2]s, args: {%s}}]
`, i, tc.plugin, tc.args)
	}
	w.runSchedulerAs(cluster.Kubeconfig, w.saveProfiles(profiles.String()))
	for i, tc := range cases {
		// A plugin that had no say would hit the node with one pod in three.
		name := fmt.Sprint("case-", i)
		w.plainPods(name, 3, scheduledBy(name), requesting("100m"))
		w.expectBound(name + ":3")
		for _, pod := range w.pods("") {
			if pod.Spec.NodeName != tc.want {
				t.Errorf("%s with {%s} chose %s, want %s", tc.plugin, tc.args, pod.Spec.NodeName, tc.want)
			}
			w.must(cluster.Delete(t.Context(), &pod, client.GracePeriodSeconds(0)))
		}
	}
}

func TestSchedulerPluginsChartRunsOurScheduler(t *testing.T) {
	w := idleBatchWorld(t)
	kubeconfig, config := w.schedulerOfChart(w.theirPath("manifests/install/charts/as-a-second-scheduler"),
		"--set", "scheduler.name=their-scheduler", "--set", "plugins.enabled={Coscheduling,CapacityScheduling,NodeResourcesAllocatable}")
	theirs := scheduledBy("their-scheduler")
	w.expectStartFailure(w.runSchedulerAs(kubeconfig, config),
		"the CRD elasticquotas.scheduling.x-k8s.io is not installed", "manifests/capacityscheduling/crd.yaml")
	w.installTheirCRDs("capacityscheduling")
	limit := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")}
	w.create(&cosched.ElasticQuota{ObjectMeta: metav1.ObjectMeta{Name: "quota"}, Spec: cosched.ElasticQuotaSpec{Min: limit, Max: limit}})
	w.addNode("a", 8)
	w.runSchedulerAs(kubeconfig, config)
	w.gang(kube.Coscheduling, "train", 3, theirs)
	w.expectBound("train:3")

	w.plainPods("extra", 2, theirs)
	w.expectBound("extra:1 train:3")
	w.expectMessage("extra", "ElasticQuota", "more than Max")

	// Either of these pods would fit alone.
	w.gang(kube.Coscheduling, "pair", 2, theirs, requesting("0"), func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	})
	w.expectWaiting(3, "0/1 nodes are available")
	w.must(w.hasBound("extra:1 train:3"))
}

func TestSchedulerPluginsRunInOurChart(t *testing.T) {
	w := idleBatchWorld(t)
	w.addZones()
	values := w.save(strings.ReplaceAll(examplesOf(w.pages()[theirPage])[0], "super-scheduler", theirScheduler))
	chart, args := cluster.Path("manifests/charts/super-scheduling"), []string{"--values", values, "--set", "scheduler.name=" + theirScheduler}
	w.expectStartFailure(w.runSchedulerAs(w.schedulerOfChart(chart, append(args, "--set-json", "scheduler.extraRules=[]")...)),
		"missing permissions", "list podgroups.scheduling.x-k8s.io")

	w.runSchedulerAs(w.schedulerOfChart(chart, args...))
	w.create(kube.Coscheduling.PodGroup(w.namespace, "web", 9), policy().Obj(), deployment("web", 8, scheduledBy(theirScheduler), labelled(cosched.PodGroupLabel, "web")))
	w.expectWaiting(8, "cannot find enough sibling pods")
	w.scale("web", 9)
	w.settle("6/1/2")
}

func TestSchedulerPluginsThatClashAreRefused(t *testing.T) {
	w := emptyWorld(t)
	for enabled, want := range map[string]string{
		"{name: Coscheduling}, {name: Gang}":    "Coscheduling cannot be combined with Gang, because each would hold the pods of a PodGroup",
		"{name: Coscheduling}, {name: QOSSort}": "Coscheduling and QOSSort each sort the queue, and only one plugin can",
		"{name: NodeResourceTopologyMatch}":     "NodeResourceTopologyMatch is not built into this scheduler",
	} {
		config := w.saveProfiles("- plugins: {multiPoint: {enabled: [" + enabled + "], disabled: [{name: PrioritySort}, {name: DefaultPreemption}]}}")
		w.expectStartFailure(w.runSchedulerAs(cluster.Kubeconfig, config), config, want)
		w.expectStartFailure(w.run("descheduler", "--secure-port=0", "--kubeconfig="+cluster.Kubeconfig, "--scheduler-config="+config), config, want)
	}
}

// demandingProfile has the plugins that need a CRD, a permission or a load watcher. It takes its name and that watcher's address.
const demandingProfile = `- schedulerName: %s
  plugins:
    multiPoint:
      enabled: [{name: TopologyScheduling}, {name: Coscheduling}, {name: CapacityScheduling}, {name: PreemptionToleration}, {name: NetworkOverhead},
        {name: SySched}, {name: PodState}, {name: TargetLoadPacking}, {name: LowRiskOverCommitment}]
      disabled: [{name: PrioritySort}, {name: DefaultPreemption}]
  pluginConfig:
  - {name: TargetLoadPacking, args: {watcherAddress: %[2]q}}
  - {name: LowRiskOverCommitment, args: {watcherAddress: %[2]q}}
`

// forSimulation returns the flag for demandingProfile, with a load watcher that nothing may ask.
func (w *world) forSimulation(schedulerName string) string {
	w.Helper()
	watcher := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { w.Error("a simulation has asked the load watcher") }))
	w.Cleanup(watcher.Close)
	return "--scheduler-config=" + w.saveProfiles(fmt.Sprintf(demandingProfile, schedulerName, watcher.URL))
}

// The controller and the descheduler run under their shipped roles, which can read none of these plugins' resources.
func TestSchedulerPluginsPodsAreAssignedAndMoved(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.worldWithoutScheduler(t)
		w.addZones()
		w.must(cluster.InstallCRDs("batch/scheduling.x-k8s.io_podgroups.yaml"))
		w.installTheirCRDs("capacityscheduling", "appgroup", "networktopology", "sysched")
		w.runSchedulerAs(cluster.Kubeconfig, w.saveProfiles(fmt.Sprintf(demandingProfile, theirScheduler, w.serveLoad(nil))))
		w.misplace("7/0/2", scheduledBy(theirScheduler))

		const warning = "Profile theirs has CapacityScheduling, but ElasticQuotas are not read here"
		flag := w.forSimulation(theirScheduler)
		w.shows("plan "+flag+" -f "+w.file(policy()), warning)
		descheduler := w.deschedule(flag, "--routing-method="+string(m))
		w.expect(web, "6/1/2")
		w.must(containsAll(descheduler.Output(), warning))
		for _, pod := range w.pods(web) {
			if _, assigned := pod.Annotations[v1alpha1.DomainAnnotation]; assigned != (m == byNodeAffinity) {
				t.Errorf("pod %s is assigned: %t", pod.Name, assigned)
			}
		}
	})
}

func TestSchedulerPluginsAppGroupsAreNotMovedOnAGuess(t *testing.T) {
	w := newWorld(t)
	w.misplace("7/0/2", labelled("appgroup.diktyo.x-k8s.io", "shop"))
	w.must(containsAll(strings.Join(w.descheduleOnce("--dry-run"), "\n"), "would evict"))
	got := strings.Join(w.descheduleOnce("--dry-run", w.forSimulation("super-scheduler")), "\n")
	w.must(containsAll(got, "NetworkOverhead", "only the scheduler can tell where a pod of an AppGroup fits"))
	if strings.Contains(got, "would evict") {
		t.Errorf("a move is planned: %s", got)
	}
}
