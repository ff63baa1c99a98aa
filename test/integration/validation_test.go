package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

func (w *world) createSpec(spec string) error {
	w.Helper()
	return cluster.Create(w.Context(), w.objectWithSpec(policyKind, spec))
}

const policyKind, clusterPolicyKind, evacuationKind = "TopologySchedulingPolicy", "ClusterTopologySchedulingPolicy", "TopologyEvacuation"

func (w *world) objectWithSpec(kind, spec string) *unstructured.Unstructured {
	w.Helper()
	object := &unstructured.Unstructured{}
	w.must(yaml.Unmarshal([]byte("apiVersion: scheduling.sigs.k8s.io/v1alpha1\nkind: "+kind+"\nspec: {"+spec+"}"), object))
	if kind == policyKind {
		object.SetNamespace(w.namespace)
	}
	object.SetGenerateName("object-")
	return object
}

// checkRefused returns an error unless the API server refuses the spec with a message that has all the parts.
func (w *world) checkRefused(kind, spec string, parts ...string) error {
	w.Helper()
	err := cluster.Create(w.Context(), w.objectWithSpec(kind, spec), client.DryRunAll)
	if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
		return errors.Join(fmt.Errorf("the %s was not refused as invalid", kind), err)
	}
	return containsAll(err.Error(), parts...)
}

func repeat(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func TestInvalidPoliciesAreRefused(t *testing.T) {
	w := emptyWorld(t)
	const valid = "topologyKey: zone, deployPlacement: [{name: a, replicas: 1}], "
	domains := func(list string) string { return "topologyKey: zone, deployPlacement: [" + list + "]" }
	for name, tc := range map[string]struct{ spec, field, cause string }{
		"no key and no domains":   {"scaleIn: KeepShape", "spec.topologyKey", "Required"},
		"an unknown countBy":      {valid + "countBy: Pod", "spec.countBy", `"Policy", "Workload"`},
		"no domains":              {domains(""), "spec.deployPlacement", "at least 1"},
		"513 domains":             {domains(repeat(513, "{name: z%d, replicas: 1}")), "spec.deployPlacement", "at most 512"},
		"a repeated name":         {domains("{name: a, replicas: 1}, {name: a, replicas: 2}"), "spec.deployPlacement[1]", "Duplicate"},
		"a name with a space":     {domains("{name: a b, replicas: 1}"), "spec.deployPlacement[0].name", "should match"},
		"an empty name":           {domains(`{name: "", replicas: 1}`), "spec.deployPlacement[0].name", "at least 1"},
		"a long name":             {domains("{name: " + strings.Repeat("a", 64) + ", replicas: 1}"), "spec.deployPlacement[0].name", "63"},
		"a bad key":               {"topologyKey: a/b/c, deployPlacement: [{name: a, replicas: 1}]", "spec.topologyKey", "label key"},
		"no key":                  {"deployPlacement: [{name: a, replicas: 1, nodeSelector: {}}, {name: b}]", "spec.topologyKey", "unless every domain"},
		"negative replicas":       {domains("{name: a, replicas: -1}"), "spec.deployPlacement[0].replicas", "greater than or equal to 0"},
		"negative maxReplicas":    {domains("{name: a, replicas: 1}, {name: b, maxReplicas: -1}"), "spec.deployPlacement[1].maxReplicas", "greater than or equal to 0"},
		"a negative weight":       {domains("{name: a, replicas: 1, weight: -1}"), "spec.deployPlacement[0].weight", "greater than or equal to 0"},
		"too many replicas":       {domains("{name: a, replicas: 1000001}"), "spec.deployPlacement[0].replicas", "less than or equal to"},
		"too high a maxReplicas":  {domains("{name: a, replicas: 1, maxReplicas: 1000001}"), "spec.deployPlacement[0].maxReplicas", "less than or equal to"},
		"too high a weight":       {domains("{name: a, weight: 1000001}"), "spec.deployPlacement[0].weight", "less than or equal to"},
		"a cap below replicas":    {domains("{name: a, replicas: 2, maxReplicas: 1}"), "spec.deployPlacement[0].maxReplicas", "below replicas"},
		"some weights":            {domains("{name: a, weight: 1}, {name: b, replicas: 1}"), "spec.deployPlacement", "every domain or on none"},
		"no slot":                 {domains("{name: a}, {name: b, replicas: 0}"), "spec.deployPlacement", "no domain can take a pod"},
		"no slot below the caps":  {domains("{name: a, weight: 1, maxReplicas: 0}, {name: b, weight: 0}"), "spec.deployPlacement", "no domain can take a pod"},
		"a bad selector key":      {valid + `labelSelector: {matchLabels: {"a b": c}}`, "spec.labelSelector.matchLabels", "label key"},
		"a bad selector value":    {valid + `labelSelector: {matchLabels: {app: "b c"}}`, "spec.labelSelector.matchLabels.app", "should match"},
		"a bad expression key":    {valid + "labelSelector: {matchExpressions: [{key: -a, operator: Exists}]}", "spec.labelSelector.matchExpressions[0].key", "should match"},
		"a long key prefix":       {valid + "labelSelector: {matchExpressions: [{key: " + strings.Repeat("a", 254) + "/b, operator: Exists}]}", "matchExpressions[0].key", "253"},
		"a bad operator":          {valid + "labelSelector: {matchExpressions: [{key: a, operator: Gt}]}", "spec.labelSelector.matchExpressions[0].operator", "Unsupported"},
		"In without values":       {valid + "labelSelector: {matchExpressions: [{key: a, operator: In}]}", "spec.labelSelector.matchExpressions[0].values", "need values"},
		"Exists with values":      {domains("{name: a, replicas: 1, nodeSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}"), "nodeSelector.matchExpressions[0].values", "take none"},
		"an unknown strategy":     {valid + "scheduleStrategy: Spread", "spec.scheduleStrategy", `"Balance", "Fill"`},
		"an unknown scaleIn":      {valid + "scaleIn: Keep", "spec.scaleIn", `"KeepShape", "Unmanaged"`},
		"an unknown rebalance":    {valid + "rebalance: Always", "spec.rebalance", `"Automatic", "Never"`},
		"a negative duration":     {valid + "fallback: {after: -1s}", "spec.fallback.after", "not negative"},
		"a duration in days":      {valid + "fallback: {after: 1d}", "spec.fallback.after", "such as 30s"},
		"a duration of centuries": {valid + "fallback: {after: 9999999h}", "spec.fallback.after", "such as 30s"},
		"an undefined fallback":   {"deployPlacement: [{name: a, replicas: 1, nodeSelector: {}}], fallback: {domains: [b]}", "spec.fallback.domains", "must be listed"},
		"a misspelt field":        {valid + "fallbak: {}", "spec.fallbak", "unknown field"},
	} {
		t.Run(name, func(t *testing.T) {
			err := errors.Join(w.checkRefused(policyKind, tc.spec, tc.field, tc.cause),
				w.checkRefused(clusterPolicyKind, "namespaceSelector: {}, "+tc.spec, tc.field, tc.cause))
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestInvalidClusterPoliciesAndEvacuationsAreRefused(t *testing.T) {
	w := emptyWorld(t)
	for name, tc := range map[string]struct{ kind, spec, field, cause string }{
		"no namespaceSelector":     {clusterPolicyKind, "topologyKey: zone", "spec.namespaceSelector", "Required"},
		"a bad namespaceSelector":  {clusterPolicyKind, "topologyKey: zone, namespaceSelector: {matchExpressions: [{key: a, operator: In}]}", "spec.namespaceSelector", "need values"},
		"counting by policy":       {clusterPolicyKind, "topologyKey: zone, namespaceSelector: {}, countBy: Policy", "spec.countBy", "always counts by Workload"},
		"namespaces in the other":  {policyKind, "topologyKey: zone, namespaceSelector: {}", "spec.namespaceSelector", "unknown field"},
		"no nodeSelector":          {evacuationKind, "", "spec.nodeSelector", "Required"},
		"a bad nodeSelector":       {evacuationKind, `nodeSelector: {matchLabels: {"a b": c}}`, "spec.nodeSelector.matchLabels", "label key"},
		"labels without the field": {evacuationKind, "nodeSelector: {zone: b}", "spec.nodeSelector.zone", "unknown field"},
		"a duration for a time":    {evacuationKind, "nodeSelector: {matchLabels: {zone: b}}, until: 1h", "spec.until", "date-time"},
	} {
		if err := w.checkRefused(tc.kind, tc.spec, tc.field, tc.cause); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestShortSpecsAndTheFleetExamplesAreAccepted(t *testing.T) {
	w := emptyWorld(t)
	for _, tc := range []struct{ kind, spec string }{
		{policyKind, "topologyKey: zone"},
		{policyKind, "topologyKey: zone, countBy: Policy"},
		{policyKind, "topologyKey: zone, countBy: Workload, fallback: {domains: [b]}"},
		{clusterPolicyKind, "topologyKey: zone, namespaceSelector: {}, labelSelector: {}, countBy: Workload"},
		{evacuationKind, "nodeSelector: {matchLabels: {zone: b}}"},
		{evacuationKind, `nodeSelector: {matchLabels: {zone: b}}, until: "2027-01-05T14:00:00+01:00"`},
	} {
		if err := cluster.Create(t.Context(), w.objectWithSpec(tc.kind, tc.spec), client.DryRunAll); err != nil {
			t.Errorf("%s with %s: %v", tc.kind, tc.spec, err)
		}
	}
	for _, example := range []string{"fleet.yaml", "fleet-spot.yaml", "evacuation.yaml"} {
		w.kubectl("apply", "--dry-run=server", "-f", cluster.Path("manifests/examples/"+example))
	}
}

func TestDefaultsOfAClusterPolicy(t *testing.T) {
	w := emptyWorld(t)
	for _, fallback := range []*v1alpha1.Fallback{nil, {}} {
		p := clusterPolicySelecting("defaults", &v1alpha1.LabelSelector{}, nil)
		p.Spec.Fallback = fallback
		want := p.Spec.DeepCopy()
		want.ScheduleStrategy, want.ScaleIn, want.Rebalance = v1alpha1.StrategyBalance, v1alpha1.ScaleInKeepShape, v1alpha1.RebalanceAutomatic
		want.CountBy, want.Fallback = v1alpha1.CountByWorkload, &v1alpha1.Fallback{After: &metav1.Duration{Duration: 3 * time.Minute}, NewVolumes: "Allow"}
		w.must(cluster.Create(t.Context(), p, client.DryRunAll))
		if diff := cmp.Diff(want, &p.Spec); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheLargestPolicyIsAcceptedAndReported(t *testing.T) {
	w := emptyWorld(t)
	selector := "{matchLabels: {" + repeat(16, "example.com/label-%d: value") + "}, matchExpressions: [" + repeat(16, "{key: example.com/key-%d, operator: Exists}") + "]}"
	w.must(w.createSpec("deployPlacement: [" + repeat(512, "{name: domain-%d, replicas: 1000000, weight: 1000000, nodeSelector: "+selector+"}") + "], " +
		"fallback: {domains: [" + repeat(512, "domain-%d") + "]}"))
	policies := &v1alpha1.TopologySchedulingPolicyList{}
	w.must(cluster.List(t.Context(), policies, client.InNamespace(w.namespace)))
	if status := w.expectCondition(policies.Items[0].Name, v1alpha1.ConditionDomainsFound, v1alpha1.ReasonDomainHasNoNodes, "and 504 more"); len(status.Placement) != 512 {
		t.Errorf("status has %d domains, want 512", len(status.Placement))
	}
}

func TestDefaults(t *testing.T) {
	w := emptyWorld(t)
	p := policy().Obj()
	p.Spec.Fallback = &v1alpha1.Fallback{}
	want := policy().Fallback(30 * time.Second).Spec
	want.ScheduleStrategy, want.ScaleIn, want.Rebalance = v1alpha1.StrategyBalance, v1alpha1.ScaleInKeepShape, v1alpha1.RebalanceAutomatic
	w.create(p)
	if diff := cmp.Diff(want, p.Spec); diff != "" {
		t.Error(diff)
	}
}
