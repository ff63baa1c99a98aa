// Package schedulerplugins describes the plugins of kubernetes-sigs/scheduler-plugins, and lets a scheduler
// configuration have their arguments. It links none of them: package factories does, for the scheduler alone.
package schedulerplugins

// The names of the plugins that other packages treat specially.
const (
	CapacityScheduling = "CapacityScheduling"
	Coscheduling       = "Coscheduling"
	NetworkOverhead    = "NetworkOverhead"
)

// Plugin says what one plugin does and needs.
type Plugin struct {
	// Sorts, Preempts and Scores tell whether it orders the queue, evicts pods at postFilter, and ranks nodes.
	Sorts, Preempts, Scores bool
	// Watches are the resources that it watches beyond kube-scheduler's own, written as for `kubectl auth can-i`.
	Watches []string
}

const appGroups = "appgroups.appgroup.diktyo.x-k8s.io"

// Plugins are those that our scheduler has, by name.
var Plugins = map[string]Plugin{
	CapacityScheduling:           {Preempts: true, Watches: []string{"elasticquotas.scheduling.x-k8s.io"}},
	Coscheduling:                 {Sorts: true, Watches: []string{"podgroups.scheduling.x-k8s.io"}},
	"LoadVariationRiskBalancing": {Scores: true},
	"LowRiskOverCommitment":      {Scores: true},
	NetworkOverhead:              {Scores: true, Watches: []string{appGroups, "networktopologies.networktopology.diktyo.x-k8s.io"}},
	"NodeMetadata":               {Scores: true},
	"NodeResourcesAllocatable":   {Scores: true},
	"PodState":                   {Scores: true},
	"PreemptionToleration":       {Preempts: true, Watches: []string{"priorityclasses.scheduling.k8s.io"}},
	"QOSSort":                    {Sorts: true},
	"SySched":                    {Scores: true, Watches: []string{"seccompprofiles.security-profiles-operator.x-k8s.io"}},
	"TargetLoadPacking":          {Scores: true},
	"TopologicalSort":            {Sorts: true, Watches: []string{appGroups}},
}

// Missing are the plugins that upstream's scheduler has and ours lacks. docs/tasks/from-scheduler-plugins.md says why.
var Missing = []string{"NodeResourceTopologyMatch", "Peaks"}
