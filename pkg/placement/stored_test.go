package placement_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

// Each line of the file has a policy as the release cfb5c39 stored it, and the first 40 slots and the fallback domains that its code gave.
func TestStoredPoliciesGiveTheSameSlots(t *testing.T) {
	text, err := os.ReadFile("testdata/stored-policies.jsonl")
	if err != nil || len(text) == 0 {
		t.Fatal("no stored policies: ", err)
	}
	for line := range bytes.Lines(text) {
		var stored struct {
			Fallback string                             `json:"fallback"`
			Object   *v1alpha1.TopologySchedulingPolicy `json:"object"`
			Slots    string                             `json:"slots"`
		}
		if err := json.Unmarshal(line, &stored); err != nil {
			t.Fatal(err)
		}
		policy := clusterOf("a", "b", "c", "d", "z").Compile(stored.Object)
		stored.Slots, stored.Fallback = sequence(policy.For(podOf("web", "")), 40), ""
		for _, domain := range policy.Domains {
			if domain.Fallback {
				stored.Fallback += domain.Name
			}
		}
		// That also shows that no stored field is lost, and no move's version changes.
		if got, _ := json.Marshal(stored); !bytes.Equal(got, bytes.TrimSpace(line)) || policy.Variant() != "" {
			t.Errorf("got  %s with the variant %q,\nwant %s", got, policy.Variant(), line)
		}
	}
}
