// Package manifest reads what `kubectl apply -f` takes, and checks policies as the API server would. It needs no cluster.
package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/configfile"
)

// MaxSize is the size of the largest file that is read.
const MaxSize = 16 << 20

// Contents are the objects that a plan needs. Other kinds are ignored.
type Contents struct {
	Policies        []*v1alpha1.TopologySchedulingPolicy
	ClusterPolicies []*v1alpha1.ClusterTopologySchedulingPolicy
	Workloads       []*Workload
}

// Workload is what a Deployment, a StatefulSet and a ReplicaSet have in common.
type Workload struct {
	Kind              string `json:"kind"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas *int32                 `json:"replicas"`
		Selector *metav1.LabelSelector  `json:"selector"`
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
}

// Reader reads files, directories and URLs.
type Reader struct {
	// Stdin is read for the name "-".
	Stdin     io.Reader
	Recursive bool
}

// Read returns the contents of all the names.
func (r Reader) Read(ctx context.Context, names []string) (*Contents, error) {
	contents := &Contents{}
	for _, name := range names {
		files, err := r.expand(name)
		for i := 0; err == nil && i < len(files); i++ {
			name = files[i]
			err = r.read(ctx, name, contents)
		}
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if name == "-" {
			name = "standard input"
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return contents, nil
}

// expand returns the manifest files of a directory. It returns any other name as it is.
func (r Reader) expand(name string) (files []string, _ error) {
	if info, err := os.Stat(name); name == "-" || err != nil || !info.IsDir() {
		return []string{name}, nil //nolint:nilerr // Opening the file reports the error.
	}
	// The trailing separator makes the walk follow a symbolic link to the directory.
	visitors, err := resource.ExpandPathsToFileVisitors(nil, name+string(filepath.Separator), r.Recursive, resource.FileExtensions, nil)
	for _, visitor := range visitors {
		files = append(files, visitor.(*resource.FileVisitor).Path)
	}
	return files, err
}

func (r Reader) open(ctx context.Context, name string) (io.ReadCloser, error) {
	switch {
	case name == "-":
		return io.NopCloser(r.Stdin), nil
	case !strings.HasPrefix(name, "http://") && !strings.HasPrefix(name, "https://"):
		return os.Open(name)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, name, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(errors.New("the server answers "+response.Status), response.Body.Close())
	}
	return response.Body, nil
}

// read passes one file to kubectl's Builder as a stream. If the Builder opened the file itself, it would have no size limit
// or timeout, would not decode UTF-16 from a URL, and would not split documents whose lines end in a bare CR.
func (r Reader) read(ctx context.Context, name string, contents *Contents) error {
	file, err := r.open(ctx, name)
	if err != nil {
		return err
	}
	text, err := configfile.ReadText(file, MaxSize)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	err = resource.NewLocalBuilder().Unstructured().Stream(bytes.NewReader(text), "the file").Flatten().Do().Visit(func(info *resource.Info, err error) error {
		if err != nil {
			return err
		}
		object := info.Object.(*unstructured.Unstructured)
		if err := contents.add(ctx, object); err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		return nil
	})
	if err != nil && strings.Contains(err.Error(), "unstructured.detector") {
		return errors.New("a document is no Kubernetes object with an apiVersion and a kind")
	}
	return err
}

func (c *Contents) add(ctx context.Context, object *unstructured.Unstructured) error {
	switch kind := object.GetKind(); {
	case kind == PolicyKind:
		policy, err := Admit[v1alpha1.TopologySchedulingPolicy](ctx, object)
		c.Policies = append(c.Policies, policy)
		return err
	case kind == ClusterPolicyKind:
		object.SetNamespace("") // As kubectl does for a cluster-scoped kind. Kustomize gives one to every kind that it does not know.
		policy, err := Admit[v1alpha1.ClusterTopologySchedulingPolicy](ctx, object)
		c.ClusterPolicies = append(c.ClusterPolicies, policy)
		return err
	case object.GroupVersionKind().Group == appsv1.GroupName && (kind == "Deployment" || kind == "StatefulSet" || kind == "ReplicaSet"):
		workload := &Workload{}
		c.Workloads = append(c.Workloads, workload)
		data, err := object.MarshalJSON()
		return errors.Join(err, json.Unmarshal(data, workload))
	}
	return nil
}
