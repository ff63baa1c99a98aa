// Package validation checks our scheduler plugins' arguments.
package validation

import (
	"net/url"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/super-scheduling/super-scheduling/apis/config"
)

// ValidateTopologySchedulingArgs checks the arguments of the TopologyScheduling plugin.
func ValidateTopologySchedulingArgs(path *field.Path, args *config.TopologySchedulingArgs) error {
	var errs field.ErrorList
	if args.KubeConfigPath != "" {
		if _, err := os.Stat(args.KubeConfigPath); err != nil {
			errs = append(errs, field.Invalid(path.Child("kubeConfigPath"), args.KubeConfigPath,
				err.Error()+"; correct it, or omit it to use the scheduler's own connection"))
		}
	}
	if args.KubeMaster != "" && !isServerAddress(args.KubeMaster) {
		errs = append(errs, field.Invalid(path.Child("kubeMaster"), args.KubeMaster,
			"must be an API server's address, such as https://api.example.com:6443"))
	}
	return errs.ToAggregate()
}

// isServerAddress accepts what client-go does: an HTTP URL, or a host with an optional port.
func isServerAddress(address string) bool {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
}
