package agent

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/prometheus/procfs"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
)

// Reader reads a node's signals from a proc file system.
type Reader struct {
	root string
	// previous is the CPU time at the last reading, or nil.
	previous *procfs.CPUStat
}

// NewReader returns a reader of the proc file system at a path.
func NewReader(root string) *Reader { return &Reader{root: root} }

// Read returns the node's signals. The load averages are required, and signals that the kernel lacks are left out.
// CPU use is measured since the last call, so the first call has none.
func (r *Reader) Read() (sample.Report, error) {
	report := sample.Report{Values: sample.Values{}}
	proc, err := procfs.NewFS(r.root)
	if err != nil {
		return report, err
	}
	load, err := proc.LoadAvg()
	if err == nil && (!report.Values.Set(sample.Load1, load.Load1) || !report.Values.Set(sample.Load5, load.Load5) || !report.Values.Set(sample.Load15, load.Load15)) {
		err = fmt.Errorf("%v are no load averages", *load)
	}
	if err != nil {
		return report, fmt.Errorf("reading %s/loadavg: %w", r.root, err)
	}
	// Load is divided by the number of CPUs, so a report with a wrong number would mislead.
	if err := r.readCPU(proc, &report); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return report, fmt.Errorf("reading %s/stat: %w", r.root, err)
	}
	if memory, err := proc.Meminfo(); err == nil && memory.MemTotal != nil && memory.MemAvailable != nil {
		report.Values.Set(sample.Memory, 100*(1-float64(*memory.MemAvailable)/float64(*memory.MemTotal)))
	}
	for resource, signal := range map[string]sample.Signal{"cpu": sample.CPUPressure, "memory": sample.MemoryPressure, "io": sample.IOPressure} {
		// With PSI turned off, the files exist but cannot be read.
		if pressure, err := proc.PSIStatsForResource(resource); err == nil && pressure.Some != nil {
			report.Values.Set(signal, pressure.Some.Avg60)
		}
	}
	return report, nil
}

func (r *Reader) readCPU(proc procfs.FS, report *sample.Report) error {
	stat, err := proc.Stat()
	if err != nil {
		return err
	}
	report.CPUs = len(stat.CPU)
	if r.previous != nil {
		// The kernel counts guests' time as user time too. Its iowait can run backwards.
		busy := func(s *procfs.CPUStat) float64 { return s.User + s.Nice + s.System + s.IRQ + s.SoftIRQ + s.Steal }
		idle := func(s *procfs.CPUStat) float64 { return s.Idle + s.Iowait }
		busyTime, idleTime := busy(&stat.CPUTotal)-busy(r.previous), max(idle(&stat.CPUTotal)-idle(r.previous), 0)
		if busyTime >= 0 {
			report.Values.Set(sample.CPU, 100*busyTime/(busyTime+idleTime))
		}
	}
	r.previous = &stat.CPUTotal
	return nil
}
