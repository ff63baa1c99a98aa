// Package scheme teaches kube-scheduler our plugins' arguments. Import it for that side effect.
package scheme

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	schedulerscheme "k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	schedulerv1 "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"

	"github.com/super-scheduling/super-scheduling/apis/config"
	configv1 "github.com/super-scheduling/super-scheduling/apis/config/v1"
)

func init() {
	// kube-scheduler decodes arguments with one scheme, and defaults and converts them with another.
	for _, scheme := range []*runtime.Scheme{schedulerscheme.Scheme, schedulerv1.GetPluginArgConversionScheme()} {
		utilruntime.Must(config.AddToScheme(scheme))
		utilruntime.Must(configv1.AddToScheme(scheme))
	}
}
