package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	theirs "sigs.k8s.io/scheduler-plugins/apis/config"

	"github.com/super-scheduling/super-scheduling/internal/simulator/registry"
)

// enabling returns a file's body with one profile. It takes lists of names for multiPoint, and further keys of plugins.
func enabling(enabled, disabled, further string) string {
	list := func(names string) (entries string) {
		for name := range strings.FieldsSeq(names) {
			entries += "{name: " + name + "}, "
		}
		return entries
	}
	return fmt.Sprintf("profiles:\n- plugins: {multiPoint: {enabled: [%s], disabled: [%s]}, %s}\n", list(enabled), list(disabled), further)
}

const replacedByGang = "PrioritySort DefaultPreemption"

func TestWhatSchedulerPluginsMayBeCombinedWith(t *testing.T) {
	args := func(name, args string) string { return "  pluginConfig: [{name: " + name + ", args: {" + args + "}}]" }
	for _, tc := range []struct{ body, want string }{
		{enabling("Coscheduling CapacityScheduling TopologyScheduling", "PrioritySort", ""), ""},
		{enabling("Coscheduling", "", `queueSort: {enabled: [{name: Coscheduling}], disabled: [{name: "*"}]}`), ""},
		{enabling("Coscheduling QOSSort", "", "queueSort: {disabled: [{name: PrioritySort}, {name: Coscheduling}]}"), ""},
		{enabling("Gang NodeResourcesAllocatable", replacedByGang, ""), ""},
		{enabling("Gang NetworkOverhead", replacedByGang, "filter: {disabled: [{name: NetworkOverhead}]}"), ""},
		{enabling("", "", "") + args("NodeMetadata", ""), ""},

		{enabling("Coscheduling", "", ""), "PrioritySort and Coscheduling each sort the queue"},
		{enabling("", "", "queueSort: {enabled: [{name: QOSSort}]}"), "PrioritySort and QOSSort each sort the queue"},
		{enabling("TopologicalSort QOSSort", "PrioritySort", ""), "QOSSort and TopologicalSort each sort the queue"},
		{enabling("Gang QOSSort", replacedByGang, ""), "Gang and QOSSort each sort the queue"},
		{enabling("Gang Coscheduling", "", ""), "Coscheduling cannot be combined with Gang"},
		{enabling("Gang", replacedByGang, "permit: {enabled: [{name: Coscheduling}]}"), "Coscheduling cannot be combined with Gang"},
		{enabling("Gang PreemptionToleration", replacedByGang, ""), "PreemptionToleration cannot be combined with Gang, because its preemption"},
		{enabling("Gang", replacedByGang, "preFilter: {enabled: [{name: CapacityScheduling}]}"), "CapacityScheduling cannot be combined with Gang, because a gang's plan"},
		{enabling("Gang NetworkOverhead", replacedByGang, ""), "NetworkOverhead cannot be combined with Gang, because a gang's plan"},
		{enabling("CapacityScheduling NPUTopology", "DefaultPreemption", ""), "NPUTopology must run before CapacityScheduling"},

		{enabling("NodeResourceTopologyMatch", "", ""), "NodeResourceTopologyMatch is not built into this scheduler"},
		{enabling("", "", "") + args("Peaks", ""), "Peaks is not built into this scheduler"},
		{enabling("NodeMetadata", "", ""), "the args of NodeMetadata: [metadataKey"},
		{enabling("NodeResourcesAllocatable", "", "") + args("NodeResourcesAllocatable", "mode: Largest"), `the args of NodeResourcesAllocatable: mode: Invalid value: "Largest"`},
		{enabling("NodeResourcesAllocatable", "", "") + args("NodeResourcesAllocatable", "mod: Most"), `unknown field "mod"`},
		{enabling("Coscheduling", "PrioritySort", "") + args("Coscheduling", "podGroupRejectPercentage: 101"), "the args of Coscheduling: podGroupRejectPercentage"},
		{enabling("PreemptionToleration", "", "") + args("PreemptionToleration", "minCandidateNodesPercentage: 101"), "the args of PreemptionToleration: minCandidateNodesPercentage"},
	} {
		_, err := load(t, tc.body)
		if (err == nil) != (tc.want == "") || (err != nil && !strings.Contains(err.Error(), tc.want)) {
			t.Errorf("%s\ngot %v, want %q", tc.body, err, tc.want)
		}
	}
}

func TestSchedulerPluginsArgumentsAreDefaultedAndConverted(t *testing.T) {
	c, err := load(t, enabling("Coscheduling SySched", "PrioritySort", "")+"  pluginConfig: [{name: Coscheduling, args: {podGroupBackoffSeconds: 7}}]")
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]runtime.Object{}
	for _, plugin := range c.Profiles[0].PluginConfig {
		got[plugin.Name] = plugin.Args
	}
	for name, want := range map[string]runtime.Object{
		"Coscheduling": &theirs.CoschedulingArgs{PermitWaitingTimeSeconds: 60, PodGroupBackoffSeconds: 7, PodGroupRejectPercentage: 10},
		"SySched":      &theirs.SySchedArgs{DefaultProfileNamespace: "default", DefaultProfileName: "all-syscalls"},
	} {
		if diff := cmp.Diff(want, got[name]); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestNoneOfSchedulerPluginsIsOnByDefault(t *testing.T) {
	shipped, err := Load("")
	if err != nil {
		t.Fatal(err)
	}
	if enabled := registry.SchedulerPluginsOf(shipped.Profiles[0].Plugins); len(enabled) > 0 {
		t.Errorf("the shipped profile has %v", enabled)
	}
}

func TestWarningsAboutSchedulerPlugins(t *testing.T) {
	const gangs, quotas = "scores with [PodState], which Gang does not ask", "ElasticQuotas are not read"
	for body, want := range map[string]string{
		enabling("Gang PodState", replacedByGang, ""):                                      gangs,
		enabling("Gang PodState", replacedByGang, "score: {disabled: [{name: PodState}]}"): "",
		enabling("PodState", "", ""):                                                       "",
		enabling("CapacityScheduling", "", ""):                                             quotas,
	} {
		c, err := load(t, body)
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(slices.Concat(c.Warnings(), c.SimulationWarnings()), "\n")
		for _, warning := range []string{gangs, quotas} {
			if strings.Contains(got, warning) != (warning == want) {
				t.Errorf("%s\ngot %q, want %q", body, got, want)
			}
		}
	}
}
