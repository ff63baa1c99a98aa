package job

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
)

// parseJob returns a valid Job with its defaults. In the spec, POD(LIMITS;FIELDS) stands for a template.
func parseJob(t *testing.T, spec string) *volcano.Job {
	t.Helper()
	spec = regexp.MustCompile(`POD\(([^;)]*);?([^)]*)\)`).ReplaceAllString(spec, "template: {spec: {containers: [{name: main, resources: {limits: {$1}}}], $2}}")
	stored := &volcano.Job{}
	if err := yaml.UnmarshalStrict([]byte("{metadata: {name: job}, spec: {"+spec+"}}"), stored); err != nil {
		t.Fatal(err)
	}
	job := withDefaults(stored, "ours")
	if err := validate(job); err != nil {
		t.Fatal(err)
	}
	return job
}

func TestGangOf(t *testing.T) {
	classes := []*schedulingv1.PriorityClass{
		{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 9}, {ObjectMeta: metav1.ObjectMeta{Name: "usual"}, Value: 5, GlobalDefault: true},
		{ObjectMeta: metav1.ObjectMeta{Name: "low"}, Value: 1},
	}
	const big, small = "{name: big, replicas: 2, POD(cpu: 8)}", "{name: small, replicas: 3, POD(cpu: 1)}"
	for name, tc := range map[string]struct {
		spec, want string
		// done has the bits of each task's pods that have succeeded and are gone.
		done checkpoint
	}{
		"all pods":     {spec: "tasks: [" + big + "," + small + "]", want: "5 map[] cpu=19 memory=0 pods=5"},
		"the cheapest": {spec: "minAvailable: 4, tasks: [" + big + "," + small + "]", want: "4 map[] cpu=11 memory=0 pods=4"},
		"the cheapest for each resource": {
			spec: "minAvailable: 1, tasks: [{name: a, replicas: 1, POD(cpu: 1, memory: 9)}, {name: b, replicas: 1, POD(cpu: 9, memory: 1)}]", want: "1 map[] cpu=1 memory=1 pods=1"},
		"priority before cost": {
			spec: "minAvailable: 3, tasks: [{name: big, replicas: 2, POD(cpu: 8;priorityClassName: high)}," + small + "]", want: "3 map[] cpu=17 memory=0 pods=3"},
		"the default class": {
			spec: "minAvailable: 1, tasks: [" + big + ", {name: small, replicas: 1, POD(cpu: 1;priorityClassName: low)}]", want: "1 map[] cpu=8 memory=0 pods=1"},
		"the Job's class": {
			spec: "minAvailable: 1, priorityClassName: high, tasks: [" + big + ", {name: small, replicas: 1, POD(cpu: 1;priorityClassName: usual)}]", want: "1 map[] cpu=8 memory=0 pods=1"},
		"the tasks' minimums": {
			spec: "tasks: [{name: big, replicas: 2, minAvailable: 1, POD(cpu: 8)}," + small + "]", want: "4 map[big:1 small:3] cpu=11 memory=0 pods=4"},
		"they come before priority": {
			spec: "minAvailable: 2, tasks: [{name: big, replicas: 2, minAvailable: 0, POD(cpu: 8;priorityClassName: high)}, {name: small, replicas: 3, minAvailable: 1, POD(cpu: 1)}]",
			want: "2 map[small:1] cpu=9 memory=0 pods=2"},
		"their sum is too high": {
			spec: "minAvailable: 2, tasks: [{name: big, replicas: 2, minAvailable: 1, POD(cpu: 8)}," + small + "]", want: "2 map[] cpu=2 memory=0 pods=2"},
		"all are zero":      {spec: "tasks: [{name: big, replicas: 2, minAvailable: 0, POD(cpu: 8)}]", want: "1 map[] cpu=8 memory=0 pods=1"},
		"deleted successes": {spec: "tasks: [" + big + "," + small + "]", done: checkpoint{"done/big": "3"}, want: "3 map[] cpu=3 memory=0 pods=3"},
		"they do not stand in for another task": {
			spec: "tasks: [{name: big, replicas: 2, minAvailable: 1, POD(cpu: 8)}," + small + "]", done: checkpoint{"done/big": "3"}, want: "3 map[small:3] cpu=3 memory=0 pods=3"},
		"a waiting task is in minResources alone": {
			spec: "tasks: [" + big + ", {name: small, replicas: 3, minAvailable: 2, dependsOn: {name: [big]}, POD(cpu: 1)}]", want: "2 map[big:2] cpu=18 memory=0 pods=4"},
		"it is never the cheapest choice": {
			spec: "minAvailable: 1, tasks: [" + big + ", {name: small, replicas: 3, dependsOn: {name: [big]}, POD(cpu: 1)}]", want: "1 map[] cpu=8 memory=0 pods=1"},
	} {
		t.Run(name, func(t *testing.T) {
			job, cp := parseJob(t, tc.spec), tc.done
			if cp == nil {
				cp = checkpoint{}
			}
			for _, order := range []string{"as written", "reversed"} {
				g := gangOf(job, classifyPods(job, 0, cp, nil), classes)
				list := g.minResources.List()
				if got := fmt.Sprintf("%d %v cpu=%s memory=%s pods=%s", g.minMember, g.minTaskMember, list.Cpu(), list.Memory(), list.Pods()); got != tc.want {
					t.Errorf("with the tasks %s, got %s, want %s", order, got, tc.want)
				}
				slices.Reverse(job.Spec.Tasks)
			}
		})
	}
}

func TestWaitingTasks(t *testing.T) {
	// a and b have two pods each, and b needs one of them. e depends on c, which has no pods, and on nothing else.
	job := parseJob(t, `tasks: [{name: e, replicas: 1, dependsOn: {name: [c]}, POD()}, {name: a, replicas: 2, POD()}, {name: b, replicas: 2, minAvailable: 1, POD()},
		{name: c, replicas: 0, dependsOn: {name: [a, b]}, POD()}, {name: d, replicas: 1, dependsOn: {name: [a, b], iteration: any}, POD()}]`)
	for succeeded, want := range map[string]string{"": "ecd", "a0": "ecd", "a0 a1": "ec", "b1": "ec", "a0 a1 b0": ""} {
		pods := [][]*corev1.Pod{{nil}, {nil, nil}, {nil, nil}, {}, {nil}}
		for name := range strings.FieldsSeq(succeeded) {
			pods[taskIndex(job, name[:1])][name[1]-'0'] = &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}
		}
		var got strings.Builder
		for task, waits := range waitingTasks(job, pods) {
			if waits {
				got.WriteString(job.Spec.Tasks[task].Name)
			}
		}
		if got.String() != want {
			t.Errorf("once %q have succeeded, the tasks %q wait, want %q", succeeded, got.String(), want)
		}
	}
}
