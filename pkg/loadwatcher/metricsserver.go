package loadwatcher

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
)

// MetricsServer is the source that reads the API metrics.k8s.io. It has CPU and memory.
type MetricsServer struct {
	Client metricsclient.MetricsV1beta1Interface
}

// Samples implements [Source] with one list call.
func (m MetricsServer) Samples(ctx context.Context, nodes []*corev1.Node) (map[string]Sample, error) {
	list, err := m.Client.NodeMetricses().List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errors.New("the cluster has no metrics.k8s.io: install metrics-server, or choose another source")
	}
	if err != nil {
		return nil, fmt.Errorf("asking metrics-server: %w", err)
	}
	named, samples := byName(nodes), map[string]Sample{}
	for _, metrics := range list.Items {
		if node := named[metrics.Name]; node != nil {
			used, capacity, values := toUsage(metrics.Usage), capacityOf(node), sample.Values{}
			values.Set(sample.CPU, 100*used.CPU/capacity.CPU)
			values.Set(sample.Memory, 100*used.Memory/capacity.Memory)
			samples[node.Name] = Sample{Time: metrics.Timestamp.Time, Values: values}
		}
	}
	return samples, nil
}

// Pods returns the usage of all pods, with one list call. If the cluster lacks the API, it returns nil and no error.
func (m MetricsServer) Pods(ctx context.Context) (PodUsage, error) {
	list, err := m.Client.PodMetricses(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("asking metrics-server for pods: %w", err)
	}
	usage := make(PodUsage, len(list.Items))
	for _, pod := range list.Items {
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		for _, container := range pod.Containers {
			usage[name] = usage[name].Plus(toUsage(container.Usage))
		}
	}
	return usage, nil
}
