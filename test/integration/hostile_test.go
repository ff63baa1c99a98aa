package integration

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	cosched "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	"sigs.k8s.io/yaml"
	volcanojobs "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// hostileValues are valid for most schemas of their kind, and as hard to decode or to use as we know.
func hostileValues(schema *apiextensionsv1.JSONSchemaProps) []string {
	switch {
	case len(schema.Enum) > 0:
		return []string{string(schema.Enum[len(schema.Enum)-1].Raw)}
	case schema.Format == "date-time":
		return []string{`"2026-01-01t00:00:00z"`, `"2026-01-01T00:00:00+25:00"`, `"0000-01-01T00:00:00Z"`, `"9999-12-31T23:59:59Z"`}
	case schema.XIntOrString:
		return []string{`"9e99"`, `"` + strings.Repeat("9", 64) + `"`, `"-1"`, "9223372036854775807"}
	case schema.Type == "integer" && schema.Format == "int32":
		return []string{"2147483647", "-2147483648", "0"}
	case schema.Type == "integer":
		return []string{"9223372036854775807", "-9223372036854775808"}
	case schema.Type == "string":
		return []string{`"1d"`, `""`, `"%s%n\u001b[2J/../*"`, `"` + strings.Repeat("x", 5000) + `"`}
	}
	return []string{"true"}
}

// mutation sets one field. In a path, 0 stands for a list's first item.
type mutation struct {
	path   []string
	schema *apiextensionsv1.JSONSchemaProps
}

func leavesOf(schema *apiextensionsv1.JSONSchemaProps, path ...string) (leaves []mutation) {
	switch {
	case schema.Items != nil:
		return leavesOf(schema.Items.Schema, append(slices.Clip(path), "0")...)
	case schema.AdditionalProperties != nil:
		return leavesOf(schema.AdditionalProperties.Schema, append(slices.Clip(path), "cpu")...)
	case schema.Type != "object":
		return []mutation{{path, schema}}
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		if len(path) > 0 || (name != "apiVersion" && name != "kind" && name != "metadata") {
			leaves = append(leaves, leavesOf(new(schema.Properties[name]), append(slices.Clip(path), name)...)...)
		}
	}
	return leaves
}

// withField returns JSON with a value at a path. What it has to add on the way gets its required fields.
func withField(t *testing.T, document []byte, schema *apiextensionsv1.JSONSchemaProps, path []string, value string) json.RawMessage {
	t.Helper()
	if len(path) == 0 {
		return json.RawMessage(value)
	}
	if document == nil {
		document = leastOf(schema)
	}
	var result []byte
	var err error
	if schema.Items != nil {
		var items []json.RawMessage
		err = json.Unmarshal(document, &items)
		if len(items) == 0 {
			items = append(items, nil)
		}
		items[0] = withField(t, items[0], schema.Items.Schema, path[1:], value)
		result, _ = json.Marshal(items)
	} else {
		var fields map[string]json.RawMessage
		err = json.Unmarshal(document, &fields)
		inner := new(schema.Properties[path[0]])
		if schema.AdditionalProperties != nil {
			inner = schema.AdditionalProperties.Schema
		}
		fields[path[0]] = withField(t, fields[path[0]], inner, path[1:], value)
		result, _ = json.Marshal(fields)
	}
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// leastOf returns a plain value that has only what its schema requires.
func leastOf(schema *apiextensionsv1.JSONSchemaProps) []byte {
	switch {
	case len(schema.Enum) > 0:
		return schema.Enum[0].Raw
	case schema.Format == "date-time":
		return []byte(`"2026-01-01T00:00:00Z"`)
	case schema.Type != "object":
		return []byte(cmp.Or(map[string]string{"array": "[]", "string": `"a"`, "boolean": "true"}[schema.Type], "1"))
	}
	fields := map[string]json.RawMessage{}
	for _, name := range schema.Required {
		fields[name] = leastOf(new(schema.Properties[name]))
	}
	data, _ := json.Marshal(fields)
	return data
}

// store creates an object with its status, and tells whether the API server has taken both.
func (w *world) store(document []byte, name string, hasStatus bool) bool {
	w.Helper()
	object := &unstructured.Unstructured{}
	w.must(object.UnmarshalJSON(document))
	object.SetName(name)
	object.SetNamespace(w.namespace)
	status := object.Object["status"]
	err := cluster.Create(w.Context(), object)
	if apierrors.IsAlreadyExists(err) {
		w.delete(object)
		return w.store(document, name, hasStatus)
	}
	if err == nil && hasStatus && status != nil {
		patch, _ := json.Marshal(status)
		err = cluster.Status().Patch(w.Context(), object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status": %s}`, patch)))
	}
	if err != nil && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsNotFound(err) {
		w.Fatal(err)
	}
	return err == nil
}

func TestHostileValuesHarmNoOtherNamespace(t *testing.T) {
	w := newBatchWorld(t)
	hostile := emptyWorld(t)
	t.Cleanup(func() {
		for _, kind := range []client.Object{&v1alpha1.TopologySchedulingPolicy{}, &v1alpha1.Scheduler{}, &volcanojobs.Job{}, &bus.Command{}, &volcano.PodGroup{}, &cosched.PodGroup{}, &volcano.Queue{}} {
			// The answer has the objects, which a typed client could not decode.
			untyped := &unstructured.Unstructured{}
			gvk, err := cluster.GroupVersionKindFor(kind)
			untyped.SetGroupVersionKind(gvk)
			w.must(err)
			// A busy API server ends the request after a minute, with only some of the Jobs deleted.
			w.must(retry.OnError(retry.DefaultRetry, apierrors.IsTimeout, func() error {
				return cluster.DeleteAllOf(context.WithoutCancel(t.Context()), untyped, client.InNamespace(hostile.namespace))
			}))
		}
	})
	w.addNode("a", 100)
	w.addNode("b", 100)
	descheduler := w.deschedule()
	for name, base := range map[string]string{
		"topologyschedulingpolicies.scheduling.sigs.k8s.io": `spec: {topologyKey: zone, deployPlacement: [{name: a, replicas: 1}]}`,
		"schedulers.scheduling.sigs.k8s.io":                 `spec: {}`,
		"podgroups.scheduling.volcano.sh":                   `spec: {minMember: 1, queue: hostile}`,
		"podgroups.scheduling.x-k8s.io":                     `spec: {minMember: 1}`,
		"queues.scheduling.volcano.sh":                      `spec: {weight: 1}`,
		"commands.bus.volcano.sh":                           `action: AbortJob, target: {apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: a}`,
		"jobs.batch.volcano.sh":                             `spec: {queue: none, tasks: [{name: a, replicas: 1, template: {spec: {containers: [{name: a, image: a}]}}}]}`,
	} {
		crd, stored := &apiextensionsv1.CustomResourceDefinition{}, 0
		w.must(json.Unmarshal([]byte(w.kubectl("get", "crd", name, "-o", "json")), crd))
		version := crd.Spec.Versions[0]
		document, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: %s/%s, kind: %s, %s}", crd.Spec.Group, version.Name, crd.Spec.Names.Kind, base))
		w.must(err)
		leaves := leavesOf(version.Schema.OpenAPIV3Schema)
		random := rand.New(rand.NewPCG(1, 2))
		for i, leaf := range leaves {
			values := hostileValues(leaf.schema)
			// A pod template has a thousand fields, so each of those gets one of the values.
			if slices.Contains(leaf.path, "template") {
				values = []string{values[random.IntN(len(values))]}
			}
			for j, value := range values {
				objectName := fmt.Sprintf("hostile-%d-%d", i, j)
				if crd.Spec.Names.Kind == "Scheduler" {
					objectName = v1alpha1.SchedulerObjectName
				}
				if hostile.store(withField(t, document, version.Schema.OpenAPIV3Schema, leaf.path, value), objectName, version.Subresources != nil && version.Subresources.Status != nil) {
					stored++
				}
			}
		}
		t.Logf("%s: %d objects for %d fields", name, stored, len(leaves))
		if stored < len(leaves)/2 {
			t.Errorf("%s: too few were stored to show anything", name)
		}
	}

	// Work goes on in the running processes, and in new ones that have to list it all.
	for round := 1; round <= 2; round++ {
		name := fmt.Sprint("round", round)
		w.create(pt.Policy(name, "2/0").Selecting("workload", name).Obj(), deployment(name, 2, scheduledBy(batchScheduler), labelled("app", name)))
		w.expect("workload="+name, "2/0/0")
		edit(w.world, name, func(p *v1alpha1.TopologySchedulingPolicy) {
			p.Spec.DeployPlacement = pt.Policy("", "1/1").Spec.DeployPlacement
		})
		w.expect("workload="+name, "1/1/0")
		w.eventually(func() error { return cluster.Satisfied(t.Context(), w.namespace, name, 2) })
		w.gang(kube.Coscheduling, "gang-"+name, 2)
		w.expectGroup(kube.Coscheduling, "gang-"+name, "Phase:Running")
		job := w.job(twoWorkers)
		w.create(job)
		w.expectJob("Phase:Running")
		if round == 1 {
			w.delete(job)
			w.expectGone(job, "train")
			w.expect("app=train", "0/0/0")
			for _, process := range []*localcluster.Process{w.scheduler, w.controller, descheduler} {
				process.Stop()
				w.must(containsAll(process.Output(), "cannot be decoded", hostile.namespace+"/hostile-"))
			}
			// The controller has repaired what it could.
			if !hostile.store([]byte(`{"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup",
				"status": {"conditions": [{"lastTransitionTime": "2026-01-01t00:00:00z"}]}}`), "while-stopped", false) {
				t.Fatal("the PodGroup was refused")
			}
			w.startController()
			w.startScheduler()
			w.deschedule()
		}
	}
}

func TestABrokenPodGroupIsNotAbsent(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 10)
	// Volcano's own CRD takes a quantity of any length, and so did ours.
	const bound = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/minResources/additionalProperties/maxLength"
	document := fmt.Appendf(nil, `{"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup", "spec": {"minMember": 1, "minResources": {"cpu": %q}}}`, strings.Repeat("9", 300_000))
	if w.store(document, "long", false) {
		t.Fatal("our CRD takes a quantity of 300,000 digits")
	}
	w.kubectl("patch", "crd", "podgroups.scheduling.volcano.sh", "--type=json", "-p", `[{"op": "remove", "path": "`+bound+`"}]`)
	t.Cleanup(func() {
		w.kubectl("patch", "crd", "podgroups.scheduling.volcano.sh", "--type=json", "-p", `[{"op": "add", "path": "`+bound+`", "value": 64}]`)
	})
	w.eventually(func() error {
		if !w.store(document, "long", false) {
			return errors.New("the CRD has not changed yet")
		}
		return nil
	})
	w.members(kube.Volcano, "long", 1)
	w.expectMessage("long", "PodGroup long cannot be read", "spec.minResources.cpu", "at most 64 digits")
	w.gang(kube.Volcano, "fine", 2)
	w.expectBound("fine:2")
	w.kubectl("patch", "podgroups.scheduling.volcano.sh", "long", "--type=merge", "-p", `{"spec": {"minResources": {"cpu": "1"}}}`)
	w.expectBound("fine:2 long:1")
}
