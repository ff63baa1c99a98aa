package main

import (
	"context"
	"time"

	"github.com/prometheus/procfs"

	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// measureMemory starts each binary on the same cluster. One pod is misplaced, so that the descheduler builds its simulation.
func measureMemory(_ context.Context, rounds int) {
	c := must(localcluster.StartAPIServer())
	defer func() { check(c.Stop()) }()
	f := largeFleet(1)
	resident := func(binary string, flags ...string) float64 {
		server := newFleetServer(f)
		defer server.Close()
		process := must(c.Run(binary, append(flags, "--secure-port=0", "--leader-elect=false", "--kubeconfig="+server.writeKubeconfig(c.Dir))...))
		defer process.Stop()
		select {
		case <-server.podsListed:
		case <-process.Ended():
			panic(process.Output())
		}
		for before, used := -1.0, 0.0; used-before > 0.1; {
			time.Sleep(3 * time.Second)
			before, used = used, must(must(procfs.NewProc(process.Pid())).Stat()).CPUTime()
		}
		return residentMiB(process)
	}
	stock, controller, descheduler := &series{unit: "MiB"}, &series{unit: "MiB"}, &series{unit: "MiB"}
	for range rounds {
		stock.add(resident(stockScheduler))
		controller.add(resident("controller", "--routing-method=NodeAffinity"))
		first, inShape := &f.pods.Items[0], f.pods.Items[0].Spec.NodeName
		first.Spec.NodeName = f.pods.Items[podsPerWorkload-1].Spec.NodeName
		descheduler.add(resident("descheduler", "--dry-run", "--descheduling-interval=5m"))
		first.Spec.NodeName = inShape
	}
	row("The controller's resident memory with 5,000 nodes and 150,000 pods under a cluster policy, against kube-scheduler's", controller, stock)
	row("The descheduler's resident memory there, against kube-scheduler's", descheduler, stock)
}
