// Workload is the program in the e2e suites' pods. It idles, or burns CPU, until it is told to stop.
package main

import (
	"flag"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

func main() {
	burn := flag.Bool("burn", false, "Use all the CPU that the pod's limit allows.")
	flag.Parse()
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	if *burn {
		for range runtime.GOMAXPROCS(0) {
			go func() {
				for {
					runtime.Gosched()
				}
			}()
		}
	}
	<-stop
}
