// Kind creates and deletes a kind cluster to play with. Its one argument is up, down, or check for a container engine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/super-scheduling/super-scheduling/test/kindcluster"
)

func main() {
	options := kindcluster.Options{Name: "super-scheduling"}
	flag.StringVar(&options.Definition, "definition", "", "The kind configuration.")
	flag.StringVar(&options.Kubeconfig, "write-kubeconfig", "", "The kubeconfig to write.")
	flag.StringVar(&options.NodeImage, "node-image", "", "The node image, if not kind's default.")
	flag.BoolVar(&options.Offline, "offline", false, "The node image is the offline one.")
	images := flag.String("images", "", "A directory of image archives to load.")
	flag.Parse()
	if err := run(context.Background(), flag.Arg(0), options, *images); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, action string, options kindcluster.Options, images string) error {
	cluster, err := kindcluster.New(ctx, options)
	if err != nil {
		return err
	}
	switch action {
	case "check":
		return nil
	case "down":
		return cluster.Destroy()
	case "up":
		if exists, err := cluster.Exists(); err != nil || exists {
			return errors.Join(err, errors.New("the cluster exists already: run `make kind-down` first"))
		}
		if err := cluster.Start(ctx); err != nil {
			return fmt.Errorf("%w\nThe nodes stay for you to inspect; `make kind-down` deletes them", err)
		}
		return cluster.LoadImages(images)
	}
	return fmt.Errorf("want up, down or check, got %q", action)
}
