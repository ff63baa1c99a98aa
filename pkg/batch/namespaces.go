package batch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// namespaceRules are a Namespace's annotations about queues.
type namespaceRules struct {
	defaultQueue string
	// allowed lists the queues that the namespace may use, if it is confined.
	allowed  string
	confined bool
}

// SetNamespace follows a Namespace, in the manner of SetPod.
func (r *Index) SetNamespace(before, after *corev1.Namespace) {
	name, rules := cmp.Or(after, before).Name, namespaceRules{}
	if after != nil {
		rules.defaultQueue = after.Annotations[volcano.QueueNameAnnotationKey]
		rules.allowed, rules.confined = after.Annotations[v1alpha1.AllowedQueuesAnnotation]
	}
	if rules == r.namespaces[name] {
		return
	}
	r.namespaces[name] = rules
	if rules == (namespaceRules{}) {
		delete(r.namespaces, name)
	}
	for key := range r.groups {
		if key.Namespace == name {
			r.edit(key, func(g *Group) { g.Version = r.nextVersion() })
		}
	}
}

// DefaultQueueOf returns the queue of a namespace's pods that name neither a PodGroup nor a queue.
func (r *Index) DefaultQueueOf(namespace string) string {
	return cmp.Or(r.namespaces[namespace].defaultQueue, volcano.DefaultQueue)
}

func (r *Index) whyForbidden(g *Group) string {
	rules := r.namespaces[g.Key.Namespace]
	if !rules.confined || g.Spec == nil || g.Spec.Queue == "" || slices.Contains(strings.Fields(strings.ReplaceAll(rules.allowed, ",", " ")), g.Spec.Queue) {
		return ""
	}
	return fmt.Sprintf("namespace %s may not use queue %s: its annotation %s allows only %.200q", g.Key.Namespace, g.Spec.Queue, v1alpha1.AllowedQueuesAnnotation, rules.allowed)
}
