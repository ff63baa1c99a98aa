package agent

import (
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
)

var (
	reportsTotal = metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: "super_scheduling", Name: "load_reports_total", StabilityLevel: metrics.ALPHA,
		Help: "The agent's reports, by result: success or error.",
	}, []string{"result"})
	reported = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Namespace: "super_scheduling", Name: "load_reported", StabilityLevel: metrics.ALPHA,
		Help: "The signals of the agent's last report: the whole node's load averages, and percentages.",
	}, []string{"signal"})
)

func init() { legacyregistry.MustRegister(reportsTotal, reported) }

func recordMetrics(report sample.Report, err error) {
	if err != nil {
		reportsTotal.WithLabelValues("error").Inc()
		reported.Reset()
		return
	}
	reportsTotal.WithLabelValues("success").Inc()
	for signal, value := range report.Values {
		reported.WithLabelValues(string(signal)).Set(value)
	}
}
