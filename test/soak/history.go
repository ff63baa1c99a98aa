package main

import (
	"context"
	"encoding/json"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// startJudge has a judge follow etcd. Unlike the API server's watches, that gives one order across all kinds, and survives restarts whole.
func startJudge(ctx context.Context, etcd string) (*judge, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{etcd}, Context: ctx, Logger: zap.NewNop()})
	if err != nil {
		return nil, err
	}
	j := newJudge()
	go func() {
		for batch := range client.Watch(ctx, "/registry/", clientv3.WithPrefix(), clientv3.WithRev(1)) {
			for _, event := range batch.Events {
				if err := j.read(string(event.Kv.Key), event.Kv.Value); err != nil {
					j.accuse("cannot read %s: %v", event.Kv.Key, err)
				}
			}
		}
		j.accuse("the judge has lost etcd's history")
	}()
	return j, nil
}

// read takes one write. The value of a deletion is empty.
func (j *judge) read(key string, value []byte) (err error) {
	path := strings.Split(key, "/")
	kind, name := path[2], path[len(path)-1]
	decode := func(into runtime.Object) bool {
		if len(value) > 0 {
			err = runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), value, into)
		}
		return len(value) > 0 && err == nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch kind {
	case "pods":
		if pod := (&corev1.Pod{}); decode(pod) {
			j.podChanged(name, pod)
		} else {
			j.podChanged(name, nil)
		}
	case "minions":
		if node := (&corev1.Node{}); decode(node) {
			j.nodeChanged(name, node)
		} else {
			j.nodeChanged(name, nil)
		}
	case "deployments":
		if d := (&appsv1.Deployment{}); decode(d) {
			j.deploymentChanged(d)
		}
	case "replicasets":
		if rs := (&appsv1.ReplicaSet{}); decode(rs) {
			j.replicaSetChanged(name, int(*rs.Spec.Replicas))
		}
	case "poddisruptionbudgets":
		if budget := (&policyv1.PodDisruptionBudget{}); decode(budget) {
			for pod := range budget.Status.DisruptedPods {
				j.granted.Insert(pod)
			}
		}
	case v1alpha1.GroupName:
		return j.readOurs(path[3], name, value)
	}
	return err
}

// readOurs takes a write to one of our own kinds, which are stored as JSON.
func (j *judge) readOurs(resource, name string, value []byte) error {
	if len(value) == 0 {
		value = []byte("null")
	}
	switch resource {
	case "topologyschedulingpolicies", "clustertopologyschedulingpolicies":
		var policy *v1alpha1.TopologySchedulingPolicy
		if err := json.Unmarshal(value, &policy); err != nil {
			return err
		}
		j.policyChanged(name, policy)
	case "topologyevacuations":
		var evacuation *v1alpha1.TopologyEvacuation
		if err := json.Unmarshal(value, &evacuation); err != nil {
			return err
		}
		j.evacuationChanged(name, evacuation)
	}
	return nil
}
