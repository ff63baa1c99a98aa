package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
)

const loadavg = "1.00 2.00 3.00 1/100 4242\n"

func write(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRead(t *testing.T) {
	root := t.TempDir()
	reader, want := NewReader(root), sample.Report{Values: sample.Values{sample.Load1: 1, sample.Load5: 2, sample.Load15: 3}}
	expect := func(files map[string]string) {
		t.Helper()
		write(t, root, files)
		got, err := reader.Read()
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
	expect(map[string]string{"loadavg": loadavg})

	const cores = "cpu0 0 0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0 0 0\n"
	want.CPUs, want.Values[sample.Memory], want.Values[sample.IOPressure] = 2, 75, 12.5
	expect(map[string]string{
		"stat":        "cpu 100 0 100 100 100 0 0 0 0 0\n" + cores,
		"meminfo":     "MemTotal: 400 kB\nMemFree: 10 kB\nMemAvailable: 100 kB\n",
		"pressure/io": "some avg10=1.00 avg60=12.50 avg300=3.00 total=1\n",
		// So it is when the kernel has PSI turned off: the file is there, and cannot be read.
		"pressure/cpu/file": "",
	})

	want.Values[sample.CPU] = 25
	expect(map[string]string{"stat": "cpu 150 0 150 300 200 0 0 0 50 0\n" + cores})
}

func TestAnUnreadableLoadIsAnErrorAndNeverZero(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"missing":             nil,
		"empty":               {"loadavg": ""},
		"text":                {"loadavg": "high high high 1/1 1"},
		"no number":           {"loadavg": "1 NaN 1 1/1 1"},
		"negative":            {"loadavg": "1 1 -1 1/1 1"},
		"CPUs that are wrong": {"loadavg": loadavg, "stat": "cpu a b c\n"},
	} {
		root := t.TempDir()
		write(t, root, files)
		if report, err := NewReader(root).Read(); err == nil || !strings.Contains(err.Error(), root) {
			t.Errorf("%s: got %v, %v", name, report, err)
		}
	}
}

func TestTheAgentLinksNoneOfTheLargeLibraries(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../../cmd/loadwatcher").Output()
	if err != nil || !strings.Contains(string(output), "prometheus/procfs") {
		t.Fatalf("%v: %s", err, output)
	}
	for path := range strings.Lines(string(output)) {
		for _, large := range []string{"k8s.io/kubernetes/", "k8s.io/kube-scheduler/", "k8s.io/apiserver/", "sigs.k8s.io/descheduler/", "k8s.io/client-go/kubernetes\n"} {
			if strings.HasPrefix(path, large) {
				t.Errorf("it links %s", path)
			}
		}
	}
}
