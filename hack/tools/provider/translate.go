package main

import (
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// originLabel has the virtual node that a member's pod came through.
const originLabel = "example.com/virtual-node"

// forMember shares no code with the scheduler's idea of the same thing, so that each checks the other.
func forMember(upper *corev1.Pod) (*corev1.Pod, error) {
	var selector struct {
		NodeSelector map[string]string
		Affinity     corev1.Affinity
		Tolerations  []corev1.Toleration
	}
	if text := upper.Annotations["clusterSelector"]; text != "" {
		if err := json.Unmarshal([]byte(text), &selector); err != nil {
			return nil, err
		}
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: upper.Namespace, Name: upper.Name, Annotations: upper.Annotations, Labels: map[string]string{originLabel: upper.Spec.NodeName}},
		Spec:       *upper.Spec.DeepCopy(),
	}
	maps.Copy(pod.Labels, upper.Labels)
	spec := &pod.Spec
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	spec.NodeName, spec.NodeSelector, spec.Tolerations, spec.Affinity.NodeAffinity = "", selector.NodeSelector, selector.Tolerations, selector.Affinity.NodeAffinity
	spec.Volumes, spec.ServiceAccountName, spec.DeprecatedServiceAccount, spec.AutomountServiceAccountToken = nil, "", "", new(false)
	for i := range spec.Containers {
		spec.Containers[i].VolumeMounts = nil
	}
	return pod, nil
}
