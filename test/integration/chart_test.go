package integration

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	schedulerconfig "github.com/super-scheduling/super-scheduling/internal/scheduler/config"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// installWorld has an API server of its own, with no controllers, to install the chart into.
func installWorld(t *testing.T, flags ...string) (*world, *localcluster.Cluster) {
	t.Helper()
	w := emptyWorld(t)
	server, err := localcluster.StartAPIServer(flags...)
	w.must(err)
	t.Cleanup(func() { w.must(server.Stop()) })
	return w, server
}

// helm returns the exit code and the output.
func (w *world) helm(args ...string) (int, string) {
	w.Helper()
	process := w.run("tools/helm", args...)
	code, err := process.Wait(patience)
	w.must(err)
	return code, process.Output()
}

func (w *world) install(server *localcluster.Cluster, args ...string) string {
	w.Helper()
	code, notes := w.helm(append([]string{"install", "super-scheduling", cluster.Path("manifests/charts/super-scheduling"),
		"--kubeconfig", server.Kubeconfig, "--namespace", "ours", "--create-namespace"}, args...)...)
	if code != 0 {
		w.Fatal("the install failed")
	}
	return notes
}

func TestAdmissionRoutesExactlyTheMembers(t *testing.T) {
	underBothMethods(t, admissionRoutesExactlyTheMembers)
}

// routing tells what admission has done with a pod: its scheduler, its gates, their label and its tolerations of our taint.
func routing(pod *corev1.Pod) string {
	tolerations := slices.DeleteFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key != v1alpha1.PreemptionTaint })
	return fmt.Sprintf("%s %v %q %d", pod.Spec.SchedulerName, pod.Spec.SchedulingGates, pod.Labels[v1alpha1.WaitingForLabel], len(tolerations))
}

// What routing tells after the scheduler's name.
const gatedPod, untouchedPod = ` [{` + v1alpha1.SchedulingGate + `}] "controller" 0`, ` [] "" 0`

// selectorsOfEveryForm returns selectors on the labels app and tier, by names that a namespace can have.
func selectorsOfEveryForm() map[string]*v1alpha1.LabelSelector {
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...v1alpha1.LabelValue) []v1alpha1.LabelSelectorRequirement {
		return []v1alpha1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}
	}
	both := pt.Selector("app", "web")
	both.MatchExpressions = slices.Concat(expression("tier", "Exists"), expression("tier", "NotIn", "back"))
	return map[string]*v1alpha1.LabelSelector{
		"none": nil, "empty": {}, "labels": pt.Selector("app", "web"), "empty-value": pt.Selector("tier", ""), "both": both,
		"in":      {MatchExpressions: expression("app", "In", "web", "api")},
		"not-in":  {MatchExpressions: expression("app", "NotIn", "web")},
		"exists":  {MatchExpressions: expression("tier", "Exists")},
		"missing": {MatchExpressions: expression("tier", "DoesNotExist")},
	}
}

// labelsForSelectors returns sets of labels that tell the selectors of selectorsOfEveryForm apart.
func labelsForSelectors() []map[string]string {
	return []map[string]string{nil, {"app": "web"}, {"app": "db"}, {"tier": ""}, {"app": "web", "tier": "front"}, {"app": "web", "tier": "back"}}
}

// checkRouting returns an error unless routing tells this of the pod, once it is admitted.
func (w *world) checkRouting(server *localcluster.Cluster, pod *corev1.Pod, want string) error {
	pod.Spec.AutomountServiceAccountToken = new(false)
	admitted, err := server.Admit(w.Context(), pod)
	if got := routing(admitted); err == nil && got != want {
		err = fmt.Errorf("in %s, a pod with %v and the owners %v gets %s, want %s", pod.Namespace, pod.Labels, pod.OwnerReferences, got, want)
	}
	return err
}

func admissionRoutesExactlyTheMembers(t *testing.T, m method) {
	const gated, untouched = gatedPod, untouchedPod
	routed := m.pick(`routed [] "" 1`, corev1.DefaultSchedulerName+gated)
	w, server := installWorld(t)
	// The API server looks for new kinds of parameters only every 30 s.
	w.must(server.InstallCRDs())
	w.must(containsAll(w.install(server, "--set", "crds.install=false,scheduler.name=routed"+m.pick(",routing.method=Scheduler", "")), "need no edit"))

	// Each namespace has one of these selectors, and a policy that matches nothing.
	selectors := selectorsOfEveryForm()
	var policies []*placement.Policy
	for namespace, selector := range selectors {
		w.must(server.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
		selecting, idle := policy().Obj(), pt.Policy("idle", "1").Obj()
		selecting.Spec.LabelSelector = selector
		for _, p := range []*v1alpha1.TopologySchedulingPolicy{selecting, idle} {
			p.Namespace = namespace
			w.must(server.Create(t.Context(), p))
			policies = append(policies, placement.Compile(p))
		}
	}
	index := placement.NewPolicies(policies...)

	admits := func(pod *corev1.Pod, want string) error { return w.checkRouting(server, pod, want) }
	member := func() *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "labels", Labels: map[string]string{"app": "web"}}}
	}
	w.eventually(func() error { return admits(member(), routed) })

	for _, namespace := range append(slices.Collect(maps.Keys(selectors)), metav1.NamespaceDefault) {
		for _, labels := range append(labelsForSelectors(), []map[string]string{
			{v1alpha1.PolicyLabel: "web"}, {v1alpha1.PolicyLabel: "gone"}, {v1alpha1.PolicyLabel: "", "app": "api"},
		}...) {
			for _, kind := range []string{"", "ReplicaSet", "Job", "DaemonSet"} {
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: labels}}
				if kind != "" {
					pod.OwnerReferences = pt.ControlledBy("apps/v1", kind, "owner")
				}
				want := corev1.DefaultSchedulerName + untouched
				if p, err := index.Of(pod); p != nil || err != nil {
					want = routed
				}
				if err := admits(pod, want); err != nil {
					t.Error(err)
				}
			}
		}
	}

	chosen, own, bound := member(), member(), member()
	chosen.Spec.SchedulerName, bound.Spec.NodeName = "another", "node"
	own.Namespace, own.Labels[v1alpha1.PolicyLabel] = "ours", "web"
	w.must(errors.Join(admits(chosen, "another"+m.pick(untouched, gated)), admits(own, corev1.DefaultSchedulerName+untouched), admits(bound, corev1.DefaultSchedulerName+untouched)))

	// A gang's pods are never gated, and a copy of a pod that admission has seen gets nothing twice.
	byLabel, byAnnotation := member(), member()
	byLabel.Labels["scheduling.x-k8s.io/pod-group"], byAnnotation.Annotations = "group", map[string]string{"scheduling.k8s.io/group-name": "group"}
	copied, err := server.Admit(t.Context(), member())
	w.must(err)
	copied.Labels[v1alpha1.PolicyLabel] = "web"
	inGang := m.pick(routed, corev1.DefaultSchedulerName+untouched)
	w.must(errors.Join(admits(byLabel, inGang), admits(byAnnotation, inGang), admits(copied, routed)))
}

func TestChartRoutingValues(t *testing.T) {
	const scheduler, gate, toScheduler = "command:\n        - /bin/scheduler", "component: gate", "/spec/schedulerName"
	for values, tc := range map[string]struct {
		refused      bool
		want, absent []string
	}{
		"routing.method=":                     {false, []string{scheduler, gate, "--routing-method=NodeAffinity", "pods/eviction"}, []string{toScheduler}},
		"routing.method=Scheduler":            {false, []string{scheduler, toScheduler, "--routing-method=Scheduler"}, []string{gate, "NodeAffinity"}},
		"multiCluster.members.a.secretName=a": {false, []string{toScheduler}, []string{gate}},
		"batch.enabled=true":                  {false, []string{gate, "route-by-gang"}, nil},
		"mode=Replacement":                    {false, []string{gate}, []string{scheduler, toScheduler}},
		"routing.enabled=false":               {false, []string{scheduler, "--routing-method=Scheduler"}, []string{gate, toScheduler}},
		"scheduler.enabled=false":             {false, []string{gate}, []string{scheduler, "pods/binding", "scheduler-config"}},
		"routing.method=Both":                 {true, []string{"NodeAffinity"}, nil},
		"scheduler.enabled=false,routing.method=Scheduler,routing.allPods=true,batch.enabled=true": {
			true, []string{"needs our scheduler", "routing.method=Scheduler", "routing.allPods", "batch.enabled"}, nil,
		},
		"scheduler.enabled=false,multiCluster.members.a.secretName=a": {true, []string{"multiCluster.members"}, nil},
	} {
		t.Run(values, func(t *testing.T) {
			w := emptyWorld(t)
			code, output := w.helm("template", cluster.Path("manifests/charts/super-scheduling"), "--set", "crds.install=false,"+values,
				"--api-versions", "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")
			if (code != 0) != tc.refused || slices.ContainsFunc(tc.absent, func(text string) bool { return strings.Contains(output, text) }) {
				t.Errorf("the exit code is %d, or the output has one of %q", code, tc.absent)
			}
			w.must(containsAll(output, tc.want...))
		})
	}
}

func TestChartKeepsClusterPoliciesFromOurPodsAndFromEditors(t *testing.T) {
	w, server := installWorld(t)
	w.install(server)
	deployments := &appsv1.DeploymentList{}
	w.must(server.List(t.Context(), deployments))
	if len(deployments.Items) != 3 {
		t.Errorf("there are %d Deployments, want 3", len(deployments.Items))
	}
	for _, d := range deployments.Items {
		if d.Spec.Template.Labels[v1alpha1.IgnoreClusterPoliciesLabel] != "true" {
			t.Errorf("the pods of %s do not opt out", d.Name)
		}
	}
	for name, want := range map[string][]string{"view": {"get", "list", "watch"}, "edit": nil} {
		role := &rbacv1.ClusterRole{}
		w.must(server.Get(t.Context(), client.ObjectKey{Name: "super-scheduling-" + name}, role))
		for _, resource := range []string{v1alpha1.ClusterPolicyResource.Resource, v1alpha1.EvacuationResource.Resource} {
			var verbs []string
			for _, rule := range role.Rules {
				if slices.Contains(rule.Resources, resource) {
					verbs = append(verbs, rule.Verbs...)
				}
			}
			if !slices.Equal(verbs, want) {
				t.Errorf("%s may %v %s, want %v", name, verbs, resource, want)
			}
		}
	}
}

func TestChartInstallsWithoutAdmissionPolicies(t *testing.T) {
	const group = "runtime-config=admissionregistration.k8s.io/v1/"
	w, server := installWorld(t, group+"mutatingadmissionpolicies=false", group+"mutatingadmissionpolicybindings=false",
		"disable-admission-plugins=MutatingAdmissionPolicy")
	w.must(containsAll(w.install(server), "This cluster has no MutatingAdmissionPolicy", "schedulerName: super-scheduler"))
	w.must(server.Get(t.Context(), client.ObjectKey{Namespace: "ours", Name: "super-scheduling-scheduler"}, &appsv1.Deployment{}))
}

func TestChartValues(t *testing.T) {
	for values, tc := range map[string]struct {
		refused bool
		want    []string
	}{
		"schedulr.replicas=3":      {true, []string{"schedulr"}},
		"controller.replicas=many": {true, []string{"controller/replicas"}},
		"mode=Both":                {true, []string{"Second", "Replacement"}},
		"scheduler.name=it's":      {true, []string{"scheduler/name"}},
		"scheduler.config.profiles[0].schedulerName=other":                                                                                  {true, []string{"one must be scheduler.name"}},
		"image.registry=example.com:5000/team,image.tag=v9":                                                                                 {false, []string{`"example.com:5000/team/scheduler:v9"`, `"example.com:5000/team/controller:v9"`, `"example.com:5000/team/descheduler:v9"`}},
		"loadwatcher.args.thresholds.cpu.hot=70.5":                                                                                          {false, []string{"kind: DaemonSet", "- " + loadPlugin, "hot: 70.5"}},
		"loadwatcher.args.minPodAge=1m,descheduler.deschedulerPolicy.profiles[0].name=p":                                                    {true, []string{"loadwatcher.args has no effect"}},
		"mode=Replacement,multiCluster.members.a.secretName=a":                                                                              {true, []string{"needs mode=Second"}},
		"multiCluster.members.a.secretName=a,scheduler.config.profiles[0].schedulerName=super-scheduler":                                    {true, []string{"multiCluster.members has no effect"}},
		"prometheusRule.enabled=true,grafanaDashboard.enabled=true":                                                                         {false, []string{"kind: PrometheusRule", "  - name: super-scheduling\n", "{{ $labels.policy }}", "grafana_dashboard:"}},
		"descheduler.image.repository=example.com/other":                                                                                    {true, []string{"set image.registry"}},
		"scheduler.podLabels=null,scheduler.config=null,controller.extraArgs=null,loadwatcher.args=null,descheduler.deschedulerPolicy=null": {false, []string{"kind: DaemonSet"}},
		"serviceMonitor.enabled=true":                                                                                                       {false, []string{"kind: ServiceMonitor", "kind: Service\n"}},
		"scheduler.config.leaderElection.resourceName=lease":                                                                                {false, []string{`resourceNames: ["lease"]`, "TopologyScheduling"}},
		"controller.tolerations[0].key=arm,imagePullSecrets[0].name=pull":                                                                   {false, []string{"- key: arm", "- name: pull"}},
	} {
		t.Run(values, func(t *testing.T) {
			w := emptyWorld(t)
			code, output := w.helm("template", cluster.Path("manifests/charts/super-scheduling"), "--set", values)
			if (code != 0) != tc.refused {
				t.Errorf("the exit code is %d", code)
			}
			w.must(containsAll(output, tc.want...))
		})
	}
}

func TestChartValuesShapeTheDefaultDeschedulerPolicy(t *testing.T) {
	const (
		drainPlugin = "ReplacePodsOnDrainingNodes"
		ownPolicy   = ",descheduler.deschedulerPolicy.profiles[0].name=p,descheduler.deschedulerPolicy.profiles[0].plugins.balance.enabled[0]="
		evict       = "map[moveStrategy:Evict]"
	)
	for values, tc := range map[string]struct {
		// want has each plugin at balance, with its arguments.
		want      []string
		rejection string
	}{
		"moveStrategy=":                      {want: []string{ourPlugin, loadPlugin}},
		"moveStrategy=null,drainHelper=null": {want: []string{ourPlugin, loadPlugin}},
		"loadwatcher.enabled=false":          {want: []string{ourPlugin}},
		"drainHelper.enabled=true":           {want: []string{ourPlugin, loadPlugin, drainPlugin}},

		"drainHelper.enabled=true,drainHelper.args.a=b,loadwatcher.enabled=false": {want: []string{ourPlugin, drainPlugin + " map[a:b]"}},
		"drainHelper.enabled=true" + ownPolicy + drainPlugin:                      {want: []string{drainPlugin}},

		"moveStrategy=Evict,drainHelper.enabled=true":            {want: []string{ourPlugin + " " + evict, loadPlugin + " " + evict, drainPlugin}},
		"moveStrategy=Evict,loadwatcher.enabled=false":           {want: []string{ourPlugin + " " + evict}},
		"moveStrategy=Surge,loadwatcher.args.moveStrategy=Evict": {want: []string{ourPlugin + " map[moveStrategy:Surge]", loadPlugin + " " + evict}},

		"moveStrategy=evict":                                 {rejection: "'Surge', 'Evict'"},
		"moveStrategy=Evict" + ownPolicy + ourPlugin:         {rejection: "moveStrategy has no effect"},
		"drainHelper.enable=true":                            {rejection: "'enable' not allowed"},
		"drainHelper.enabled=true" + ownPolicy + ourPlugin:   {rejection: "enable " + drainPlugin + " at balance"},
		"drainHelper.args.a=b" + ownPolicy + drainPlugin:     {rejection: "drainHelper.args has no effect"},
		"drainHelper.enabled=true,descheduler.enabled=false": {rejection: "needs descheduler.enabled"},
	} {
		t.Run(values, func(t *testing.T) {
			w := emptyWorld(t)
			code, output := w.helm("template", cluster.Path("manifests/charts/super-scheduling"), "--set", values, "--show-only", "templates/descheduler.yaml")
			if (code != 0) != (tc.rejection != "") {
				t.Fatalf("the exit code is %d", code)
			}
			w.must(containsAll(output, tc.rejection))
			if code != 0 {
				return
			}
			if got := w.balancePlugins(output); !slices.Equal(got, tc.want) {
				t.Errorf("the policy has %q, want %q", got, tc.want)
			}
		})
	}
}

// balancePlugins returns the plugins at balance of the rendered descheduler policy, each with its arguments if it has any.
func (w *world) balancePlugins(rendered string) []string {
	w.Helper()
	var config corev1.ConfigMap
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		if strings.Contains(document, "policy.yaml: |") {
			w.must(yaml.Unmarshal([]byte(document), &config))
		}
	}
	var file struct {
		Profiles []struct {
			Plugins      struct{ Balance struct{ Enabled []string } }
			PluginConfig []struct {
				Name string
				Args map[string]any
			}
		}
	}
	w.must(yaml.Unmarshal([]byte(config.Data["policy.yaml"]), &file))
	var plugins []string
	for _, profile := range file.Profiles {
		for _, plugin := range profile.Plugins.Balance.Enabled {
			for _, entry := range profile.PluginConfig {
				if entry.Name == plugin && len(entry.Args) > 0 {
					plugin = fmt.Sprintf("%s %v", plugin, entry.Args)
				}
			}
			plugins = append(plugins, plugin)
		}
	}
	return plugins
}

func TestChartsGrantConfineAndCleanUpSurges(t *testing.T) {
	const (
		profile                          = "descheduler deschedulerPolicy.profiles[0].name=p,deschedulerPolicy.profiles[0].plugins."
		rights, confined, restore, reads = "replicasets/finalizers", "is-the-descheduler", "args: [restore]", "volumeattachments"
		protected                        = "is-the-replicaset-controller"
	)
	// Each key is a chart and its values.
	for name, tc := range map[string]struct{ want, absent []string }{
		"descheduler kind=CronJob":                     {[]string{rights, confined, restore}, []string{"untaint"}},
		"descheduler confined=null":                    {[]string{confined}, nil},
		"descheduler confined=false":                   {[]string{rights, restore, protected}, []string{confined}},
		"descheduler protectReleasedPods=null":         {[]string{protected}, nil},
		"descheduler protectReleasedPods=false":        {[]string{confined}, []string{protected}},
		"descheduler rbac.create=false":                {[]string{confined}, []string{rights, restore}},
		profile + "deschedule.enabled[0]=" + ourPlugin: {[]string{rights, confined, restore}, nil},
		profile + "balance.enabled[0]=" + loadPlugin:   {[]string{rights, confined, restore, "args: [untaint]"}, nil},
		profile + "balance.enabled[0]=ReplacePodsOnDrainingNodes": {
			[]string{rights, confined, restore, reads}, []string{"topologyschedulingpolicies/status", "verbs: [get, patch]", "untaint"},
		},
		profile + "balance.enabled[0]=RemoveDuplicates": {[]string{reads}, []string{rights, confined, protected, restore}},

		"descheduler deschedulerPolicy.strategies." + ourPlugin + ".enabled=true":  {[]string{rights, confined, restore}, nil},
		"descheduler deschedulerPolicy.strategies." + ourPlugin + ".enabled=false": {nil, []string{rights, confined, restore}},

		"super-scheduling mode=Second":                {[]string{confined, "set descheduler.confined=false", "args: [unmark]"}, []string{restore}},
		"super-scheduling descheduler.confined=false": {[]string{"is-the-controller"}, []string{confined}},
	} {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t)
			chart, values, _ := strings.Cut(name, " ")
			code, output := w.helm("template", cluster.Path("manifests/charts/"+chart), "--set", values)
			if code != 0 || slices.ContainsFunc(tc.absent, func(text string) bool { return strings.Contains(output, text) }) {
				t.Errorf("the exit code is %d, or the output has one of %q", code, tc.absent)
			}
			w.must(containsAll(output, tc.want...))
		})
	}
}

func TestAnUpgradeThatTurnsOurPluginsOffRestoresPods(t *testing.T) {
	w, server := installWorld(t)
	w.must(server.InstallCRDs())
	upgrade := []string{"upgrade", "--install", "--reset-values", "d", cluster.Path("manifests/charts/descheduler"), "--kubeconfig", server.Kubeconfig}
	off := append(slices.Clone(upgrade), "--set", "deschedulerPolicy.strategies.RemoveDuplicates.enabled=true")
	for _, tc := range []struct {
		before   []string
		restores bool
	}{{off, false}, {upgrade, true}} {
		if code, _ := w.helm(tc.before...); code != 0 {
			t.Fatal("the install failed")
		}
		code, output := w.helm(append(off, "--dry-run=server")...)
		if restores := containsAll(output, "helm.sh/hook: post-upgrade", "args: [restore]") == nil; code != 0 || restores != tc.restores {
			t.Errorf("the exit code is %d, and a hook restores pods: %t, want %t", code, restores, tc.restores)
		}
	}
}

func TestKustomizeOverlayChangesTheRegistry(t *testing.T) {
	w := emptyWorld(t)
	images := regexp.MustCompile(`(?m)^ *image: .*`).FindAllString(w.kubectl("kustomize", cluster.Path("manifests/examples/own-registry")), -1)
	if len(images) == 0 {
		t.Fatal("there are no images")
	}
	for _, image := range images {
		w.must(containsAll(image, "image: registry.example.com/team/"))
	}
}

func TestDeschedulerChartValues(t *testing.T) {
	for values, tc := range map[string]struct {
		refused      bool
		want, absent []string
	}{
		"kind=Deployment": {false, []string{"kind: Deployment", "descheduler/v1alpha2", "- " + ourPlugin, "--leader-elect=true"}, []string{"kind: Service\n", "LowNodeUtilization"}},
		"kind=CronJob,timeZone=UTC,service.enabled=true":                                 {false, []string{"kind: CronJob", "timeZone: UTC", `"--descheduling-interval=0"`}, []string{"leader-elect", "kind: Service\n"}},
		"deschedulerPolicy.strategies.RemoveDuplicates.enabled=true":                     {false, []string{"descheduler/v1alpha1"}, []string{ourPlugin, "topologyschedulingpolicies/status"}},
		"cmdOptions.dry-run=true,leaderElection.leaseDuration=1m":                        {false, []string{`"--dry-run=true"`, `"--leader-elect-lease-duration=1m"`}, nil},
		"deschedulerPolicy.strategies.a=b,deschedulerPolicy.profiles[0].name=p":          {true, []string{"both strategies and profiles"}, nil},
		"replicas=2,leaderElection.enabled=false":                                        {true, []string{"needs leaderElection.enabled"}, nil},
		"deschedulingInterval=0s":                                                        {true, []string{"deschedulingInterval"}, nil},
		"deschedulerPolicy=null,podAnnotations=null,commonLabels=null,cmdOptions=null":   {false, []string{"- " + ourPlugin}, nil},
		"cmdOptions.secure-port=9443":                                                    {false, []string{"containerPort: 9443"}, []string{"10258"}},
		"deschedulerPolicy.strategies.RelieveOverloadedNodes.enabled=false":              {false, nil, []string{"untaint"}},
		"kind=CronJob,cronJobLabels.a=b,jobAnnotations.c=d,initContainers[0].name=first": {false, []string{"a: b", "c: d", "name: first"}, nil},
		"toleration[0].key=a":                                                            {true, []string{"toleration"}, nil},
	} {
		t.Run(values, func(t *testing.T) {
			w := emptyWorld(t)
			code, output := w.helm("template", cluster.Path("manifests/charts/descheduler"), "--set", values)
			if (code != 0) != tc.refused || slices.ContainsFunc(tc.absent, func(text string) bool { return strings.Contains(output, text) }) {
				t.Errorf("the exit code is %d, or the output has one of %q", code, tc.absent)
			}
			w.must(containsAll(output, tc.want...))
		})
	}
}

func TestDeschedulerChartOnADualStackCluster(t *testing.T) {
	w, server := installWorld(t, "service-cluster-ip-range=10.0.0.0/24,fd00::/112")
	example, err := kube.ReadObjects(cluster.Path("manifests/examples/flux-descheduler.yaml"))
	w.must(err)
	values, _, err := unstructured.NestedMap(example[1].Object, "spec", "values")
	w.must(err)
	flux, err := yaml.Marshal(values)
	w.must(err)

	for release, tc := range map[string]struct {
		values string
		want   []corev1.IPFamily
	}{
		"upstream": {cluster.Path("test/e2e/testdata/upstream-chart-values.yaml"), []corev1.IPFamily{corev1.IPv6Protocol, corev1.IPv4Protocol}},
		"flux":     {w.save(string(flux)), []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}},
	} {
		if code, _ := w.helm("install", release, cluster.Path("manifests/charts/descheduler"), "--kubeconfig", server.Kubeconfig, "--values", tc.values); code != 0 {
			t.Fatalf("%s: the install failed", release)
		}
		key, service, config := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: release + "-descheduler"}, &corev1.Service{}, &corev1.ConfigMap{}
		w.must(errors.Join(server.Get(t.Context(), key, service), server.Get(t.Context(), key, config)))
		if !slices.Equal(service.Spec.IPFamilies, tc.want) {
			t.Errorf("%s: the Service has %v, want %v", release, service.Spec.IPFamilies, tc.want)
		}
		w.descheduleOnce("--dry-run", "--policy-config-file="+w.save(config.Data["policy.yaml"]))
	}
}

func TestChartPassesMembersToTheSchedulerAndTheDescheduler(t *testing.T) {
	w, server := installWorld(t)
	w.install(server, "--set", "multiCluster.clusterLabel=liqo.io/remote-cluster-id,multiCluster.members.east.secretName=a,multiCluster.members.east.secretKey=config")
	for name, key := range map[string]string{"scheduler": "config.yaml", "descheduler": "scheduler-config.yaml"} {
		object, config, d := client.ObjectKey{Namespace: "ours", Name: "super-scheduling-" + name}, &corev1.ConfigMap{}, &appsv1.Deployment{}
		w.must(errors.Join(server.Get(t.Context(), object, config), server.Get(t.Context(), object, d)))
		pod, err := yaml.Marshal(d.Spec.Template.Spec)
		w.must(errors.Join(err, containsAll(string(pod), "mountPath: /etc/members", "key: config", "path: east", "optional: true")))
		w.must(containsAll(config.Data[key], "liqo.io/remote-cluster-id", "hostFilters"))
		if strings.Contains(config.Data[key], "cluster1") {
			t.Errorf("%s: the shipped profile's members are left", name)
		}
		_, err = schedulerconfig.Parse(strings.NewReader(config.Data[key]))
		w.must(err)
	}
}

func TestUpstreamsDefaultValuesInstall(t *testing.T) {
	w, server := installWorld(t)
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/descheduler").Output()
	w.must(err)
	values := filepath.Join(strings.TrimSpace(string(module)), "charts", "descheduler", "values.yaml")
	if code, _ := w.helm("install", "upstream", cluster.Path("manifests/charts/descheduler"), "--kubeconfig", server.Kubeconfig, "--values", values); code != 0 {
		t.Fatal("the install failed")
	}
	config := &corev1.ConfigMap{}
	w.must(server.Get(t.Context(), client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "upstream-descheduler"}, config))
	w.must(containsAll(w.convert(config.Data["policy.yaml"]), "LowNodeUtilization"))
}
