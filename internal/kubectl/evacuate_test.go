package kubectl

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

const zone = corev1.LabelTopologyZone

func evacuationOf(t *testing.T, text string) placement.Evacuation {
	t.Helper()
	selector, err := parseSelector(text)
	if err != nil {
		t.Fatal(err)
	}
	object := &v1alpha1.TopologyEvacuation{}
	object.Name, object.Spec.NodeSelector = nameFor(selector), selector
	return placement.CompileEvacuation(object)
}

func TestEachSelectorHasItsOwnValidName(t *testing.T) {
	seen := map[string]string{}
	for _, spellings := range [][]string{
		{zone + "=b", zone + "==b", zone + " in (b)"}, {"zone=b"}, {"zone=B"}, {"zone!=b", "zone notin (b)"}, {"zone"}, {"!zone"}, {"zone="},
		{"a=1,b=2", "b=2, a=1"}, {"a in (1,2)", "a in (2,1)"}, {"a=1,a=2"}, {"a=" + strings.Repeat("x_", 31) + "x"},
	} {
		name := evacuationOf(t, spellings[0]).Object.Name
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 || seen[name] != "" {
			t.Errorf("%s is named %s, like %q: %v", spellings[0], name, seen[name], problems)
		}
		seen[name] = spellings[0]
		for _, text := range spellings {
			if got := evacuationOf(t, text).Object.Name; got != name {
				t.Errorf("%s is named %s, want %s", text, got, name)
			}
		}
	}
	// A release that derived another name would write a second evacuation.
	if got := evacuationOf(t, zone+"=b").Object.Name; got != "zone-b-76bcd3" {
		t.Errorf("got %s", got)
	}
}

func TestAnEvacuationThatCanMoveNothingIsRefused(t *testing.T) {
	nodes := []*corev1.Node{pt.Node("east"), pt.Node("west"), pt.Node("north")}
	inForce := []placement.Evacuation{evacuationOf(t, zone+"=north"), evacuationOf(t, zone+"=gone")}
	for selector, want := range map[string]string{
		zone + "=east":                     "1 <nil>",
		zone + "!=east":                    "2 <nil>",
		zone + "=gone":                     "0 <nil>",
		zone + "=eats":                     `(did you mean "east"?)`,
		"topology.kubernetes.io/zoen=east": `(did you mean "` + zone + `"?)`,
		zone + "=east," + zone + "=west":   "no node matches",
		"!rack":                            "every node matches !rack",
		zone + " in (east,west)":           "every other node is evacuated already",
	} {
		if got := fmt.Sprint(checkNodes(evacuationOf(t, selector), inForce, nodes)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", selector, got, want)
		}
	}
}

func TestEvacuateChecksItsArgumentsFirst(t *testing.T) {
	for want, args := range map[string][]string{
		"usage: kubectl topology evacuate SELECTOR": {},
		"the selector is empty":                     {""},
		`"a=\x1b[2J" is no label selector`:          {"a=\x1b[2J"},
		"cannot compare numbers":                    {"a>1"},
		"--for must be at least 1s":                 {"a=b", "--for=0"},
		"leave out --wait":                          {"a=b", "--wait", "--dry-run"},
		"--timeout needs --wait":                    {"a=b", "--timeout=1m"},
		"--name must be":                            {"a=b", "--name=Zone"},
	} {
		streams, _, _, errOut := genericiooptions.NewTestIOStreams()
		code := Run(t.Context(), append([]string{"evacuate", "--kubeconfig=no-such-file"}, args...), streams)
		if got := errOut.String(); code != 1 || !strings.Contains(got, want) || strings.Contains(got, "\x1b") {
			t.Errorf("got %d and %q, want %q", code, got, want)
		}
	}
}
