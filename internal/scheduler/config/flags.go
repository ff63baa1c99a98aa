package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	componentoptions "k8s.io/component-base/config/options"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
)

// ApplyFlags lets those of kube-scheduler's flags that were given override the configuration.
// kube-scheduler itself ignores --kubeconfig and its like when there is a file.
func (c *Configuration) ApplyFlags(given *pflag.FlagSet) error {
	bound := pflag.NewFlagSet("", pflag.ContinueOnError)
	componentoptions.BindLeaderElectionFlags(&c.LeaderElection, bound)
	connection := &c.ClientConnection
	bound.StringVar(&connection.Kubeconfig, "kubeconfig", connection.Kubeconfig, "")
	bound.StringVar(&connection.ContentType, "kube-api-content-type", connection.ContentType, "")
	bound.Float32Var(&connection.QPS, "kube-api-qps", connection.QPS, "")
	bound.Int32Var(&connection.Burst, "kube-api-burst", connection.Burst, "")
	bound.BoolVar(&c.EnableProfiling, "profiling", c.EnableProfiling, "")
	bound.BoolVar(&c.EnableContentionProfiling, "contention-profiling", c.EnableContentionProfiling, "")
	var err error
	bound.VisitAll(func(flag *pflag.Flag) {
		if given.Changed(flag.Name) {
			err = errors.Join(err, flag.Value.Set(given.Lookup(flag.Name).Value.String()))
		}
	})
	return err
}

// HandOver points kube-scheduler's --config flag at the configuration. kube-scheduler
// takes only a path, and our file system is read-only, so the path is that of a pipe.
func (c *Configuration) HandOver(flags *pflag.FlagSet) error {
	data, err := c.encode()
	if err != nil {
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	handedOver = r
	go func() {
		// If this fails, kube-scheduler reports the configuration as cut short.
		_, _ = w.Write(data)
		_ = w.Close()
	}()
	return flags.Set("config", fmt.Sprintf("/dev/fd/%d", handedOver.Fd()))
}

// handedOver keeps the garbage collector from closing the pipe.
var handedOver *os.File

// encode serializes the effective configuration, but with the profiles as they were written.
// Defaulting the profiles a second time would log each default plugin as overridden.
func (c *Configuration) encode() ([]byte, error) {
	data, err := runtime.Encode(scheme.Codecs.LegacyCodec(schedulerv1.SchemeGroupVersion), c.KubeSchedulerConfiguration)
	if err != nil {
		return nil, err
	}
	var effective, written map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(data, &effective), json.Unmarshal(c.written, &written)); err != nil {
		return nil, err
	}
	effective["profiles"] = written["profiles"]
	return json.Marshal(effective)
}
