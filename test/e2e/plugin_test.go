package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"sigs.k8s.io/yaml"
)

// installPlugin does what krew does with the release's manifest, and puts the plugin on the PATH.
func (u *user) installPlugin() {
	u.Helper()
	var manifest struct {
		Spec struct {
			Platforms []struct{ URI, Sha256, Bin string }
		}
	}
	text, err := os.ReadFile(output("release", "topology.yaml"))
	u.must(errors.Join(err, yaml.Unmarshal(text, &manifest)))
	platform, dir := manifest.Spec.Platforms[0], u.TempDir()
	archive := output("release", filepath.Base(platform.URI))
	data, err := os.ReadFile(archive)
	u.must(err)
	if fmt.Sprintf("%x", sha256.Sum256(data)) != platform.Sha256 {
		u.Fatal("the manifest has another checksum")
	}
	u.run("tar", "-C", dir, "-xzf", archive)
	if runtime.GOOS != "linux" { // The suites' release is for the nodes.
		u.run("cp", filepath.Join(root, "bin", platform.Bin), dir)
	}
	u.Setenv("PATH", strings.Join([]string{dir, filepath.Join(root, "bin", "tools"), os.Getenv("PATH")}, string(os.PathListSeparator)))
}

// usesThePlugin wants the example's Deployment web at 6/1/2.
func usesThePlugin(u *user) {
	u.installPlugin()
	for command, want := range map[string]string{
		"topology status -n " + u.namespace:                      "9 of 9 pods ready in place",
		"topology nodes":                                         u.nodeOfZone("a").Name,
		"__complete topology explain -n " + u.namespace + " web": u.pods("web")[0].Name,
	} {
		if printed := u.kubectl(strings.Fields(command)...); !strings.Contains(printed, want) || strings.Contains(printed, "Note:") {
			u.Errorf("kubectl %s has a note, or lacks %q:\n%s", command, want, printed)
		}
	}
}
