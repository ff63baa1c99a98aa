package podcache

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	byWorkloadIndex = "podcache/workload"
	byNodeIndex     = "podcache/node"
)

func indexByNode(object any) ([]string, error) {
	return []string{object.(*corev1.Pod).Spec.NodeName}, nil
}

// PodsOn returns the pods of a node.
func (c *Cache) PodsOn(node string) []*corev1.Pod { return ByIndex(c.pods, byNodeIndex, node) }

func workloadIndexValue(namespace string, w placement.Workload) string {
	return namespace + "/" + w.Kind + "/" + w.Name
}

func indexByWorkload(object any) ([]string, error) {
	pod := object.(*corev1.Pod)
	return []string{workloadIndexValue(pod.Namespace, placement.WorkloadOf(pod))}, nil
}

// Pods returns the pods that may belong to a key: those of its workload, or else of its namespace, or else all.
func (c *Cache) Pods(k placement.Key) []*corev1.Pod {
	if k.IsPart {
		return ByIndex(c.pods, byWorkloadIndex, workloadIndexValue(k.Namespace, k.Workload))
	}
	all, _ := corelisters.NewPodLister(c.pods).Pods(k.Namespace).List(labels.Everything()) // A lister's List does not fail.
	return all
}

// ByIndex returns the pods that have a value in an index.
func ByIndex(indexer cache.Indexer, index, value string) []*corev1.Pod {
	objects, _ := indexer.ByIndex(index, value) // It fails only for an unknown index.
	pods := make([]*corev1.Pod, len(objects))
	for i, object := range objects {
		pods[i] = object.(*corev1.Pod)
	}
	return pods
}
