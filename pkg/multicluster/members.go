package multicluster

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/super-scheduling/super-scheduling/apis/config"
	"github.com/super-scheduling/super-scheduling/pkg/multicluster/member"
)

// Members lets the plugins of several profiles share one watch of each member.
// The zero value is ready. Its other methods may be called once the plugins are built.
type Members struct {
	all []watched
	// blind watches none, and gives a nil member for each.
	blind bool
}

type watched struct {
	*member.Member
	cluster config.MemberCluster
	// label and value select its virtual nodes.
	label, value string
}

func (ms *Members) watch(ctx context.Context, label, value string, cluster config.MemberCluster) (*member.Member, error) {
	if ms.blind {
		return nil, nil
	}
	for _, w := range ms.all {
		if w.cluster.Name != cluster.Name {
			continue
		}
		if w.cluster != cluster || w.label != label || w.value != value {
			return nil, fmt.Errorf("member %s is configured differently in two profiles: make them alike, or give them different names", cluster.Name)
		}
		return w.Member, nil
	}
	m := member.New(cluster)
	m.Start(ctx)
	ms.all = append(ms.all, watched{m, cluster, label, value})
	return m, nil
}

// All returns the members.
func (ms *Members) All() []*member.Member {
	members := make([]*member.Member, len(ms.all))
	for i, w := range ms.all {
		members[i] = w.Member
	}
	return members
}

// AwaitFirstTry returns when each member is ready or has failed once, or after a time.
func (ms *Members) AwaitFirstTry(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, w := range ms.all {
		select {
		case <-w.Tried():
		case <-ctx.Done():
		}
	}
}

// Behind returns the member that a node stands for, or nil. The node may be nil.
func (ms *Members) Behind(node *corev1.Node) *member.Member {
	if node == nil || !IsVirtual(node) {
		return nil
	}
	for _, w := range ms.all {
		if node.Labels[w.label] == w.value {
			return w.Member
		}
	}
	return nil
}
