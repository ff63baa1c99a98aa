package member

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// The annotations of tensile-kube.
const (
	// SelectorAnnotation has the rules for the member's nodes.
	SelectorAnnotation = "clusterSelector"
	// TrippedLabelsAnnotation has the labels that the member's pod lacks.
	TrippedLabelsAnnotation = "tripped-labels"
)

type clusterSelector struct {
	NodeSelector map[string]string   `json:"nodeSelector"`
	Affinity     corev1.Affinity     `json:"affinity"`
	Tolerations  []corev1.Toleration `json:"tolerations"`
}

// Translate returns a pod of the upper cluster as a member's scheduler will see it. The two share memory.
// With an error it still returns the pod, as if the malformed annotation were not there.
func Translate(upper *corev1.Pod) (*corev1.Pod, error) {
	selector, selectorErr := decode[clusterSelector](upper, SelectorAnnotation)
	tripped, trippedErr := decode[map[string]string](upper, TrippedLabelsAnnotation)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: upper.Namespace, Name: upper.Name, UID: upper.UID, Labels: upper.Labels}, Spec: upper.Spec}
	if len(tripped) > 0 {
		pod.Labels = maps.Clone(pod.Labels)
		for key := range tripped {
			delete(pod.Labels, key)
		}
	}
	own := ptr.Deref(upper.Spec.Affinity, corev1.Affinity{})
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: selector.Affinity.NodeAffinity, PodAffinity: own.PodAffinity, PodAntiAffinity: own.PodAntiAffinity}
	pod.Spec.NodeSelector, pod.Spec.Tolerations = selector.NodeSelector, selector.Tolerations
	pod.Spec.NodeName, pod.Spec.Volumes, pod.Spec.ResourceClaims = "", nil, nil
	return pod, errors.Join(selectorErr, trippedErr)
}

// decode refuses unknown fields, because a misspelt rule would otherwise be dropped in silence.
func decode[T clusterSelector | map[string]string](pod *corev1.Pod, annotation string) (T, error) {
	var value, none T
	text := strings.TrimSpace(pod.Annotations[annotation])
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
		return none, fmt.Errorf("the pod's annotation %s is malformed: %.200s", annotation, err.Error())
	}
	return value, nil
}
