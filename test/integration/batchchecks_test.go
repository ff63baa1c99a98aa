package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

// The heads of objects, for manifest.
const (
	queueHead        = "apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue"
	groupHead        = "apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup"
	coschedulingHead = "apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup"
)

// manifest returns an object of the name sample.
func (w *batchWorld) manifest(head, metadata, spec string) *unstructured.Unstructured {
	w.Helper()
	object := &unstructured.Unstructured{}
	w.must(yaml.Unmarshal(fmt.Appendf(nil, "{%s, metadata: {name: sample, namespace: %s, %s}, spec: {%s}}", head, w.namespace, metadata, spec), object))
	return object
}

// warningLog collects the warnings of a client that sends one request at a time.
type warningLog struct{ texts []string }

func (l *warningLog) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	l.texts = append(l.texts, text)
}

// expectWarnings repeats a request of a user, or else the administrator, until it gets one warning for each part, and no other.
func (w *batchWorld) expectWarnings(user string, request func(client.Client) error, parts ...string) {
	w.Helper()
	log, config := &warningLog{}, rest.CopyConfig(cluster.Config)
	config.WarningHandlerWithContext, config.QPS = log, -1
	if user != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"system:masters"}}
	}
	c, err := client.New(config, client.Options{Scheme: cluster.Scheme(), Mapper: cluster.RESTMapper(), DryRun: new(true), FieldValidation: "Strict"})
	w.must(err)
	w.eventually(func() error {
		log.texts = nil
		if err := request(c); err != nil || len(log.texts) != len(parts) {
			return errors.Join(err, fmt.Errorf("the warnings are %q, want %q", log.texts, parts))
		}
		return containsAll(strings.Join(log.texts, "\n"), parts...)
	})
}

func TestWhatHasNoEffectGivesAWarning(t *testing.T) {
	w := idleBatchWorld(t)
	w.installPolicies("batch-warnings")
	const (
		preemptable = `annotations: {volcano.sh/preemptable: "true"}`
		containers  = "containers: [{name: main, image: example.com/app}]"
		template    = "template: {metadata: {labels: {app: a}, " + preemptable + "}, spec: {restartPolicy: %s, " + containers + "}}"
		pod         = "apiVersion: v1, kind: Pod"
	)
	creating := func(object *unstructured.Unstructured) func(client.Client) error {
		return func(c client.Client) error { return c.Create(t.Context(), object.DeepCopy()) }
	}
	annotated := w.job("tasks: [{replicas: 1, " + fmt.Sprintf(template, "Never") + "}]")
	annotated.SetAnnotations(map[string]string{"sla-waiting-time": "1m"})
	// Each policy has warned, and so is in force, before a case expects no warning of it.
	for _, tc := range []struct {
		object *unstructured.Unstructured
		want   []string
	}{
		{w.manifest(queueHead, "annotations: {volcano.sh/hierarchy: root/a}", "parent: a, dequeueStrategy: fifo, type: a, extendClusters: [{name: a}], affinity: {nodeGroupAffinity: {}}"),
			[]string{"volcano.sh/hierarchy", "spec.parent", "spec.dequeueStrategy", "spec.type", "spec.extendClusters", "spec.affinity"}},
		{w.manifest(queueHead, "", "parent: root, weight: 2, priority: 1, reclaimable: true, capability: {cpu: 3}, deserved: {cpu: 2}, guarantee: {resource: {cpu: 1}}"), nil},
		{w.manifest(groupHead, preemptable, "minMember: 2, minTaskMember: {a: 1, b: 2}, networkTopology: {mode: soft}, subGroupPolicy: [{name: a}]"),
			[]string{"volcano.sh/preemptable", "spec.minTaskMember", "a soft spec.networkTopology", "spec.subGroupPolicy"}},
		{w.manifest(groupHead, "", "networkTopology: {}"), []string{"keeps the gang waiting"}},
		{w.manifest(groupHead, "", "minMember: 3, minTaskMember: {a: 1, b: 2}, minResources: {cpu: 1}, priorityClassName: a"), nil},
		{w.manifest(coschedulingHead, "", "minMember: 1, minResources: {cpu: 1}"), []string{"spec.minResources"}},
		{w.manifest(coschedulingHead, "", "minMember: 1, scheduleTimeoutSeconds: 5"), nil},

		{annotated, []string{"sla-waiting-time, volcano.sh/preemptable"}},
		{w.job(`minAvailable: 1, networkTopology: {mode: soft}, plugins: {pytorch: [], ssh: [--ssh-public-key=a]}, policies: [{event: PodFailed, action: ResumeJob}],
			tasks: [{replicas: 3, minAvailable: 2, policies: [{events: [PodPending], action: AbortJob}], ` + taskTemplate("a", 1, "annotations: {"+v1alpha1.RequiredTopologyAnnotation+": a}", "") + `}]`),
			[]string{"the tasks' minAvailable", "spec.networkTopology", "pytorch", "--ssh-public-key", "ResumeJob", "PodPending", "in a task's template"}},
		{w.job("minAvailable: 1, tasks: [{replicas: 2, minAvailable: 2, maxRetry: 3, TEMPLATE}]"), nil}, // As Volcano stores it.
		{w.job("plugins: {pytorch: [--master, worker]}, policies: [{event: PodPending, action: RestartPod, timeout: 1m}], tasks: [{name: worker, replicas: 2, minAvailable: 1, TEMPLATE}]"), nil},

		{w.manifest(pod, "labels: {volcano.sh/revocable-zone: a}", containers), []string{"volcano.sh/revocable-zone"}},
		{w.manifest("apiVersion: apps/v1, kind: Deployment", "", "selector: {matchLabels: {app: a}}, "+fmt.Sprintf(template, "Always")), []string{"volcano.sh/preemptable"}},
		{w.manifest("apiVersion: batch/v1, kind: CronJob", "", "schedule: '@daily', jobTemplate: {spec: {"+fmt.Sprintf(template, "Never")+"}}"), []string{"volcano.sh/preemptable"}},
		{w.manifest(pod, "annotations: {scheduling.volcano.sh/queue-name: a, volcano.sh/task-spec: a}", containers), nil},
		{w.manifest(pod, preemptable+", ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: a, uid: a, controller: true}]", containers), nil},
	} {
		w.expectWarnings("", creating(tc.object), tc.want...)
	}

	group := w.manifest(groupHead, "", "networkTopology: {mode: soft}")
	w.expectWarnings("system:serviceaccount:"+command.DefaultNamespace+":super-scheduling-controller", creating(group))
	w.create(group)
	for patch, want := range map[string][]string{`{"status": {"phase": "Inqueue"}}`: nil, `{"spec": {"minMember": 2}}`: {"spec.networkTopology"}} {
		w.expectWarnings("", func(c client.Client) error {
			return c.Patch(t.Context(), group.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(patch)))
		}, want...)
	}
}

func TestBadTopologiesAndDependenciesAreRefused(t *testing.T) {
	w := idleBatchWorld(t)
	stored := w.manifest(groupHead, "annotations: {"+v1alpha1.RequiredTopologyAnnotation+": 'not a key'}", "")
	w.eventually(func() error { return cluster.Create(t.Context(), stored) })
	w.installPolicies("batch-checks")
	accept := func(object *unstructured.Unstructured) {
		t.Helper()
		w.must(cluster.Create(t.Context(), object, client.DryRunAll))
	}
	for _, object := range []*unstructured.Unstructured{w.job(twoWorkers), w.manifest(groupHead, "", ""), w.manifest(coschedulingHead, "", "")} {
		object.SetName("other")
		for _, key := range []string{v1alpha1.RequiredTopologyAnnotation, v1alpha1.PreferredTopologyAnnotation} {
			for _, value := range []string{"", "a/b/c", "zone=a"} {
				object.SetAnnotations(map[string]string{key: value})
				w.expectDenial(object, key+" must be the key of a node label")
			}
			object.SetAnnotations(map[string]string{key: "example.com/rack"})
			accept(object.DeepCopy())
		}
		object.SetAnnotations(map[string]string{v1alpha1.RequiredTopologyAnnotation: "a", v1alpha1.PreferredTopologyAnnotation: "b"})
		w.expectDenial(object, "not both")
	}
	w.must(kube.Edit(t.Context(), cluster.Client, w.namespace, "sample", func(group *volcano.PodGroup) { group.Status.Phase = volcano.PodGroupInqueue }))

	// Each of the most tasks that a Job may have depends on all before it.
	chain := func(first string) *unstructured.Unstructured {
		var tasks, names []string
		for i := range 64 {
			tasks = append(tasks, fmt.Sprintf("{name: t%d, replicas: 1, dependsOn: {name: [%s]}, TEMPLATE}", i, cmp.Or(strings.Join(names, ", "), first)))
			names = append(names, fmt.Sprint("t", i))
		}
		return w.job("tasks: [" + strings.Join(tasks, ", ") + "]")
	}
	w.expectDenial(chain("t63"), "must not form a cycle")
	w.expectDenial(chain("t64"), "must name tasks of this Job")
	accept(chain(""))
	w.expectDenial(w.job("tasks: [{replicas: 1, dependsOn: {name: [default0]}, TEMPLATE}]"), "must not form a cycle")
	w.expectDenial(w.job("plugins: {mpi: []}, "+twoWorkers), "mpi needs a task that is called master")
	w.expectDenial(w.job("plugins: {ray: [--head=absent]}, "+twoWorkers), "ray needs a task")
	accept(w.job("plugins: {mpi: [--master, worker], ray: [--head=worker, --headContainer=main]}, " + twoWorkers))
}
