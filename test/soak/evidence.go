package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// keepEvidence saves the cluster's objects and what its processes have printed, which Stop would delete.
func (s *soak) keepEvidence(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	dir := s.Path("_output/soak")
	errs := []error{os.RemoveAll(dir), os.MkdirAll(dir, 0o755)}
	for name, list := range map[string]client.ObjectList{
		"nodes": &corev1.NodeList{}, "pods": &corev1.PodList{}, "events": &corev1.EventList{},
		"replicasets": &appsv1.ReplicaSetList{}, "deployments": &appsv1.DeploymentList{},
		"policies": &v1alpha1.TopologySchedulingPolicyList{}, "clusterpolicies": &v1alpha1.ClusterTopologySchedulingPolicyList{},
		"evacuations": &v1alpha1.TopologyEvacuationList{},
	} {
		errs = append(errs, s.List(ctx, list))
		text, err := json.Marshal(list)
		errs = append(errs, err, os.WriteFile(filepath.Join(dir, name+".json"), text, 0o600))
	}
	logs, _ := filepath.Glob(filepath.Join(s.Dir, "*.log"))
	for _, log := range logs {
		text, err := os.ReadFile(log)
		errs = append(errs, err, os.WriteFile(filepath.Join(dir, filepath.Base(log)), text, 0o600))
	}
	return errors.Join(append(errs, fmt.Errorf("the logs and the objects are in %s", dir))...)
}
