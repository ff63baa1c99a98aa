package factories

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"sigs.k8s.io/scheduler-plugins/pkg/capacityscheduling"
	"sigs.k8s.io/scheduler-plugins/pkg/coscheduling"
	"sigs.k8s.io/scheduler-plugins/pkg/networkaware/networkoverhead"
	"sigs.k8s.io/scheduler-plugins/pkg/networkaware/topologicalsort"
	networkutil "sigs.k8s.io/scheduler-plugins/pkg/networkaware/util"
	"sigs.k8s.io/scheduler-plugins/pkg/nodemetadata"
	"sigs.k8s.io/scheduler-plugins/pkg/noderesources"
	"sigs.k8s.io/scheduler-plugins/pkg/podstate"
	"sigs.k8s.io/scheduler-plugins/pkg/preemptiontoleration"
	"sigs.k8s.io/scheduler-plugins/pkg/qos"
	"sigs.k8s.io/scheduler-plugins/pkg/sysched"
	"sigs.k8s.io/scheduler-plugins/pkg/trimaran/loadvariationriskbalancing"
	"sigs.k8s.io/scheduler-plugins/pkg/trimaran/lowriskovercommitment"
	"sigs.k8s.io/scheduler-plugins/pkg/trimaran/targetloadpacking"

	"github.com/super-scheduling/super-scheduling/internal/schedulerplugins"
)

// The other binaries know the plugins only from their descriptions, so an upgrade of the module must not outdate those.
func TestTheDescriptionsMatchThePlugins(t *testing.T) {
	got := map[string]schedulerplugins.Plugin{}
	var rejecting []string
	for _, plugin := range []fwk.Plugin{
		&capacityscheduling.CapacityScheduling{}, &coscheduling.Coscheduling{}, &loadvariationriskbalancing.LoadVariationRiskBalancing{},
		&lowriskovercommitment.LowRiskOverCommitment{}, &networkoverhead.NetworkOverhead{}, &nodemetadata.NodeMetadata{},
		&noderesources.Allocatable{}, &podstate.PodState{}, &preemptiontoleration.PreemptionToleration{}, &qos.Sort{},
		&sysched.SySched{}, &targetloadpacking.TargetLoadPacking{}, &topologicalsort.TopologicalSort{},
	} {
		_, sorts := plugin.(fwk.QueueSortPlugin)
		_, scores := plugin.(fwk.ScorePlugin)
		_, postFilters := plugin.(fwk.PostFilterPlugin)
		// Coscheduling's PostFilter only rejects the rest of a group.
		got[plugin.Name()] = schedulerplugins.Plugin{Sorts: sorts, Scores: scores, Preempts: postFilters && plugin.Name() != coscheduling.Name}
		_, preFilters := plugin.(fwk.PreFilterPlugin)
		_, filters := plugin.(fwk.FilterPlugin)
		if preFilters || filters {
			rejecting = append(rejecting, plugin.Name())
		}
	}
	if diff := cmp.Diff(schedulerplugins.Plugins, got, cmpopts.IgnoreFields(schedulerplugins.Plugin{}, "Watches")); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(Registry()))); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{schedulerplugins.CapacityScheduling, schedulerplugins.Coscheduling, schedulerplugins.NetworkOverhead}, rejecting); diff != "" {
		t.Errorf("simulations must account for each plugin that can reject a pod:\n%s", diff)
	}
}

func TestTheAppGroupLabelIsUpstreams(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{schedulerplugins.AppGroupLabel: "shop"}}}
	if got := networkutil.GetPodAppGroupLabel(pod); got != "shop" {
		t.Errorf("upstream finds the AppGroup %q, want shop", got)
	}
}
