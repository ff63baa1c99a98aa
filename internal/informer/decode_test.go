package informer

import (
	"fmt"
	"strings"
	"testing"

	jobs "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	"volcano.sh/apis/pkg/client/clientset/versioned/scheme"
)

func TestOnlyTheFieldsAtFaultAreLeftOut(t *testing.T) {
	const limit = `"spec": {"queue": "q", "tasks": [{"template": {"spec": {"containers": [{"resources": {"limits": {"cpu": %q}}}]}}}]}`
	for name, tc := range map[string]struct{ fields, defect string }{
		"nothing":               {`"spec": {"queue": "q"}`, ""},
		"a time in the status":  {`"spec": {"queue": "q"}, "status": {"state": {"phase": "Completed", "lastTransitionTime": "2026-01-01t00:00:00z"}}`, ""},
		"a duration there":      {`"spec": {"queue": "q"}, "status": {"state": {"phase": "Completed"}, "runningDuration": "1d"}`, ""},
		"one in the spec":       {`"spec": {"queue": "q", "runningEstimate": "1d"}`, "spec.runningEstimate: "},
		"a long quantity":       {fmt.Sprintf(limit, strings.Repeat("9", 300_000)), "spec.tasks: a quantity"},
		"a large exponent":      {fmt.Sprintf(limit, "1e-999999999"), "spec.tasks: a quantity"},
		"text that is like one": {`"spec": {"queue": "q", "schedulerName": "1234e567"}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			const job = `{"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "job"}, %s}`
			list, decoder := &jobs.JobList{}, lenientDecoder{scheme.Codecs.UniversalDeserializer()}
			_, _, err := decoder.Decode(fmt.Appendf(nil, `{"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "JobList", "items": [`+job+`, `+job+`]}`, tc.fields, `"spec": {}`), nil, list)
			if err != nil || len(list.Items) != 2 || Defect(&list.Items[1]) != nil {
				t.Fatalf("got %d Jobs, %v", len(list.Items), err)
			}
			got := &list.Items[0]
			if defect := Defect(got); (defect == nil) != (tc.defect == "") || (defect != nil && !strings.HasPrefix(defect.Error(), tc.defect)) {
				t.Errorf("the defect is %v, want %q", defect, tc.defect)
			}
			for text, kept := range map[string]bool{"job": got.Name == "job", `"q"`: got.Spec.Queue == "q", "Completed": got.Status.State.Phase == jobs.Completed, "1234e567": got.Spec.SchedulerName == "1234e567"} {
				if !kept && (text == "job" || strings.Contains(tc.fields, text)) {
					t.Errorf("%s is lost", text)
				}
			}
		})
	}
}
