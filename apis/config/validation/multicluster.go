package validation

import (
	"maps"
	"slices"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/super-scheduling/super-scheduling/apis/config"
)

// MaxMembers bounds the member clusters of a profile. Each costs three watches and a copy of its pods.
const MaxMembers = 256

var hostFilters = []string{names.InterPodAffinity, names.NodePorts, names.PodTopologySpread}

// ValidateMultiClusterSchedulingArgs checks the arguments of the MultiClusterScheduling plugin. It opens no kubeconfig.
func ValidateMultiClusterSchedulingArgs(path *field.Path, args *config.MultiClusterSchedulingArgs) error {
	errs := metavalidation.ValidateLabelName(args.ClusterLabel, path.Child("clusterLabel"))
	members, named := path.Child("clusterConfiguration"), sets.New[string]()
	switch count := len(args.ClusterConfiguration); {
	case count == 0:
		errs = append(errs, field.Required(members, "list the member clusters, or do not enable the plugin"))
	case count > MaxMembers:
		return field.TooMany(members, count, MaxMembers)
	}
	for _, key := range slices.Sorted(maps.Keys(args.ClusterConfiguration)) {
		member, path := args.ClusterConfiguration[key], members.Key(key)
		if key == "" || len(validation.IsValidLabelValue(key)) > 0 {
			errs = append(errs, field.Invalid(members, key, "a key must be the value of clusterLabel on the member's virtual nodes"))
		} else if len(validation.IsValidLabelValue(member.Name)) > 0 {
			errs = append(errs, field.Invalid(path.Child("name"), member.Name, "must be at most 63 letters, digits, '-', '_' or '.'"))
		}
		if named.Has(member.Name) {
			errs = append(errs, field.Duplicate(path.Child("name"), member.Name))
		}
		named.Insert(member.Name)
		if member.KubeConfig == "" {
			errs = append(errs, field.Required(path.Child("kubeConfig"), "the path of the member's kubeconfig"))
		}
		if member.KubeMaster != "" && !isServerAddress(member.KubeMaster) {
			errs = append(errs, field.Invalid(path.Child("kubeMaster"), field.OmitValueType{}, "must be an API server's address, such as https://api.example.com:6443"))
		}
	}
	for i, name := range args.HostFilters {
		if !slices.Contains(hostFilters, name) {
			errs = append(errs, field.NotSupported(path.Child("hostFilters").Index(i), name, hostFilters))
		}
	}
	return errs.ToAggregate()
}
