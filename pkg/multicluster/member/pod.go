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

// SelectorAnnotation has the rules for the member's nodes, by tensile-kube's convention.
const SelectorAnnotation = "clusterSelector"

// liqoTaint is that of Liqo's virtual nodes. It drops the toleration of it.
const liqoTaint = "virtual-node.liqo.io/not-allowed"

// Provider is how the virtual nodes' provider changes a pod on its way to a member. The zero value is tensile-kube.
type Provider struct {
	// IsLiqo tells that the pod keeps its own tolerations.
	IsLiqo bool
	// IgnoredLabels are the keys that the member's pod lacks.
	IgnoredLabels []string
}

type clusterSelector struct {
	NodeSelector map[string]string   `json:"nodeSelector"`
	Affinity     corev1.Affinity     `json:"affinity"`
	Tolerations  []corev1.Toleration `json:"tolerations"`
}

// Translate returns a pod of the upper cluster as a member's scheduler will see it. The two share memory.
// With an error it still returns the pod, as if the malformed annotation were not there.
func (p Provider) Translate(upper *corev1.Pod) (*corev1.Pod, error) {
	selector, err := selectorOf(upper)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: upper.Namespace, Name: upper.Name, UID: upper.UID, Labels: upper.Labels}, Spec: upper.Spec}
	if len(p.IgnoredLabels) > 0 {
		pod.Labels = maps.Clone(pod.Labels)
		maps.DeleteFunc(pod.Labels, func(key, _ string) bool { return slices.Contains(p.IgnoredLabels, key) })
	}
	if p.IsLiqo {
		selector.Tolerations = slices.DeleteFunc(slices.Clone(upper.Spec.Tolerations), func(t corev1.Toleration) bool { return t.Key == liqoTaint })
	}
	own := ptr.Deref(upper.Spec.Affinity, corev1.Affinity{})
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: selector.Affinity.NodeAffinity, PodAffinity: own.PodAffinity, PodAntiAffinity: own.PodAntiAffinity}
	pod.Spec.NodeSelector, pod.Spec.Tolerations = selector.NodeSelector, selector.Tolerations
	pod.Spec.NodeName, pod.Spec.Volumes, pod.Spec.ResourceClaims = "", nil, nil
	return pod, err
}

// selectorOf refuses unknown fields, because a misspelt rule would otherwise be dropped in silence.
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
