// Package localcluster runs a real control plane on loopback, with kwok in place of kubelets.
// The integration tests, `make demo` and `make sandbox` share it.
package localcluster

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

//go:embed kwok.yaml
var kwokStages []byte

// controllers are those of kube-controller-manager that run. Without the node
// lifecycle controller, nodes need no heartbeats and stay as tests set them.
var controllers = []string{
	"deployment", "replicaset", "statefulset", "daemonset", "job", "disruption", "namespace", "serviceaccount",
	"garbagecollector", "podgc", "persistentvolume-binder", "pvc-protection", "pv-protection", "clusterrole-aggregation",
	"endpointslice", "resourcequota", "horizontalpodautoscaling",
}

// Cluster is a running control plane.
type Cluster struct {
	*kube.Client
	// Dir holds logs, data and kubeconfigs until Stop.
	Dir string
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string

	// Controller is our controller, if Start has started it.
	Controller *Process

	root        string
	environment *envtest.Environment

	// mu guards these two once the cluster has started.
	mu        sync.Mutex
	logs      []*os.File
	processes []*Process
}

// StartAPIServer starts etcd and kube-apiserver, and nothing else. Its flags are written name=value.
func StartAPIServer(flags ...string) (_ *Cluster, err error) {
	c := &Cluster{}
	c.root, err = kube.RepositoryRoot()
	if err != nil {
		return nil, err
	}
	c.Dir, err = os.MkdirTemp("", "super-scheduling-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()

	etcd := &envtest.Etcd{DataDir: filepath.Join(c.Dir, "etcd-data")}
	apiServer := &envtest.APIServer{CertDir: c.Dir}
	etcd.Path, etcd.Out, err = c.prepare("tools/etcd")
	if err != nil {
		return nil, err
	}
	apiServer.Path, apiServer.Out, err = c.prepare("tools/kube-apiserver")
	if err != nil {
		return nil, err
	}
	etcd.Err, apiServer.Err = etcd.Out, apiServer.Out
	// Nothing would remove the not-ready taint of a new node. The address is for machines with no route.
	// Some clusters enforce permissions on owner references, so our roles must suffice for that.
	apiServer.Configure().Append("disable-admission-plugins", "TaintNodesByCondition").
		Append("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		apiServer.Configure().Set(name, slices.Concat(apiServer.Configure().Get(name).Get(nil), []string{value})...)
	}

	log.SetLogger(logr.Discard())
	c.environment = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: apiServer},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 2 * time.Minute,
	}
	config, err := c.environment.Start()
	if err != nil {
		return nil, fmt.Errorf("starting the control plane: %w\n%s", err, tail(c.logs[len(c.logs)-1].Name()))
	}
	c.Client, err = kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	c.Kubeconfig = filepath.Join(c.Dir, "kubeconfig")
	return c, os.WriteFile(c.Kubeconfig, c.environment.KubeConfig, 0o600)
}

// Start starts a whole cluster with our CRDs, our scheduler on its shipped profile and our controller. It has no nodes.
func Start(ctx context.Context) (*Cluster, error) { return StartWith(ctx, "scheduler", "controller") }

// StartWith starts only some of our binaries, or none.
func StartWith(ctx context.Context, binaries ...string) (*Cluster, error) {
	c, err := StartAPIServer()
	if err != nil {
		return nil, err
	}
	if err := c.startComponents(ctx, binaries); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) startComponents(ctx context.Context, binaries []string) error {
	if err := c.InstallCRDs(); err != nil {
		return err
	}
	if err := c.installRoles(ctx); err != nil {
		return err
	}
	return c.runComponents(ctx, binaries)
}

func (c *Cluster) runComponents(ctx context.Context, binaries []string) error {
	// Each controller has its own account, as under kubeadm, so that admission policies can tell them apart.
	_, err := c.Run("tools/kube-controller-manager", quiet, fast, burst, "--leader-elect=false", "--use-service-account-credentials",
		"--controllers="+strings.Join(controllers, ","), "--kubeconfig="+c.Kubeconfig)
	if err := errors.Join(err, c.runKwok()); err != nil {
		return err
	}
	for _, binary := range binaries {
		if binary == "controller" {
			err = c.StartController()
		} else {
			_, err = c.RunAsShipped(binary, quiet, fast, burst)
		}
		if err != nil {
			return err
		}
	}
	return kube.Eventually(ctx, time.Minute, func() error {
		if err := c.Failure(); err != nil {
			return kube.Final(err)
		}
		_, err := c.Core.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

const quiet, fast, burst = "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"

// StartController starts our controller as the default install does. It assigns the pods that GatePods has gated.
func (c *Cluster) StartController() (err error) {
	c.Controller, err = c.RunAsShipped("controller", quiet, fast, burst, "--routing-method=NodeAffinity")
	return err
}

// runKwok leaves virtual nodes to their provider.
func (c *Cluster) runKwok() error {
	stages := filepath.Join(c.Dir, "kwok.yaml")
	if err := os.WriteFile(stages, kwokStages, 0o600); err != nil {
		return err
	}
	_, err := c.Run("tools/kwok", "--manage-nodes-with-label-selector=type!=virtual-kubelet", "--node-lease-duration-seconds=0", "--config="+stages, "--kubeconfig="+c.Kubeconfig)
	return err
}

// StartMember starts a cluster with nothing of ours but the member's role, and with kube-scheduler under a given name. It has no controllers.
func StartMember(ctx context.Context, schedulerName string) (*Cluster, error) {
	c, err := StartAPIServer()
	if err != nil {
		return nil, err
	}
	config := filepath.Join(c.Dir, "scheduler.yaml")
	err = os.WriteFile(config, fmt.Appendf(nil, `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q}
profiles: [{schedulerName: %q}]
`, c.Kubeconfig, schedulerName), 0o600)
	_, runErr := c.Run("tools/kube-scheduler", quiet, "--config="+config)
	if err := errors.Join(err, runErr, c.runKwok(), c.CreateFile(ctx, metav1.NamespaceSystem, c.Path("manifests/multicluster/member-role.yaml"))); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// installRoles creates our namespace, the roles of manifests/install, and the admission policies of the controller and the descheduler.
func (c *Cluster) installRoles(ctx context.Context) error {
	if err := c.CreateFile(ctx, "", c.Path("manifests/install/namespace.yaml")); err != nil {
		return err
	}
	return c.CreateShipped(ctx, "install", func(object *unstructured.Unstructured) bool {
		labels := object.GetLabels()
		isTheirPolicy := strings.HasPrefix(object.GetKind(), "ValidatingAdmissionPolicy") && (labels[componentLabel] == "controller" || labels["app.kubernetes.io/name"] == "descheduler")
		return isTheirPolicy || object.GroupVersionKind().Group == rbacv1.GroupName
	})
}

// CreateShipped creates those objects of a directory under manifests that pick wants. It may change them.
func (c *Cluster) CreateShipped(ctx context.Context, directory string, pick func(*unstructured.Unstructured) bool) error {
	objects, err := kube.ReadObjects(c.Path("manifests/" + directory + "/generated.yaml"))
	for _, object := range objects {
		if pick(object) {
			err = errors.Join(err, c.Create(ctx, object))
		}
	}
	return err
}

// RunAsShipped starts one of our binaries as the service account that manifests/install gives it.
func (c *Cluster) RunAsShipped(binary string, args ...string) (*Process, error) {
	_, kubeconfig, err := c.AddUser(serviceaccount.MakeUsername(command.DefaultNamespace, "super-scheduling-"+binary))
	if err != nil {
		return nil, err
	}
	return c.Run(binary, append(args, "--kubeconfig="+kubeconfig)...)
}

// InstallCRDs installs our CRDs, or those of a directory among them, and waits until they are served.
func (c *Cluster) InstallCRDs(directory ...string) error {
	// A busy API server needs more than envtest's ten seconds for the schema of Volcano's Job.
	_, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{
		Paths: []string{c.Path(filepath.Join("manifests/crds", filepath.Join(directory...)))}, ErrorIfPathMissing: true, MaxTime: time.Minute,
	})
	return err
}

// EtcdAddress returns the URL of the API server's storage.
func (c *Cluster) EtcdAddress() string { return c.environment.ControlPlane.Etcd.URL.String() }

// Path returns the absolute path of a file in the repository.
func (c *Cluster) Path(relative string) string { return filepath.Join(c.root, relative) }

// AddUser returns the connection and the kubeconfig of a new user who has no roles.
func (c *Cluster) AddUser(name string, groups ...string) (*rest.Config, string, error) {
	user, err := c.environment.AddUser(envtest.User{Name: name, Groups: groups}, nil)
	if err != nil {
		return nil, "", err
	}
	kubeconfig, err := user.KubeConfig()
	if err != nil {
		return nil, "", err
	}
	path := filepath.Join(c.Dir, "kubeconfig-"+name)
	return user.Config(), path, os.WriteFile(path, kubeconfig, 0o600)
}

// Stop ends every process and removes Dir.
func (c *Cluster) Stop() error {
	for _, process := range slices.Backward(c.started()) {
		process.Stop()
	}
	var errs []error
	if c.environment != nil {
		errs = append(errs, c.environment.ControlPlane.Stop(), c.environment.WebhookInstallOptions.Cleanup())
	}
	for _, file := range c.logs {
		errs = append(errs, file.Close())
	}
	return errors.Join(append(errs, os.RemoveAll(c.Dir))...)
}
