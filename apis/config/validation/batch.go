package validation

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/super-scheduling/super-scheduling/apis/config"
)

// ValidateGangArgs checks the arguments of the Gang plugin.
func ValidateGangArgs(path *field.Path, args *config.GangArgs) error {
	if args.ScheduleTimeoutSeconds < 1 {
		return field.Invalid(path.Child("scheduleTimeoutSeconds"), args.ScheduleTimeoutSeconds, "must be 1 or more")
	}
	return nil
}

// ValidateNPUTopologyArgs checks the arguments of the NPUTopology plugin.
func ValidateNPUTopologyArgs(path *field.Path, args *config.NPUTopologyArgs) error {
	var errs field.ErrorList
	if !corehelper.IsExtendedResourceName(corev1.ResourceName(args.ResourceName)) {
		errs = append(errs, field.Invalid(path.Child("resourceName"), args.ResourceName, "must be an extended resource, such as huawei.com/Ascend910"))
	}
	if args.DeviceInfoNamespace != "" && len(validation.IsDNS1123Label(args.DeviceInfoNamespace)) > 0 {
		errs = append(errs, field.Invalid(path.Child("deviceInfoNamespace"), args.DeviceInfoNamespace, "must be a namespace, or empty"))
	}
	return errs.ToAggregate()
}
