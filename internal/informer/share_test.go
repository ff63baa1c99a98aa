package informer

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPodsOfOneControllerShareOnlyWhatIsEqual(t *testing.T) {
	first := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"index": "0"}, OwnerReferences: []metav1.OwnerReference{{UID: "set", Controller: new(true)}}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Env: []corev1.EnvVar{{Name: "A"}}, Args: []string{"0"}}}},
	}
	second := first.DeepCopy()
	second.Labels["index"], second.Spec.Containers[0].Args[0] = "1", "1"
	second.Spec.Containers = append(second.Spec.Containers, corev1.Container{Name: "sidecar"})
	transform := SharingTemplates(DropManagedFields)
	for _, pod := range []*corev1.Pod{first, second} {
		want := pod.DeepCopy()
		got, err := transform(pod)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("the transform has changed a pod: %v\n%s", err, diff)
		}
	}
	if &first.Spec.Containers[0].Env[0] != &second.Spec.Containers[0].Env[0] {
		t.Error("the equal environments are stored twice")
	}
}
