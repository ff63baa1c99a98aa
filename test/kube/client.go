// Package kube drives and reads a cluster as a user with kubectl would. It uses nothing of
// package placement, so that what it reports is a second opinion.
package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	volcanoscheme "volcano.sh/apis/pkg/client/clientset/versioned/scheme"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Client is an administrator's connection.
type Client struct {
	client.Client
	Core   kubernetes.Interface
	Config *rest.Config
}

// NewClient returns a client without a rate limit.
func NewClient(config *rest.Config) (*Client, error) {
	c := &Client{Config: rest.CopyConfig(config)}
	c.Config.QPS = -1
	types := runtime.NewScheme()
	err := errors.Join(scheme.AddToScheme(types), v1alpha1.AddToScheme(types), volcanoscheme.AddToScheme(types), cosched.AddToScheme(types))
	if err != nil {
		return nil, err
	}
	c.Client, err = client.New(c.Config, client.Options{Scheme: types, FieldValidation: "Strict"})
	if err != nil {
		return nil, err
	}
	c.Core, err = kubernetes.NewForConfig(c.Config)
	return c, err
}

// ReadObjects returns the objects of a manifest.
func ReadObjects(path string) ([]*unstructured.Unstructured, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	var objects []*unstructured.Unstructured
	for decoder := utilyaml.NewYAMLToJSONDecoder(file); ; {
		object := &unstructured.Unstructured{}
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		case object != nil && len(object.Object) > 0:
			objects = append(objects, object)
		}
	}
}

// CreateFile creates the objects of a manifest in a namespace, after passing each to the edits.
func (c *Client) CreateFile(ctx context.Context, namespace, path string, edits ...func(*unstructured.Unstructured)) error {
	objects, err := ReadObjects(path)
	if err != nil {
		return err
	}
	for _, object := range objects {
		object.SetNamespace(namespace)
		for _, edit := range edits {
			edit(object)
		}
		if err := c.Create(ctx, object); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// RepositoryRoot returns the nearest directory, from the working directory upwards, that has our manifests.
func RepositoryRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "manifests", "crds")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("run this inside the super-scheduling repository")
}
