package member

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

func TestTranslateFollowsTensileKube(t *testing.T) {
	hostPod := pt.Pod("web", "virtual", pt.Revision("web", 1, 1))
	hostPod.Labels["tier"] = "front"
	hostPod.Spec.NodeSelector, hostPod.Spec.Tolerations = map[string]string{"type": "virtual-kubelet"}, []corev1.Toleration{{Key: "virtual"}}
	hostPod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}, PodAffinity: &corev1.PodAffinity{}, PodAntiAffinity: &corev1.PodAntiAffinity{}}
	hostPod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: "rack"}}
	hostPod.Spec.Volumes, hostPod.Spec.ResourceClaims = []corev1.Volume{{Name: "data"}}, []corev1.PodResourceClaim{{Name: "gpu"}}
	want := pt.Pod("web", "", nil)
	want.Labels["tier"] = "front"
	want.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}, PodAntiAffinity: &corev1.PodAntiAffinity{}}
	want.Spec.TopologySpreadConstraints = hostPod.Spec.TopologySpreadConstraints
	var provider Provider
	check := func() {
		t.Helper()
		before := hostPod.DeepCopy()
		got, err := provider.Translate(hostPod)
		if diff := cmp.Diff(want, got) + cmp.Diff(before, hostPod); diff != "" || err != nil {
			t.Error(diff, err)
		}
	}
	check()

	provider.IgnoredLabels = []string{"tier"}
	hostPod.Annotations = map[string]string{SelectorAnnotation: `{"nodeSelector": {"disk": "ssd"},
		"tolerations": [{"key": "gpu"}], "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}}}` + "\r\n"}
	delete(want.Labels, "tier")
	want.Spec.NodeSelector, want.Spec.Tolerations = map[string]string{"disk": "ssd"}, []corev1.Toleration{{Key: "gpu"}}
	want.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{}}
	check()
}

func TestLiqoPassesTolerationsOn(t *testing.T) {
	hostPod := pt.Pod("web", "virtual", nil)
	hostPod.Spec.Tolerations = []corev1.Toleration{{Key: liqoTaint}, {Key: "gpu"}}
	pod, err := Provider{IsLiqo: true}.Translate(hostPod)
	if diff := cmp.Diff([]corev1.Toleration{{Key: "gpu"}}, pod.Spec.Tolerations); diff != "" || err != nil || len(hostPod.Spec.Tolerations) != 2 {
		t.Error(diff, err)
	}
}

func TestMalformedAnnotations(t *testing.T) {
	for _, text := range []string{"{", "[]", "{} {}", "disk=ssd", `{"nodeSelector": 1}`, `{"` + strings.Repeat("x", 9000) + `": {}}`} {
		pod := pt.Pod("web", "", nil)
		pod.Annotations = map[string]string{SelectorAnnotation: text}
		if _, err := (Provider{}).Translate(pod); err == nil || !strings.Contains(err.Error(), SelectorAnnotation+" is malformed") || len(err.Error()) > 300 {
			t.Errorf("%.20s gave %v", text, err)
		}
	}
}

// Whatever the annotation says, Translate does not modify the host cluster's pod, and adds no label.
func FuzzTranslate(f *testing.F) {
	f.Add(`{"nodeSelector": {"disk": "ssd"}, "tolerations": [{"key": "gpu"}], "affinity": {"nodeAffinity": {}}}`, "app")
	f.Add("null", "")
	f.Fuzz(func(t *testing.T, selector, ignored string) {
		hostPod := pt.Pod("web", "virtual", nil)
		hostPod.Annotations = map[string]string{SelectorAnnotation: selector}
		before := hostPod.DeepCopy()
		pod, err := Provider{IgnoredLabels: []string{ignored}}.Translate(hostPod)
		valid := strings.TrimSpace(selector) == "" || json.Valid([]byte(strings.TrimSpace(selector)))
		if diff := cmp.Diff(before, hostPod); diff != "" || len(pod.Labels) > len(hostPod.Labels) || (err == nil && !valid) {
			t.Fatalf("got %v, %v\n%s", pod, err, diff)
		}
	})
}
