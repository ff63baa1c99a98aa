package loadwatcher

import (
	"math"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// Whatever a report says, it gives only finite figures, and a node is not called normal without its loads.
func FuzzReport(f *testing.F) {
	f.Add(`{"cpus": 4, "values": {"load1": 1, "load5": 2.5, "load15": 20, "cpu": 40}}`)
	f.Add(`{"values": {"load5": 0, "load15": 1e308}}`)
	f.Fuzz(func(t *testing.T, report string) {
		now, nodes, rules := time.Unix(1e9, 0), []*corev1.Node{pt.Node("a")}, &Rules{}
		rules.Default(Load)
		lease, _ := sample.Report{}.Lease("a", now)
		lease.Annotations[sample.Label] = report
		samples, err := Agents{Leases: fake.NewSimpleClientset(lease).CoordinationV1().Leases("")}.Samples(t.Context(), nodes)
		if err != nil {
			t.Fatal(err)
		}
		for signal, value := range samples["a"].Values {
			if value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
				t.Errorf("%s is %v", signal, value)
			}
		}
		_, known := samples["a"].Values[sample.Load5]
		if state := NewTracker(rules).Observe(nodes, samples, now)["a"].State; !known && state != Unknown {
			t.Errorf("the node is %s", state)
		}
	})
}
