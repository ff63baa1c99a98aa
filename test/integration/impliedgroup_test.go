package integration

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

// inQueue is for pods that name no PodGroup.
func inQueue(name string) templateEdit { return annotated(volcano.QueueNameAnnotationKey, name) }

// batchDeployment has pods of one slot each.
func batchDeployment(name string, replicas int, edits ...templateEdit) *appsv1.Deployment {
	return deployment(name, replicas, append([]templateEdit{labelled("app", name), scheduledBy(batchScheduler), requesting("1")}, edits...)...)
}

func TestPodsWithoutAPodGroupAreInAQueue(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 32)
	w.queue("small", 1, cpus(3))
	w.create(batchDeployment("scorer", 7, inQueue("small")))
	w.expectBound("scorer:3")
	w.expectMessage("scorer", "queue small cannot fit 1 cpu more within its capability of 3 cpu")

	w.queue("jobs", 1, cpus(2))
	pod := w.batchPod("job", 0, inQueue("jobs"))
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	w.create(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: batchv1.JobSpec{
		Parallelism: new(int32(4)), Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec},
	}})
	w.plainPods("bare", 2, scheduledBy("volcano"))
	w.expectBound("bare:2 job:2 scorer:3")
	w.expectQueue("default", "Running:2", "cpu:2;")

	// The PodGroups go with what they were made for.
	w.remove("app=bare")
	w.expectQueue("default", "Running:0", "Inqueue:0", "Pending:0", "cpu:0;")
	w.kubectl("delete", "job", "job")
}

func TestAPodWithoutAPodGroupCanBePreempted(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 1)
	w.plainPods("low", 1, scheduledBy("volcano"))
	w.expectBound("low:1")
	w.plainPods("high", 1, w.priority(10, corev1.PreemptLowerPriority))
	w.expectBound("high:1")
}

func TestADeploymentWithAMinimumIsAGang(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 3)
	d := batchDeployment("web", 4, scheduledBy("volcano"))
	d.Annotations = map[string]string{volcano.VolcanoGroupMinMemberAnnotationKey: "4"}
	w.create(d)
	w.expectMessage("web", "3 of 4 pods fit")
	w.must(w.hasBound(""))
	w.addNode("b", 2)
	w.expectBound("web:4")

	// The new ReplicaSet starts with fewer pods than the minimum, and gets no more until those run.
	w.kubectl("rollout", "restart", "deployment/web")
	w.kubectl("rollout", "status", "deployment/web")
}

func TestANamespaceIsConfinedToItsQueues(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 8)
	w.kubectl("annotate", "namespace", w.namespace, v1alpha1.AllowedQueuesAnnotation+"=spare, ours", volcano.QueueNameAnnotationKey+"=ours")
	w.queue("ours", 1, nil)
	w.queue("theirs", 1, nil)
	w.plainPods("plain", 1, inQueue("theirs"))
	w.expectMessage("plain", "may not use queue theirs")
	w.plainPods("own", 1, scheduledBy("volcano"))
	// Whoever may write a PodGroup can mark it admitted.
	w.create(&volcano.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Name: "forged"}, Spec: volcano.PodGroupSpec{Queue: "theirs", MinMember: 1}, Status: volcano.PodGroupStatus{Phase: volcano.PodGroupInqueue},
	})
	w.members(kube.Volcano, "forged", 1)
	w.expectMessage("forged", "may not use queue theirs")
	w.expectBound("own:1")
	w.expectQueue("ours", "cpu:1;")

	w.kubectl("annotate", "namespace", w.namespace, v1alpha1.AllowedQueuesAnnotation+"-")
	w.expectBound("forged:1 own:1 plain:1")
}

func TestRunningPodsKeepTheirQueue(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 8)
	w.queue("old", 1, nil)
	w.queue("new", 1, cpus(1))
	d := batchDeployment("db", 3, inQueue("old"))
	w.create(&appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template}})
	w.expectBound("db:3")
	edit(w.world, "db", func(set *appsv1.StatefulSet) { inQueue("new")(&set.Spec.Template) })
	w.expectMessage("db", "queue new cannot fit 1 cpu more")
	w.expectQueue("new", "cpu:1;")
	w.expectQueue("old", "cpu:1;")
}
