package member

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// SelectorAnnotation is tensile-kube's annotation for a pod's node selector, affinity and tolerations in the member cluster.
const SelectorAnnotation = "clusterSelector"

// liqoTaint is the taint of Liqo's virtual nodes. Liqo removes its toleration from the pods that it forwards.
const liqoTaint = "virtual-node.liqo.io/not-allowed"

// Provider describes how the virtual-kubelet provider changes a pod that it forwards to a member cluster. The zero value is tensile-kube.
type Provider struct {
	// IsLiqo is true for Liqo, which forwards the pod's own tolerations.
	IsLiqo bool
	// IgnoredLabels are the keys of the labels that the provider removes.
	IgnoredLabels []string
}

type clusterSelector struct {
	NodeSelector map[string]string   `json:"nodeSelector"`
	Affinity     corev1.Affinity     `json:"affinity"`
	Tolerations  []corev1.Toleration `json:"tolerations"`
}

// Translate returns a pod of the host cluster as a member cluster's scheduler will see it. The two pods share memory.
// If the annotation is malformed, it returns an error, and also the pod as it would be without the annotation.
func (p Provider) Translate(hostPod *corev1.Pod) (*corev1.Pod, error) {
	selector, err := selectorOf(hostPod)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: hostPod.Namespace, Name: hostPod.Name, UID: hostPod.UID, Labels: hostPod.Labels}, Spec: hostPod.Spec}
	if len(p.IgnoredLabels) > 0 {
		pod.Labels = maps.Clone(pod.Labels)
		maps.DeleteFunc(pod.Labels, func(key, _ string) bool { return slices.Contains(p.IgnoredLabels, key) })
	}
	if p.IsLiqo {
		selector.Tolerations = slices.DeleteFunc(slices.Clone(hostPod.Spec.Tolerations), func(t corev1.Toleration) bool { return t.Key == liqoTaint })
	}
	own := ptr.Deref(hostPod.Spec.Affinity, corev1.Affinity{})
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: selector.Affinity.NodeAffinity, PodAffinity: own.PodAffinity, PodAntiAffinity: own.PodAntiAffinity}
	pod.Spec.NodeSelector, pod.Spec.Tolerations = selector.NodeSelector, selector.Tolerations
	pod.Spec.NodeName, pod.Spec.Volumes, pod.Spec.ResourceClaims = "", nil, nil
	return pod, err
}

// selectorOf parses SelectorAnnotation. It rejects unknown fields, because a misspelt rule would otherwise be silently dropped.
func selectorOf(pod *corev1.Pod) (clusterSelector, error) {
	var value, none clusterSelector
	text := strings.TrimSpace(pod.Annotations[SelectorAnnotation])
	if text == "" {
		return none, nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&value)
	if err == nil && decoder.InputOffset() < int64(len(text)) {
		err = errors.New("text follows the JSON object")
	}
	if err != nil {
		return none, fmt.Errorf("the pod's annotation %s is malformed: %.200s", SelectorAnnotation, err.Error())
	}
	return value, nil
}
