package policyfile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	upstream "sigs.k8s.io/descheduler/pkg/descheduler"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingnodetaints"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
)

const (
	oldHeader = "apiVersion: descheduler/v1alpha1\nkind: DeschedulerPolicy\n"
	newHeader = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"
)

func registry() pluginregistry.Registry {
	registry := pluginregistry.NewRegistry()
	upstream.RegisterDefaultPlugins(registry)
	topologypolicy.Register(registry, nil)
	return registry
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheTenStrategiesConvertAndPassUpstreamsValidation(t *testing.T) {
	converted := must(Convert("testdata/ten-strategies.yaml", registry()))
	want := must(yaml.JSONToYAML(must(yaml.YAMLToJSON(must(os.ReadFile("testdata/ten-profiles.yaml"))))))
	if diff := cmp.Diff(string(want), string(converted)); diff != "" {
		t.Error(diff)
	}
	path := save(t, string(converted))
	if diff := cmp.Diff(must(Load("testdata/ten-strategies.yaml", registry())), must(Load(path, registry()))); diff != "" {
		t.Errorf("the two forms load differently:\n%s", diff)
	}

	upstream.SetupPlugins()
	client := fake.NewClientset(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "batch"}})
	theirs, err := upstream.LoadPolicyConfig(path, client, pluginregistry.PluginRegistry)
	if err != nil || len(theirs.Profiles) != 10 {
		t.Errorf("upstream's loader gives %+v, %v", theirs, err)
	}
}

func TestAPolicyLoadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := string(must(os.ReadFile("testdata/ten-strategies.yaml")))
	want := must(Load(save(t, clean), registry()))
	for name, text := range map[string]string{
		"CRLF and a byte-order mark": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"among other documents":      "# ours\n---\nkind: Namespace\n---\n" + clean + "---\n",
		"JSON":                       string(must(yaml.YAMLToJSON([]byte(clean)))),
	} {
		if diff := cmp.Diff(want, must(Load(save(t, text), registry()))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestBadPoliciesAreNamed(t *testing.T) {
	profile := func(body string) string { return newHeader + "profiles: [{name: p, " + body + "}]" }
	ours := func(args string) string {
		return profile("pluginConfig: [{name: " + topologypolicy.Name + ", args: {" + args + "}}]")
	}
	for text, want := range map[string]string{
		newHeader + "strategies: {}":               "strategies belong to the older format",
		oldHeader + "profiles: []":                 "profiles belong to the newer format",
		oldHeader + "strategies: {}\nprofiles: []": "both strategies and profiles",
		"kind: DeschedulerPolicy":                  `apiVersion "" is not supported`,

		newHeader + "maxNoOfPodsToEvictPerNod: 1":                                       `unknown field "maxNoOfPodsToEvictPerNod"`,
		newHeader + "maxNoOfPodsToEvictPerNode: -1":                                     "maxNoOfPodsToEvictPerNode",
		newHeader + "nodeSelector: a b":                                                 "nodeSelector:",
		newHeader + "metricsProviders: [{source: Promeus}]":                             `there is no source "Promeus"`,
		newHeader + "metricsProviders: [{source: Prometheus, prometheus: {url: here}}]": "prometheus.url",

		profile("plugins: {balancing: {}}"):                                       `unknown field "profiles[0].plugins.balancing"`,
		profile("plugins: {balance: {enabled: [RemoveDuplicate]}}"):               `no plugin "RemoveDuplicate"; the nearest name is RemoveDuplicates`,
		profile("plugins: {balance: {enabled: [PodLifeTime]}}"):                   "enable it at deschedule",
		profile("plugins: {deschedule: {enabled: [PodLifeTime]}}"):                "the arguments of PodLifeTime",
		profile("pluginConfig: [{name: Evictor}]"):                                `pluginConfig: there is no plugin "Evictor"`,
		profile("pluginConfig: [{name: DefaultEvictor}, {name: DefaultEvictor}]"): "is there twice",
		ours("nodestablefor: 1m"):                                                 `unknown field "nodestablefor"`,
		ours("nodeStableFor: -1m"):                                                "nodeStableFor: Invalid",
		ours("maxUnavailable: 0"):                                                 "maxUnavailable: Invalid",
		ours("maxUnavailable: 101%"):                                              "maxUnavailable: Invalid",
		ours("replacementTimeout: 0s"):                                            "replacementTimeout: Invalid",
		ours("namespaces: {include: [a], exclude: [b]}"):                          "not both",

		oldHeader + "strategies: {RemoveDuplicate: {enabled: false}}":                                                                `there is no plugin "RemoveDuplicate"`,
		oldHeader + "strategies: {RemoveDuplicates: {enable: true}}":                                                                 `unknown field "strategies.RemoveDuplicates.enable"`,
		oldHeader + "strategies: {PodLifeTime: {enabled: true, params: {podLifeTime: {max: 1}}}}":                                    `params.podLifeTime.max"`,
		oldHeader + "strategies: {RemoveDuplicates: {enabled: true, params: {nodeAffinityType: [x]}}}":                               "strategies.RemoveDuplicates.params: nodeAffinityType is only for",
		oldHeader + "strategies: {RemoveDuplicates: {enabled: true, params: {thresholdPriority: 1, thresholdPriorityClassName: a}}}": "only one of priorityThreshold",
	} {
		if _, err := Load(save(t, text), registry()); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "policy.yaml") {
			t.Errorf("%s\ngot %v, want the file and %q", text, err, want)
		}
	}
}

func TestTheExampleHasOurDefaultsAndSparesHotNodes(t *testing.T) {
	example := must(Load("../../../manifests/examples/descheduler-policy.yaml", registry())).Profiles[0].PluginConfigs
	defaults := must(Only(topologypolicy.Name, registry())).Profiles[0].PluginConfigs
	if diff := cmp.Diff(defaults[1], example[2]); diff != "" {
		t.Error(diff)
	}
	taints := example[1].Args.(*removepodsviolatingnodetaints.RemovePodsViolatingNodeTaintsArgs)
	if !slices.Contains(taints.ExcludedTaints, "scheduling.sigs.k8s.io/load-exceeded") {
		t.Errorf("the excluded taints are %v", taints.ExcludedTaints)
	}
}

func TestAnEvictorsKeyAtTheTopIsToldWhereToGo(t *testing.T) {
	_, err := Load(save(t, "{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, ignorePvcPods: true}"), registry())
	if err == nil || !strings.Contains(err.Error(), "ignorePvcPods has no effect at the top level") {
		t.Error(err)
	}
}
