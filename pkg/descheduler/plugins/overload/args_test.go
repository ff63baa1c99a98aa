package overload

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) *Args {
	t.Helper()
	args := &Args{}
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), args); err != nil {
		t.Fatal(err)
	}
	SetDefaults(args)
	return args
}

func TestDefaults(t *testing.T) {
	for short, long := range map[string]string{
		"":                             "source: Agent, thresholds: {load: {hot: 1, overloaded: 4}}, staleAfter: 3m, nodeBackoff: 10m, minPodAge: 5m",
		"source: MetricsServer":        "source: MetricsServer, thresholds: {cpu: {hot: 80, overloaded: 95}, memory: {hot: 85, overloaded: 95}}, sustainFor: 2m",
		"thresholds: {cpu: {hot: 50}}": "thresholds: {cpu: {hot: 50, overloaded: 95}}",
	} {
		args := parse(t, short)
		if diff, err := cmp.Diff(parse(t, long), args), Validate(args); diff != "" || err != nil {
			t.Errorf("%q: %v\n%s", short, err, diff)
		}
	}
}

func TestArgumentsThatMakeNoSense(t *testing.T) {
	const prometheus = "source: Prometheus, prometheus: "
	for text, want := range map[string]string{
		"thresholds: {load: {hot: 2, overloaded: 1}}":        "thresholds.load.overloaded: Invalid value: 1: must not be below hot (2)",
		"thresholds: {load: {hot: 5}}":                       "must not be below hot (5)",
		"thresholds: {load: {hot: 0}}":                       "must be above 0",
		"thresholds: {cpu: {overloaded: 101}}":               "thresholds.cpu.overloaded: Invalid value: 101: is a percentage",
		"thresholds: {ioPressure: {hot: 120}}":               "thresholds.ioPressure.hot: Invalid value: 120: is a percentage",
		"thresholds: {memory: {hot: 0.8}}":                   "write 80, not 0.8",
		"thresholds: {disk: {}}":                             `Unsupported value: "disk"`,
		"source: MetricsServer, thresholds: {load: {}}":      "metrics-server has only cpu and memory",
		"source: agent":                                      `supported values: "Agent"`,
		"source: Prometheus":                                 "prometheus.url: Required value",
		"prometheus: {url: 'http://localhost'}":              "no effect without `source: Prometheus`",
		prometheus + "{url: 'user:secret@localhost'}":        "must be an http or https URL",
		prometheus + "{url: 'http://a', queries: {load: x}}": `Unsupported value: "load"`,
		prometheus + "{url: 'http://a', certFile: c}":        "set both certFile and keyFile",
		"staleAfter: 10s":                                    "must be above pollInterval (15s)",
		"sustainFor: -1s":                                    "must not be negative",
		"nodeBackoff: 0s":                                    "nodeBackoff",
	} {
		if err := Validate(parse(t, text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
