package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// render returns whether the descheduler chart takes a values file, and what Helm prints.
func (w *world) render(values string) (bool, string) {
	w.Helper()
	code, output := w.helm("install", "d", cluster.Path("manifests/charts/descheduler"), "--kubeconfig", cluster.Kubeconfig, "--dry-run=server", "--values", w.save(values))
	return code == 0, output
}

func TestUpstreamsValuesMeanTheSameOrAreRefused(t *testing.T) {
	const profile = "\ndeschedulerPolicy: {profiles: [{name: p, plugins: {balance: {enabled: [RemoveDuplicates]}}}]}"
	for name, tc := range map[string]struct {
		values  string
		refused bool
		want    []string
	}{
		"a schedule alone":      {`schedule: "40 3 * * 0"` + profile, false, []string{"kind: CronJob", "schedule: 40 3 * * 0"}},
		"suspended":             {"suspend: true" + profile, false, []string{"kind: CronJob", "suspend: true", "*/2 * * * *"}},
		"upstream's repository": {"image: {repository: registry.k8s.io/descheduler/descheduler, tag: v0.30.1}", false, []string{`image: "ghcr.io/super-scheduling/descheduler:v`, "Ours runs in its place"}},
		"a mirror of it":        {"image: {repository: example.com/descheduler/descheduler}", true, []string{"mirror of upstream's image"}},
		"upstream's tag":        {"image: {tag: v0.30.1}", true, []string{"image.tag is a version of upstream's"}},
		"its keys": {`
kind: CronJob
activeDeadlineSeconds: 90
automountServiceAccountToken: false
serviceAccount: {automountServiceAccountToken: true}
extraServiceAccountVolumes: [{name: token, emptyDir: {}}]
extraServiceAccountVolumeMounts: [{name: token, mountPath: /token}]
podSecurityPolicy: {create: false}`, false, []string{
			"activeDeadlineSeconds: 90", "  automountServiceAccountToken: false", "\nautomountServiceAccountToken: true", "mountPath: /token", "emptyDir: {}", "podSecurityPolicy has no effect",
		}},
		"a mirror with its tag": {"image: {repository: example.com/k8s/descheduler, tag: v0.30.1}", true, []string{"image.tag is a version of upstream's"}},
		"empty values":          {"{image: {tag: null}, startingDeadlineSeconds: 0, activeDeadlineSeconds: null, timeZone: ''}", false, []string{"kind: Deployment", "only RemovePods"}},
		"a dropped default": {"deschedulerPolicy: {strategies: {RemoveDuplicates: {}, LowNodeUtilization: {params: {nodeResourceUtilizationThresholds: {thresholds: {pods: null}}}}}}", false, []string{
			"memory: 20\n      RemoveDuplicates:\n        enabled: true",
		}},
		"its typo":          {"leaderElection: {resourceNamescape: ops}", false, []string{"--leader-elect-resource-namespace=ops"}},
		"a template":        {`deschedulerPolicy: {nodeSelector: "team={{ .Release.Name }}"}`, false, []string{"nodeSelector: team=d\n"}},
		"a stray key":       {"deschedulerPolicy: {ignorePvcPods: true, profiles: []}", true, []string{"move it to the args of DefaultEvictor"}},
		"the wrong version": {"deschedulerPolicyAPIVersion: descheduler/v1alpha1" + profile, true, []string{"remove deschedulerPolicyAPIVersion"}},
		"its default arguments": {"deschedulerPolicy: {strategies: {LowNodeUtilization: {enabled: true}, RemoveDuplicates: {enabled: false}}}", false, []string{
			"cpu: 20", "pods: 50", "RemoveDuplicates:\n        enabled: false", "run only if you enable them: RemovePodsHavingTooManyRestarts, ",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t)
			rendered, output := w.render(tc.values)
			if rendered == tc.refused {
				t.Errorf("it renders: %t", rendered)
			}
			w.must(containsAll(output, tc.want...))
		})
	}
}

func TestTheChartKnowsEveryKeyThatUpstreamsTemplatesRead(t *testing.T) {
	w := emptyWorld(t)
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/descheduler").Output()
	w.must(err)
	templates, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(module)), "charts", "descheduler", "templates", "*.*"))
	w.must(err)
	type schema struct{ Properties map[string]json.RawMessage }
	var ours schema
	text, err := os.ReadFile(cluster.Path("manifests/charts/descheduler/values.schema.json"))
	w.must(errors.Join(err, json.Unmarshal(text, &ours)))
	keys := 0
	for _, template := range templates {
		text, err := os.ReadFile(template)
		w.must(err)
		for _, match := range regexp.MustCompile(`\.Values\.(\w+)(?:\.(\w+))?`).FindAllStringSubmatch(string(text), -1) {
			var inner schema
			keys++
			if json.Unmarshal(ours.Properties[match[1]], &inner) != nil || (match[2] != "" && inner.Properties != nil && inner.Properties[match[2]] == nil) {
				t.Errorf("our chart refuses %s", match[0])
			}
		}
	}
	if keys < 50 {
		t.Errorf("only %d keys were found", keys)
	}
}

func TestTheDeschedulerChartNamesAMissingCRD(t *testing.T) {
	w, server := installWorld(t)
	code, output := w.helm("install", "d", cluster.Path("manifests/charts/descheduler"), "--kubeconfig", server.Kubeconfig)
	w.must(containsAll(output, "needs the CRDs"))
	if code == 0 {
		t.Error("the install succeeded")
	}
}

func TestTheChartFitsTheClusterThatItGoesTo(t *testing.T) {
	w, server := installWorld(t)
	for _, kind := range []string{"Prometheus:prometheuses", "PrometheusRule:prometheusrules", "ServiceMonitor:servicemonitors"} {
		kind, plural, _ := strings.Cut(kind, ":")
		crd := &unstructured.Unstructured{}
		w.must(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]s.monitoring.coreos.com},
  spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: %[1]s, plural: %[2]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, plural), crd))
		w.must(server.Create(t.Context(), crd))
	}
	prometheus := &unstructured.Unstructured{}
	w.must(yaml.Unmarshal([]byte(`{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: p, namespace: default},
  spec: {serviceMonitorSelector: {matchLabels: {release: stack}}, ruleSelector: {matchLabels: {release: stack}}}}`), prometheus))
	w.eventually(func() error { return server.Create(t.Context(), prometheus) })
	w.install(server, "--set", "serviceMonitor.enabled=true,prometheusRule.enabled=true")
	for kind, want := range map[string]int{"ServiceMonitorList": 2, "PrometheusRuleList": 1} {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion("monitoring.coreos.com/v1")
		list.SetKind(kind)
		w.must(server.List(t.Context(), list, client.MatchingLabels{"release": "stack"}))
		if len(list.Items) != want {
			t.Errorf("Prometheus selects %d of the %s, want %d", len(list.Items), kind, want)
		}
	}

	agents := &appsv1.DaemonSetList{}
	w.must(server.List(t.Context(), agents))
	runsOn := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: agents.Items[0].Spec.Template.Spec})
	for computeType, want := range map[string]bool{"fargate": false, "auto": true} {
		if got, _ := runsOn.Match(localcluster.Node("n", map[string]string{corev1.LabelOSStable: "linux", "eks.amazonaws.com/compute-type": computeType})); got != want {
			t.Errorf("the agent runs on a node of the type %s: %t", computeType, got)
		}
	}
}

// Flux copies a chart without its links, and then builds the dependencies that are missing.
func TestTheChartBuildsWithoutItsLink(t *testing.T) {
	w, charts := emptyWorld(t), t.TempDir()
	w.must(errors.Join(os.CopyFS(charts, os.DirFS(cluster.Path("manifests/charts"))), os.RemoveAll(filepath.Join(charts, "super-scheduling", "charts"))))
	for _, command := range [][]string{{"dependency", "build", "--skip-refresh"}, {"template"}} {
		if code, _ := w.helm(append(command, filepath.Join(charts, "super-scheduling"))...); code != 0 {
			t.Fatalf("helm %v failed", command)
		}
	}
}

// kind's own default is its newest image, whose Kubernetes may be newer than ours.
func TestKindUpPinsItsNodeImage(t *testing.T) {
	n := newNewcomer(emptyWorld(t))
	n.home = t.TempDir()
	commands := n.shell(`HOME=$OWN_HOME command make --dry-run --directory "$CHECKOUT" kind-up KIND_OFFLINE= E2E_ISOLATED=`)
	if !regexp.MustCompile(`-node-image 'kindest/node:v[0-9.]+@sha256:[0-9a-f]{64}'`).MatchString(commands) {
		t.Errorf("make kind-up runs %s", commands)
	}
}
