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
			before := life{from, 4, 1}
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
		if got := (life{volcano.Running, 2, 2}).act(action, 3); got != (life{volcano.Failed, 2, 3}) {
			t.Errorf("the last %s gives %+v", action, got)
		}
	}
}

func TestPhasesThatFollowFromThePods(t *testing.T) {
	usual, quorum := goal{total: 3, minAvailable: 2}, goal{total: 3, minAvailable: 1, minSuccess: 2}
	for _, tc := range []struct {
		from volcano.JobPhase
		pods tally
		goal goal
		want volcano.JobPhase
	}{
		{volcano.Pending, tally{pending: 2, running: 1}, usual, volcano.Pending},
		{volcano.Pending, tally{pending: 1, running: 1, failed: 1}, usual, volcano.Running},
		{volcano.Running, tally{pending: 3}, usual, volcano.Running},
		{volcano.Running, tally{running: 1, succeeded: 2}, usual, volcano.Running},
		{volcano.Running, tally{succeeded: 2, failed: 1}, usual, volcano.Completed},
		{volcano.Running, tally{succeeded: 1, failed: 2}, usual, volcano.Failed},
		{volcano.Running, tally{running: 1, succeeded: 2}, quorum, volcano.Completed},
		{volcano.Running, tally{succeeded: 1, failed: 2}, quorum, volcano.Failed},
		{volcano.Restarting, tally{leaving: 1}, usual, volcano.Restarting},
		{volcano.Restarting, tally{hasGroup: true}, usual, volcano.Restarting},
		{volcano.Restarting, tally{}, usual, volcano.Pending},
		{volcano.Aborting, tally{running: 1}, usual, volcano.Aborting},
		{volcano.Aborting, tally{failed: 1}, usual, volcano.Aborted},
		{volcano.Terminating, tally{leaving: 1}, usual, volcano.Terminating},
		{volcano.Terminating, tally{}, usual, volcano.Terminated},
		{volcano.Completing, tally{succeeded: 1}, usual, volcano.Completed},
		{volcano.Aborted, tally{succeeded: 3}, usual, volcano.Aborted},
	} {
		if got, _ := (life{phase: tc.from}).advance(tc.pods, tc.goal); got != tc.want {
			t.Errorf("%s with %+v for %+v gives %s, want %s", tc.from, tc.pods, tc.goal, got, tc.want)
		}
	}
}

// With Volcano's own CRD, the API server lets these through.
func TestAnInvalidJobStaysPendingAndMakesNothing(t *testing.T) {
	const task = "{name: a, replicas: 1, template: {spec: {containers: [{name: main}]}}"
	for spec, field := range map[string]string{
		"":                                             "spec.tasks",
		"tasks: [{replicas: 2000000000}]":              "1 to 5000 pods",
		"tasks: [{name: a, replicas: 1}]":              "spec.tasks[0].template.spec.containers",
		"tasks: [" + task + "}, " + task + "}]":        "spec.tasks[1].name",
		"tasks: [" + task + ", dependsOn: {}}]":        "spec.tasks[0].dependsOn",
		"minAvailable: 2, tasks: [" + task + "}]":      "spec.minAvailable",
		"plugins: {mpi: []}, tasks: [" + task + "}]":   `"mpi"`,
		"plugins: {svc: [-x]}, tasks: [" + task + "}]": "spec.plugins.svc",
		"volumes: [{}], tasks: [" + task + "}]":        "spec.volumes[0]",
		"policies: [{event: PodPending, action: AbortJob}], tasks: [" + task + "}]":  "spec.policies[0].event",
		"policies: [{event: PodFailed, action: RestartPod}], tasks: [" + task + "}]": "spec.policies[0].action",
	} {
		job := &volcano.Job{}
		if err := yaml.UnmarshalStrict([]byte("{metadata: {name: job}, spec: {"+spec+"}}"), job); err != nil {
			t.Fatal(err)
		}
		admitted := &scheduling.PodGroup{Status: scheduling.PodGroupStatus{Phase: scheduling.PodGroupInqueue}}
		d := decide(facts{job: withDefaults(job, "ours"), group: admitted, now: time.Now()})
		if state := d.status.State; state.Phase != volcano.Pending || !strings.Contains(state.Message, field) || d.wantsGroup || len(d.create) > 0 {
			t.Errorf("%s: the decision is %+v, want %s named", spec, d, field)
		}
	}
}
