package kindcluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
)

var engines = map[string]cluster.ProviderOption{"docker": cluster.ProviderWithDocker(), "podman": cluster.ProviderWithPodman()}

// Engine returns the container engine to use. kind's own detection takes a Docker client without a daemon for one.
func Engine(ctx context.Context, offline bool) (string, error) {
	candidates := []string{"docker", "podman"}
	if chosen := os.Getenv("KIND_EXPERIMENTAL_PROVIDER"); offline {
		candidates = []string{"podman"} // It holds the offline node image.
	} else if engines[chosen] != nil {
		candidates = []string{chosen}
	}
	var failures []string
	for _, engine := range candidates {
		output, err := exec.CommandContext(ctx, engine, "ps").CombinedOutput()
		if err == nil {
			return engine, nil
		}
		failures = append(failures, strings.TrimSpace(fmt.Sprintf("%s: %v %s", engine, err, output)))
	}
	return "", fmt.Errorf("kind needs a container engine: install and start %s (on Debian: apt-get install podman)\n  %s",
		strings.Join(candidates, " or "), strings.Join(failures, "\n  "))
}

func (c *Cluster) adaptToOfflineImage(ctx context.Context, definition *v1alpha4.Cluster) error {
	// kind would try to pull it.
	if exec.CommandContext(ctx, c.engine, "image", "exists", c.NodeImage).Run() != nil {
		return fmt.Errorf("the node image %q does not exist: run `make node-image`", c.NodeImage)
	}
	// The image has a pod network of its own, no CoreDNS, and containerd on cgroupfs.
	definition.Networking.DisableDefaultCNI = true
	definition.KubeadmConfigPatches = append(definition.KubeadmConfigPatches,
		"kind: KubeletConfiguration\nfailCgroupV1: false\ncgroupDriver: cgroupfs",
		"kind: InitConfiguration\nskipPhases: [preflight, addon/coredns]")
	return nil
}
