package kube

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Edit changes the latest version of an object, trying again after a conflict.
func Edit[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c *Client, namespace, name string, edit func(P)) error {
	return untilNoConflict(func() error {
		object := P(new(T))
		if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); err != nil {
			return err
		}
		edit(object)
		return c.Update(ctx, object)
	})
}

// Scale is `kubectl scale deployment`.
func (c *Client) Scale(ctx context.Context, namespace, name string, replicas int) error {
	return Edit(ctx, c, namespace, name, func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(replicas)) })
}

// Restart is `kubectl rollout restart deployment`.
func (c *Client) Restart(ctx context.Context, namespace, name string) error {
	return Edit(ctx, c, namespace, name, func(d *appsv1.Deployment) { MarkRestarted(&d.Spec.Template) })
}

// MarkRestarted makes a pod template a new revision.
func MarkRestarted(template *corev1.PodTemplateSpec) {
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, "kubectl.kubernetes.io/restartedAt", time.Now().Format(time.RFC3339Nano))
}

// RolledOut returns nil when a Deployment has its newest revision available, and no other pod.
func (c *Client) RolledOut(ctx context.Context, namespace, name string) error {
	d, err := c.Core.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	want, s := *d.Spec.Replicas, d.Status
	if s.ObservedGeneration != d.Generation || s.Replicas != want || s.UpdatedReplicas != want || s.AvailableReplicas != want {
		return fmt.Errorf("deployment %s wants %d pods and has %d, %d updated, %d available", name, want, s.Replicas, s.UpdatedReplicas, s.AvailableReplicas)
	}
	return nil
}

// Satisfied returns nil when a policy's status is current, satisfied, and counts that many pods and no older ones.
func (c *Client) Satisfied(ctx context.Context, namespace, name string, pods int) error {
	policy := &v1alpha1.TopologySchedulingPolicy{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, policy); err != nil {
		return err
	}
	status, counted := policy.Status, 0
	for _, domain := range status.Placement {
		counted += int(domain.Replicas)
	}
	if status.ObservedGeneration != policy.Generation || counted != pods || status.Older > 0 ||
		!meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionSatisfied) {
		return fmt.Errorf("policy %s is not satisfied with %d pods: %+v", name, pods, status)
	}
	return nil
}

// Pods returns the pods of a label selector that are not terminating.
func (c *Client) Pods(ctx context.Context, namespace, selector string) ([]corev1.Pod, error) {
	list, err := c.Core.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }), nil
}

// Domains are values of a node label.
type Domains struct {
	Key    string
	Values []string
}

// Zones are the zones a, b and c.
var Zones = Domains{Key: corev1.LabelTopologyZone, Values: []string{"a", "b", "c"}}

// Shape counts pods by domain.
type Shape struct {
	Counts             []int
	Elsewhere, Pending int
}

// String returns "6/1/2", or "6/0/2 +1 pending".
func (s Shape) String() string {
	parts := make([]string, len(s.Counts))
	for i, count := range s.Counts {
		parts[i] = strconv.Itoa(count)
	}
	text := strings.Join(parts, "/")
	if s.Elsewhere > 0 {
		text += fmt.Sprintf(" +%d elsewhere", s.Elsewhere)
	}
	if s.Pending > 0 {
		text += fmt.Sprintf(" +%d pending", s.Pending)
	}
	return text
}

// NodeLabels returns each node's value of a label.
func (c *Client) NodeLabels(ctx context.Context, key string) (map[string]string, error) {
	nodes, err := c.Core.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, node := range nodes.Items {
		values[node.Name] = node.Labels[key]
	}
	return values, nil
}

// Shape counts the pods of a label selector that are not terminating.
func (c *Client) Shape(ctx context.Context, namespace, selector string, domains Domains) (Shape, error) {
	shape := Shape{Counts: make([]int, len(domains.Values))}
	pods, err := c.Pods(ctx, namespace, selector)
	if err != nil {
		return shape, err
	}
	valueOn, err := c.NodeLabels(ctx, domains.Key)
	if err != nil {
		return shape, err
	}
	for _, pod := range pods {
		switch i := slices.Index(domains.Values, valueOn[pod.Spec.NodeName]); {
		case pod.Spec.NodeName == "":
			shape.Pending++
		case i < 0:
			shape.Elsewhere++
		default:
			shape.Counts[i]++
		}
	}
	return shape, nil
}

// MakeReady makes the running pods of a selector Ready. If there is not the given number of them, it fails and changes nothing.
func (c *Client) MakeReady(ctx context.Context, namespace, selector string, count int) error {
	pods, err := c.Pods(ctx, namespace, selector)
	if err != nil {
		return err
	}
	running := slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
	if len(running) != count {
		return fmt.Errorf("%d pods run, want %d", len(running), count)
	}
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": %q}]}}`, time.Now().Format(time.RFC3339))
	for _, pod := range running {
		if podutils.IsPodReady(&pod) {
			continue
		}
		if err := c.Status().Patch(ctx, &pod, client.RawPatch(types.StrategicMergePatchType, patch)); err != nil {
			return Final(err)
		}
	}
	return nil
}

// Admit returns a pod as admission would leave it. It creates nothing, and supplies a name and a container.
func (c *Client) Admit(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	pod = pod.DeepCopy()
	pod.Name, pod.UID = "admitted", ""
	pod.Spec.Containers = []corev1.Container{{Name: "main", Image: "example.com/app"}}
	err := c.Create(ctx, pod, client.DryRunAll)
	return pod, err
}

// Deployment returns one whose pods have the label app=name.
func Deployment(namespace, name string, replicas int32, pod corev1.PodSpec) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
	}}
}
