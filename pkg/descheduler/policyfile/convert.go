package policyfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/descheduler/pkg/api"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/nodeutilization"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/podlifetime"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removeduplicates"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removefailedpods"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removepodshavingtoomanyrestarts"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingnodeaffinity"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingnodetaints"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingtopologyspreadconstraint"
)

// convert makes a profile of each enabled strategy, in the order of their names.
func (old *oldPolicy) convert(registry pluginregistry.Registry) (*policy, error) {
	p := &policy{Profiles: []profile{}}
	p.TypeMeta, p.NodeSelector = newType, old.NodeSelector
	p.MaxNoOfPodsToEvictPerNode, p.MaxNoOfPodsToEvictPerNamespace = old.MaxNoOfPodsToEvictPerNode, old.MaxNoOfPodsToEvictPerNamespace
	for _, name := range slices.Sorted(maps.Keys(old.Strategies)) {
		plugin, known := registry[name]
		if !known || name == defaultevictor.PluginName {
			return nil, fmt.Errorf("strategies: %w", unknownPlugin(name, registry))
		}
		if !old.Strategies[name].Enabled {
			continue
		}
		configs, err := old.Strategies[name].Params.convert(name, old.evictorSettings)
		if err != nil {
			return nil, fmt.Errorf("strategies.%s.%w", name, err)
		}
		converted := profile{Name: "strategy-" + name, PluginConfig: configs}
		if enabled := (pluginSet{Enabled: []string{name}}); pointOf(plugin) == "balance" {
			converted.Plugins.Balance = enabled
		} else {
			converted.Plugins.Deschedule = enabled
		}
		p.Profiles = append(p.Profiles, converted)
	}
	return p, nil
}

// Pieces of arguments. A plugin's are those of its pieces, merged.
type (
	evictorArgs struct {
		evictorSettings   `json:",inline"`
		NodeFit           bool                  `json:"nodeFit,omitempty"`
		PriorityThreshold priorityThreshold     `json:"priorityThreshold,omitzero"`
		LabelSelector     *metav1.LabelSelector `json:"labelSelector,omitempty"`
	}
	priorityThreshold struct {
		Value *int32 `json:"value,omitempty"`
		Name  string `json:"name,omitempty"`
	}
	scopeArgs struct {
		Namespaces          *api.Namespaces       `json:"namespaces,omitempty"`
		EvictableNamespaces *api.Namespaces       `json:"evictableNamespaces,omitempty"`
		LabelSelector       *metav1.LabelSelector `json:"labelSelector,omitempty"`
	}
	affinityArgs struct {
		NodeAffinityType []string `json:"nodeAffinityType,omitempty"`
	}
	spreadArgs struct {
		Constraints []corev1.UnsatisfiableConstraintAction `json:"constraints,omitempty"`
	}
)

func (p params) convert(name string, settings evictorSettings) ([]pluginConfig, error) {
	evictor := evictorArgs{
		evictorSettings: settings,
		// PodLifeTime never looked at nodeFit.
		NodeFit:           p.NodeFit && name != podlifetime.PluginName,
		PriorityThreshold: priorityThreshold{Value: p.ThresholdPriority, Name: p.ThresholdPriorityClassName},
	}
	utilization := []string{nodeutilization.LowNodeUtilizationPluginName, nodeutilization.HighNodeUtilizationPluginName}
	scope := scopeArgs{Namespaces: p.Namespaces, LabelSelector: p.LabelSelector}
	if slices.Contains(utilization, name) {
		scope.Namespaces, scope.EvictableNamespaces = nil, p.Namespaces
	}
	if slices.Contains(utilization, name) || name == removeduplicates.PluginName {
		// These three have no selector of their own. Their evictor's has the same effect.
		scope.LabelSelector, evictor.LabelSelector = nil, p.LabelSelector
	}
	if p.LifeTime != nil {
		p.LifeTime = &lifeTimeParams{MaxPodLifeTimeSeconds: p.LifeTime.MaxPodLifeTimeSeconds, States: slices.Concat(p.LifeTime.States, p.LifeTime.PodStatusPhases)}
	}
	var spread spreadArgs
	if p.IncludeSoftConstraints {
		spread.Constraints = []corev1.UnsatisfiableConstraintAction{corev1.DoNotSchedule, corev1.ScheduleAnyway}
	}

	args := keysOf(scope)
	for _, piece := range []struct {
		param   string
		keys    map[string]json.RawMessage
		plugins []string
	}{
		{"nodeResourceUtilizationThresholds", keysOf(p.Utilization), utilization},
		{"removeDuplicates", keysOf(p.Duplicates), []string{removeduplicates.PluginName}},
		{"podsHavingTooManyRestarts", keysOf(p.Restarts), []string{removepodshavingtoomanyrestarts.PluginName}},
		{"podLifeTime", keysOf(p.LifeTime), []string{podlifetime.PluginName}},
		{"failedPods", keysOf(p.FailedPods), []string{removefailedpods.PluginName}},
		{"includeSoftConstraints", keysOf(spread), []string{removepodsviolatingtopologyspreadconstraint.PluginName}},
		{"nodeAffinityType", keysOf(affinityArgs{p.NodeAffinityType}), []string{removepodsviolatingnodeaffinity.PluginName}},
		{"includePreferNoSchedule, excludedTaints or includedTaints", keysOf(p.taintParams), []string{removepodsviolatingnodetaints.PluginName}},
	} {
		if len(piece.keys) > 0 && !slices.Contains(piece.plugins, name) {
			return nil, fmt.Errorf("params: %s is only for %s: move or remove it", piece.param, piece.plugins[0])
		}
		maps.Copy(args, piece.keys)
	}
	return []pluginConfig{configOf(defaultevictor.PluginName, keysOf(evictor)), configOf(name, args)}, nil
}

// keysOf returns the keys of a piece that are set. The pieces are plain data, so neither step can fail.
func keysOf[Piece any](piece Piece) map[string]json.RawMessage {
	keys := map[string]json.RawMessage{}
	data, err := json.Marshal(piece)
	utilruntime.Must(errors.Join(err, json.Unmarshal(data, &keys)))
	return keys
}

func configOf(name string, args map[string]json.RawMessage) pluginConfig {
	config := pluginConfig{Name: name}
	if len(args) > 0 {
		var err error
		config.Args, err = json.Marshal(args)
		utilruntime.Must(err)
	}
	return config
}
