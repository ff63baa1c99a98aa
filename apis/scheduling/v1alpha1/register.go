package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group of our custom resources.
const GroupName = "scheduling.sigs.k8s.io"

var (
	// SchemeGroupVersion is the group and version of this package's types.
	SchemeGroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}
	// PolicyResource is the resource under which the API server serves TopologySchedulingPolicy.
	PolicyResource = SchemeGroupVersion.WithResource("topologyschedulingpolicies")
	// ClusterPolicyResource is the resource under which it serves ClusterTopologySchedulingPolicy.
	ClusterPolicyResource = SchemeGroupVersion.WithResource("clustertopologyschedulingpolicies")
	// EvacuationResource is the resource under which it serves TopologyEvacuation.
	EvacuationResource = SchemeGroupVersion.WithResource("topologyevacuations")
	// SchedulerResource is the resource under which it serves Scheduler.
	SchedulerResource = SchemeGroupVersion.WithResource("schedulers")

	schemeBuilder = runtime.NewSchemeBuilder(addKnownTypes)
	// AddToScheme registers this package's types.
	AddToScheme = schemeBuilder.AddToScheme
)

// Resource qualifies a resource name with our group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

func addKnownTypes(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &TopologySchedulingPolicy{}, &TopologySchedulingPolicyList{}, &Scheduler{}, &SchedulerList{},
		&ClusterTopologySchedulingPolicy{}, &ClusterTopologySchedulingPolicyList{}, &TopologyEvacuation{}, &TopologyEvacuationList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
