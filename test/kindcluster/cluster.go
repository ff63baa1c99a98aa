// Package kindcluster creates kind clusters from the definitions in kind/. The e2e suites and `make kind-up` share it.
package kindcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindcmd "sigs.k8s.io/kind/pkg/cmd"
	kindexec "sigs.k8s.io/kind/pkg/exec"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// Options say which cluster to create.
type Options struct {
	Name string
	// Definition is the path of a kind configuration.
	Definition string
	// Kubeconfig is the path to write. The user's own is never touched.
	Kubeconfig string
	// NodeImage is empty for kind's default.
	NodeImage string
	// Offline tells that NodeImage is the one of kind/node-image.
	Offline bool
}

// Cluster is a kind cluster, which need not exist yet.
type Cluster struct {
	Options
	// Client is set by Start.
	*kube.Client
	provider *cluster.Provider
	engine   string
}

// New fails if there is no container engine.
func New(ctx context.Context, options Options) (*Cluster, error) {
	engine, err := Engine(ctx, options.Offline)
	if err != nil {
		return nil, err
	}
	provider := cluster.NewProvider(engines[engine], cluster.ProviderWithLogger(kindcmd.NewLogger()))
	return &Cluster{Options: options, provider: provider, engine: engine}, nil
}

// Start creates the cluster and returns when every node is Ready. After a failure the nodes stay, for their logs.
func (c *Cluster) Start(ctx context.Context) error {
	text, err := os.ReadFile(c.Definition)
	if err != nil {
		return err
	}
	definition := &v1alpha4.Cluster{}
	if err := yaml.UnmarshalStrict(text, definition); err != nil {
		return fmt.Errorf("%s: %w", c.Definition, err)
	}
	if c.Offline {
		if err := c.adaptToOfflineImage(ctx, definition); err != nil {
			return err
		}
	}
	err = c.provider.Create(c.Name, cluster.CreateWithV1Alpha4Config(definition), cluster.CreateWithNodeImage(c.NodeImage),
		cluster.CreateWithKubeconfigPath(c.Kubeconfig), cluster.CreateWithRetain(true))
	if failed := kindexec.RunErrorForError(err); failed != nil {
		return fmt.Errorf("%w:\n%s", err, failed.Output) // kind's error leaves out what kubeadm has printed.
	}
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	if err != nil {
		return err
	}
	c.Client, err = kube.NewClient(config)
	if err != nil {
		return err
	}
	return c.waitForNodes(ctx)
}

// waitForNodes asks for each by name, because kind reports a worker as joined even if it never registers.
func (c *Cluster) waitForNodes(ctx context.Context) error {
	containers, err := c.provider.ListInternalNodes(c.Name)
	if err != nil {
		return err
	}
	ready := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	return kube.Eventually(ctx, 3*time.Minute, func() error {
		for _, container := range containers {
			node, err := c.Core.CoreV1().Nodes().Get(ctx, container.String(), metav1.GetOptions{})
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(node.Status.Conditions, ready) {
				return fmt.Errorf("node %s is not Ready", node.Name)
			}
		}
		return nil
	})
}

// LoadImages loads a directory's image archives for this machine's architecture into every node.
func (c *Cluster) LoadImages(dir string) error { return c.LoadImage(dir, "*") }

// LoadImage loads only those of one name, which may be a pattern.
func (c *Cluster) LoadImage(dir, name string) error {
	archives, err := filepath.Glob(filepath.Join(dir, name+"-linux-"+runtime.GOARCH+".tar"))
	if err != nil || len(archives) == 0 {
		return errors.Join(fmt.Errorf("%s has no image archive for linux/%s", dir, runtime.GOARCH), err)
	}
	containers, err := c.provider.ListInternalNodes(c.Name)
	if err != nil {
		return err
	}
	var loading errgroup.Group
	for _, node := range containers {
		loading.Go(func() error {
			for _, path := range archives {
				archive, err := os.Open(path)
				if err != nil {
					return err
				}
				if err := errors.Join(nodeutils.LoadImageArchive(node, archive), archive.Close()); err != nil {
					return fmt.Errorf("loading %s into %s: %w", path, node, err)
				}
			}
			return nil
		})
	}
	return loading.Wait()
}

// ControlPlane returns the first control-plane node.
func (c *Cluster) ControlPlane() (nodes.Node, error) {
	all, err := c.provider.ListNodes(c.Name)
	if err != nil {
		return nil, err
	}
	return nodeutils.BootstrapControlPlaneNode(all)
}

// Node returns the container of a node.
func (c *Cluster) Node(name string) (nodes.Node, error) {
	all, err := c.provider.ListNodes(c.Name)
	if i := slices.IndexFunc(all, func(node nodes.Node) bool { return node.String() == name }); i >= 0 {
		return all[i], nil
	}
	return nil, errors.Join(fmt.Errorf("cluster %s has no node %s", c.Name, name), err)
}

// Exists tells whether the cluster has any node.
func (c *Cluster) Exists() (bool, error) {
	names, err := c.provider.List()
	return slices.Contains(names, c.Name), err
}

// CollectLogs writes the logs of the nodes and their pods into a directory.
func (c *Cluster) CollectLogs(dir string) error { return c.provider.CollectLogs(c.Name, dir) }

// Destroy deletes the cluster, if it exists, and its kubeconfig.
func (c *Cluster) Destroy() error {
	return errors.Join(c.provider.Delete(c.Name, c.Kubeconfig), os.RemoveAll(c.Kubeconfig))
}
