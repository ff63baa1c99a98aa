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
	// before is the CPUs' time at the last reading, if there was one.
	before *procfs.CPUStat
}

// NewReader returns a reader of the proc file system at a path.
func NewReader(root string) *Reader { return &Reader{root: root} }

// Read fails if the load cannot be read. It leaves out the other signals where the kernel
// does not offer them. CPU use is that since the last call, so the first has none.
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
	// Load is judged per CPU, so a wrong number of them is a wrong load.
	if err := r.readCPU(proc, &report); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return report, fmt.Errorf("reading %s/stat: %w", r.root, err)
	}
	if memory, err := proc.Meminfo(); err == nil && memory.MemTotal != nil && memory.MemAvailable != nil {
		report.Values.Set(sample.Memory, 100*(1-float64(*memory.MemAvailable)/float64(*memory.MemTotal)))
	}
	for resource, signal := range map[string]sample.Signal{"cpu": sample.CPUPressure, "memory": sample.MemoryPressure, "io": sample.IOPressure} {
		// A kernel that has PSI turned off has the files, and refuses to read them.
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
	if r.before != nil {
		// The kernel counts guests' time as user time too. Its iowait can run backwards.
		busy := func(s *procfs.CPUStat) float64 { return s.User + s.Nice + s.System + s.IRQ + s.SoftIRQ + s.Steal }
		idle := func(s *procfs.CPUStat) float64 { return s.Idle + s.Iowait }
		worked, rested := busy(&stat.CPUTotal)-busy(r.before), max(idle(&stat.CPUTotal)-idle(r.before), 0)
		if worked >= 0 {
			report.Values.Set(sample.CPU, 100*worked/(worked+rested))
		}
	}
	r.before = &stat.CPUTotal
	return nil
}
