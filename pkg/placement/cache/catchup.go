package cache

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// CatchUp blocks until Policies has every policy that the API server now has for a namespace.
func (c *policyCache) CatchUp(ctx context.Context, namespace string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	api := c.config.Client.SchedulingV1alpha1()
	own, err := api.TopologySchedulingPolicies(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	cluster, err := api.ClusterTopologySchedulingPolicies().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	stored := map[placement.Key]metav1.ObjectMeta{}
	for _, object := range own.Items {
		stored[placement.Key{Namespace: namespace, Name: object.Name}] = object.ObjectMeta
	}
	for _, object := range cluster.Items {
		stored[placement.Key{Name: object.Name, Cluster: true}] = object.ObjectMeta
	}
	// A namespace and its first workload are often created together too. A role need not allow get.
	namespaces := &corev1.NamespaceList{}
	if len(cluster.Items) > 0 && namespace != c.config.OwnNamespace {
		namespaces, err = c.config.Kube.CoreV1().Namespaces().List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, namespace).String()})
		if err != nil {
			return err
		}
	}
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for k, object := range stored {
			if cached := c.compiled[k]; cached == nil || cached.Object.UID != object.UID || cached.Object.Generation < object.Generation {
				return false, nil
			}
		}
		cached := c.namespaces[namespace]
		return len(namespaces.Items) == 0 || (cached != nil && maps.Equal(cached.Labels, namespaces.Items[0].Labels)), nil
	})
}
