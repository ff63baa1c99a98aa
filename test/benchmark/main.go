// Benchmark measures our code beside the stock code in one run, and prints a table. Run it with `make bench`.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

const allParts = "plugin,binds,descheduler,controller,assignment,scale,memory,admission,fleet,gangs,waiting,volcano,profiles"

func main() {
	only := flag.String("only", allParts, "The parts to run.")
	rounds := flag.Int("rounds", 5, "How often to take each measurement.")
	workloads := flag.Int("workloads", 5000, "The size of the part fleet, at least 50.")
	gangs := flag.Int("gangs", 500, "The size of the part volcano, a multiple of 50.")
	profile := flag.String("cpuprofile", "", "Write this process's CPU profile to a file.")
	flag.Parse()
	klog.SetLogger(logr.Discard())
	parts := map[string]func(context.Context, int){
		"plugin": measurePlugin, "binds": measureBinds, "descheduler": measureDescheduler, "controller": measureController,
		"assignment": measureAssignment, "memory": measureMemory, "admission": measureAdmission, "scale": measureScale,
		"gangs": measureGangs, "waiting": measureWaitingGangs, "profiles": measureProfiles,
		"fleet":   func(ctx context.Context, rounds int) { measureFleet(ctx, rounds, *workloads) },
		"volcano": func(ctx context.Context, rounds int) { measureBesideVolcano(ctx, rounds, *gangs) },
	}
	chosen := strings.Split(*only, ",")
	unknown := slices.IndexFunc(chosen, func(name string) bool { return parts[name] == nil })
	switch {
	case flag.NArg() > 0:
		refuse(fmt.Sprintf("%q is not a flag; separate the parts of -only with commas", flag.Arg(0)))
	case unknown >= 0:
		refuse(fmt.Sprintf("-only: there is no part %q; the parts are %s", chosen[unknown], allParts))
	case *rounds < 1:
		refuse("-rounds must be at least 1")
	case *workloads < fewWorkloads:
		refuse(fmt.Sprint("-workloads must be at least ", fewWorkloads))
	case *gangs < fewGangs || *gangs%fewGangs != 0:
		refuse(fmt.Sprint("-gangs must be a positive multiple of ", fewGangs))
	}
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%d CPUs, %s, %s/%s. Medians of %d rounds, with the lowest and the highest.\n\n", runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH, *rounds)
	fmt.Println("| Work | Measured | Against | Ratio |\n| --- | --- | --- | --- |")
	for _, name := range chosen {
		fmt.Printf("| **%s** | | | |\n", name)
		ctx, stop := context.WithCancel(context.Background())
		parts[name](ctx, *rounds)
		stop()
	}
}

func refuse(why string) {
	fmt.Fprintln(os.Stderr, why)
	os.Exit(2)
}

// A benchmark that cannot do its work has no result, so every error ends it. The local cluster dies with it.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
