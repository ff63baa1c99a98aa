package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func files(image v1.Image) map[string][]byte {
	contents := map[string][]byte{}
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return contents
		}
		contents[must(header, err).Name] = must(io.ReadAll(archive))
	}
}

func TestImagesAreStaticNonRootAndPushedAsArchived(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	o := options{registry: server.Listener.Addr().String() + "/team", tag: "v1.2.3", platforms: "linux/amd64,linux/arm64", out: t.TempDir(), push: true}
	if err := o.publish("../../test/e2e/workload"); err != nil {
		t.Fatal(err)
	}

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		pushed := must(remote.Image(must(name.NewTag(o.registry+"/workload:v1.2.3")), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
		archived := must(tarball.ImageFromPath(filepath.Join(o.out, "workload-linux-"+arch+".tar"), nil))
		if must(pushed.ConfigName()) != must(archived.ConfigName()) {
			t.Errorf("%s: the pushed image is not the archived one", arch)
		}
		if config := must(pushed.ConfigFile()).Config; config.User != "65532:65532" || !slices.Equal(config.Entrypoint, []string{"/bin/workload"}) {
			t.Errorf("%s: got the configuration %+v", arch, config)
		}
		contents := files(pushed)
		binary := must(elf.NewFile(bytes.NewReader(contents["bin/workload"])))
		if binary.Machine != machine || binary.Section(".interp") != nil {
			t.Errorf("%s: the binary is for %s, or is not static", arch, binary.Machine)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(contents["etc/ssl/certs/ca-certificates.crt"]) {
			t.Errorf("%s: there are no CA roots", arch)
		}
	}
}

func TestBadNamesAreRefusedBeforeBuilding(t *testing.T) {
	for want, o := range map[string]options{
		"is no image name": {registry: "example.com/Upper Case", tag: "v1", platforms: "linux/" + runtime.GOARCH},
		"is no platform":   {registry: "example.com", tag: "v1", platforms: "amd64"},
	} {
		if err := o.publish("./no-such-package"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
