package moves

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

func TestOnlyAFailureToCreateExplainsAMissingReplacement(t *testing.T) {
	for reason, want := range map[string]string{"FailedCreate": "could not be created (denied)", "FailedDelete": "found no node in time"} {
		w := &Workload{Size: 1, replicaSet: &appsv1.ReplicaSet{Status: appsv1.ReplicaSetStatus{
			Conditions: []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Reason: reason, Message: "denied"}},
		}}}
		if got := w.whyUnplaced(); got != want {
			t.Errorf("after %s, a replacement %s; want %q", reason, got, want)
		}
	}
}
