package main

import (
	"context"
	"log"
	"time"

	"github.com/virtual-kubelet/virtual-kubelet/errdefs"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// forwarder runs the virtual node's pods in the member. Its methods implement node.PodLifecycleHandler and node.PodNotifier.
type forwarder struct {
	member   kubernetes.Interface
	informer cache.SharedIndexInformer
	upper    corelisters.PodLister
}

func newForwarder(ctx context.Context, member kubernetes.Interface, node string, upper corelisters.PodLister) *forwarder {
	factory := informers.NewSharedInformerFactoryWithOptions(member, 0, informers.WithTweakListOptions(func(options *metav1.ListOptions) {
		options.LabelSelector = originLabel + "=" + node
	}))
	f := &forwarder{member: member, informer: factory.Core().V1().Pods().Informer(), upper: upper}
	factory.Start(ctx.Done())
	return f
}

// CreatePod waits for a new namespace to get its service account.
func (f *forwarder) CreatePod(ctx context.Context, upper *corev1.Pod) error {
	pod, err := forMember(upper)
	if err != nil {
		return err
	}
	_, err = f.member.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := f.member.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		log.Printf("create %s: %v", pod.Name, err)
		if apierrors.IsForbidden(err) || apierrors.IsAlreadyExists(err) {
			return apierrors.IsAlreadyExists(err), nil
		}
		return true, err
	})
}

// UpdatePod passes nothing on. So each status that is written back reverts the annotations, as the real providers' can.
func (*forwarder) UpdatePod(context.Context, *corev1.Pod) error { return nil }

func (f *forwarder) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	err := f.member.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return errdefs.AsNotFound(err)
	}
	return err
}

func (f *forwarder) GetPod(_ context.Context, namespace, name string) (*corev1.Pod, error) {
	pod, err := corelisters.NewPodLister(f.informer.GetIndexer()).Pods(namespace).Get(name)
	return pod, errdefs.AsNotFound(err)
}

func (f *forwarder) GetPodStatus(ctx context.Context, namespace, name string) (*corev1.PodStatus, error) {
	pod, err := f.GetPod(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	return &pod.Status, nil
}

func (f *forwarder) GetPods(context.Context) ([]*corev1.Pod, error) {
	return corelisters.NewPodLister(f.informer.GetIndexer()).List(labels.Everything())
}

func (f *forwarder) NotifyPods(_ context.Context, notify func(*corev1.Pod)) {
	tell := func(pod *corev1.Pod, gone bool) {
		upper, err := f.upper.Pods(pod.Namespace).Get(pod.Name)
		if err != nil {
			return
		}
		upper = upper.DeepCopy()
		upper.Annotations, upper.Status = pod.Annotations, *pod.Status.DeepCopy()
		if gone {
			upper.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "GoneFromMember", QOSClass: pod.Status.QOSClass}
			for _, c := range upper.Spec.Containers {
				upper.Status.ContainerStatuses = append(upper.Status.ContainerStatuses,
					corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}})
			}
		}
		notify(upper)
	}
	_, err := f.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { tell(object.(*corev1.Pod), false) },
		UpdateFunc: func(before, after any) {
			if pod := after.(*corev1.Pod); !equality.Semantic.DeepEqual(before.(*corev1.Pod).Status, pod.Status) {
				tell(pod, false)
			}
		},
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			tell(object.(*corev1.Pod), true)
		},
	})
	if err != nil {
		log.Print(err)
	}
}
