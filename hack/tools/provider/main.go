// Provider shows a member cluster as one virtual node, by tensile-kube's conventions. It is for tests only:
// it passes on pods and their status, and no volume, Secret, Service or log.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/virtual-kubelet/virtual-kubelet/node"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/record"
)

func main() {
	upper := flag.String("kubeconfig", "", "The upper cluster's kubeconfig.")
	member := flag.String("member-kubeconfig", "", "The member's kubeconfig.")
	name := flag.String("node-name", "", "The virtual node's name.")
	nodeLabels := flag.String("node-labels", "", "More labels for it, as KEY=VALUE,...")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *upper, *member, *name, *nodeLabels)
	if stopped := ctx.Err() != nil; !stopped {
		log.Fatal(err)
	}
	stop()
}

func connect(kubeconfig string) (kubernetes.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return kubernetes.NewForConfig(config)
}

func run(ctx context.Context, upperConfig, memberConfig, name, nodeLabels string) error {
	upper, upperErr := connect(upperConfig)
	member, memberErr := connect(memberConfig)
	extra, labelErr := labels.ConvertSelectorToLabelsMap(nodeLabels)
	if err := errors.Join(upperErr, memberErr, labelErr); err != nil {
		return err
	}
	virtual := &virtualNode{member: member, node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: labels.Merge(extra, labels.Set{"type": "virtual-kubelet", corev1.LabelHostname: name}),
	}}}
	virtual.refresh(ctx)
	nodes, err := node.NewNodeController(virtual, virtual.node.DeepCopy(), upper.CoreV1().Nodes(),
		node.WithNodeEnableLeaseV1(upper.CoordinationV1().Leases(corev1.NamespaceNodeLease), node.DefaultLeaseDuration))
	if err != nil {
		return err
	}

	// DaemonSets put kube-proxy and the like on every node.
	bound := informers.NewSharedInformerFactoryWithOptions(upper, 0, informers.WithTweakListOptions(func(options *metav1.ListOptions) {
		options.FieldSelector = fmt.Sprintf("spec.nodeName=%s,metadata.namespace!=%s", name, metav1.NamespaceSystem)
	}))
	// The library insists on these informers, but reads them only to resolve variables. They never start.
	unused := informers.NewSharedInformerFactory(upper, 0).Core().V1()
	pods, err := node.NewPodController(node.PodControllerConfig{
		PodClient: upper.CoreV1(), PodInformer: bound.Core().V1().Pods(), EventRecorder: &record.FakeRecorder{},
		Provider:          newForwarder(ctx, member, name, bound.Core().V1().Pods().Lister()),
		ConfigMapInformer: unused.ConfigMaps(), SecretInformer: unused.Secrets(), ServiceInformer: unused.Services(), SkipDownwardAPIResolution: true,
	})
	if err != nil {
		return err
	}
	bound.Start(ctx.Done())
	ended := make(chan error, 2)
	go func() { ended <- nodes.Run(ctx) }()
	go func() { ended <- pods.Run(ctx, 4) }()
	return <-ended
}
