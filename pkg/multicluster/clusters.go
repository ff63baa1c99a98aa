package multicluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster/member"
)

// MemberClusters lets the plugins of several profiles share one watch of each member cluster.
// The zero value is ready to use. Call All, WaitForFirstAttempt and ForNode only after the plugins are built.
type MemberClusters struct {
	all []watchedCluster
	// blind is set by NewBlindCheck: watch then starts nothing and returns nil.
	blind bool
}

type watchedCluster struct {
	*member.Cluster
	settings config.MemberCluster
	// label and value select its virtual nodes.
	label, value string
}

func (ms *MemberClusters) watch(ctx context.Context, label, value string, settings config.MemberCluster) (*member.Cluster, error) {
	if ms.blind {
		return nil, nil
	}
	for _, w := range ms.all {
		if w.settings.Name != settings.Name {
			continue
		}
		if w.settings != settings || w.label != label || w.value != value {
			return nil, fmt.Errorf("member cluster %s is configured differently in two profiles: make them alike, or give them different names", settings.Name)
		}
		return w.Cluster, nil
	}
	m := member.Watch(ctx, settings)
	ms.all = append(ms.all, watchedCluster{m, settings, label, value})
	return m, nil
}

// All returns the member clusters.
func (ms *MemberClusters) All() []*member.Cluster {
	clusters := make([]*member.Cluster, len(ms.all))
	for i, w := range ms.all {
		clusters[i] = w.Cluster
	}
	return clusters
}

// WaitForFirstAttempt blocks until each member cluster is ready or has failed once, or until the timeout.
func (ms *MemberClusters) WaitForFirstAttempt(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, w := range ms.all {
		select {
		case <-w.Tried():
		case <-ctx.Done():
		}
	}
}

// ForNode returns the member cluster that a node stands for, or nil. The node may be nil.
func (ms *MemberClusters) ForNode(node *corev1.Node) *member.Cluster {
	if node == nil || !IsVirtual(node) {
		return nil
	}
	for _, w := range ms.all {
		if node.Labels[w.label] == w.value {
			return w.Cluster
		}
	}
	return nil
}
