package localcluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is a running binary.
type Process struct {
	name     string
	log      string
	cmd      *exec.Cmd
	exited   chan struct{}
	expected atomic.Bool // that it exits
}

// Run starts a binary, named by its path under bin/. Stop ends it at the latest.
func (c *Cluster) Run(binary string, args ...string) (*Process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	path, log, err := c.prepare(binary)
	if err != nil {
		return nil, err
	}
	p := &Process{name: filepath.Base(binary), log: log.Name(), cmd: exec.Command(path, args...), exited: make(chan struct{})} //nolint:noctx // Stop ends it.
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// kwok would otherwise read the user's own configuration.
	p.cmd.Env = append(os.Environ(), "KWOK_WORKDIR="+c.Dir)
	// In a group of its own it gets no Ctrl-C, and we stop it in order.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState has the result.
		close(p.exited)
	}()
	c.processes = append(c.processes, p)
	return p, nil
}

func (c *Cluster) started() []*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.processes)
}

// prepare returns the path by which to start a binary, and a file for its output.
// Kubernetes' own binaries come from $KUBERNETES_BIN_DIR if that is set.
func (c *Cluster) prepare(binary string) (string, *os.File, error) {
	path := filepath.Join(c.root, "bin", binary)
	if dir := os.Getenv("KUBERNETES_BIN_DIR"); dir != "" && strings.HasPrefix(binary, "tools/kube") {
		path = filepath.Join(dir, filepath.Base(binary))
	}
	if _, err := os.Stat(path); err != nil {
		return "", nil, fmt.Errorf("%w: run `make build tools`", err)
	}
	log, err := os.CreateTemp(c.Dir, filepath.Base(binary)+"-*.log")
	if err != nil {
		return "", nil, err
	}
	c.logs = append(c.logs, log)
	path, err = tether(path, strings.TrimSuffix(log.Name(), ".log"))
	return path, log, err
}

// Stop asks the process to end, and kills it if it does not.
func (p *Process) Stop() {
	p.expected.Store(true)
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended.
	select {
	case <-p.exited:
	case <-time.After(10 * time.Second):
		p.Kill()
	}
}

// Kill ends the process at once.
func (p *Process) Kill() {
	p.expected.Store(true)
	_ = p.cmd.Process.Kill() // It may have ended.
	<-p.exited
}

// Wait returns the exit code of a process that is expected to end by itself.
func (p *Process) Wait(timeout time.Duration) (int, error) {
	p.expected.Store(true)
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(timeout):
		p.Kill()
		return 0, fmt.Errorf("%s still ran after %s:\n%s", p.name, timeout, tail(p.log))
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Ended returns a channel that is closed when the process has ended, which then counts as expected.
func (p *Process) Ended() <-chan struct{} {
	p.expected.Store(true)
	return p.exited
}

// Pid returns the id of the process.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output returns all that the process has printed.
func (p *Process) Output() string { return read(p.log) }

// Failure reports the processes that ended when nobody expected it.
func (c *Cluster) Failure() error {
	var errs []error
	for _, p := range c.started() {
		select {
		case <-p.exited:
			if !p.expected.Load() {
				errs = append(errs, fmt.Errorf("%s ended (%s):\n%s", p.name, p.cmd.ProcessState, tail(p.log)))
			}
		default:
		}
	}
	return errors.Join(errs...)
}

// Logs returns the last lines of each process that has not been stopped.
func (c *Cluster) Logs() string {
	var text strings.Builder
	for _, p := range c.started() {
		if !p.expected.Load() {
			fmt.Fprintf(&text, "--- %s\n%s\n", p.name, tail(p.log))
		}
	}
	return text.String()
}

func read(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func tail(path string) string {
	lines := strings.Split(strings.TrimSpace(read(path)), "\n")
	return strings.Join(lines[max(0, len(lines)-15):], "\n")
}
