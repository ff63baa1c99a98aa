// Package eviction makes the evictions of upstream's PodEvictor safe. PodEvictor sends no UID precondition,
// lets client-go retry a disruption budget's rejection for 100 s, and flattens the rejection to text.
package eviction

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
)

// Client is a clientset whose Evict is replaced. Give it to NewPodEvictor.
type Client struct {
	kubernetes.Interface
	pods   corelisters.PodLister
	dryRun io.Writer
	// Limits are those that the PodEvictor was given.
	Limits Limits

	mu      sync.Mutex
	evicted map[types.UID]*corev1.Pod
}

// NewClient wraps a clientset. If dryRun is not nil, evictions are printed to it and not made.
func NewClient(client kubernetes.Interface, pods corelisters.PodLister, dryRun io.Writer) *Client {
	return &Client{Interface: client, pods: pods, dryRun: dryRun, evicted: map[types.UID]*corev1.Pod{}}
}

// Attempt passes through PodEvictor in the context, for a caller that needs more than its error.
type Attempt struct {
	// Pod is the pod that the caller has checked. Its UID is the eviction's precondition.
	Pod *corev1.Pod
	// OnlyIfUnchanged makes the pod's resource version a precondition too.
	OnlyIfUnchanged bool
	// Why completes the eviction's reason. PodEvictor's own option is also an event's reason, which must be one word.
	Why string
	// Before is called when the API server has said that it would allow the eviction. An error stops it.
	Before func(context.Context) error
	// Sent is true if the eviction got past PodEvictor's limits. Err is then its error, unflattened.
	Sent bool
	Err  error
}

type attemptKey struct{}

// WithAttempt returns the context for one call of an Evictor's Evict.
func WithAttempt(ctx context.Context, attempt *Attempt) context.Context {
	return context.WithValue(ctx, attemptKey{}, attempt)
}

// Evicted tells whether a pod was evicted since the last Reset. The informer may not know yet, and in a dry run never will.
func (c *Client) Evicted(pod *corev1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.evicted[pod.UID] != nil
}

// Reset forgets the evicted pods, at the start of an interval.
func (c *Client) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.evicted)
}

func (c *Client) evict(ctx context.Context, eviction *policyv1.Eviction) error {
	attempt, _ := ctx.Value(attemptKey{}).(*Attempt)
	if attempt == nil {
		// Upstream's plugins pass no Attempt. They have just checked the pod that the cache has under this name.
		pod, err := c.pods.Pods(eviction.Namespace).Get(eviction.Name)
		if err != nil {
			return err
		}
		attempt = &Attempt{Pod: pod}
	}
	attempt.Sent = true
	attempt.Err = c.carryOut(ctx, eviction.DeepCopy(), attempt)
	if attempt.Err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.evicted[attempt.Pod.UID] = attempt.Pod
	}
	return attempt.Err
}

func (c *Client) carryOut(ctx context.Context, eviction *policyv1.Eviction, attempt *Attempt) error {
	pod := attempt.Pod
	reason := strings.TrimSuffix(eviction.Annotations["reason"]+attempt.Why, ": ")
	metav1.SetMetaDataAnnotation(&eviction.ObjectMeta, "reason", reason)
	if c.dryRun != nil {
		_, err := fmt.Fprintf(c.dryRun, "would evict %s/%s from %s, %s\n", pod.Namespace, pod.Name, pod.Spec.NodeName, reason)
		return err
	}
	if eviction.DeleteOptions == nil {
		eviction.DeleteOptions = &metav1.DeleteOptions{}
	}
	eviction.DeleteOptions.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	if attempt.OnlyIfUnchanged {
		eviction.DeleteOptions.Preconditions.ResourceVersion = &pod.ResourceVersion
	}
	if attempt.Before != nil {
		// A dry run comes first, so that the caller need not write and revert a record for each rejection.
		if err := c.Ask(ctx, pod); err != nil {
			return err
		}
		if err := attempt.Before(ctx); err != nil {
			return err
		}
	}
	return c.request(eviction).Do(ctx).Error()
}

// Ask returns the error that the API server would give for the eviction of a pod now.
func (c *Client) Ask(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	}
	// Webhooks see a dry run only if the query has it, and some act on an eviction that they take for real.
	return c.request(eviction).Param("dryRun", metav1.DryRunAll).Do(ctx).Error()
}

func (c *Client) request(eviction *policyv1.Eviction) *rest.Request {
	return c.CoreV1().RESTClient().Post().Namespace(eviction.Namespace).Resource("pods").Name(eviction.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction)
}

// PolicyV1 implements [kubernetes.Interface].
func (c *Client) PolicyV1() policyclient.PolicyV1Interface {
	return policyV1{c.Interface.PolicyV1(), c}
}

type policyV1 struct {
	policyclient.PolicyV1Interface
	client *Client
}

func (p policyV1) Evictions(string) policyclient.EvictionInterface { return p }

func (p policyV1) Evict(ctx context.Context, eviction *policyv1.Eviction) error {
	return p.client.evict(ctx, eviction)
}
