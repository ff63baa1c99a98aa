// Images builds a container image of each Go package given, with no base image and no container engine.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

type options struct {
	registry, tag, platforms, ldflags, module, out string
	push                                           bool
}

func main() {
	var o options
	flag.StringVar(&o.registry, "registry", "", "The images are named REGISTRY/BINARY:TAG.")
	flag.StringVar(&o.tag, "tag", "", "The images' tag.")
	flag.StringVar(&o.platforms, "platforms", "linux/amd64", "Platforms, separated by commas.")
	flag.StringVar(&o.ldflags, "ldflags", "", "Flags for the Go linker.")
	flag.StringVar(&o.module, "module", ".", "The directory of the module that has the packages, or requires them.")
	flag.StringVar(&o.out, "out", "", "Write BINARY-OS-ARCH.tar for each image into this directory.")
	flag.BoolVar(&o.push, "push", false, "Push one multi-platform image of each binary, with the credentials of `docker login`.")
	flag.Parse()
	for _, pkg := range flag.Args() {
		if err := o.publish(pkg); err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
			os.Exit(1)
		}
	}
}

func (o options) publish(pkg string) error {
	binary := path.Base(pkg)
	reference := o.registry + "/" + binary + ":" + o.tag
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("%q is no image name; REGISTRY must be a host with an optional lower-case path: %w", reference, err)
	}
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for text := range strings.SplitSeq(o.platforms, ",") {
		platform, err := v1.ParsePlatform(text)
		if err != nil || platform.OS != "linux" || platform.Architecture == "" {
			return fmt.Errorf("%q is no platform such as linux/amd64", text)
		}
		executable, err := o.compile(pkg, platform)
		if err != nil {
			return err
		}
		image, err := assemble(binary, executable, platform, o.tag)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
		if o.out != "" {
			archive := filepath.Join(o.out, fmt.Sprintf("%s-%s-%s.tar", binary, platform.OS, platform.Architecture))
			if err := errors.Join(os.MkdirAll(o.out, 0o755), tarball.WriteToFile(archive, tag, image)); err != nil {
				return err
			}
			fmt.Printf("  %s in %s\n", tag, archive)
		}
	}
	if !o.push {
		return nil
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	fmt.Printf("  pushed %s\n", tag)
	return nil
}

func (o options) compile(pkg string, platform *v1.Platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", "image-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	output := filepath.Join(dir, "binary")
	build := exec.Command("go", "build", "-trimpath", "-race=false", "-ldflags", o.ldflags, "-o", output, pkg) //nolint:noctx // Ctrl-C reaches it directly.
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	build.Dir, build.Stdout, build.Stderr = o.module, os.Stdout, os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("building %s for %s: %w", pkg, platform, err)
	}
	return os.ReadFile(output)
}
