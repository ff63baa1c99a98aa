package integration

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
	volcanojobs "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// job returns the Job train. In its spec, TEMPLATE stands for a pod template that takes one slot.
func (w *batchWorld) job(spec string) *unstructured.Unstructured {
	w.Helper()
	spec = strings.ReplaceAll(spec, "TEMPLATE", "template: {metadata: {labels: {app: train}}, spec: {restartPolicy: Never, containers: [{name: main, image: example.com/app, resources: {limits: {cpu: 1}}}]}}")
	object := &unstructured.Unstructured{}
	w.must(yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: train, namespace: %s}, spec: {%s}}", w.namespace, spec), object))
	return object
}

const twoWorkers = "tasks: [{name: worker, replicas: 2, TEMPLATE}]"

// expectJob waits for the status of train, written as by %+v, to have all the parts.
func (w *batchWorld) expectJob(parts ...string) *volcanojobs.Job {
	w.Helper()
	job := &volcanojobs.Job{}
	w.expectStatus(job, "train", func() string { return fmt.Sprintf("%+v", job.Status) }, parts...)
	return job
}

func history(job *volcanojobs.Job) string {
	var phases []string
	for _, condition := range job.Status.Conditions {
		phases = append(phases, string(condition.Status))
	}
	return strings.Join(phases, " ")
}

func (w *batchWorld) expectHistory(want string) {
	w.Helper()
	job := &volcanojobs.Job{}
	w.expectStatus(job, "train", func() string { return "(" + history(job) + ")" }, "("+want+")")
}

func (w *batchWorld) expectGone(object client.Object, name string) {
	w.Helper()
	w.eventually(func() error {
		if err := cluster.Get(w.Context(), client.ObjectKey{Namespace: w.namespace, Name: name}, object); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("the %T %s is still there", object, name), err)
		}
		return nil
	})
}

func newCommand(action, target string) *bus.Command {
	owner := &metav1.OwnerReference{APIVersion: "batch.volcano.sh/v1alpha1", Kind: "Job", Name: target}
	if strings.HasSuffix(action, "Queue") {
		owner.APIVersion, owner.Kind = "scheduling.volcano.sh/v1beta1", "Queue"
	}
	return &bus.Command{ObjectMeta: metav1.ObjectMeta{GenerateName: "command-"}, Action: action, TargetObject: owner}
}

// command issues one for a target, and waits until it is deleted.
func (w *batchWorld) command(action, target string) {
	w.Helper()
	c := newCommand(action, target)
	w.create(c)
	w.expectGone(c, c.Name)
}

// countCreations returns a function that tells how often each pod has been created.
func (w *batchWorld) countCreations() func() map[string]int {
	w.Helper()
	watcher, err := cluster.Core.CoreV1().Pods(w.namespace).Watch(w.Context(), metav1.ListOptions{})
	w.must(err)
	var mu sync.Mutex
	counts := map[string]int{}
	go func() {
		for event := range watcher.ResultChan() {
			mu.Lock()
			if event.Type == watch.Added {
				counts[event.Object.(*corev1.Pod).Name]++
			}
			mu.Unlock()
		}
	}()
	return func() map[string]int {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(counts)
	}
}

func TestJobRunsToCompletion(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 3)
	w.kubectl("apply", "-f", cluster.Path("manifests/examples/job.yaml"), "-f", cluster.Path("manifests/examples/gang.yaml"))
	w.expectJob("Phase:Running", "Running:3", "worker:{Phase:map[Running:2]}")
	w.expectQueue("default", "Running:1")
	w.expectQueue("research", "Running:1", "cpu:300m")
	for kind, columns := range map[string]string{
		"vcjob": "STATUS MINAVAILABLE PENDING RUNNING SUCCEEDED FAILED QUEUE AGE train Running 3 3 default", "vj": "train Running",
		"q": "STATE WEIGHT PENDING INQUEUE RUNNING CPU MEMORY AGE default Open 1 1", "pg": "STATUS MINMEMBER RUNNING QUEUE AGE solver Running 3 3 research",
	} {
		w.eventually(func() error { return containsAll(strings.Join(strings.Fields(w.kubectl("get", kind)), " "), columns) })
	}
	w.end("train-launcher-0", 0)
	w.expectHistory("Pending Running Completing Completed")
	w.expectJob("Running:0 Succeeded:1", "CompleteJob: task launcher completed")
	if pods := w.pods(volcanojobs.JobNameKey); len(pods) != 1 || pods[0].Name != "train-launcher-0" {
		t.Errorf("%d pods are left, want the launcher alone", len(pods))
	}
	w.expectQueue("default", "Running:0")
}

func TestFailureRestartsTheJob(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 2)
	creations := w.countCreations()
	w.create(w.job("policies: [{event: '*', action: RestartJob}], " + twoWorkers))
	for run := range 3 {
		w.expectJob("Phase:Running", fmt.Sprint("RetryCount:", run))
		w.end("train-worker-1", 7)
	}
	w.expectJob("Phase:Failed", "RetryCount:3", "pod train-worker-1 failed with exit code 7", "Running:0 Succeeded:0 Failed:1 Terminating:0")
	w.expectHistory("Pending Running Restarting Pending Running Restarting Pending Running Failed")
	if diff := cmp.Diff(map[string]int{"train-worker-0": 3, "train-worker-1": 3}, creations()); diff != "" {
		t.Error(diff)
	}
}

func TestPoliciesOfTasksAndTimeouts(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 3)
	creations := w.countCreations()
	w.create(w.job(`maxRetry: 9, ttlSecondsAfterFinished: 1, policies: [{events: [PodFailed, PodEvicted], action: TerminateJob}], tasks: [
		{name: chief, replicas: 1, policies: [{event: PodEvicted, action: AbortJob, timeout: 1h}, {event: PodFailed, action: TerminateJob, timeout: 1s}], TEMPLATE},
		{name: worker, replicas: 2, policies: [{exitCode: 3, action: RestartTask}], TEMPLATE}]`))
	w.end("train-worker-0", 3)
	w.expectJob("Phase:Running", "Running:3", "RetryCount:1", "seen/worker:2")

	// The pod is back within the timeout, so nothing comes of its eviction.
	w.delete(w.batchPod("train-chief", 0))
	w.eventually(func() error {
		job := w.expectJob("Phase:Running", "Running:3")
		if got := fmt.Sprint(creations()); got != "map[train-chief-0:2 train-worker-0:2 train-worker-1:2]" || strings.Contains(fmt.Sprint(job.Status), "since/") {
			return fmt.Errorf("the pods were created %s times, and the status is %v", got, job.Status)
		}
		return nil
	})
	w.end("train-chief-0", 1)
	w.expectEvent("Terminating", "pod train-chief-0 failed")
	w.expectEvent("Terminated", "TerminateJob: pod train-chief-0 failed")
	w.expectGone(&volcanojobs.Job{}, "train")
}

func TestAbortAndResumeByCommand(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 2)
	w.create(w.job("policies: [{event: PodEvicted, action: TerminateJob}], " + twoWorkers))
	w.expectJob("Phase:Running")
	w.command("AbortJob", "train")
	w.expectJob("Phase:Aborted")
	w.must(w.hasBound(""))
	w.command("ResumeJob", "train")
	w.expectBound("train:2")
	w.command("ResumeJob", "train")
	w.expectEvent("CommandIgnored", "ResumeJob does not apply")
	w.command("AbortJob", "other")
	w.expectEvent("CommandIgnored", `has no Job "other"`)
	w.expectHistory("Pending Running Aborting Aborted Restarting Pending Running")

	// This one outlives its deletion, as it would a controller that died before it could delete it.
	w.controller.Stop()
	var deletions atomic.Int32
	w.run("controller", append(slices.Clone(unhurried), "--batch", "--job-scheduler-name="+batchScheduler, "--kubeconfig="+w.proxy(
		func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
			if request.Method == http.MethodDelete && strings.Contains(request.URL.Path, "/commands/") && deletions.Add(1) < 12 {
				http.Error(response, "injected failure", http.StatusInternalServerError)
				return
			}
			apiServer.ServeHTTP(response, request)
		}))...)
	w.create(newCommand("RestartJob", "train"))
	w.expectHistory("Pending Running Aborting Aborted Restarting Pending Running Restarting Pending Running")
	w.expectJob("RetryCount:1")
	if deletions.Load() < 2 {
		t.Error("the Command was seen only once")
	}
}

func TestControllerRestartLosesNoJob(t *testing.T) {
	w := newBatchWorld(t)
	creations := w.countCreations()
	job := w.job("policies: [{event: PodEvicted, action: RestartJob}], tasks: [{name: worker, replicas: 2, TEMPLATE}]")
	tasks, _, _ := unstructured.NestedSlice(job.Object, "spec", "tasks")
	w.must(unstructured.SetNestedField(tasks[0].(map[string]any), "1s", "template", "metadata", "annotations", localcluster.StopAfter))
	w.must(unstructured.SetNestedSlice(job.Object, tasks, "spec", "tasks"))
	w.create(job)
	restartIn := func(phase string, meanwhile func()) {
		t.Helper()
		w.expectJob("Phase:" + phase)
		w.controller.Kill()
		meanwhile()
		w.startController()
	}
	issue := func(action string) func() { return func() { w.create(newCommand(action, "train")) } }
	restartIn("Pending", func() { w.addNode("a", 2) })
	w.expectJob("seen/worker:2")
	restartIn("Running", func() {
		w.must(cluster.Delete(t.Context(), w.batchPod("train-worker", 0), client.GracePeriodSeconds(0)))
	})
	restartIn("Restarting", func() {})
	restartIn("Running", issue("AbortJob"))
	restartIn("Aborting", func() {})
	restartIn("Aborted", issue("ResumeJob"))
	restartIn("Running", issue("CompleteJob"))
	restartIn("Completing", func() {})
	w.expectHistory("Pending Running Restarting Pending Running Aborting Aborted Restarting Pending Running Completing Completed")
	if diff := cmp.Diff(map[string]int{"train-worker-0": 3, "train-worker-1": 3}, creations()); diff != "" {
		t.Error(diff)
	}
}

func TestAJobsObjectsComeAndGoWithIt(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 8)
	taken := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "train-ssh"}}
	w.create(taken, w.job(`queue: later, plugins: {svc: [--publish-not-ready-addresses], ssh: [], env: null},
		volumes: [{mountPath: /in, volumeClaimName: input}, {mountPath: /out, volumeClaim: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
		tasks: [{name: param-server, replicas: 2, TEMPLATE}, {replicas: 1, TEMPLATE}]`))
	w.expectJob("Phase:Pending", "there is no Queue later")
	if pods := w.pods(""); len(pods) > 0 {
		t.Errorf("%d pods were made before the group was admitted", len(pods))
	}
	w.queue("later", 1, nil)
	w.expectJob("Phase:Pending", "the Secret train-ssh: one of that name exists, and is not this Job's")
	w.delete(taken)
	job := w.expectJob("Pending:3")

	hosts, keys, service, pod := &corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Service{}, &corev1.Pod{}
	owned := map[client.Object]string{
		hosts: "train-svc", keys: "train-ssh", service: "train", pod: "train-default1-0", &networkingv1.NetworkPolicy{}: "train",
		&corev1.PersistentVolumeClaim{}: "train-volume-1", kube.Volcano.PodGroup("", "", 0): "train-" + string(job.UID),
	}
	for object, name := range owned {
		w.must(cluster.Get(t.Context(), client.ObjectKey{Namespace: w.namespace, Name: name}, object))
		if !metav1.IsControlledBy(object, job) {
			t.Errorf("the %T is not the Job's", object)
		}
	}
	signer, err := ssh.ParsePrivateKey(keys.Data["id_rsa"])
	w.must(err)
	if string(ssh.MarshalAuthorizedKey(signer.PublicKey())) != string(keys.Data["authorized_keys"]) {
		t.Error("the private key is not the authorized one")
	}
	w.must(containsAll(fmt.Sprint(hosts.Data), "VC_PARAM_SERVER_HOSTS:train-param-server-0.train,train-param-server-1.train", "VC_PARAM_SERVER_NUM:2",
		"param-server.host:train-param-server-0.train\ntrain-param-server-1.train"))
	w.must(containsAll(fmt.Sprintf("%v %v", service.Spec.ClusterIP, service.Spec.PublishNotReadyAddresses), "None true"))
	w.must(containsAll(pod.Spec.String(), "Hostname:train-default1-0,Subdomain:train", "ClaimName:input", "ClaimName:train-volume-1", "MountPath:/out", "SchedulerName:batch"))

	edit(w.world, "train", func(j *volcanojobs.Job) { j.Spec.Tasks[0].Replicas = 1 })
	w.expectJob("Pending:2", "MinAvailable:2")
	w.expectStatus(hosts, "train-svc", func() string { return fmt.Sprint(hosts.Data) }, "VC_PARAM_SERVER_NUM:1")
}

func TestALargeJobCostsCallsInProportion(t *testing.T) {
	w := idleBatchWorld(t)
	var calls, statusWrites atomic.Int32
	w.run("controller", append(slices.Clone(unhurried), "--batch", "--job-scheduler-name="+batchScheduler, "--kubeconfig="+w.proxy(
		func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
			switch path := request.URL.Path; {
			case !strings.Contains(path, w.namespace) && !strings.Contains(path, "/queues/"):
			case strings.HasSuffix(path, "/status"), request.Method == http.MethodPatch && strings.Contains(path, "/podgroups/"):
				statusWrites.Add(1)
			default:
				calls.Add(1)
			}
			apiServer.ServeHTTP(response, request)
		}))...)
	w.startScheduler()
	w.addNodes("a", 32, nil)
	start := time.Now()
	w.create(w.job("plugins: {svc: [], env: []}, tasks: [{name: worker, replicas: 1000, TEMPLATE}]"))
	// The calls are what counts here, not the machine's speed, so each stage has a wait of its own.
	w.expectJob("seen/worker:1000")
	for _, running := range []int32{1, 250, 500, 750} {
		job := &volcanojobs.Job{}
		w.expectStatus(job, "train", func() string {
			return fmt.Sprintf("%d running: %t, with %+v", running, job.Status.Running >= running, job.Status)
		}, "running: true")
	}
	w.expectJob("Pending:0 Running:1000", "Phase:Running")
	// The statuses of the Job, its PodGroup and its Queue are each written at most once in 300 ms, so their count follows the time and not the pods.
	allowedWrites := 50 + 3*int32(time.Since(start)/(300*time.Millisecond))
	t.Logf("%d calls, and %d status writes of %d allowed", calls.Load(), statusWrites.Load(), allowedWrites)
	if calls.Load() > 1100 || statusWrites.Load() > allowedWrites {
		t.Error("the controller made too many calls for 1,000 pods")
	}
}

func TestInvalidJobsAreRefused(t *testing.T) {
	w := idleBatchWorld(t)
	task := func(fields string) string { return "tasks: [{name: worker, replicas: 2, TEMPLATE, " + fields + "}]" }
	for spec, parts := range map[string][]string{
		"": {"spec.tasks", "Required"}, "tasks: []": {"spec.tasks", "at least 1"},
		"tasks: [{name: a, replicas: 1, TEMPLATE}, {name: a, replicas: 1, TEMPLATE}]":                                                   {"spec.tasks", "a name of its own"},
		"tasks: [{name: a, replicas: 5001, TEMPLATE}]":                                                                                  {"spec.tasks", "at most 5000 pods"},
		"tasks: [{name: a, replicas: 1}]":                                                                                               {"spec.tasks[0].template", "Required"},
		"tasks: [{name: " + strings.Repeat("a", 56) + ", replicas: 1, TEMPLATE}]":                                                       {"spec.tasks", "at most 63 characters"},
		"plugins: {svc: []}, tasks: [{name: worker-of-the-month, replicas: 5000, TEMPLATE}]":                                            {"spec.plugins", "130000 bytes"},
		"minAvailable: 3, " + twoWorkers:                                                                                                {"spec.minAvailable", "above the total"},
		"minSuccess: 3, " + twoWorkers:                                                                                                  {"spec.minSuccess", "above the total"},
		"policies: [{event: TaskFailed, action: AbortJob}], " + twoWorkers:                                                              {"spec.policies[0].event", "PodFailed"},
		"policies: [{events: [Oops], action: AbortJob}], " + twoWorkers:                                                                 {"spec.policies[0].events[0]", "PodFailed"},
		task("policies: [{event: PodFailed, action: RestartPartition}]"):                                                                {"spec.tasks[0].policies[0].action", "RestartTask"},
		task("policies: [{event: PodFailed, exitCode: 1, action: AbortJob}]"):                                                           {"spec.tasks[0].policies[0]", "either events or an exitCode"},
		task("policies: [{exitCode: 0, action: AbortJob}]"):                                                                             {"exitCode", "no failure"},
		task("policies: [{exitCode: 1, action: AbortJob, timeout: 1d}]"):                                                                {"timeout", "such as 30s"},
		"plugins: {pytorch: [--port=http]}, " + twoWorkers:                                                                              {"spec.plugins", "pytorch takes only"},
		"plugins: {mpi: [--slots=2]}, " + twoWorkers:                                                                                    {"spec.plugins", "mpi takes only"},
		"plugins: {ray: [--headcontainer=a]}, " + twoWorkers:                                                                            {"spec.plugins", "ray takes only"},
		"plugins: {tensorflow: [--master=a]}, " + twoWorkers:                                                                            {"spec.plugins", "tensorflow takes only"},
		"plugins: {pytorch: []}, tasks: [{name: worker-of-the-month, replicas: 5000, TEMPLATE}]":                                        {"spec.plugins", "130000 bytes"},
		"plugins: {hcclrank: []}, " + twoWorkers:                                                                                        {"spec.plugins", "the plugins are env"},
		"plugins: {ssh: [--ssh-key-file-path=keys]}, " + twoWorkers:                                                                     {"spec.plugins", "ssh takes only"},
		"volumes: [{mountPath: /a}], " + twoWorkers:                                                                                     {"spec.volumes[0]", "either volumeClaimName or volumeClaim"},
		"tasks: [{name: a, replicas: 1, template: {spec: {containers: [{name: a, livenessProbe: {tcpSocket: {port: 80808080808}}}]}}}]": {"tcpSocket.port", "65535"},
		"runningEstimate: 1h, " + twoWorkers:                                                                                            {"spec.runningEstimate", "not implemented"},
		task("minAvailable: 3"):                                                                                                         {"spec.tasks[0].minAvailable", "above replicas"},
		task("maxRetry: 1"):                                                                                                             {"spec.tasks[0].maxRetry", "not implemented"},
		task("dependsOn: {iteration: some}"):                                                                                            {"spec.tasks[0].dependsOn.iteration", "any"},
		task("topologyPolicy: restricted"):                                                                                              {"spec.tasks[0].topologyPolicy", "not implemented"},
		task("partitionPolicy: {totalPartitions: 1, partitionSize: 2}"):                                                                 {"spec.tasks[0].partitionPolicy", "not implemented"},
	} {
		w.expectDenial(w.job(spec), parts...)
	}

	w.installPolicies("job-defaults")
	w.eventually(func() error {
		job := w.job("tasks: [{replicas: 2, TEMPLATE}, {name: named, replicas: 4, minAvailable: 1, TEMPLATE}, {TEMPLATE}]")
		return errors.Join(cluster.Create(t.Context(), job, client.DryRunAll),
			containsAll(fmt.Sprint(job.Object["spec"]), "maxRetry:3 minAvailable:3 queue:default schedulerName:batch", "name:default0", "name:named", "name:default2"))
	})
}

func TestCommandsReachOnlyWhatTheirAuthorMay(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 2)
	w.create(w.job(twoWorkers))
	uid := w.expectJob("Phase:Running").UID
	other := emptyWorld(t)
	other.kubectl("create", "rolebinding", "tenant", "--clusterrole=tenant-"+w.namespace, "--user=tenant")
	other.kubectl("create", "clusterrole", "tenant-"+w.namespace, "--verb=create", "--resource=commands.bus.volcano.sh")
	config, _, err := cluster.AddUser("tenant")
	w.must(err)
	tenant, err := kube.NewClient(config)
	w.must(err)
	issue := func(c *bus.Command) error {
		c.Namespace = other.namespace
		return tenant.Create(t.Context(), c)
	}

	// Without the admission policy, the controller itself trusts neither.
	abort := newCommand("AbortJob", "train")
	abort.TargetObject.UID = uid
	w.eventually(func() error { return issue(abort) })
	w.must(issue(newCommand("CloseQueue", "default")))
	other.expectEvent("CommandIgnored", "its own namespace has no Job")
	other.expectEvent("CommandIgnored", "nothing has checked that its author may change Queues")
	w.expectHistory("Pending Running")
	w.expectQueue("default", "State:Open")
	closing := newCommand("CloseQueue", "default")
	closing.Namespace = command.DefaultNamespace
	w.createGlobal(closing)
	w.expectQueue("default", "State:Closing")

	// With it, an administrator's Command counts in any namespace.
	w.installPolicies("queue-commands")
	w.eventually(func() error {
		w.command("OpenQueue", "default")
		return containsAll(w.kubectl("get", "q", "default"), "Open")
	})
	if err := issue(newCommand("CloseQueue", "default")); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "may update a Queue") {
		t.Errorf("the tenant's Command got %v", err)
	}
}

func TestATimeoutOutlastsTheLastPod(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 1)
	// The task is as Volcano would have stored it.
	w.create(w.job("policies: [{event: PodFailed, action: RestartJob, timeout: 1s}], tasks: [{name: worker, replicas: 1, minAvailable: 1, maxRetry: 3, TEMPLATE}]"))
	w.expectJob("Phase:Running")
	w.end("train-worker-0", 1)
	w.expectHistory("Pending Running Restarting Pending Running")
}

func TestWorkersThatFailAfterTheirLauncherFailNoJob(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 2)
	w.create(w.job(`policies: [{event: PodFailed, action: RestartJob}], tasks: [
		{name: worker, replicas: 1, TEMPLATE}, {name: launcher, replicas: 1, policies: [{event: TaskCompleted, action: CompleteJob}], TEMPLATE}]`))
	w.expectJob("Phase:Running")
	w.controller.Kill()
	w.end("train-launcher-0", 0)
	w.end("train-worker-0", 1)
	w.startController()
	w.expectHistory("Pending Running Completing Completed")
}

func TestASuccessOutlivesItsPod(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 2)
	creations := w.countCreations()
	w.create(w.job("plugins: {svc: []}, " + twoWorkers))
	w.end("train-worker-0", 0)
	w.expectJob("Running:1 Succeeded:1", "seen/worker:2")

	// The other pod's replacement has its hosts again, and needs no fellow to start.
	hosts := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "train-svc"}}
	w.delete(hosts, w.batchPod("train-worker", 0), w.batchPod("train-worker", 1))
	w.end("train-worker-1", 0)
	w.expectJob("Phase:Completed", "Succeeded:2")
	w.must(cluster.Get(t.Context(), client.ObjectKeyFromObject(hosts), hosts))
	if diff := cmp.Diff(map[string]int{"train-worker-0": 1, "train-worker-1": 2}, creations()); diff != "" {
		t.Error(diff)
	}
}

func TestHostsAreCountedAsTheyAreWritten(t *testing.T) {
	w := newBatchWorld(t)
	task := func(replicas int, field string) string {
		return fmt.Sprintf("plugins: {svc: []}, tasks: [{name: worker, replicas: %d, template: {spec: {%s, containers: [{name: main, image: example.com/app}]}}}]", replicas, field)
	}
	w.must(containsAll(fmt.Sprint(cluster.Create(t.Context(), w.job(task(5000, "subdomain: "+strings.Repeat("x", 30_000))))), "at most 130000 bytes"))
	w.create(w.job(task(3, "hostname: chief")))
	hosts := &corev1.ConfigMap{}
	w.expectStatus(hosts, "train-svc", func() string { return "(" + hosts.Data["VC_WORKER_HOSTS"] + ")" }, "(chief.train)")
}
