package localcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Crash kills etcd, kube-apiserver or kube-controller-manager with SIGKILL, and after a pause starts it again with the same arguments and data.
func (c *Cluster) Crash(server string, pause time.Duration) (*Process, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	for _, process := range processes {
		// envtest does not tell the ids of our children.
		stat, statErr := process.Stat()
		command, _ := process.CmdLine()
		if statErr != nil || stat.PPID != os.Getpid() || len(command) == 0 || filepath.Base(command[0]) != server {
			continue
		}
		for _, own := range c.started() {
			if own.Pid() == process.PID {
				own.expected.Store(true)
			}
		}
		if err := syscall.Kill(process.PID, syscall.SIGKILL); err != nil {
			return nil, err
		}
		time.Sleep(pause)
		return c.Run("tools/"+server, command[1:]...)
	}
	return nil, fmt.Errorf("%s does not run", server)
}
