package peers

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// installCRDs installs those at some paths of a module, in the version that a directory of hack/tools requires.
func (w *world) installCRDs(tool, module string, paths ...string) {
	w.Helper()
	source, err := exec.CommandContext(w.Context(), "go", "-C", w.cluster.Path("hack/tools/"+tool), "list", "-m", "-f", "{{.Dir}}", module).Output()
	w.must(err)
	options := envtest.CRDInstallOptions{ErrorIfPathMissing: true, MaxTime: time.Minute}
	for _, path := range paths {
		options.Paths = append(options.Paths, filepath.Join(strings.TrimSpace(string(source)), path))
	}
	_, err = envtest.InstallCRDs(w.cluster.Config, options)
	w.must(err)
}

// runPeer starts a binary of bin/tools as an administrator of the scenario's cluster.
func (w *world) runPeer(tool string, flags ...string) {
	w.Helper()
	w.Setenv("KUBECONFIG", w.cluster.Kubeconfig)
	_, err := w.cluster.Run("tools/"+tool, flags...)
	w.must(err)
}

// peerObject is an object of a kind whose Go types we do not import.
type peerObject struct {
	w      *world
	object *unstructured.Unstructured
}

// readPeerObject returns the one object of a file in testdata. It is not created yet.
func (w *world) readPeerObject(file string) peerObject {
	w.Helper()
	objects, err := kube.ReadObjects(filepath.Join("testdata", file))
	w.must(err)
	objects[0].SetNamespace(namespace)
	return peerObject{w, objects[0]}
}

// set changes a text field, named like spec.template.name, before the object is created.
func (o peerObject) set(field, value string) peerObject {
	o.w.Helper()
	o.w.must(unstructured.SetNestedField(o.object.Object, value, strings.Split(field, ".")...))
	return o
}

func (o peerObject) create() peerObject {
	o.w.Helper()
	o.w.must(o.w.cluster.Create(o.w.Context(), o.object))
	return o
}

// patch is `kubectl patch --type=merge`, or `--type=json` for a list of operations.
func (o peerObject) patch(patch string) {
	o.w.Helper()
	patchType := types.MergePatchType
	if strings.HasPrefix(patch, "[") {
		patchType = types.JSONPatchType
	}
	o.w.must(o.w.cluster.Patch(o.w.Context(), o.object, client.RawPatch(patchType, []byte(patch))))
}

func (o peerObject) patchStatus(patch string) {
	o.w.Helper()
	o.w.must(o.w.cluster.Status().Patch(o.w.Context(), o.object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// get is `kubectl get -o jsonpath`.
func (o peerObject) get(template string) string {
	o.w.Helper()
	o.w.must(o.w.cluster.Get(o.w.Context(), client.ObjectKeyFromObject(o.object), o.object))
	path, text := jsonpath.New("").AllowMissingKeys(true), &strings.Builder{}
	o.w.must(path.Parse(template))
	o.w.must(path.Execute(text, o.object.Object))
	return text.String()
}

// expect waits until get returns a text.
func (o peerObject) expect(template, want string) {
	o.w.Helper()
	o.w.eventually(func() error {
		if got := o.get(template); got != want {
			return fmt.Errorf("the %s has %q at %s, want %q; its status is %v", o.object.GetKind(), got, template, want, o.object.Object["status"])
		}
		return nil
	})
}
