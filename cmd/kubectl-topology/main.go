// kubectl-topology is the kubectl plugin that shows where pods are, why they wait, and what a policy would do.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"

	"github.com/super-scheduling/super-scheduling/internal/kubectl"
)

func main() {
	// Cobra would add the flags that the scheduler's libraries have put here.
	pflag.CommandLine = pflag.NewFlagSet("", pflag.ContinueOnError)
	klog.SetLogger(logr.Discard()) // Library logs would print text from the cluster unescaped.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Only the first signal is ours to handle. Reading standard input, for one, does not look at the context.
	context.AfterFunc(ctx, stop)
	os.Exit(kubectl.Run(ctx, os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
