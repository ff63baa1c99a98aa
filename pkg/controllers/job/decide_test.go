package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

var testTime = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// builder builds the inputs of decide.
type builder struct{ inputs }

// jobIn returns a Job with task a of one pod, task b of two, and an admitted PodGroup. It entered its phase a minute ago.
//
// pods has a letter for each of a-0, b-0 and b-1: Pending, Unschedulable, Running, Not ready, Succeeded, Failed with
// exit code 7, Terminating, Old (running, but of an earlier version), or a dash for no pod.
func jobIn(phase volcano.JobPhase, pods string) *builder {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}}}
	b := &builder{inputs{now: testTime, job: withDefaults(&volcano.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "job"},
		Spec:       volcano.JobSpec{Tasks: []volcano.TaskSpec{{Name: "a", Replicas: 1, Template: template}, {Name: "b", Replicas: 2, Template: template}}},
		Status: volcano.JobStatus{
			State: volcano.JobState{Phase: phase, LastTransitionTime: metav1.NewTime(testTime.Add(-time.Minute))}, ControlledResources: map[string]string{},
		},
	}, "ours")}}
	return b.groupIn(scheduling.PodGroupInqueue).withPods(pods)
}

// withPods replaces the pods with ones that are created from the Job's current status.
func (b *builder) withPods(letters string) *builder {
	b.pods = nil
	for i, letter := range letters {
		pod := newPod(b.job, plugins{}, []replica{{0, 0}, {1, 0}, {1, 1}}[i])
		// A pod's successor after a retry has another UID.
		pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprint(pod.Name, "/", b.job.Status.RetryCount)), metav1.NewTime(testTime)
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		switch letter {
		case '-':
			continue
		case 'N':
			pod.Status.Conditions = nil
		case 'P':
			pod.Status.Phase = corev1.PodPending
		case 'U':
			pod.Status = corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}}
		case 'S':
			pod.Status.Phase = corev1.PodSucceeded
		case 'F':
			pod.Status.Phase = corev1.PodFailed
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 7}}}}
		case 'T':
			pod.DeletionTimestamp = &metav1.Time{Time: testTime}
		case 'O':
			pod.Annotations[volcano.JobVersion] = strconv.Itoa(int(b.job.Status.Version) - 1)
		}
		b.pods = append(b.pods, pod)
	}
	return b
}

// then stores the decision's status, lets time pass and replaces the pods. It also removes the Command.
func (b *builder) then(elapsed time.Duration, pods string) *builder {
	b.job.Status = decide(b.inputs).status
	b.now, b.command = b.now.Add(elapsed), nil
	return b.withPods(pods)
}

// later is then for pods that stay as they are.
func (b *builder) later(elapsed time.Duration) *builder {
	b.job.Status, b.now = decide(b.inputs).status, b.now.Add(elapsed)
	return b
}

func (b *builder) edit(change func(*builder)) *builder {
	change(b)
	return b
}

func (b *builder) groupIn(phase scheduling.PodGroupPhase) *builder {
	b.group = &scheduling.PodGroup{Status: scheduling.PodGroupStatus{Phase: phase}}
	return b
}

func (b *builder) groupUnschedulable(reason string) *builder {
	b.group.Status.Conditions = []scheduling.PodGroupCondition{{Type: scheduling.PodGroupUnschedulableType, Reason: reason}}
	return b
}

func (b *builder) noGroup() *builder { return b.edit(func(b *builder) { b.group = nil }) }

func (b *builder) minAvailable(n int32) *builder {
	return b.edit(func(b *builder) { b.job.Spec.MinAvailable = n })
}

func (b *builder) minSuccess(n int32) *builder {
	return b.edit(func(b *builder) { b.job.Spec.MinSuccess = &n })
}

func (b *builder) task(index int, change func(*volcano.TaskSpec)) *builder {
	change(&b.job.Spec.Tasks[index])
	return b
}

func (b *builder) retried(n int32) *builder {
	return b.edit(func(b *builder) { b.job.Status.RetryCount = n })
}

func (b *builder) ttl(seconds int32) *builder {
	return b.edit(func(b *builder) { b.job.Spec.TTLSecondsAfterFinished = &seconds })
}

func (b *builder) invalid() *builder { return b.minAvailable(4) }

func (b *builder) policy(policies ...volcano.LifecyclePolicy) *builder {
	return b.edit(func(b *builder) { b.job.Spec.Policies = policies })
}

func (b *builder) taskPolicy(task int, policies ...volcano.LifecyclePolicy) *builder {
	return b.edit(func(b *builder) { b.job.Spec.Tasks[task].Policies = policies })
}

func (b *builder) commanded(action bus.Action) *builder {
	b.command = &bus.Command{ObjectMeta: metav1.ObjectMeta{Name: "cmd", UID: "uid"}, Action: string(action)}
	return b
}

func on(event bus.Event, action bus.Action) volcano.LifecyclePolicy {
	return volcano.LifecyclePolicy{Event: event, Action: action}
}

func onExit(code int32, action bus.Action) volcano.LifecyclePolicy {
	return volcano.LifecyclePolicy{ExitCode: &code, Action: action}
}

func withTimeout(timeout time.Duration, policy volcano.LifecyclePolicy) volcano.LifecyclePolicy {
	policy.Timeout = &metav1.Duration{Duration: timeout}
	return policy
}

// summarize returns a decision's phase, followed by each of its other parts that is set.
func summarize(job *volcano.Job, d decision) string {
	var create, remove []string
	for _, at := range d.create {
		create = append(create, fmt.Sprint(job.Spec.Tasks[at.task].Name, at.index))
	}
	for _, pod := range d.remove {
		remove = append(remove, pod.Labels[volcano.TaskSpecKey]+pod.Labels[volcano.TaskIndex])
	}
	parts := []string{string(d.status.State.Phase)}
	add := func(isSet bool, part string) {
		if isSet {
			parts = append(parts, part)
		}
	}
	add(d.status.State.Reason != "", "("+d.status.State.Reason+")")
	add(d.status.Version != 0, fmt.Sprint("version=", d.status.Version))
	add(d.status.RetryCount != 0, fmt.Sprint("retries=", d.status.RetryCount))
	add(create != nil, "create="+strings.Join(create, ","))
	add(remove != nil, "delete="+strings.Join(remove, ","))
	add(d.group == ensureGroup, fmt.Sprint("group=", d.gang.minMember))
	add(d.group == deleteGroup, "no-group")
	add(d.restartReason == "RestartingTask", "task-restarted")
	add(d.restartReason == "RestartingPod", "pod-restarted")
	add(d.ignored != "", "command-ignored")
	add(d.expired, "expired")
	add(d.requeueAfter > 0, "requeue="+d.requeueAfter.String())
	return strings.Join(parts, " ")
}

type decideCases map[string]struct {
	given *builder
	want  string
}

func (cases decideCases) run(t *testing.T) {
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			before := tc.given.job.DeepCopy()
			if got := summarize(tc.given.job, decide(tc.given.inputs)); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
			if diff := cmp.Diff(before, tc.given.job); diff != "" {
				t.Errorf("decide changed the cached Job:\n%s", diff)
			}
		})
	}
}

func TestDecideCreatesAndDeletesPods(t *testing.T) {
	decideCases{
		"a new Job gets only a PodGroup":  {jobIn("", "").noGroup(), "Pending group=3"},
		"no pods before admission":        {jobIn(volcano.Pending, "").groupIn(scheduling.PodGroupPending), "Pending group=3"},
		"all pods after admission":        {jobIn(volcano.Pending, ""), "Pending create=a0,b0,b1 group=3"},
		"one pod shows earlier admission": {jobIn(volcano.Pending, "P").noGroup(), "Pending create=b0,b1 group=3"},
		"Running shows earlier admission": {jobIn(volcano.Running, "").noGroup(), "Running create=a0,b0,b1 group=3"},
		"a terminating PodGroup admits nothing": {
			jobIn(volcano.Pending, "").edit(func(b *builder) { b.group.DeletionTimestamp = &metav1.Time{} }), "Pending group=3"},
		"an evicted pod is recreated":      {jobIn(volcano.Running, "RRR").then(0, "R-R"), "Running create=b0 group=3"},
		"a terminating pod keeps its name": {jobIn(volcano.Running, "RTR"), "Running group=3"},
		"a failed pod is not recreated":    {jobIn(volcano.Running, "RFR"), "Running group=3"},
		"an old pod is deleted first":      {jobIn(volcano.Running, "ROR"), "Running delete=b0 group=3"},
		"a deleted success does not rerun": {jobIn(volcano.Running, "RSR").then(0, "R-R"), "Running group=2"},
		"scale-in deletes the last pod": {
			jobIn(volcano.Running, "RRR").minAvailable(2).edit(func(b *builder) { b.job.Spec.Tasks[1].Replicas = 1 }), "Running delete=b1 group=2"},
		"scale-out is not an eviction": {
			jobIn(volcano.Running, "RRR").policy(on(bus.PodEvictedEvent, bus.AbortJobAction)).then(0, "RRR").edit(func(b *builder) { b.job.Spec.Tasks[1].Replicas = 3 }),
			"Running create=b2 group=3"},
	}.run(t)
}

func TestDecideFollowsThePods(t *testing.T) {
	decideCases{
		"below minAvailable":            {jobIn(volcano.Pending, "RRP"), "Pending group=3"},
		"at minAvailable":               {jobIn(volcano.Pending, "RRP").minAvailable(2), "Running group=2"},
		"Pending is not skipped":        {jobIn("", "RRR"), "Pending group=3"},
		"Running is not skipped":        {jobIn(volcano.Pending, "SSS"), "Running group=3"},
		"Running does not go back":      {jobIn(volcano.Running, "PPP"), "Running group=3"},
		"all succeeded":                 {jobIn(volcano.Running, "SSS"), "Completed (PodsEnded) no-group"},
		"a deleted success counts":      {jobIn(volcano.Running, "SRR").then(0, "-SS"), "Completed (PodsEnded) no-group"},
		"enough succeeded":              {jobIn(volcano.Running, "SSF").minAvailable(2), "Completed (PodsEnded) no-group"},
		"too few succeeded":             {jobIn(volcano.Running, "SSF"), "Failed (PodsEnded) no-group"},
		"minSuccess stops the rest":     {jobIn(volcano.Running, "SRP").minSuccess(1), "Completed (PodsEnded) delete=b0,b1 no-group"},
		"minSuccess is missed":          {jobIn(volcano.Running, "SFF").minAvailable(1).minSuccess(2), "Failed (PodsEnded) no-group"},
		"Restarting waits for old pods": {jobIn(volcano.Restarting, "O").noGroup(), "Restarting delete=a0 no-group"},
		"Restarting waits for PodGroup": {jobIn(volcano.Restarting, ""), "Restarting no-group"},
		"Restarting ends":               {jobIn(volcano.Restarting, "").noGroup(), "Pending group=3"},
		"Aborting keeps ended pods":     {jobIn(volcano.Aborting, "RSF"), "Aborting delete=a0 no-group"},
		"Aborting waits":                {jobIn(volcano.Aborting, "TSF"), "Aborting no-group"},
		"Aborting ends":                 {jobIn(volcano.Aborting, "-SF"), "Aborted no-group"},
		"Terminating waits":             {jobIn(volcano.Terminating, "P"), "Terminating delete=a0 no-group"},
		"Terminating ends":              {jobIn(volcano.Terminating, ""), "Terminated no-group"},
		"Completing waits":              {jobIn(volcano.Completing, "SR"), "Completing delete=b0 no-group"},
		"Completing ends":               {jobIn(volcano.Completing, "S"), "Completed no-group"},
		"Aborted stays":                 {jobIn(volcano.Aborted, "SSS"), "Aborted no-group"},
		"Failed stays":                  {jobIn(volcano.Failed, "SSS"), "Failed no-group"},
		"Failed keeps old ended pods":   {jobIn(volcano.Failed, "FR").edit(func(b *builder) { b.job.Status.Version = 1 }), "Failed version=1 delete=b0 no-group"},
	}.run(t)
}

func TestDecideAppliesPolicies(t *testing.T) {
	running := func(pods string) *builder { return jobIn(volcano.Running, "RRR").then(0, pods) }
	failed := func(action bus.Action) *builder { return running("RFR").policy(on(bus.PodFailedEvent, action)) }
	const aborting = "Aborting (PodFailed) delete=a0,b1 no-group"
	decideCases{
		"AbortJob":     {failed(bus.AbortJobAction), aborting},
		"TerminateJob": {failed(bus.TerminateJobAction), "Terminating (PodFailed) delete=a0,b1 no-group"},
		"CompleteJob":  {failed(bus.CompleteJobAction), "Completing (PodFailed) delete=a0,b1 no-group"},
		"RestartJob":   {failed(bus.RestartJobAction), "Restarting (PodFailed) version=1 retries=1 delete=a0,b0,b1 no-group"},
		"RestartTask":  {failed(bus.RestartTaskAction), "Running retries=1 delete=b0,b1 group=3 task-restarted"},
		"ResumeJob":    {failed(bus.ResumeJobAction), "Running group=3"},

		"a retry is left":      {failed(bus.RestartJobAction).retried(1), "Restarting (PodFailed) version=1 retries=2 delete=a0,b0,b1 no-group"},
		"the last RestartJob":  {failed(bus.RestartJobAction).retried(2), "Failed (PodFailed) retries=3 delete=a0,b1 no-group"},
		"the last RestartTask": {failed(bus.RestartTaskAction).retried(2), "Failed (PodFailed) retries=3 delete=a0,b1 no-group"},
		"a task's restart is not an eviction": {
			running("RFR").policy(on(bus.AnyEvent, bus.RestartTaskAction)).then(0, "R"), "Running retries=1 create=b0,b1 group=3"},
		"a task's restart reruns its successes": {
			running("RSR").policy(on(bus.PodFailedEvent, bus.RestartTaskAction)).then(0, "RSF").then(0, "R"), "Running retries=1 create=b0,b1 group=3"},
		"a Job's restart reruns every pod": {
			running("SRR").policy(on(bus.PodFailedEvent, bus.RestartJobAction)).then(0, "SFR").then(0, "").noGroup().then(0, "").groupIn(scheduling.PodGroupInqueue),
			"Pending version=1 retries=1 create=a0,b0,b1 group=3"},

		"any event":         {running("RFR").policy(on(bus.AnyEvent, bus.AbortJobAction)), aborting},
		"a list of events":  {running("RFR").policy(volcano.LifecyclePolicy{Events: []bus.Event{bus.PodEvictedEvent, bus.PodFailedEvent}, Action: bus.AbortJobAction}), aborting},
		"another event":     {running("RFR").policy(on(bus.PodEvictedEvent, bus.AbortJobAction)), "Running group=3"},
		"the exit code":     {running("RFR").policy(onExit(7, bus.AbortJobAction)), aborting},
		"another exit code": {running("RFR").policy(onExit(8, bus.AbortJobAction)), "Running group=3"},
		"the first match":   {running("RFR").policy(onExit(7, bus.AbortJobAction), on(bus.PodFailedEvent, bus.RestartJobAction)), aborting},
		"the task's policy": {failed(bus.RestartJobAction).taskPolicy(1, on(bus.PodFailedEvent, bus.AbortJobAction)), aborting},
		"another task's":    {running("RFR").taskPolicy(0, on(bus.PodFailedEvent, bus.AbortJobAction)), "Running group=3"},
		"an inactive Job":   {jobIn(volcano.Aborted, "F").policy(on(bus.AnyEvent, bus.RestartJobAction)), "Aborted no-group"},

		"a deleted pod":       {running("R-R").policy(on(bus.PodEvictedEvent, bus.AbortJobAction)), "Aborting (PodEvicted) delete=a0,b1 no-group"},
		"a terminating pod":   {running("RTR").policy(on(bus.PodEvictedEvent, bus.AbortJobAction)), "Aborting (PodEvicted) delete=a0,b1 no-group"},
		"a pod never created": {jobIn(volcano.Pending, "R-R").policy(on(bus.PodEvictedEvent, bus.AbortJobAction)), "Pending create=b0 group=3"},

		"a completed task":      {running("RSS").policy(on(bus.TaskCompletedEvent, bus.CompleteJobAction)), "Completing (TaskCompleted) delete=a0 no-group"},
		"a half-completed task": {running("RSR").policy(on(bus.TaskCompletedEvent, bus.CompleteJobAction)), "Running group=3"},
		"CompleteJob comes before a failure": {
			running("SFR").policy(on(bus.PodFailedEvent, bus.AbortJobAction), on(bus.TaskCompletedEvent, bus.CompleteJobAction)), "Completing (TaskCompleted) delete=b1 no-group"},
		"other completions come after a failure": {
			running("SFR").policy(on(bus.TaskCompletedEvent, bus.TerminateJobAction), on(bus.PodFailedEvent, bus.AbortJobAction)), "Aborting (PodFailed) delete=b1 no-group"},

		"Unknown has no task, so it restarts the Job": {
			running("RUR").groupIn(scheduling.PodGroupUnknown).policy(on(bus.JobUnknownEvent, bus.RestartTaskAction)),
			"Restarting (Unknown) version=1 retries=1 delete=a0,b0,b1 no-group"},
		"Unknown needs an unschedulable pod": {running("RPR").groupIn(scheduling.PodGroupUnknown).policy(on(bus.JobUnknownEvent, bus.AbortJobAction)), "Running group=3"},
	}.run(t)
}

func TestDecideWaitsForPolicyTimeouts(t *testing.T) {
	timed := func(event bus.Event, pods string) *builder {
		return jobIn(volcano.Running, "RRR").policy(withTimeout(time.Minute, on(event, bus.AbortJobAction))).then(0, pods)
	}
	decideCases{
		"it starts":                 {timed(bus.PodFailedEvent, "RFR"), "Running group=3 requeue=1m0s"},
		"it goes on":                {timed(bus.PodFailedEvent, "RFR").then(40*time.Second, "RFR"), "Running group=3 requeue=20s"},
		"it ends":                   {timed(bus.PodFailedEvent, "RFR").then(time.Minute, "RFR"), "Aborting (PodFailed) delete=a0,b1 no-group"},
		"it delays failure":         {timed(bus.PodFailedEvent, "SFS"), "Running group=3 requeue=1m0s"},
		"it does not delay success": {timed(bus.PodFailedEvent, "SFS").minAvailable(2), "Completed (PodsEnded) no-group requeue=1m0s"},
		"the new pod is pending":    {timed(bus.PodEvictedEvent, "R-R").then(time.Minute, "RPR"), "Aborting (PodEvicted) delete=a0,b0,b1 no-group"},
		"the new pod runs":          {timed(bus.PodEvictedEvent, "R-R").then(time.Minute, "RRR"), "Running group=3"},
		"it starts again": {
			timed(bus.PodEvictedEvent, "R-R").then(time.Second, "RRR").then(time.Hour, "R-R"), "Running create=b0 group=3 requeue=1m0s"},
		"the earliest of two": {
			timed(bus.PodFailedEvent, "FFR").taskPolicy(1, withTimeout(time.Second, on(bus.PodFailedEvent, bus.AbortJobAction))), "Running group=3 requeue=1s"},
	}.run(t)
}

func TestDecideRestartsPods(t *testing.T) {
	restarting := func(pods string) *builder {
		return jobIn(volcano.Running, "RRR").policy(on(bus.AnyEvent, bus.RestartPodAction)).then(0, pods)
	}
	timed := func(event bus.Event, pods string) *builder {
		return jobIn(volcano.Running, "RRR").policy(withTimeout(time.Minute, on(event, bus.RestartPodAction))).then(0, pods)
	}
	decideCases{
		"only the failed pod":                  {restarting("RFR"), "Running retries=1 delete=b0 group=3 pod-restarted"},
		"it counts once":                       {restarting("RFR").later(0), "Running retries=1 delete=b0 group=3"},
		"its deletion is no eviction":          {restarting("RFR").then(0, "R-R"), "Running retries=1 create=b0 group=3"},
		"its successor's is":                   {restarting("RFR").then(0, "RRR").then(0, "R-R"), "Running retries=2 create=b0 group=3 pod-restarted"},
		"its successor can fail":               {restarting("RFR").then(0, "RFR"), "Running retries=2 delete=b0 group=3 pod-restarted"},
		"an eviction counts once":              {restarting("RTR").then(0, "R-R"), "Running retries=1 create=b0 group=3"},
		"each pod is a retry":                  {restarting("FFR").later(0), "Running retries=2 delete=a0,b0 group=3 pod-restarted"},
		"the last retry":                       {restarting("RFR").retried(2), "Failed (PodFailed) retries=3 delete=a0,b1 no-group"},
		"an event of a task restarts the task": {restarting("RSS"), "Running retries=1 delete=b0,b1 group=3 task-restarted"},
		"each pod has its own timeout": {
			timed(bus.PodFailedEvent, "RFR").then(40*time.Second, "RFF").later(20 * time.Second).later(0), "Running retries=1 delete=b0 group=3 requeue=40s"},
		"an evicted pod's successor is late": {
			timed(bus.PodEvictedEvent, "R-R").then(time.Minute, "RPP"), "Running retries=1 delete=b0 group=3 pod-restarted"},

		"a pod is pending":           {timed(bus.PodPendingEvent, "RRP"), "Running group=3 requeue=1m1s"},
		"it is for too long":         {timed(bus.PodPendingEvent, "RRP").later(61 * time.Second), "Running retries=1 delete=b1 group=3 pod-restarted"},
		"it starts in time":          {timed(bus.PodPendingEvent, "RRP").then(time.Hour, "RRR"), "Running group=3"},
		"PodPending needs a timeout": {jobIn(volcano.Pending, "PPP").policy(on(bus.PodPendingEvent, bus.AbortJobAction)).later(time.Hour), "Pending group=3"},
		"* is not PodPending":        {timed(bus.AnyEvent, "RRP").later(time.Hour), "Running group=3"},
	}.run(t)
}

func TestDecideOnTaskMinimums(t *testing.T) {
	oneOfB := func(pods string) *builder {
		return jobIn(volcano.Running, pods).minAvailable(2).task(1, func(task *volcano.TaskSpec) { task.MinAvailable = new(int32(1)) })
	}
	scaledToZero := func(b *builder) { b.job.Spec.Tasks[0].Replicas, b.job.Spec.Tasks[1].Replicas = 0, 0 }
	decideCases{
		"each task has its minimum":    {oneOfB("SSF"), "Completed (PodsEnded) no-group"},
		"one task lacks it":            {oneOfB("FSS"), "Failed (PodsEnded) no-group"},
		"their sum is above the Job's": {oneOfB("FSS").minAvailable(1), "Completed (PodsEnded) no-group"},
		"a task is scaled to zero": {
			oneOfB("RRR").minAvailable(1).task(1, func(task *volcano.TaskSpec) { task.Replicas = 0 }), "Running delete=b0,b1 group=1"},
		"all are": {
			oneOfB("RRR").policy(on(bus.AnyEvent, bus.AbortJobAction)).later(0).edit(scaledToZero), "Running (ScaledToZero) delete=a0,b0,b1 no-group"},
		"and are scaled out again": {
			oneOfB("RRR").policy(on(bus.AnyEvent, bus.AbortJobAction)).later(0).edit(scaledToZero).then(0, "").task(1, func(task *volcano.TaskSpec) { task.Replicas = 2 }),
			"Running create=b0,b1 group=2"},
		"an empty Job stays Pending": {jobIn(volcano.Pending, "").minAvailable(0).edit(scaledToZero), "Pending (ScaledToZero) no-group"},
	}.run(t)
}

func TestDecideOnDependencies(t *testing.T) {
	// b depends on a, and the PodGroup has this minMember.
	dependent := func(pods string, minMember int32) *builder {
		return jobIn(volcano.Pending, pods).edit(func(b *builder) {
			b.job.Spec.Tasks[1].DependsOn, b.group.Spec.MinMember = &volcano.DependsOn{Name: []string{"a"}}, minMember
		})
	}
	decideCases{
		"the first task is a gang alone":    {dependent("", 1), "Pending (WaitingForTasks) create=a0 group=1"},
		"running is not enough":             {dependent("N", 1), "Pending (WaitingForTasks) group=1"},
		"the minimum rises first":           {dependent("R", 1), "Pending group=3"},
		"then the pods are created":         {dependent("R", 3), "Pending create=b0,b1 group=3"},
		"a success is enough":               {dependent("S", 3), "Pending create=b0,b1 group=3"},
		"a task that has pods goes on":      {dependent("NR", 3), "Pending create=b1 group=3"},
		"a failed dependency fails the Job": {dependent("F", 1), "Failed (PodsEnded) no-group"},
		"a task's start is not Unknown": {
			dependent("RUU", 3).groupIn(scheduling.PodGroupUnknown).policy(on(bus.AnyEvent, bus.AbortJobAction)), "Pending group=3"},
	}.run(t)
}

func TestDecideAppliesCommands(t *testing.T) {
	running := func(action bus.Action) *builder { return jobIn(volcano.Running, "SRR").commanded(action) }
	decideCases{
		"AbortJob":                {running(bus.AbortJobAction), "Aborting (CommandIssued) delete=b0,b1 no-group"},
		"TerminateJob":            {running(bus.TerminateJobAction), "Terminating (CommandIssued) delete=b0,b1 no-group"},
		"CompleteJob":             {running(bus.CompleteJobAction), "Completing (CommandIssued) delete=b0,b1 no-group"},
		"RestartJob":              {running(bus.RestartJobAction), "Restarting (CommandIssued) version=1 retries=1 delete=a0,b0,b1 no-group"},
		"RestartTask":             {running(bus.RestartTaskAction), "Running group=3 command-ignored"},
		"RestartPod":              {running(bus.RestartPodAction), "Running group=3 command-ignored"},
		"an unknown action":       {running("Pause"), "Running group=3 command-ignored"},
		"resuming a running Job":  {running(bus.ResumeJobAction), "Running group=3 command-ignored"},
		"resuming is not a retry": {jobIn(volcano.Aborted, "S").commanded(bus.ResumeJobAction), "Restarting (CommandIssued) version=1 delete=a0 no-group"},
		"a finished Job":          {jobIn(volcano.Completed, "").commanded(bus.RestartJobAction), "Completed no-group command-ignored"},
		"the reason is kept":      {running(bus.AbortJobAction).then(0, "S"), "Aborted (CommandIssued) no-group"},
		"a Command acts once": {
			running(bus.RestartJobAction).then(0, "").noGroup().then(0, "").commanded(bus.RestartJobAction), "Pending version=1 retries=1 group=3"},
		"a Command comes before a policy": {
			running(bus.AbortJobAction).withPods("F").policy(on(bus.AnyEvent, bus.TerminateJobAction)), "Aborting (CommandIssued) no-group"},
		"an ignored Command does not": {
			running(bus.ResumeJobAction).withPods("F").policy(on(bus.AnyEvent, bus.TerminateJobAction)), "Terminating (PodFailed) no-group command-ignored"},
	}.run(t)
}

func TestDecideExpiresFinishedJobs(t *testing.T) {
	decideCases{
		"before the TTL":       {jobIn(volcano.Completed, "").ttl(90), "Completed no-group requeue=30s"},
		"at the TTL":           {jobIn(volcano.Completed, "").ttl(60), "Completed no-group expired"},
		"Failed":               {jobIn(volcano.Failed, "").ttl(0), "Failed no-group expired"},
		"Terminated":           {jobIn(volcano.Terminated, "").ttl(0), "Terminated no-group expired"},
		"Aborted can resume":   {jobIn(volcano.Aborted, "").ttl(0), "Aborted no-group"},
		"Running":              {jobIn(volcano.Running, "RRR").ttl(0), "Running group=3"},
		"counted from the end": {jobIn(volcano.Running, "SSS").ttl(60), "Completed (PodsEnded) no-group requeue=1m0s"},
	}.run(t)
}

func TestDecideOnInvalidJobs(t *testing.T) {
	decideCases{
		"its pods are not touched":          {jobIn(volcano.Running, "RF").invalid().policy(on(bus.AnyEvent, bus.AbortJobAction)), "Running (Invalid)"},
		"it can be aborted":                 {jobIn(volcano.Running, "RF").invalid().commanded(bus.AbortJobAction), "Aborting (CommandIssued) delete=a0 no-group"},
		"it can be corrected":               {jobIn(volcano.Running, "RR").invalid().then(0, "RR").minAvailable(3), "Running create=b1 group=3"},
		"a restart deletes pods":            {jobIn(volcano.Restarting, "O").invalid(), "Restarting delete=a0 no-group"},
		"a restart ends without a PodGroup": {jobIn(volcano.Restarting, "").invalid().noGroup(), "Pending (Invalid)"},
		"a restart goes on once corrected":  {jobIn(volcano.Restarting, "").invalid().noGroup().then(0, "").minAvailable(3), "Pending group=3"},
		"it expires":                        {jobIn(volcano.Completed, "R").invalid().ttl(0), "Completed expired"},
	}.run(t)
}

func TestDecideSaysWhyAJobWaits(t *testing.T) {
	const noCapacity, tooFewPods = scheduling.NotEnoughResourcesReason, scheduling.NotEnoughPodsReason
	decideCases{
		"the scheduler's reason": {jobIn(volcano.Pending, "UUU").groupUnschedulable(noCapacity), "Pending (" + noCapacity + ") group=3"},
		"pods are being created": {jobIn(volcano.Pending, "PP").groupUnschedulable(tooFewPods), "Pending create=b1 group=3"},
		"a pod has failed":       {jobIn(volcano.Pending, "PPF").groupUnschedulable(tooFewPods), "Pending (" + tooFewPods + ") group=3"},
		"a failed create comes first": {
			jobIn(volcano.Pending, "PP").groupUnschedulable(noCapacity).edit(func(b *builder) { b.createError = "quota" }), "Pending (FailedCreate) create=b1 group=3"},
	}.run(t)
}

func TestDecideWritesTheStatus(t *testing.T) {
	now := metav1.NewTime(testTime)
	given := jobIn(volcano.Running, "SFT").policy(on(bus.PodFailedEvent, bus.AbortJobAction))
	given.job.Status.Conditions = slices.Repeat([]volcano.JobCondition{{Status: volcano.Running}}, keptConditions)
	want := volcano.JobStatus{
		State:        volcano.JobState{Phase: volcano.Aborting, Reason: "PodFailed", Message: "AbortJob: pod job-b-0 failed with exit code 7", LastTransitionTime: now},
		MinAvailable: 3, Succeeded: 1, Failed: 1, Terminating: 1, RunningDuration: &metav1.Duration{Duration: time.Minute},
		TaskStatusCount: map[string]volcano.TaskState{
			"a": {Phase: map[corev1.PodPhase]int32{corev1.PodSucceeded: 1}}, "b": {Phase: map[corev1.PodPhase]int32{corev1.PodFailed: 1}},
		},
		Conditions:          append(slices.Clone(given.job.Status.Conditions[1:]), volcano.JobCondition{Status: volcano.Aborting, LastTransitionTime: &now}),
		ControlledResources: map[string]string{"done/a": "1"},
	}
	if diff := cmp.Diff(want, decide(given.inputs).status); diff != "" {
		t.Error(diff)
	}
	given.then(time.Hour, "SFT")
	if diff := cmp.Diff(want, decide(given.inputs).status); diff != "" {
		t.Errorf("the same pods give another status later, and so another write:\n%s", diff)
	}
}
