package job

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

// plugins are those that a Job names, with their arguments.
type plugins struct {
	env, svc, ssh bool

	publishNotReady, noNetworkPolicy bool
	sshDirectory                     string
}

func pluginsOf(job *volcano.Job) (p plugins, errs field.ErrorList) {
	for _, name := range slices.Sorted(maps.Keys(job.Spec.Plugins)) {
		at, flags := field.NewPath("spec", "plugins"), flag.NewFlagSet(name, flag.ContinueOnError)
		flags.SetOutput(io.Discard)
		switch name {
		case "env":
			p.env = true
		case "svc":
			p.svc, errs = true, append(errs, validateHosts(job)...)
			flags.BoolVar(&p.publishNotReady, "publish-not-ready-addresses", false, "")
			flags.BoolVar(&p.noNetworkPolicy, "disable-network-policy", false, "")
		case "ssh":
			p.ssh = true
			flags.StringVar(&p.sshDirectory, "ssh-key-file-path", "/root/.ssh", "")
		default:
			errs = append(errs, field.NotSupported(at, name, []string{"env", "ssh", "svc"}))
			continue
		}
		err := flags.Parse(job.Spec.Plugins[name])
		switch {
		case err != nil:
		case flags.NArg() > 0:
			err = fmt.Errorf("%q is not a flag", flags.Arg(0))
		case name == "ssh" && !path.IsAbs(p.sshDirectory):
			err = fmt.Errorf("--ssh-key-file-path must be absolute, and is %q", p.sshDirectory)
		}
		if err != nil {
			errs = append(errs, field.Invalid(at.Child(name), field.OmitValueType{}, err.Error()))
		}
	}
	return p, errs
}

// configurePod adds the plugins' environment variables and volumes to a pod.
func (p plugins) configurePod(job *volcano.Job, pod *corev1.Pod, index int) {
	var variables []corev1.EnvVar
	if p.env {
		variables = []corev1.EnvVar{{Name: "VC_TASK_INDEX", Value: strconv.Itoa(index)}, {Name: "VK_TASK_INDEX", Value: strconv.Itoa(index)}}
	}
	if p.svc {
		variables = append(variables, mountHosts(job, pod)...)
	}
	if p.ssh {
		mountKeys(job, pod, path.Clean(p.sshDirectory))
	}
	// Our variables come first, so that the container's own can refer to them.
	eachContainer(&pod.Spec, func(c *corev1.Container) { c.Env = slices.Concat(variables, c.Env) })
}
