package loadwatcher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/transport"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
)

// PrometheusConfig says where Prometheus is, and what to ask it.
//
// +kubebuilder:object:generate=true
type PrometheusConfig struct {
	URL string `json:"url"`
	// Queries replace the defaults, which are for node_exporter. Each gives one value per node: load per CPU, or a percentage.
	Queries map[sample.Signal]string `json:"queries,omitempty"`
	// NodeLabel is the label that has a node's name or address, with or without a port. The default is instance.
	NodeLabel string `json:"nodeLabel,omitempty"`
	// TokenFile has a bearer token, and is read again each minute. Without it none is sent.
	TokenFile string `json:"tokenFile,omitempty"`
	// CAFile replaces the system's roots.
	CAFile string `json:"caFile,omitempty"`
	// CertFile and KeyFile are a client certificate.
	CertFile           string `json:"certFile,omitempty"`
	KeyFile            string `json:"keyFile,omitempty"`
	InsecureSkipVerify bool   `json:"insecureSkipVerify,omitempty"`
}

const perCPU = ` / count without (cpu, mode) (node_cpu_seconds_total{mode="idle"})`

var nodeExporterQueries = map[sample.Signal]string{
	sample.Load1:          "node_load1" + perCPU,
	sample.Load5:          "node_load5" + perCPU,
	sample.Load15:         "node_load15" + perCPU,
	sample.CPU:            `100 * clamp_min(1 - avg without (cpu) (sum without (mode) (irate(node_cpu_seconds_total{mode=~"idle|iowait"}[3m]))), 0)`,
	sample.Memory:         "100 * (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes)",
	sample.CPUPressure:    "100 * irate(node_pressure_cpu_waiting_seconds_total[3m])",
	sample.MemoryPressure: "100 * irate(node_pressure_memory_waiting_seconds_total[3m])",
	sample.IOPressure:     "100 * irate(node_pressure_io_waiting_seconds_total[3m])",
}

// Validate checks what can be checked without the files and the server.
func (c *PrometheusConfig) Validate(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	// The message leaves the URL out, as it may hold a password.
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		errs = append(errs, field.Invalid(path.Child("url"), field.OmitValueType{}, "must be an http or https URL"))
	}
	for _, signal := range slices.Sorted(maps.Keys(c.Queries)) {
		if nodeExporterQueries[signal] == "" {
			errs = append(errs, field.NotSupported(path.Child("queries"), signal, slices.Sorted(maps.Keys(nodeExporterQueries))))
		}
	}
	if (c.CertFile == "") != (c.KeyFile == "") {
		errs = append(errs, field.Required(path, "set both certFile and keyFile, or neither"))
	}
	if c.CAFile != "" && c.InsecureSkipVerify {
		errs = append(errs, field.Forbidden(path, "set caFile or insecureSkipVerify, not both"))
	}
	return errs
}

// Prometheus is the source that makes one query for each signal.
type Prometheus struct {
	api     promv1.API
	queries map[sample.Signal]string
	label   model.LabelName
	clock   clock.PassiveClock
}

// NewPrometheus returns a source of some signals. It reads the configuration's files, and sends no request.
func NewPrometheus(config PrometheusConfig, signals []sample.Signal, clock clock.PassiveClock) (*Prometheus, error) {
	roundTripper, err := transport.New(&transport.Config{
		BearerTokenFile: config.TokenFile,
		TLS:             transport.TLSConfig{CAFile: config.CAFile, CertFile: config.CertFile, KeyFile: config.KeyFile, Insecure: config.InsecureSkipVerify},
	})
	if err != nil {
		return nil, fmt.Errorf("prometheus: %w", err)
	}
	client, err := promapi.NewClient(promapi.Config{Address: config.URL, Client: &http.Client{
		Transport: roundTripper,
		// Following a redirect could send the token to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, fmt.Errorf("prometheus: %w", err)
	}
	p := &Prometheus{api: promv1.NewAPI(client), queries: map[sample.Signal]string{}, label: model.LabelName(cmp.Or(config.NodeLabel, "instance")), clock: clock}
	for _, signal := range signals {
		p.queries[signal] = cmp.Or(config.Queries[signal], nodeExporterQueries[signal])
	}
	return p, nil
}

// Samples implements [Source]. If one query fails it returns no samples, because the others alone could make a hot node look cool.
// It skips NaN values and series that match no node. If a node has several series, it takes the highest.
func (p *Prometheus) Samples(ctx context.Context, nodes []*corev1.Node) (map[string]Sample, error) {
	signals := slices.Sorted(maps.Keys(p.queries))
	vectors := make([]model.Vector, len(signals))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, signal := range signals {
		group.Go(func() (err error) {
			vectors[i], err = p.query(groupCtx, p.queries[signal])
			if err != nil {
				return fmt.Errorf("asking Prometheus for %s: %w", signal, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	nodeAt, samples, now := byAddress(nodes), map[string]Sample{}, p.clock.Now()
	for i, signal := range signals {
		for _, series := range vectors[i] {
			instance := string(series.Metric[p.label])
			host, _, _ := net.SplitHostPort(instance)
			node := cmp.Or(nodeAt[instance], nodeAt[host])
			if node == "" {
				klog.FromContext(ctx).V(3).Info("A series belongs to no node", "signal", signal, "label", p.label, "value", instance)
				continue
			}
			if _, seen := samples[node]; !seen {
				samples[node] = Sample{Time: now, Values: sample.Values{}}
			}
			if values := samples[node].Values; float64(series.Value) >= values[signal] {
				values.Set(signal, float64(series.Value))
			}
		}
	}
	return samples, nil
}

func (p *Prometheus) query(ctx context.Context, query string) (model.Vector, error) {
	// The zero time means the server's current time.
	value, _, err := p.api.Query(ctx, query, time.Time{})
	if err != nil {
		return nil, err
	}
	vector, ok := value.(model.Vector)
	if !ok {
		return nil, fmt.Errorf("the result is a %T, and must be an instant vector", value)
	}
	return vector, nil
}

// byAddress maps each node's name and addresses to its name. An address that several nodes have maps to none.
func byAddress(nodes []*corev1.Node) map[string]string {
	nodeAt := map[string]string{}
	for _, node := range nodes {
		for _, address := range node.Status.Addresses {
			if other, taken := nodeAt[address.Address]; address.Address == "" || (taken && other != node.Name) {
				nodeAt[address.Address] = ""
			} else {
				nodeAt[address.Address] = node.Name
			}
		}
	}
	for _, node := range nodes {
		nodeAt[node.Name] = node.Name
	}
	return nodeAt
}
