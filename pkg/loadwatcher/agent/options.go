package agent

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/version/verflag"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
)

// Options are the agent's flags.
type Options struct {
	Kubeconfig, Namespace, NodeName, ProcRoot string
	Interval                                  time.Duration
	// PodName and PodUID are those of the agent's own pod, if it has one.
	PodName, PodUID string

	BindAddress       net.IP
	SecurePort        uint16
	CertFile, KeyFile string
	Logging           *logsapi.LoggingConfiguration
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	return &Options{
		Namespace: command.DefaultNamespace, ProcRoot: "/proc", Interval: 15 * time.Second,
		BindAddress: net.IPv4zero, SecurePort: 10263, Logging: logsapi.NewLoggingConfiguration(),
	}
}

// AddFlags adds the flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "Path to a kubeconfig. In a pod, omit it to use the service account.")
	flags.StringVar(&o.Namespace, "namespace", o.Namespace, "The namespace of the Lease that holds the report.")
	flags.StringVar(&o.NodeName, "node-name", "", "The name of this node. Required.")
	flags.StringVar(&o.ProcRoot, "proc-root", o.ProcRoot, "Where the node's proc file system is.")
	flags.DurationVar(&o.Interval, "interval", o.Interval, "How often to report.")
	flags.StringVar(&o.PodName, "pod-name", "", "With --pod-uid, the agent's own pod. The report is deleted with it.")
	flags.StringVar(&o.PodUID, "pod-uid", "", "See --pod-name.")
	flags.IPVar(&o.BindAddress, "bind-address", o.BindAddress, "The address to serve on.")
	flags.Uint16Var(&o.SecurePort, "secure-port", o.SecurePort, "The port of /healthz, /readyz and /metrics. 0 turns serving off.")
	flags.StringVar(&o.CertFile, "tls-cert-file", "", "The serving certificate. Without it, a self-signed one is made.")
	flags.StringVar(&o.KeyFile, "tls-private-key-file", "", "The key of --tls-cert-file.")
	logsapi.AddFlags(o.Logging, flags)
	verflag.AddFlags(flags)
}

func (o *Options) validate() error {
	switch problems := validation.IsDNS1123Subdomain(sample.LeaseName(o.NodeName)); {
	case o.NodeName == "":
		return errors.New("--node-name is required: in a pod, take it from spec.nodeName")
	case len(problems) > 0:
		return fmt.Errorf("--node-name: %q cannot name a Lease: %s", sample.LeaseName(o.NodeName), strings.Join(problems, "; "))
	case o.Interval < time.Second:
		return errors.New("--interval must be at least 1s")
	case (o.PodName == "") != (o.PodUID == ""):
		return errors.New("give both --pod-name and --pod-uid, or neither")
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("give both --tls-cert-file and --tls-private-key-file, or neither")
	}
	return nil
}
