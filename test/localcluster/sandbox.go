package localcluster

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
)

// Furnish makes the sandbox of a cluster from Start: it adds nodes, kube-scheduler, our descheduler and the admission policies that gate pods.
func (c *Cluster) Furnish(ctx context.Context) error {
	if err := errors.Join(c.addStock(ctx), c.GatePods(ctx, nil)); err != nil {
		return err
	}
	_, err := c.RunAsShipped("descheduler", quiet, "--routing-method=NodeAffinity")
	return err
}

// StartStock starts a cluster with the sandbox's nodes and nothing of ours, to install into.
func StartStock(ctx context.Context) (*Cluster, error) {
	c, err := StartAPIServer()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.runComponents(ctx, nil), c.addStock(ctx)); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// addStock adds six nodes with the labels that the examples use, and kube-scheduler.
func (c *Cluster) addStock(ctx context.Context) error {
	for zone, region := range map[string]string{"a": "east", "b": "east", "c": "west"} {
		labels := map[string]string{corev1.LabelTopologyZone: zone, corev1.LabelTopologyRegion: region, corev1.LabelOSStable: "linux"}
		onDemand, spot := Node(zone+"-1", labels), Node(zone+"-2", labels)
		spot.Labels["example.com/spot"] = "true"
		onDemand.Labels["karpenter.sh/capacity-type"], spot.Labels["karpenter.sh/capacity-type"] = "on-demand", "spot"
		if err := errors.Join(c.Create(ctx, onDemand), c.Create(ctx, spot)); err != nil {
			return err
		}
	}
	_, err := c.RunKubeScheduler()
	return err
}

// RunKubeScheduler starts the stock scheduler, with the request rate that ours has here.
func (c *Cluster) RunKubeScheduler() (*Process, error) {
	return c.Run("tools/kube-scheduler", quiet, fast, burst, "--kubeconfig="+c.Kubeconfig, "--leader-elect=false")
}
