package job

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
)

func TestEveryActionInEveryPhase(t *testing.T) {
	actions := []bus.Action{bus.RestartJobAction, bus.RestartTaskAction, bus.AbortJobAction, bus.ResumeJobAction, bus.TerminateJobAction, bus.CompleteJobAction}
	// A dash is no change at all.
	for from, row := range map[volcano.JobPhase]string{
		volcano.Pending:     "Restarting Pending Aborting -          Terminating Completing",
		volcano.Running:     "Restarting Running Aborting -          Terminating Completing",
		volcano.Restarting:  "-          -       Aborting -          Terminating Completing",
		volcano.Aborting:    "-          -       -        Restarting -           -",
		volcano.Aborted:     "-          -       -        Restarting -           -",
		volcano.Terminating: "- - - - - -", volcano.Terminated: "- - - - - -", volcano.Completing: "- - - - - -", volcano.Completed: "- - - - - -", volcano.Failed: "- - - - - -",
	} {
		for i, want := range strings.Fields(row) {
			before := lifecycle{from, 4, 1}
			after := before.act(actions[i], 3)
			if got := string(after.phase); (after == before) != (want == "-") || (want != "-" && got != want) {
				t.Errorf("%s in %s gives %+v, want %s", actions[i], from, after, want)
			}
			if retried := i < 2 && want != "-"; (after.retries == 2) != retried || (after.version == 5) != (want == "Restarting") {
				t.Errorf("%s in %s counts wrongly: %+v", actions[i], from, after)
			}
		}
	}
	for _, action := range actions[:2] {
		if got := (lifecycle{volcano.Running, 2, 2}).act(action, 3); got != (lifecycle{volcano.Failed, 2, 3}) {
			t.Errorf("the last %s gives %+v", action, got)
		}
	}
}

func TestPhasesThatFollowFromThePods(t *testing.T) {
	usual, quorum := thresholds{total: 3, minAvailable: 2}, thresholds{total: 3, minAvailable: 1, minSuccess: 2}
	for _, tc := range []struct {
		from volcano.JobPhase
		pods podCounts
		goal thresholds
		want volcano.JobPhase
	}{
		{volcano.Pending, podCounts{pending: 2, running: 1}, usual, volcano.Pending},
		{volcano.Pending, podCounts{pending: 1, running: 1, failed: 1}, usual, volcano.Running},
		{volcano.Running, podCounts{pending: 3}, usual, volcano.Running},
		{volcano.Running, podCounts{running: 1, succeeded: 2}, usual, volcano.Running},
		{volcano.Running, podCounts{succeeded: 2, failed: 1}, usual, volcano.Completed},
		{volcano.Running, podCounts{succeeded: 1, failed: 2}, usual, volcano.Failed},
		{volcano.Running, podCounts{running: 1, succeeded: 2}, quorum, volcano.Completed},
		{volcano.Running, podCounts{succeeded: 1, failed: 2}, quorum, volcano.Failed},
		{volcano.Restarting, podCounts{terminating: 1}, usual, volcano.Restarting},
		{volcano.Restarting, podCounts{hasGroup: true}, usual, volcano.Restarting},
		{volcano.Restarting, podCounts{}, usual, volcano.Pending},
		{volcano.Aborting, podCounts{running: 1}, usual, volcano.Aborting},
		{volcano.Aborting, podCounts{failed: 1}, usual, volcano.Aborted},
		{volcano.Terminating, podCounts{terminating: 1}, usual, volcano.Terminating},
		{volcano.Terminating, podCounts{}, usual, volcano.Terminated},
		{volcano.Completing, podCounts{succeeded: 1}, usual, volcano.Completed},
		{volcano.Aborted, podCounts{succeeded: 3}, usual, volcano.Aborted},
	} {
		if got, _ := (lifecycle{phase: tc.from}).advance(tc.pods, tc.goal); got != tc.want {
			t.Errorf("%s with %+v for %+v gives %s, want %s", tc.from, tc.pods, tc.goal, got, tc.want)
		}
	}
}

// With Volcano's own CRD, the API server lets these through.
func TestAnInvalidJobStaysPendingAndMakesNothing(t *testing.T) {
	const task = "{name: a, replicas: 1, template: {spec: {containers: [{name: main}]}}"
	for spec, field := range map[string]string{
		"":                                      "spec.tasks",
		"tasks: [{replicas: 2000000000}]":       "at most 5000 pods",
		"tasks: [{name: a, replicas: 1}]":       "spec.tasks[0].template.spec.containers",
		"tasks: [" + task + "}, " + task + "}]": "spec.tasks[1].name",
		"tasks: [" + task + ", dependsOn: {name: [b]}}]":                                   "spec.tasks[0].dependsOn.name",
		"tasks: [" + task + ", dependsOn: {name: [a]}}]":                                   "a cycle",
		"tasks: [" + task + ", dependsOn: {iteration: some}}]":                             "spec.tasks[0].dependsOn.iteration",
		"tasks: [" + task + ", minAvailable: 2}]":                                          "spec.tasks[0].minAvailable",
		"minAvailable: 2, tasks: [" + task + "}]":                                          "spec.minAvailable",
		"plugins: {hcclrank: []}, tasks: [" + task + "}]":                                  `"hcclrank"`,
		"plugins: {mpi: [--master=a]}, tasks: [" + task + "}]":                             `no task "worker"`,
		"plugins: {ray: []}, tasks: [" + task + "}]":                                       `no task "head"`,
		"plugins: {ray: [--port=8265]}, tasks: [" + task + "}]":                            "must differ",
		"plugins: {pytorch: [--port=65536]}, tasks: [" + task + "}]":                       "1 to 65535",
		"plugins: {svc: [-x]}, tasks: [" + task + "}]":                                     "spec.plugins.svc",
		"volumes: [{}], tasks: [" + task + "}]":                                            "spec.volumes[0]",
		"policies: [{event: TaskFailed, action: AbortJob}], tasks: [" + task + "}]":        "spec.policies[0].event",
		"policies: [{event: PodFailed, action: RestartPartition}], tasks: [" + task + "}]": "spec.policies[0].action",
		"plugins: {tensorflow: []}, tasks: [{name: worker, replicas: 5000}]":               "TF_CONFIG",
	} {
		job := &volcano.Job{}
		if err := yaml.UnmarshalStrict([]byte("{metadata: {name: job}, spec: {"+spec+"}}"), job); err != nil {
			t.Fatal(err)
		}
		admitted := &scheduling.PodGroup{Status: scheduling.PodGroupStatus{Phase: scheduling.PodGroupInqueue}}
		d := decide(inputs{job: withDefaults(job, "ours"), group: admitted, now: time.Now()})
		if state := d.status.State; state.Phase != volcano.Pending || !strings.Contains(state.Message, field) || d.group != "" || len(d.create) > 0 {
			t.Errorf("%s: the decision is %+v, want %s named", spec, d, field)
		}
	}
}
