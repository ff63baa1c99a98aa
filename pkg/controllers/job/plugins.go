package job

import (
	"errors"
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

// plugins are those that a Job names or implies, with their arguments.
type plugins struct {
	env, svc, ssh bool

	publishNotReady, noNetworkPolicy, hostVariables bool
	sshDirectory, privateKey, publicKey             string

	frameworks []framework
}

// framework is a plugin that tells the pods of a distributed program how to find each other. Each implies svc.
type framework interface {
	addFlags(*flag.FlagSet)
	// validate is called once the flags are parsed.
	validate(*volcano.Job) error
	// configurePod returns the pod's environment variables, and makes any other change itself.
	configurePod(*volcano.Job, *corev1.Pod, replica) []corev1.EnvVar
}

var newFrameworks = map[string]func() framework{
	"mpi": func() framework { return &mpi{} }, "pytorch": func() framework { return &pytorch{} },
	"ray": func() framework { return &ray{} }, "tensorflow": func() framework { return &tensorflow{} },
}

// withImplied returns a Job's plugins, and those that they need.
func withImplied(named map[string][]string) map[string][]string {
	all := map[string][]string{}
	for name := range named {
		if newFrameworks[name] != nil {
			all["svc"] = nil
		}
		if name == "mpi" {
			all["ssh"] = nil
		}
	}
	maps.Copy(all, named)
	return all
}

func pluginsOf(job *volcano.Job) (p plugins, errs field.ErrorList) {
	arguments := withImplied(job.Spec.Plugins)
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		at, flags := field.NewPath("spec", "plugins"), flag.NewFlagSet(name, flag.ContinueOnError)
		flags.SetOutput(io.Discard)
		var added framework
		switch {
		case name == "env":
			p.env = true
		case name == "svc":
			p.svc, errs = true, append(errs, validateHosts(job)...)
			flags.BoolVar(&p.publishNotReady, "publish-not-ready-addresses", false, "")
			flags.BoolVar(&p.noNetworkPolicy, "disable-network-policy", false, "")
			flags.BoolVar(&p.hostVariables, "inject-hosts-env", true, "")
		case name == "ssh":
			p.ssh = true
			flags.StringVar(&p.sshDirectory, "ssh-key-file-path", "/root/.ssh", "")
			flags.StringVar(&p.privateKey, "ssh-private-key", "", "")
			flags.StringVar(&p.publicKey, "ssh-public-key", "", "")
		case newFrameworks[name] != nil:
			added = newFrameworks[name]()
			added.addFlags(flags)
			p.frameworks = append(p.frameworks, added)
		default:
			errs = append(errs, field.NotSupported(at, name, append([]string{"env", "ssh", "svc"}, slices.Sorted(maps.Keys(newFrameworks))...)))
			continue
		}
		err := flags.Parse(arguments[name])
		switch {
		case err != nil:
		case flags.NArg() > 0:
			err = fmt.Errorf("%.63q is not a flag", flags.Arg(0))
		case name == "ssh" && !path.IsAbs(p.sshDirectory):
			err = fmt.Errorf("--ssh-key-file-path must be absolute, and is %q", p.sshDirectory)
		case added != nil:
			err = added.validate(job)
		}
		if err != nil {
			errs = append(errs, field.Invalid(at.Child(name), field.OmitValueType{}, err.Error()))
		}
	}
	return p, errs
}

// configurePod adds the plugins' environment variables, volumes, ports and commands to a pod.
func (p plugins) configurePod(job *volcano.Job, pod *corev1.Pod, at replica) {
	var variables []corev1.EnvVar
	if p.env {
		variables = []corev1.EnvVar{{Name: "VC_TASK_INDEX", Value: strconv.Itoa(at.index)}, {Name: "VK_TASK_INDEX", Value: strconv.Itoa(at.index)}}
	}
	if p.svc {
		mountHosts(job, pod)
	}
	if p.hostVariables {
		variables = append(variables, hostVariables(job)...)
	}
	if p.ssh {
		mountKeys(job, pod, path.Clean(p.sshDirectory))
	}
	for _, f := range p.frameworks {
		variables = append(variables, f.configurePod(job, pod, at)...)
	}
	// Our variables come first, so that the container's own can refer to them.
	eachContainer(&pod.Spec, func(c *corev1.Container) { c.Env = slices.Concat(variables, c.Env) })
}

// portFlag defines a flag that takes a TCP port.
func portFlag(flags *flag.FlagSet, port *int32, name string, value int32) {
	*port = value
	flags.Func(name, "", func(text string) error {
		number, err := strconv.ParseUint(text, 10, 16)
		if err != nil || number == 0 {
			return errors.New("must be from 1 to 65535")
		}
		*port = int32(number)
		return nil
	})
}

// declarePort adds a port to one container, unless the pod has it. On the host's network, a second declaration would be a conflict.
func declarePort(pod *corev1.Pod, container int, name string, port int32) {
	for _, c := range pod.Spec.Containers {
		for _, own := range c.Ports {
			if own.ContainerPort == port {
				return
			}
			if own.Name == name {
				name = ""
			}
		}
	}
	c := &pod.Spec.Containers[container]
	c.Ports = append(c.Ports, corev1.ContainerPort{Name: name, ContainerPort: port})
}

// requireTask checks that a flag names one of the Job's tasks.
func requireTask(job *volcano.Job, flagName, task string) error {
	if taskIndex(job, task) < 0 {
		return fmt.Errorf("the Job has no task %q: name one with --%s", task, flagName)
	}
	return nil
}
