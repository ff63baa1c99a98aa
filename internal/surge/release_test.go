package surge

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func TestMain(m *testing.M) { pt.Main(m) }

func TestARestoredPodIsAsItWas(t *testing.T) {
	words := rapid.StringMatching(`[a-z]{1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		pod := pt.Pod("web-1", "a", pt.Revision("web", 1, 3))
		pod.OwnerReferences[0].BlockOwnerDeletion = new(true)
		for _, name := range rapid.SliceOfN(words, 0, 2).Draw(t, "other owners") {
			pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{Kind: "Thing", Name: name})
		}
		pod.Labels, pod.Annotations = rapid.MapOf(words, words).Draw(t, "labels"), rapid.MapOf(words, rapid.String()).Draw(t, "annotations")
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "5d8f"
		original, owner := pod.DeepCopy(), placement.OwnerOf(pod)

		released := Release{Hash: "5d8f", ReplicaSet: Object{owner.Name, owner.UID}, Deployment: Object{"web", "d"}}.Applied(pod)
		if !placement.IsReleased(released) || placement.HoldsSlot(released) || metav1.HasLabel(released.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey) {
			t.Fatalf("the pod is not released: %+v", released.ObjectMeta)
		}
		read, err := Of(released)
		if err != nil {
			t.Fatal(err)
		}
		if restored := read.undone(released); !equality.Semantic.DeepEqual(restored, original) || !equality.Semantic.DeepEqual(pod, original) {
			t.Fatalf("got %+v, want %+v", restored.ObjectMeta, original.ObjectMeta)
		}
	})
}

func TestADamagedAnnotationIsAnError(t *testing.T) {
	for _, text := range []string{"", "{", "{}", `{"hash": "5d8f"}`} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", Annotations: map[string]string{v1alpha1.ReleaseAnnotation: text}}}
		if _, err := Of(pod); err == nil || !strings.Contains(err.Error(), "is damaged") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestWhyAbandoned(t *testing.T) {
	deadline := time.Unix(1000, 0)
	for name, tc := range map[string]struct {
		edit func(*appsv1.Deployment)
		late time.Duration
		want string
	}{
		"nothing has changed":  {func(*appsv1.Deployment) {}, Grace, ""},
		"overdue":              {func(*appsv1.Deployment) {}, Grace + time.Second, "past its deadline"},
		"scaled out":           {func(d *appsv1.Deployment) { *d.Spec.Replicas++ }, 0, ""},
		"scaled in":            {func(d *appsv1.Deployment) { *d.Spec.Replicas-- }, 0, "scaled in"},
		"a rollout":            {func(d *appsv1.Deployment) { d.Annotations[placement.RevisionAnnotation] = "2" }, 0, "rolling out"},
		"Recreate":             {func(d *appsv1.Deployment) { d.Spec.Strategy = appsv1.DeploymentStrategy{Type: "Recreate"} }, 0, "extra pod"},
		"no maxSurge":          {func(d *appsv1.Deployment) { *d.Spec.Strategy.RollingUpdate.MaxSurge = intstr.FromString("0%") }, 0, "extra pod"},
		"deleted and made new": {func(d *appsv1.Deployment) { d.UID = "other" }, 0, "deleted"},
	} {
		d := &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{UID: "d", Annotations: map[string]string{placement.RevisionAnnotation: "1"}},
			Spec: appsv1.DeploymentSpec{Replicas: new(int32(3)), Strategy: appsv1.DeploymentStrategy{
				Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("25%"))},
			}},
		}
		tc.edit(d)
		got := Release{Deployment: Object{UID: "d"}, Revision: "1", Replicas: 3, Deadline: metav1.NewTime(deadline)}.WhyAbandoned(d, deadline.Add(tc.late))
		if (got == "") != (tc.want == "") || !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
