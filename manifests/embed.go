// Package manifests gives the binaries the shipped files that they use as defaults.
package manifests

import _ "embed"

// SchedulerConfig is the shipped KubeSchedulerConfiguration.
//
//go:embed topologyscheduling/scheduler-config.yaml
var SchedulerConfig []byte

// PolicyCRD is the CRD of TopologySchedulingPolicy.
//
//go:embed crds/scheduling.sigs.k8s.io_topologyschedulingpolicies.yaml
var PolicyCRD []byte

// ClusterPolicyCRD is the CRD of ClusterTopologySchedulingPolicy.
//
//go:embed crds/scheduling.sigs.k8s.io_clustertopologyschedulingpolicies.yaml
var ClusterPolicyCRD []byte
