package policyfile

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/descheduler/pkg/api"
)

// oldPolicy is the v1alpha1 format, as of upstream's v0.30.
type oldPolicy struct {
	metav1.TypeMeta `json:",inline"`
	evictorSettings `json:",inline"`

	Strategies                     map[string]strategy `json:"strategies"`
	NodeSelector                   *string             `json:"nodeSelector"`
	MaxNoOfPodsToEvictPerNode      *uint               `json:"maxNoOfPodsToEvictPerNode"`
	MaxNoOfPodsToEvictPerNamespace *uint               `json:"maxNoOfPodsToEvictPerNamespace"`
}

type evictorSettings struct {
	EvictLocalStoragePods   bool `json:"evictLocalStoragePods,omitempty"`
	EvictSystemCriticalPods bool `json:"evictSystemCriticalPods,omitempty"`
	EvictFailedBarePods     bool `json:"evictFailedBarePods,omitempty"`
	EvictDaemonSetPods      bool `json:"evictDaemonSetPods,omitempty"`
	IgnorePvcPods           bool `json:"ignorePvcPods,omitempty"`
}

type strategy struct {
	Enabled bool `json:"enabled"`
	// Weight never had an effect.
	Weight int    `json:"weight"`
	Params params `json:"params"`
}

type params struct {
	// For any strategy.
	Namespaces                 *api.Namespaces       `json:"namespaces"`
	LabelSelector              *metav1.LabelSelector `json:"labelSelector"`
	NodeFit                    bool                  `json:"nodeFit"`
	ThresholdPriority          *int32                `json:"thresholdPriority"`
	ThresholdPriorityClassName string                `json:"thresholdPriorityClassName"`

	// For one or two.
	Utilization            *utilizationParams `json:"nodeResourceUtilizationThresholds"`
	Duplicates             *duplicatesParams  `json:"removeDuplicates"`
	Restarts               *restartsParams    `json:"podsHavingTooManyRestarts"`
	LifeTime               *lifeTimeParams    `json:"podLifeTime"`
	FailedPods             *failedPodsParams  `json:"failedPods"`
	IncludeSoftConstraints bool               `json:"includeSoftConstraints"`
	NodeAffinityType       []string           `json:"nodeAffinityType"`
	taintParams            `json:",inline"`
}

// The following have the same keys in the plugins' arguments.

type utilizationParams struct {
	UseDeviationThresholds bool                   `json:"useDeviationThresholds,omitempty"`
	Thresholds             api.ResourceThresholds `json:"thresholds,omitempty"`
	TargetThresholds       api.ResourceThresholds `json:"targetThresholds,omitempty"`
	NumberOfNodes          int                    `json:"numberOfNodes,omitempty"`
}

type duplicatesParams struct {
	ExcludeOwnerKinds []string `json:"excludeOwnerKinds,omitempty"`
}

type restartsParams struct {
	PodRestartThreshold     int32    `json:"podRestartThreshold,omitempty"`
	IncludingInitContainers bool     `json:"includingInitContainers,omitempty"`
	States                  []string `json:"states,omitempty"`
}

type lifeTimeParams struct {
	MaxPodLifeTimeSeconds *uint    `json:"maxPodLifeTimeSeconds,omitempty"`
	States                []string `json:"states,omitempty"`
	// PodStatusPhases is the exception: it joins States.
	PodStatusPhases []string `json:"podStatusPhases,omitempty"`
}

type failedPodsParams struct {
	ExcludeOwnerKinds       []string `json:"excludeOwnerKinds,omitempty"`
	MinPodLifetimeSeconds   *uint    `json:"minPodLifetimeSeconds,omitempty"`
	Reasons                 []string `json:"reasons,omitempty"`
	ExitCodes               []int32  `json:"exitCodes,omitempty"`
	IncludingInitContainers bool     `json:"includingInitContainers,omitempty"`
}

type taintParams struct {
	IncludePreferNoSchedule bool     `json:"includePreferNoSchedule,omitempty"`
	ExcludedTaints          []string `json:"excludedTaints,omitempty"`
	IncludedTaints          []string `json:"includedTaints,omitempty"`
}
