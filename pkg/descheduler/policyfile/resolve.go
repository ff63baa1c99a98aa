package policyfile

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/descheduler/pkg/api"
	"sigs.k8s.io/descheduler/pkg/api/v1alpha2"
	"sigs.k8s.io/descheduler/pkg/framework/pluginregistry"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor"
	"sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingnodetaints"
	frameworktypes "sigs.k8s.io/descheduler/pkg/framework/types"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// resolve checks a policy and returns the form that upstream's framework runs.
func resolve(p *policy, registry pluginregistry.Registry) (*api.DeschedulerPolicy, error) {
	resolved := &api.DeschedulerPolicy{}
	if err := v1alpha2.Convert_v1alpha2_DeschedulerPolicy_To_api_DeschedulerPolicy(&p.DeschedulerPolicy, resolved, nil); err != nil {
		return nil, err
	}
	if p.NodeSelector != nil {
		if _, err := labels.Parse(*p.NodeSelector); err != nil {
			return nil, fmt.Errorf("nodeSelector: %w", err)
		}
	}
	if p.GracePeriodSeconds != nil && *p.GracePeriodSeconds < 0 {
		return nil, errors.New("gracePeriodSeconds: must not be negative")
	}
	if err := checkMetrics(resolved); err != nil {
		return nil, fmt.Errorf("metricsProviders: %w", err)
	}
	for _, written := range p.Profiles {
		profile, err := resolveProfile(written, registry)
		if err != nil {
			return nil, fmt.Errorf("profile %s: %w", written.Name, err)
		}
		resolved.Profiles = append(resolved.Profiles, profile)
	}
	return resolved, nil
}

func resolveProfile(written profile, registry pluginregistry.Registry) (api.DeschedulerProfile, error) {
	profile, points := api.DeschedulerProfile{Name: written.Name}, written.Plugins
	// As upstream, DefaultEvictor always filters.
	evictor := pluginSet{Enabled: []string{defaultevictor.PluginName}}
	var errs [6]error
	_, errs[0] = enabledAt[neverImplemented]("presort", registry, points.PreSort)
	_, errs[1] = enabledAt[neverImplemented]("sort", registry, points.Sort)
	profile.Plugins.Deschedule, errs[2] = enabledAt[frameworktypes.DeschedulePlugin]("deschedule", registry, points.Deschedule)
	profile.Plugins.Balance, errs[3] = enabledAt[frameworktypes.BalancePlugin]("balance", registry, points.Balance)
	profile.Plugins.Filter, errs[4] = enabledAt[frameworktypes.EvictorPlugin]("filter", registry, evictor, points.Filter)
	profile.Plugins.PreEvictionFilter, errs[5] = enabledAt[frameworktypes.EvictorPlugin]("preevictionfilter", registry,
		evictor, points.PreEvictionFilter, points.PreEvictionFilterAsDocumented)
	if err := errors.Join(errs[:]...); err != nil {
		return profile, err
	}

	// A plugin that is enabled without a pluginConfig gets its defaults.
	configs := map[string]pluginConfig{}
	for _, config := range written.PluginConfig {
		if _, repeated := configs[config.Name]; repeated {
			return profile, fmt.Errorf("pluginConfig: %s is there twice: keep one", config.Name)
		}
		configs[config.Name] = config
	}
	for _, name := range slices.Concat(profile.Plugins.Deschedule.Enabled, profile.Plugins.Balance.Enabled, evictor.Enabled) {
		configs[name] = pluginConfig{Name: name, Args: configs[name].Args}
	}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		config, err := resolveArgs(configs[name], registry)
		if err != nil {
			return profile, err
		}
		profile.PluginConfigs = append(profile.PluginConfigs, config)
	}
	return profile, nil
}

// neverImplemented stands for the extension points that the format has, but no plugin.
type neverImplemented interface{ neverImplemented() }

// enabledAt returns the plugins of an extension point, each once. As upstream, a disabled list has no effect.
func enabledAt[Point any](point string, registry pluginregistry.Registry, sets ...pluginSet) (api.PluginSet, error) {
	var enabled api.PluginSet
	for _, set := range sets {
		for _, name := range slices.Concat(set.Enabled, set.Disabled) {
			if _, known := registry[name]; !known {
				return enabled, fmt.Errorf("plugins.%s: %w", point, unknownPlugin(name, registry))
			}
		}
		for _, name := range set.Enabled {
			if _, fits := registry[name].PluginType.(Point); !fits {
				return enabled, fmt.Errorf("plugins.%s: %s does not run there: enable it at %s", point, name, pointOf(registry[name]))
			}
			if !slices.Contains(enabled.Enabled, name) {
				enabled.Enabled = append(enabled.Enabled, name)
			}
		}
	}
	return enabled, nil
}

func pointOf(plugin pluginregistry.PluginUtilities) string {
	switch plugin.PluginType.(type) {
	case frameworktypes.BalancePlugin:
		return "balance"
	case frameworktypes.DeschedulePlugin:
		return "deschedule"
	}
	return "filter"
}

func unknownPlugin(name string, registry pluginregistry.Registry) error {
	nearest := slices.MinFunc(slices.Sorted(maps.Keys(registry)), func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
	return fmt.Errorf("there is no plugin %q; the nearest name is %s", name, nearest)
}

// resolveArgs defaults before it validates. Upstream does the reverse.
func resolveArgs(config pluginConfig, registry pluginregistry.Registry) (api.PluginConfig, error) {
	plugin, known := registry[config.Name]
	if !known {
		return api.PluginConfig{}, fmt.Errorf("pluginConfig: %w", unknownPlugin(config.Name, registry))
	}
	args := plugin.PluginArgInstance.DeepCopyObject()
	var err error
	if len(config.Args) > 0 {
		err = unmarshal(config.Args, args)
	}
	if err == nil {
		plugin.PluginArgDefaulter(args)
		err = plugin.PluginArgValidator(args)
	}
	if err != nil {
		return api.PluginConfig{}, fmt.Errorf("the arguments of %s: %w", config.Name, err)
	}
	// RemovePodsViolatingNodeTaints would empty a hot node, so it must ignore the load taint.
	// This comes after validation, which rejects excludedTaints beside includedTaints.
	if taints, ok := args.(*removepodsviolatingnodetaints.RemovePodsViolatingNodeTaintsArgs); ok {
		taints.ExcludedTaints = append(taints.ExcludedTaints, v1alpha1.LoadTaint)
	}
	return api.PluginConfig{Name: config.Name, Args: args}, nil
}

func checkMetrics(p *api.DeschedulerPolicy) error {
	seen := map[api.MetricsSource]bool{api.KubernetesMetrics: p.MetricsCollector != nil && p.MetricsCollector.Enabled}
	for _, provider := range p.MetricsProviders {
		if seen[provider.Source] {
			return fmt.Errorf("the source %s is there twice, or beside metricsCollector: keep one", provider.Source)
		}
		seen[provider.Source] = true
		switch prometheus := provider.Prometheus; {
		case provider.Source == api.KubernetesMetrics:
		case provider.Source != api.PrometheusMetrics:
			return fmt.Errorf("there is no source %q: write %s or %s", provider.Source, api.KubernetesMetrics, api.PrometheusMetrics)
		case prometheus == nil || !isURL(prometheus.URL):
			return errors.New("prometheus.url must be an http or https URL")
		case prometheus.AuthToken != nil:
			if secret := prometheus.AuthToken.SecretReference; secret == nil || secret.Namespace == "" || secret.Name == "" {
				return errors.New("prometheus.authToken.secretReference needs a namespace and a name")
			}
		}
	}
	return nil
}

func isURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}
