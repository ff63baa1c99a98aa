package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
)

func load(t *testing.T, body string) (*Configuration, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+body), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestBadConfigurationIsNamed(t *testing.T) {
	const stock = "disabled: [{name: PrioritySort}, {name: DefaultPreemption}]"
	for body, want := range map[string]string{
		"profiles: [{plugins: {multiPoint: {enabled: [{name: Gang}, {name: FairQueue}], " + stock + "}}}]":   "FairQueue must run before Gang",
		"profiles: [{plugins: {multiPoint: {enabled: [{name: Gang}, {name: NPUTopology}], " + stock + "}}}]": "NPUTopology must run before Gang",
		"profiles: [{plugins: {multiPoint: {enabled: [{name: NPUTopology}]}}}]":                              "NPUTopology must run before DefaultPreemption",
		"profiles: [{plugins: {multiPoint: {enabled: [{name: FairQueue}], disabled: [{name: FairQueue}]}}}]": "in both multiPoint.enabled and multiPoint.disabled",
		"profils: []": `unknown field "profils": correct the spelling`,
		"profiles: [{plugins: {score: {enabled: [{name: Topology}]}}}]": `plugins: there is no plugin "Topology"`,
		"parallelism: -1": "parallelism: Invalid value",
		"profiles: [{pluginConfig: [{name: TopologySheduling, args: {}}]}]":                                               `pluginConfig[0].name: there is no plugin "TopologySheduling"`,
		"profiles: [{pluginConfig: [{name: TopologyScheduling, args: {kubeMaster: []}}]}]":                                "kubeMaster of type string",
		"profiles: [{plugins: {filter: {enabled: [{name: TopologyScheduling}]}}}]":                                        "enable TopologyScheduling at both preFilter and filter",
		`profiles: [{plugins: {multiPoint: {enabled: [{name: TopologyScheduling}]}, filter: {disabled: [{name: "*"}]}}}]`: "at both preFilter and filter",
	} {
		if _, err := load(t, body); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "config.yaml") {
			t.Errorf("%s: got %v, want the file and %q", body, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for body, want := range map[string]string{
		"": "No profile enables TopologyScheduling",
		"profiles: [{plugins: {multiPoint: {enabled: [{name: TopologyScheduling}]}}}]":               "",
		"profiles: [{plugins: {preFilter: &p {enabled: [{name: TopologyScheduling}]}, filter: *p}}]": "at preEnqueue",
		"profiles: [{schedulerName: second}]":                                                        "kube-scheduler's own lease",
		"profiles: [{plugins: {filter: {disabled: [{name: NodeAffinity}]}}}]":                        "among them [NodeAffinity]",
	} {
		c, err := load(t, body)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(c.Warnings(), "\n"); !strings.Contains(got, want) || (want == "" && got != "") {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestKubeSchedulerGetsTheShippedConfigurationWithItsFlags(t *testing.T) {
	c, err := Load("")
	if err != nil {
		t.Fatal(err)
	}
	flags := app.NewSchedulerCommand().Flags()
	if err := flags.Parse([]string{"--kubeconfig=/path", "--leader-elect-resource-namespace=other"}); err != nil {
		t.Fatal(err)
	}
	if err := c.ApplyFlags(flags); err != nil {
		t.Fatal(err)
	}
	if err := c.HandOver(flags); err != nil {
		t.Fatal(err)
	}
	got, err := options.LoadConfigFromFile(klog.Background(), flags.Lookup("config").Value.String())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(c.KubeSchedulerConfiguration, got); diff != "" {
		t.Error(diff)
	}
	summary := []string{got.Profiles[0].SchedulerName, got.ClientConnection.Kubeconfig, got.LeaderElection.ResourceNamespace, got.LeaderElection.ResourceName}
	if diff := cmp.Diff([]string{"super-scheduler", "/path", "other", "super-scheduler"}, append(summary, c.Warnings()...)); diff != "" {
		t.Error(diff)
	}
}
