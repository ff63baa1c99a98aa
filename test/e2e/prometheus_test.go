package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher"
	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

// serve starts the first of some programs that is installed on a free loopback port, and returns its address.
func (u *user) serve(names []string, args ...string) (string, *os.Process) {
	u.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			continue
		}
		listener, err := new(net.ListenConfig).Listen(interrupted, "tcp", "127.0.0.1:0")
		u.must(err)
		u.must(listener.Close())
		log := &strings.Builder{}
		command := exec.CommandContext(u.Context(), name, append(args, "--web.listen-address="+listener.Addr().String())...)
		command.Stdout, command.Stderr = log, log
		u.must(command.Start())
		u.Cleanup(func() {
			if err := command.Wait(); u.Failed() {
				u.Logf("%s ended with %v:\n%s", name, err, log)
			}
		})
		return listener.Addr().String(), command.Process
	}
	u.Fatalf("%s is not installed. On Debian: apt-get install prometheus prometheus-node-exporter", strings.Join(names, " or "))
	return "", nil
}

// writeProc writes the files of a node with four CPUs that has been up for a while. It is
// 75% busy, has 60% of its memory in use, and waits 40%, 20% and 0% of the time.
func writeProc(dir string, up time.Duration) error {
	ticks, micros := up.Milliseconds()/10, up.Microseconds()
	stat := fmt.Sprintf("cpu  %d 0 0 %d 0 0 0 0 0 0\n", 3*ticks, ticks)
	for cpu := range 4 {
		stat += fmt.Sprintf("cpu%d %d 0 0 %d 0 0 0 0 0 0\n", cpu, ticks*3/4, ticks/4)
	}
	pressure := func(percent int64) string {
		return fmt.Sprintf("some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=0\n", micros*percent/100)
	}
	errs, next := []error{os.MkdirAll(filepath.Join(dir, "pressure"), 0o700)}, filepath.Join(dir, "next")
	for name, text := range map[string]string{
		"loadavg": "24.00 20.00 18.00 1/100 1\n", "stat": stat, "meminfo": "MemTotal: 1000 kB\nMemAvailable: 400 kB\n",
		"pressure/cpu": pressure(40), "pressure/memory": pressure(20), "pressure/io": pressure(0),
	} {
		errs = append(errs, os.WriteFile(next, []byte(text), 0o600), os.Rename(next, filepath.Join(dir, name)))
	}
	return errors.Join(errs...)
}

// TestPrometheus needs no cluster. One node_exporter reads this machine, and one reads files with known figures.
func TestPrometheus(t *testing.T) {
	u, proc, start := &user{T: t}, t.TempDir(), time.Now()
	u.must(writeProc(proc, 0))
	exporter := func(args ...string) (string, *os.Process) {
		return u.serve([]string{"prometheus-node-exporter", "node_exporter"},
			append(args, "--collector.disable-defaults", "--collector.loadavg", "--collector.cpu", "--collector.meminfo", "--collector.pressure")...)
	}
	host, hostExporter := exporter()
	known, _ := exporter("--path.procfs=" + proc)
	config := filepath.Join(t.TempDir(), "prometheus.yaml")
	u.must(os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 1s}
scrape_configs:
- {job_name: by-address, static_configs: [{targets: [%q]}]}
- {job_name: by-name, static_configs: [{targets: [%[2]q], labels: {instance: busy, machine: host}}]}
- {job_name: unknown, static_configs: [{targets: [%[2]q], labels: {instance: "192.0.2.1:9100"}}]}
`, host, known), 0o600))
	address, server := u.serve([]string{"prometheus"}, "--config.file="+config, "--storage.tsdb.path="+t.TempDir())

	nodes := []*corev1.Node{pt.Node("host"), pt.Node("busy"), pt.Node("silent")}
	for _, node := range nodes {
		node.UID = types.UID(node.Name)
	}
	nodes[0].Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	source := func(u *user, config loadwatcher.PrometheusConfig, clock clock.PassiveClock, signals ...sample.Signal) loadwatcher.Source {
		config.URL = "http://" + address
		source, err := loadwatcher.NewPrometheus(config, signals, clock)
		u.must(err)
		return source
	}
	ask := func(u *user, query string) (map[string]loadwatcher.Sample, error) {
		return source(u, loadwatcher.PrometheusConfig{Queries: map[sample.Signal]string{sample.CPU: query}}, clock.RealClock{}, sample.CPU).Samples(interrupted, nodes)
	}
	run := func(name string, do func(*user)) {
		if !t.Run(name, func(t *testing.T) { do(&user{T: t}) }) {
			t.FailNow()
		}
	}

	run("the default queries fit node_exporter, and an unknown instance is left out", func(u *user) {
		want := sample.Values{
			sample.Load1: 6, sample.Load5: 5, sample.Load15: 4.5, sample.CPU: 75, sample.Memory: 60,
			sample.CPUPressure: 40, sample.MemoryPressure: 20, sample.IOPressure: 0,
		}
		all := source(u, loadwatcher.PrometheusConfig{}, clock.RealClock{}, slices.Collect(maps.Keys(want))...)
		u.must(kube.Eventually(interrupted, patience, func() error {
			samples, err := all.Samples(interrupted, nodes)
			if err := errors.Join(err, writeProc(proc, time.Since(start))); err != nil {
				return err
			}
			if diff := cmp.Diff(want, samples["busy"].Values, cmpopts.EquateApprox(0.05, 0)); diff != "" {
				return errors.New(diff)
			}
			// Not every kernel has the pressures.
			if own := samples["host"].Values; len(samples) != 2 || len(own) < 5 || own[sample.Memory] <= 0 || own[sample.Memory] >= 100 {
				return fmt.Errorf("the samples are %v", samples)
			}
			return nil
		}))
	})
	run("another label can name the node", func(u *user) {
		samples, err := source(u, loadwatcher.PrometheusConfig{NodeLabel: "machine"}, clock.RealClock{}, sample.Load5).Samples(interrupted, nodes)
		u.must(err)
		if len(samples) != 1 || samples["host"].Values[sample.Load5] != 5 {
			u.Errorf("the samples are %v", samples)
		}
	})
	run("what is no figure is no sample", func(u *user) {
		for _, query := range []string{"no_such_metric", "node_load5 * 0 / 0", "(node_load5 + 1) / 0", "-1 - node_load5", "sum(node_load5)"} {
			samples, err := ask(u, query)
			u.must(err)
			for node, s := range samples {
				if len(s.Values) > 0 {
					u.Errorf("%s gave node %s the values %v", query, node, s.Values)
				}
			}
		}
	})
	run("a bad query is an error that names its signal", func(u *user) {
		for query, want := range map[string]string{"node_load5 +": "parse error", "1": "must be an instant vector", "node_load5[1m]": "must be an instant vector"} {
			if _, err := ask(u, query); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "for cpu") {
				u.Errorf("%s gave %v, want %q", query, err, want)
			}
		}
	})

	now, rules := clocktesting.NewFakePassiveClock(start), &loadwatcher.Rules{}
	rules.Default(loadwatcher.Load)
	watcher := &loadwatcher.Watcher{
		Source: source(u, loadwatcher.PrometheusConfig{}, now, rules.Signals()...), Tracker: loadwatcher.NewTracker(rules), Timeout: time.Second, Clock: now,
		Usage: func(context.Context) (loadwatcher.PodUsage, error) { return nil, nil },
	}
	poll := func(after time.Duration, wantErr error, node string, want loadwatcher.State) error {
		now.SetTime(now.Now().Add(after))
		if err := watcher.Poll(interrupted, nodes); !errors.Is(err, wantErr) || watcher.Latest().Nodes[node].State != want {
			return fmt.Errorf("the poll gave %w and %+v, want %w and %s", err, watcher.Latest().Nodes[node], wantErr, want)
		}
		return nil
	}
	run("a state outlasts time-outs until it is stale, and then comes back", func(u *user) {
		u.eventually(func() error { return poll(time.Second, nil, "busy", loadwatcher.Overloaded) })
		u.must(server.Signal(syscall.SIGSTOP))
		u.eventually(func() error { return poll(0, context.DeadlineExceeded, "busy", loadwatcher.Overloaded) })
		u.must(poll(3*time.Minute, context.DeadlineExceeded, "busy", loadwatcher.Unknown))
		u.must(server.Signal(syscall.SIGCONT))
		u.eventually(func() error { return poll(time.Second, nil, "busy", loadwatcher.Overloaded) })
	})
	run("a node whose exporter is down becomes unknown", func(u *user) {
		u.must(hostExporter.Kill())
		u.eventually(func() error { return poll(3*time.Minute, nil, "host", loadwatcher.Unknown) })
	})
	run("so does every node when Prometheus is down", func(u *user) {
		u.must(server.Kill())
		u.eventually(func() error { return poll(3*time.Minute, syscall.ECONNREFUSED, "busy", loadwatcher.Unknown) })
	})
}
