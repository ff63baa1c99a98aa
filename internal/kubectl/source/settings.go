package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/descheduler/pkg/api"

	schedulerconfig "github.com/super-scheduling/super-scheduling/internal/scheduler/config"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/plugins/topologypolicy"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/policyfile"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// Settings are those of the scheduler and the descheduler.
type Settings struct {
	// Scheduler is nil if it is not known. Kubernetes' default filters then apply.
	Scheduler   *schedulerconfig.Configuration
	Descheduler *api.DeschedulerPolicy
	// Routing is empty if it is not known.
	Routing placement.RoutingMethod
	// deschedulerLease is the default name of the descheduler's lease.
	deschedulerLease string
	// Assumed is set if no descheduler policy was found, and Descheduler is the default.
	Assumed bool
}

// Settings reads the files that the flags name. It takes the rest from the descheduler's ConfigMap, where our charts put both.
func (s *Source) Settings(ctx context.Context) (_ *Settings, err error) {
	if s.settings != nil {
		return s.settings, nil
	}
	settings := &Settings{}
	if s.SchedulerConfig != "" {
		settings.Scheduler, err = schedulerconfig.Load(s.SchedulerConfig)
		if err != nil {
			return nil, err
		}
	}
	if s.DeschedulerPolicy != "" {
		settings.Descheduler, err = policyfile.Load(s.DeschedulerPolicy, plugins.Registry())
		if err != nil {
			return nil, err
		}
	}
	if err := s.fillFromCluster(ctx, settings); err != nil {
		return nil, err
	}
	settings.Assumed = settings.Descheduler == nil
	if settings.Assumed {
		settings.Descheduler, err = policyfile.Only(topologypolicy.Name, plugins.Registry())
	}
	s.settings = settings
	return settings, err
}

func (s *Source) fillFromCluster(ctx context.Context, settings *Settings) error {
	list, err := s.Kube.CoreV1().ConfigMaps(s.InstallNamespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=descheduler"})
	if apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the descheduler's settings: %w", err)
	}
	for _, installed := range list.Items {
		var err error
		settings.Routing, settings.deschedulerLease = cmp.Or(settings.Routing, placement.RoutingMethod(installed.Data["routing-method"])), installed.Name
		if text := installed.Data["policy.yaml"]; text != "" && settings.Descheduler == nil {
			settings.Descheduler, err = policyfile.Parse(strings.NewReader(text), plugins.Registry())
		}
		if text := installed.Data["scheduler-config.yaml"]; text != "" && settings.Scheduler == nil && err == nil {
			var scheduler *schedulerconfig.Configuration
			scheduler, err = schedulerconfig.Parse(strings.NewReader(text))
			if err == nil {
				settings.Scheduler = scheduler
			}
		}
		if err != nil {
			s.Note("ConfigMap %s/%s is ignored, perhaps because it is from a later release: %v", installed.Namespace, installed.Name, err)
		}
	}
	return nil
}

// Profile returns the descheduler's first profile that enables a plugin, or nil.
func (s *Settings) Profile(plugin string) *api.DeschedulerProfile {
	for i, profile := range s.Descheduler.Profiles {
		if slices.Contains(profile.Plugins.Balance.Enabled, plugin) || slices.Contains(profile.Plugins.Deschedule.Enabled, plugin) {
			return &s.Descheduler.Profiles[i]
		}
	}
	return nil
}

// ArgsOf returns a profile's arguments of some type, or nil. The profile may be nil.
func ArgsOf[T runtime.Object](profile *api.DeschedulerProfile) (args T) {
	if profile != nil {
		for _, config := range profile.PluginConfigs {
			if args, ok := config.Args.(T); ok {
				return args
			}
		}
	}
	return args
}
