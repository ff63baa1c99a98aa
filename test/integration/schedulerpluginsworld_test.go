package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// theirScheduler is the name of the profiles that have plugins of scheduler-plugins.
const theirScheduler = "theirs"

// theirPath returns the path of a file of the module scheduler-plugins.
func (w *world) theirPath(relative string) string {
	w.Helper()
	module, err := exec.CommandContext(w.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/scheduler-plugins").Output()
	w.must(err)
	return filepath.Join(strings.TrimSpace(string(module)), relative)
}

// installTheirCRDs installs those of some directories of their manifests, until the scenario ends.
func (w *world) installTheirCRDs(directories ...string) {
	w.Helper()
	options := envtest.CRDInstallOptions{ErrorIfPathMissing: true, MaxTime: patience}
	for _, directory := range directories {
		options.Paths = append(options.Paths, w.theirPath("manifests/"+directory+"/crd.yaml"))
	}
	crds, err := envtest.InstallCRDs(cluster.Config, options)
	w.must(err)
	w.Cleanup(func() {
		w.must(envtest.UninstallCRDs(cluster.Config, options))
		// The next scenario may install them again, which fails while they are being deleted.
		w.must(kube.Eventually(context.WithoutCancel(w.Context()), patience, func() error {
			for _, crd := range crds {
				left := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
				if err := cluster.Get(context.WithoutCancel(w.Context()), client.ObjectKeyFromObject(crd), left); !apierrors.IsNotFound(err) {
					return errors.Join(err, fmt.Errorf("the CRD %s is left", crd.Name))
				}
			}
			return nil
		}))
	})
}

// saveProfiles returns the path of a scheduler configuration with these entries of profiles.
func (w *world) saveProfiles(profiles string) string {
	w.Helper()
	return w.save("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nprofiles:\n" + profiles)
}

// runSchedulerAs starts a further scheduler on a configuration file.
func (w *world) runSchedulerAs(kubeconfig, config string) *localcluster.Process {
	w.Helper()
	return w.run("scheduler", append(slices.Clone(unhurried), "--kubeconfig="+kubeconfig, "--config="+config)...)
}

// serveLoad returns the address of a load watcher for Trimaran's plugins. It reports the percentages of CPU in use, by node.
func (w *world) serveLoad(load map[string]int) string {
	var nodes []string
	for node, percent := range load {
		nodes = append(nodes, fmt.Sprintf(`%q: {"metrics": [{"type": "CPU", "operator": "AVG", "value": %d}]}`, node, percent))
	}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(response, `{"data": {"NodeMetricsMap": {%s}}}`, strings.Join(nodes, ", ")) // The scheduler may have ended.
	}))
	w.Cleanup(server.Close)
	return server.URL
}

// schedulerOfChart renders a chart, and returns the paths of two files: the kubeconfig of a new user who has the ClusterRole
// of its scheduler, and the configuration of its scheduler.
func (w *world) schedulerOfChart(chart string, args ...string) (kubeconfig, config string) {
	w.Helper()
	code, rendered := w.helm(append([]string{"template", "release", chart}, args...)...)
	if code != 0 {
		w.Fatal("the chart does not render")
	}
	_, rendered, _ = strings.Cut(rendered, "---") // Helm logs a line first.
	objects, err := kube.ReadObjects(w.save(rendered))
	w.must(err)
	for _, object := range objects {
		isSchedulers := strings.HasSuffix(object.GetName(), "-scheduler") || object.GetName() == "scheduler-config"
		switch {
		case isSchedulers && object.GetKind() == "ConfigMap":
			files, _, err := unstructured.NestedStringMap(object.Object, "data")
			w.must(err)
			config = w.save(cmp.Or(files["config.yaml"], files["scheduler-config.yaml"]))
		case isSchedulers && object.GetKind() == "ClusterRole":
			object.SetName("")
			object.SetGenerateName(w.namespace + "-")
			w.createGlobal(object)
			name := object.GetName()
			w.createGlobal(&rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
				Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}},
			})
			_, kubeconfig, err = cluster.AddUser(name)
			w.must(err)
		}
	}
	if kubeconfig == "" || config == "" {
		w.Fatal("the chart has no role or no configuration for its scheduler")
	}
	return kubeconfig, config
}
