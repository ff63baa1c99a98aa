package integration

import (
	"encoding/json"
	"errors"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/internal/surge"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// A webhook releases the pod while its ReplicaSet's request to delete it is under way. With no grace period, the pod would be gone at once.
func TestAScaleInThatMeetsAReleaseDoesNotStopTheReplicaSet(t *testing.T) {
	w := newWorld(t)
	d := deployment("web", 2, func(t *corev1.PodTemplateSpec) { t.Spec.TerminationGracePeriodSeconds = new(int64(0)) })
	w.start(pt.Policy("web", "1/1/1"), d, "1/1/0")
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "probe"},
		Spec:       corev1.PodSpec{SchedulerName: "none", Containers: d.Spec.Template.Spec.Containers},
	}
	w.create(probe)

	var first sync.Once
	released := make(chan error, 1)
	w.webhook(admissionregistrationv1.Delete, "pods", func(request *admissionv1.AdmissionRequest) string {
		first.Do(func() { released <- w.release(request.OldObject.Raw, d) })
		return ""
	}, func() error { return cluster.Delete(w.Context(), probe, client.DryRunAll) })

	w.scale("web", 1)
	w.eventually(func() error {
		if len(released) == 0 {
			return errors.New("the ReplicaSet has deleted no pod")
		}
		return nil
	})
	w.must(<-released)
	w.scale("web", 3)
	w.expectReleased(0)
	w.settle("1/1/1")
}

// release takes a pod, given as JSON, from its ReplicaSet as the descheduler would.
func (w *world) release(text []byte, d *appsv1.Deployment) error {
	pod := &corev1.Pod{}
	if err := json.Unmarshal(text, pod); err != nil {
		return err
	}
	rs := metav1.GetControllerOf(pod)
	_, err := surge.Release{
		Hash: pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], ReplicaSet: surge.Object{Name: rs.Name, UID: rs.UID},
		Deployment: surge.Object{Name: d.Name, UID: d.UID}, Revision: "1", Replicas: *d.Spec.Replicas,
		Time: metav1.Now(), Deadline: metav1.Now(),
	}.Apply(w.Context(), cluster.Core, pod)
	return err
}
