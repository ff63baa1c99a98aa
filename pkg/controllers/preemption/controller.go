// Package preemption is the controller that keeps other schedulers off a node on which ours has preempted.
//
// A scheduler reserves capacity only for the pods that it nominated itself. Beside ours, kube-scheduler would give the
// victims' capacity to their own replacements, and ours would preempt again. So the node has a NoSchedule taint until
// the preemptor is bound. The pods that are routed to our scheduler tolerate it, and only such a pod gets a node tainted.
package preemption

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/podcache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	// maxTaintDuration limits the taint on a node whose victims never terminate, as with a finalizer.
	maxTaintDuration = 5 * time.Minute
	// byNominationIndex has the preemptors by the node that they are nominated to.
	byNominationIndex = "preemption/node"
)

// Controller sets and removes the preemption taint. It implements [podcache.Controller].
type Controller struct {
	client kubernetes.Interface
	pods   cache.Indexer
	nodes  corelisters.NodeLister
	queue  *controllers.Reconciler[string]

	// mu guards nominatedAt, the time of the latest nomination to each node that has one.
	mu          sync.Mutex
	nominatedAt map[string]time.Time
}

// New returns the controller. It needs patch on nodes only where pods tolerate the taint.
func New(shared *podcache.Cache) (*Controller, error) {
	// The taint must be set before the victims terminate, so this controller has its own client and rate limit.
	client, err := kubernetes.NewForConfig(shared.Connection)
	if err != nil {
		return nil, err
	}
	pods, nodes := shared.Factory.Core().V1().Pods().Informer(), shared.Factory.Core().V1().Nodes()
	c := &Controller{client: client, pods: pods.GetIndexer(), nodes: nodes.Lister(), nominatedAt: map[string]time.Time{}}
	c.queue = controllers.NewReconciler("preemption", c.sync)
	indexErr := pods.AddIndexers(cache.Indexers{byNominationIndex: func(object any) ([]string, error) {
		if node := preemptedNode(object.(*corev1.Pod)); node != "" {
			return []string{node}, nil
		}
		return nil, nil
	}})
	_, podErr := informer.Handle(pods, c.podChanged)
	_, nodeErr := informer.Handle(nodes.Informer(), func(before, after *corev1.Node) {
		if after != nil && (isTainted(after) || (before != nil && isTainted(before))) {
			c.queue.Add(after.Name)
		}
	})
	return c, errors.Join(indexErr, podErr, nodeErr)
}

// Run implements [podcache.Controller].
func (c *Controller) Run(ctx context.Context) error { return c.queue.Run(ctx) }

// Healthy implements [podcache.Controller].
func (c *Controller) Healthy() error { return c.queue.Healthy() }

// preemptedNode returns the node on which a pod that tolerates our taint by name has preempted, if it has.
// A pod is also nominated just before an ordinary bind, but is not unschedulable then.
func preemptedNode(pod *corev1.Pod) string {
	if pod == nil || !placement.HoldsSlot(pod) || !placement.IsUnschedulable(pod) ||
		!slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == v1alpha1.PreemptionTaint }) {
		return ""
	}
	return pod.Status.NominatedNodeName
}

func (c *Controller) podChanged(before, after *corev1.Pod) {
	from, to := preemptedNode(before), preemptedNode(after)
	if from == to {
		return
	}
	if from != "" {
		c.queue.Add(from)
	}
	if to != "" {
		c.mu.Lock()
		c.nominatedAt[to] = time.Now()
		c.mu.Unlock()
		c.queue.Add(to)
	}
}

func (c *Controller) sync(ctx context.Context, name string) error {
	left := c.taintTimeLeft(name)
	if left > 0 {
		c.queue.AddAfter(name, left)
	}
	preemptors, _ := c.pods.IndexKeys(byNominationIndex, name)
	klog.FromContext(ctx).V(4).Info("Decided on the preemption taint", "node", klog.KRef("", name), "preemptors", preemptors, "timeLeft", max(left, 0))
	node, err := c.nodes.Get(name)
	if err != nil {
		return ctrlclient.IgnoreNotFound(err)
	}
	return ctrlclient.IgnoreNotFound(setTaint(ctx, c.client, node, left > 0))
}

// taintTimeLeft returns how much longer a node should be tainted.
func (c *Controller) taintTimeLeft(node string) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if preemptors, _ := c.pods.IndexKeys(byNominationIndex, node); len(preemptors) == 0 { // It fails only for an unknown index.
		delete(c.nominatedAt, node)
		return 0
	}
	if _, known := c.nominatedAt[node]; !known {
		c.nominatedAt[node] = time.Now() // The handler is behind the cache.
	}
	return maxTaintDuration - time.Since(c.nominatedAt[node])
}

func isOurs(taint corev1.Taint) bool { return taint.Key == v1alpha1.PreemptionTaint }

func isTainted(node *corev1.Node) bool { return slices.ContainsFunc(node.Spec.Taints, isOurs) }

func setTaint(ctx context.Context, client kubernetes.Interface, node *corev1.Node, tainted bool) error {
	if isTainted(node) == tainted {
		return nil
	}
	updated := node.DeepCopy()
	updated.Spec.Taints = slices.DeleteFunc(updated.Spec.Taints, isOurs)
	if tainted {
		updated.Spec.Taints = append(updated.Spec.Taints, corev1.Taint{Key: v1alpha1.PreemptionTaint, Effect: corev1.TaintEffectNoSchedule})
	}
	patch, err := ctrlclient.MergeFromWithOptions(node, ctrlclient.MergeFromWithOptimisticLock{}).Data(updated)
	if err != nil {
		return err
	}
	if _, err := client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	klog.FromContext(ctx).V(2).Info("Updated the preemption taint", "node", klog.KObj(node), "tainted", tainted)
	return nil
}

// UntaintAll takes our taint off every node, after an uninstall.
func UntaintAll(ctx context.Context, client kubernetes.Interface) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for i := range nodes.Items {
			if err := setTaint(ctx, client, &nodes.Items[i], false); ctrlclient.IgnoreNotFound(err) != nil {
				return err
			}
		}
		return nil
	})
}
