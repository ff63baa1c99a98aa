// Package sample has the signals of a node's load, and the Lease in which the node agent reports them.
package sample

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Signal is one figure about a node.
type Signal string

// The load averages count tasks. The other signals are percentages.
const (
	Load1  Signal = "load1"
	Load5  Signal = "load5"
	Load15 Signal = "load15"
	// CPU and Memory are the share of the node's capacity that is in use.
	CPU    Signal = "cpu"
	Memory Signal = "memory"
	// The pressures are the share of time in which some task waited for the resource.
	CPUPressure    Signal = "cpuPressure"
	MemoryPressure Signal = "memoryPressure"
	IOPressure     Signal = "ioPressure"
)

// IsLoad reports whether the signal is a load average.
func (s Signal) IsLoad() bool { return s == Load1 || s == Load5 || s == Load15 }

// Values holds the known signals. An unknown signal is absent, not zero.
type Values map[Signal]float64

// Set stores a value and returns true, unless it is negative, infinite or NaN.
func (v Values) Set(signal Signal, value float64) bool {
	valid := value >= 0 && !math.IsInf(value, 1)
	if valid {
		v[signal] = value
	}
	return valid
}

// Report is what the agent reads on its node.
type Report struct {
	// CPUs is the number of CPUs that are online, or 0 if that is not known.
	CPUs int `json:"cpus,omitempty"`
	// Values has the load averages of the whole node, as the kernel gives them.
	Values Values `json:"values"`
}

const (
	// Label marks the Leases that hold a report, with the format's version. The annotation with the same key holds the report.
	Label   = "scheduling.sigs.k8s.io/load-report"
	version = "v1"
	// Selector selects the Leases that FromLease can read.
	Selector = Label + "=" + version

	// leasePrefix avoids collisions with leader election Leases. The chart's admission policy repeats it.
	leasePrefix = "load."
)

// LeaseName returns the name of a node's Lease.
func LeaseName(node string) string { return leasePrefix + node }

// Lease returns the Lease that holds a node's report.
func (r Report) Lease(node string, now time.Time) (*coordinationv1.Lease, error) {
	data, err := json.Marshal(r)
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: LeaseName(node), Labels: map[string]string{Label: version}, Annotations: map[string]string{Label: string(data)}},
		Spec:       coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(now))},
	}, err
}

// NodeOf returns the node that a Lease reports on. It trusts only the Lease's name, because an agent cannot choose that.
func NodeOf(lease *coordinationv1.Lease) (string, bool) {
	return strings.CutPrefix(lease.Name, leasePrefix)
}

// FromLease returns the report in a Lease, and when it was made.
func FromLease(lease *coordinationv1.Lease) (Report, time.Time, error) {
	var report Report
	if lease.Spec.RenewTime == nil {
		return report, time.Time{}, errors.New("it has no renewTime")
	}
	if err := json.Unmarshal([]byte(lease.Annotations[Label]), &report); err != nil {
		return report, time.Time{}, fmt.Errorf("its annotation %s: %w", Label, err)
	}
	return report, lease.Spec.RenewTime.Time, nil
}
