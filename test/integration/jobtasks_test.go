package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	volcanojobs "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// expectJobGroup waits for the PodGroup of train to have all the parts.
func (w *batchWorld) expectJobGroup(parts ...string) {
	w.Helper()
	group := &volcano.PodGroup{}
	w.expectStatus(group, "train-"+string(w.expectJob().UID), func() string {
		return fmt.Sprintf("min:%d tasks:%v cpu:%s; annotations:%v", group.Spec.MinMember, group.Spec.MinTaskMember, group.Spec.MinResources.Cpu(), group.Annotations)
	}, parts...)
}

// taskTemplate is TEMPLATE with other CPUs, and with further fields of its metadata and spec.
func taskTemplate(app string, cpus int, metadata, spec string) string {
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}, %s}, spec: {containers: [{name: main, image: example.com/app, resources: {limits: {cpu: %d}}}], %s}}", app, metadata, cpus, spec)
}

func TestFrameworkPluginsConfigurePods(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 12)
	for name, tc := range map[string]struct {
		plugins    string
		lead, peer []string
	}{
		"torch": {
			"pytorch: [--master=lead, --worker=peer, --port=29400, --wait-master-enabled=true], svc: [--inject-hosts-env=true]",
			[]string{"Name:RANK,Value:0", "VC_PEER_HOSTS"},
			[]string{"Name:MASTER_ADDR,Value:torch-lead-0.torch", "Name:WORLD_SIZE,Value:3", "Name:RANK,Value:2", "ContainerPort:29400", "nc -z -w 2 torch-lead-0.torch 29400"},
		},
		"tf": {
			"tensorflow: [--ps, lead, --worker, peer]",
			[]string{`"task":{"type":"ps","index":0}`}, []string{`"worker":["tf-peer-0.tf:2222","tf-peer-1.tf:2222"]`},
		},
		"mpi": {
			`mpi: [--master=lead, --worker=peer], ssh: ["--ssh-private-key=first\nsecond", --ssh-public-key=public]`,
			[]string{"Name:MPI_HOST,Value:mpi-peer-0.mpi,mpi-peer-1.mpi"}, []string{"MountPath:/root/.ssh"},
		},
		"ray": {
			"ray: [--head=lead, --headContainer=main, --worker=peer, --workerContainer=main]",
			[]string{"ray start --head", "ContainerPort:8265"}, []string{"--address=ray-lead-0.ray:6379"},
		},
	} {
		job := w.job("plugins: {" + tc.plugins + "}, tasks: [{name: lead, replicas: 1, TEMPLATE}, {name: peer, replicas: 2, TEMPLATE}]")
		job.SetName(name)
		w.create(job)
		for suffix, parts := range map[string][]string{"-lead-0": tc.lead, "-peer-1": tc.peer} {
			pod := &corev1.Pod{}
			w.expectStatus(pod, name+suffix, pod.Spec.String, append(parts, "Subdomain:"+name)...)
		}
		w.must(cluster.Get(t.Context(), client.ObjectKey{Namespace: w.namespace, Name: name}, &corev1.Service{}))
	}
	w.expectBound("train:12")
	head, keys := &corev1.Service{}, &corev1.Secret{}
	w.expectStatus(head, "ray-head-svc", head.Spec.String, "volcano.sh/task-spec: lead", "Name:dashboard,Protocol:TCP,Port:8265")
	w.expectStatus(keys, "mpi-ssh", func() string { return fmt.Sprintf("%s", keys.Data) }, "id_rsa:first\nsecond\n", "authorized_keys:public")
}

func TestATaskWaitsForItsDependencies(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 4)
	creations := w.countCreations()
	// The Job's minimum is all five pods, and store is ready only once it has succeeded.
	w.create(w.job(`policies: [{events: [Unknown, PodEvicted], action: AbortJob}], tasks: [
		{name: reader, replicas: 2, dependsOn: {name: [cache, store]}, ` + taskTemplate("reader", 1, "", "") + `},
		{name: probe, replicas: 1, dependsOn: {name: [cache, store], iteration: any}, ` + taskTemplate("probe", 1, "", "") + `},
		{name: cache, replicas: 1, ` + taskTemplate("cache", 1, "", "") + `},
		{name: store, replicas: 1, ` + taskTemplate("store", 1, "annotations: {"+localcluster.NeverReady+": always}", "") + `}]`))
	w.expectBound("cache:1 probe:1 store:1")
	w.expectJob("Phase:Pending", "task reader waits for cache and store to be ready")
	w.expectJobGroup("min:3 ", "cpu:5;")
	if got := fmt.Sprint(creations()); strings.Contains(got, "reader") {
		t.Errorf("these pods were created: %s", got)
	}
	w.end("train-store-0", 0)
	w.expectBound("cache:1 probe:1 reader:2")
	w.expectJobGroup("min:5 ")
	w.expectHistory("Pending Running")
}

func TestAFailedDependencyFailsTheJob(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 2)
	w.create(w.job(`tasks: [{name: reader, replicas: 1, dependsOn: {name: [store]}, TEMPLATE},
		{name: store, replicas: 1, ` + taskTemplate("store", 1, "annotations: {"+localcluster.NeverReady+": always}", "") + `}]`))
	w.end("train-store-0", 1)
	w.expectJob("Phase:Failed", "all pods have ended, and task reader waits for store")
}

func TestEachTaskGetsItsMinimum(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 3)
	w.create(w.job("tasks: [{name: worker, replicas: 3, minAvailable: 2, " + taskTemplate("worker", 1, "", "") + "}, {name: zookeeper, replicas: 1, TEMPLATE}]"))
	w.expectJobGroup("min:3 tasks:map[worker:2 zookeeper:1] cpu:3;")
	w.expectBound("train:1 worker:2")
	w.expectJob("Phase:Running", "MinAvailable:3")
	w.addNode("b", 1)
	for i := range 3 {
		w.end(fmt.Sprint("train-worker-", i), 0)
	}
	w.end("train-zookeeper-0", 1)
	w.expectJob("Phase:Failed", "0 of task zookeeper succeeded, and its minAvailable is 1")
}

func TestTheOrderOfTasksHoldsBackNoJob(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 16)
	w.queue("small", 1, cpus(3))
	w.create(w.job("queue: small, minAvailable: 2, tasks: [{name: big, replicas: 2, " + taskTemplate("big", 4, "", "") + "}, {name: small, replicas: 2, TEMPLATE}]"))
	w.expectJobGroup("min:2 ", "cpu:2;")
	w.expectBound("train:2")

	important := w.priority(10, corev1.PreemptNever)
	edit(w.world, "train", func(job *volcanojobs.Job) { important(&job.Spec.Tasks[0].Template) })
	w.expectJobGroup("cpu:8;")
}

func TestRestartPodReplacesOnlyThatPod(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 2)
	creations := w.countCreations()
	w.create(w.job("policies: [{event: PodFailed, action: RestartPod}, {event: PodEvicted, action: AbortJob}], " + twoWorkers))
	w.expectJob("Phase:Running", "seen/worker:2")
	w.end("train-worker-1", 7)
	w.expectEvent("RestartingPod", "pod train-worker-1 failed with exit code 7")
	w.expectJob("Phase:Running", "Running:2", "RetryCount:1")

	// A third pod fits nowhere.
	edit(w.world, "train", func(job *volcanojobs.Job) {
		job.Spec.MinAvailable, job.Spec.Tasks[0].Replicas = 2, 3
		job.Spec.Tasks[0].Policies = []volcanojobs.LifecyclePolicy{{Event: "PodPending", Action: "RestartPod", Timeout: &metav1.Duration{Duration: time.Second}}}
	})
	w.expectJob("Phase:Failed", "RetryCount:3", "pod train-worker-2 is still pending")
	if diff := cmp.Diff(map[string]int{"train-worker-0": 1, "train-worker-1": 2, "train-worker-2": 2}, creations()); diff != "" {
		t.Error(diff)
	}
}

func TestAJobScalesToZeroAndBack(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 3)
	w.create(w.job(`minAvailable: 3, plugins: {svc: []}, policies: [{event: PodEvicted, action: AbortJob}],
		tasks: [{name: chief, replicas: 1, TEMPLATE}, {name: worker, replicas: 2, minAvailable: 2, TEMPLATE}]`))
	w.expectJob("Phase:Running", "seen/worker:2")
	edit(w.world, "train", func(job *volcanojobs.Job) { job.Spec.MinAvailable, job.Spec.Tasks[1].Replicas = 1, 0 })
	w.expectBound("train:1")
	w.expectJobGroup("min:1 tasks:map[chief:1] cpu:1;")
	edit(w.world, "train", func(job *volcanojobs.Job) { job.Spec.Tasks[0].Replicas = 0 })
	w.expectBound("")
	w.expectGone(&volcano.PodGroup{}, "train-"+string(w.expectJob("Reason:ScaledToZero").UID))
	edit(w.world, "train", func(job *volcanojobs.Job) { job.Spec.Tasks[1].Replicas = 3 })
	w.expectBound("train:3")
	hosts := &corev1.ConfigMap{}
	w.expectStatus(hosts, "train-svc", func() string { return fmt.Sprint(hosts.Data) }, "VC_CHIEF_NUM:0", "VC_WORKER_NUM:3")
	w.expectHistory("Pending Running")
}

func TestAJobsTopologyReachesItsPodGroup(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 1)
	w.addNode("b", 1)
	job := w.job("networkTopology: {highestTierAllowed: 1}, " + twoWorkers)
	job.SetAnnotations(map[string]string{v1alpha1.RequiredTopologyAnnotation: corev1.LabelTopologyZone, "example.com/other": "stays behind"})
	w.create(job)
	w.expectJob("Phase:Pending", "has a hard networkTopology")
	w.expectJobGroup("annotations:map[" + v1alpha1.RequiredTopologyAnnotation + ":" + corev1.LabelTopologyZone + "]")

	edit(w.world, "train", func(job *volcanojobs.Job) { job.Spec.NetworkTopology.Mode = volcanojobs.SoftNetworkTopologyMode })
	w.expectMessage("train", corev1.LabelTopologyZone)
	edit(w.world, "train", func(job *volcanojobs.Job) {
		job.Annotations = map[string]string{v1alpha1.PreferredTopologyAnnotation: corev1.LabelTopologyZone}
	})
	w.expectJobGroup("annotations:map[" + v1alpha1.PreferredTopologyAnnotation + ":" + corev1.LabelTopologyZone + "]")
	w.expectBound("train:2")
}
