// Workload is the program in the e2e suites' pods. It idles, burns CPU, serves HTTP or calls a server, until it is told to stop.
// Given files, it first prints its environment and them.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"
)

func main() {
	burn := flag.Bool("burn", false, "Use all the CPU that the pod's limit allows.")
	lifetime := flag.Duration("for", math.MaxInt64, "Succeed after this long.")
	address := flag.String("serve", "", "Serve HTTP at this address.")
	startUp := flag.Duration("start-up", 0, "Take this long to start.")
	url := flag.String("call", "", "Request this URL many times a second, and print each result.")
	flag.Parse()
	time.Sleep(*startUp)
	if flag.NArg() > 0 {
		fmt.Println(strings.Join(os.Environ(), "\n"))
	}
	for _, path := range flag.Args() {
		text, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s\n", path, bytes.TrimSpace(text))
	}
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
	if *address != "" {
		shutDown := serve(*address)
		defer shutDown()
	}
	if *url != "" {
		go call(*url)
	}
	select {
	case <-stop:
	case <-time.After(*lifetime):
	}
}
