package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
)

func (w *world) createSpec(spec string) error {
	w.Helper()
	object := &unstructured.Unstructured{}
	w.must(yaml.Unmarshal([]byte("apiVersion: scheduling.sigs.k8s.io/v1alpha1\nkind: TopologySchedulingPolicy\nspec: {"+spec+"}"), object))
	object.SetNamespace(w.namespace)
	object.SetGenerateName("policy-")
	return cluster.Create(w.Context(), object)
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
		"no deployPlacement":      {"topologyKey: zone", "spec.deployPlacement", "Required"},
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
			err := w.createSpec(tc.spec)
			if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
				t.Fatalf("got %v, want a refusal", err)
			}
			if err := containsAll(err.Error(), tc.field, tc.cause); err != nil {
				t.Error(err)
			}
		})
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
