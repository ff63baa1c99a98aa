package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/app/command"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const namespaceSelector = "openshift.io/node-selector"

// selectByDefault installs the shipped admission policies, and waits for a default node selector to be in force.
func (w *world) selectByDefault(selector, merged string) {
	w.Helper()
	objects, err := kube.ReadObjects(cluster.Path("manifests/install/generated.yaml"))
	w.must(err)
	for _, object := range objects {
		if object.GetLabels()["app.kubernetes.io/component"] == "default-node-selector" {
			w.createGlobal(object)
		}
	}
	w.configure(v1alpha1.SchedulerSpec{DefaultNodeSelector: selector})
	w.expectSelector(w.probe(nil), merged)
}

func (w *world) probe(selector map[string]string) *corev1.Pod {
	pod := barePod("probe", "probe")
	pod.Namespace, pod.Spec.NodeSelector, pod.Spec.AutomountServiceAccountToken = w.namespace, selector, new(false)
	return pod
}

// expectSelector waits until a pod would be admitted with a node selector, written with its keys in order.
func (w *world) expectSelector(pod *corev1.Pod, want string) {
	w.Helper()
	w.eventually(func() error {
		admitted := pod.DeepCopy()
		err := cluster.Create(w.Context(), admitted, client.DryRunAll)
		if got := labels.Set(admitted.Spec.NodeSelector).String(); err == nil && got != want {
			err = fmt.Errorf("the pod gets the selector %q, want %q", got, want)
		}
		return err
	})
}

func (w *world) expectDenial(object client.Object, parts ...string) {
	w.Helper()
	w.eventually(func() error {
		err := cluster.Create(w.Context(), object.DeepCopyObject().(client.Object), client.DryRunAll)
		if !apierrors.IsInvalid(err) {
			return errors.Join(errors.New("want a denial"), err)
		}
		return containsAll(err.Error(), parts...)
	})
}

func (w *world) annotateNamespace(selector string) {
	w.Helper()
	w.must(kube.Edit(w.Context(), cluster.Client, "", w.namespace, func(n *corev1.Namespace) {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, namespaceSelector, selector)
	}))
}

func TestDefaultSelectorIsMerged(t *testing.T) {
	w := newWorld(t)
	w.configure(v1alpha1.SchedulerSpec{DefaultNodeSelector: "a=b"})
	w.expectSettings(v1alpha1.ConditionApplied, "NotInstalled", "install them")

	w.addNodes("both", 1, map[string]string{corev1.LabelTopologyZone: "c", "example.com/pool": "", "disk": "ssd"})
	w.addNodes("default-only", 2, map[string]string{corev1.LabelTopologyZone: "c", "example.com/pool": ""})
	w.addNodes("own-only", 2, map[string]string{corev1.LabelTopologyZone: "a", "disk": "ssd"})
	const merged = "example.com/pool=," + corev1.LabelTopologyZone + "=c"
	w.selectByDefault(" "+corev1.LabelTopologyZone+" = c , example.com/pool= ", merged)
	w.expectSelector(w.probe(map[string]string{corev1.LabelTopologyZone: "c"}), merged)

	w.create(deployment("web", 4, func(t *corev1.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{"disk": "ssd"} }))
	w.expect(web, "0/0/4")
	for _, pod := range w.pods(web) {
		if got := labels.Set(pod.Spec.NodeSelector).String(); got != "disk=ssd,"+merged || pod.Spec.NodeName != w.nodeName("both", 0) {
			t.Errorf("pod %s has the selector %s and the node %s", pod.Name, got, pod.Spec.NodeName)
		}
	}
	w.must(cluster.Unconfigure(t.Context()))
	w.expectSelector(w.probe(nil), "")
}

func TestOpenShiftsEmptyValueIsAccepted(t *testing.T) {
	emptyWorld(t).selectByDefault(`node-role.kubernetes.io/infra=""`, "node-role.kubernetes.io/infra=")
}

func TestNamespaceSelectorWins(t *testing.T) {
	w := emptyWorld(t)
	w.selectByDefault("type=user,region=east", "region=east,type=user")
	w.annotateNamespace("type = gpu")
	w.expectSelector(w.probe(map[string]string{"region": "west"}), "region=west,type=gpu")
	w.annotateNamespace("")
	w.expectSelector(w.probe(nil), "")

	w.annotateNamespace("type=gpu")
	w.configure(v1alpha1.SchedulerSpec{})
	w.expectSelector(w.probe(nil), "type=gpu")
	w.must(cluster.Unconfigure(t.Context()))
	w.expectSelector(w.probe(nil), "")
}

func TestConflictingSelectorIsRefused(t *testing.T) {
	w := emptyWorld(t)
	w.selectByDefault("type=user,region=east", "region=east,type=user")
	w.expectDenial(w.probe(map[string]string{"region": "west", "disk": "ssd"}), "has region=west, but the defaultNodeSelector", "has region=east")
	w.annotateNamespace("disk=hdd")
	w.expectDenial(w.probe(map[string]string{"disk": "ssd"}), "disk=ssd", "disk=hdd", "namespace "+w.namespace)
}

func TestSystemPodsAreExempt(t *testing.T) {
	w := newWorld(t)
	w.selectByDefault("type=typo", "type=typo")
	d := deployment("web", 0)
	w.create(&appsv1.DaemonSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template}})
	w.expect(web, "2/2/2")

	for _, namespace := range []string{metav1.NamespaceSystem, command.DefaultNamespace} {
		pod := w.probe(nil)
		pod.Namespace, pod.Spec.Containers[0].SecurityContext = namespace, &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), RunAsNonRoot: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}
		w.createGlobal(pod)
		w.eventually(func() error {
			w.must(cluster.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
			if pod.Status.Phase != corev1.PodRunning {
				return fmt.Errorf("the pod in %s is %s", namespace, pod.Status.Phase)
			}
			return nil
		})
	}
	mirror, replica := w.probe(nil), w.probe(nil)
	mirror.Annotations[corev1.MirrorPodAnnotationKey], mirror.Spec.NodeName = "hash", w.nodeName("a", 0)
	replica.OwnerReferences = pt.ControlledBy("apps/v1", "ReplicaSet", "owner")
	w.expectSelector(mirror, "")
	w.expectSelector(replica, "type=typo")
}

func TestMastersBecomeSchedulable(t *testing.T) {
	w := emptyWorld(t)
	const role = "node-role.kubernetes.io/"
	add := func(name, label string, taints ...string) {
		node := localcluster.Node(w.nodeName(name, 0), map[string]string{role + label: "", corev1.LabelTopologyZone: "a"})
		for _, taint := range taints {
			key, effect, _ := strings.Cut(taint, ":")
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: role + key, Effect: corev1.TaintEffect(effect)})
		}
		w.create(node)
	}
	// expect takes a node's role labels, and then its taints.
	expect := func(name, want string) {
		t.Helper()
		w.eventually(func() error {
			node := &corev1.Node{}
			w.must(cluster.Get(t.Context(), client.ObjectKey{Name: w.nodeName(name, 0)}, node))
			var roles, taints []string
			for key := range node.Labels {
				if name, ok := strings.CutPrefix(key, role); ok {
					roles = append(roles, name)
				}
			}
			for _, taint := range node.Spec.Taints {
				taints = append(taints, strings.TrimPrefix(taint.ToString(), role))
			}
			slices.Sort(roles)
			if fmt.Sprint(roles, taints) != want {
				return fmt.Errorf("node %s has %v %v, want %s", name, roles, taints, want)
			}
			return nil
		})
	}
	set := func(schedulable *bool, reason string) {
		t.Helper()
		w.configure(v1alpha1.SchedulerSpec{MastersSchedulable: schedulable})
		w.expectSettings(v1alpha1.ConditionMastersApplied, reason)
	}
	add("new", "control-plane", "control-plane:NoSchedule", "master:NoSchedule")
	add("old", "master", "infra:NoSchedule", "master:NoSchedule", "master:PreferNoSchedule")
	add("worker", "worker", "master:NoSchedule")
	w.create(deployment("web", 1))
	set(nil, "Unset")
	w.expectWaiting(1, "untolerated taint")

	set(new(true), "InForce")
	expect("new", "[control-plane worker] []")
	expect("old", "[master worker] [infra:NoSchedule master:PreferNoSchedule]")
	w.expect(web, "1/0/0")
	running := w.pods(web)[0].UID
	add("late", "control-plane", "control-plane:NoSchedule")
	expect("late", "[control-plane worker] []")

	set(nil, "Unset")
	expect("new", "[control-plane worker] []")

	set(new(false), "InForce")
	expect("new", "[control-plane] [control-plane:NoSchedule]")
	expect("old", "[master] [infra:NoSchedule master:PreferNoSchedule master:NoSchedule]")
	expect("worker", "[worker] [master:NoSchedule]")
	add("later", "control-plane")
	expect("later", "[control-plane] [control-plane:NoSchedule]")
	if pods := w.pods(web); len(pods) != 1 || pods[0].UID != running || pods[0].DeletionTimestamp != nil {
		t.Errorf("closing the nodes has touched the pod: %v", pods)
	}
}

// malformedSelectors are refused alike in the object and in an annotation. Each has a part of the object's message.
var malformedSelectors = map[string]string{
	"type": "comma-separated key=value", "a=b,": "comma-separated", "a==b": "comma-separated", "a in (b)": "comma-separated", "a=b;c=d": "comma-separated",
	"a!=b": "no operator but =", "=b": "label key", "a b=c": "label key", "Example.com/a=b": "label key", "a/b/c=d": "label key",
	strings.Repeat("a", 64) + "=b": "label key", strings.Repeat("a", 254) + "/b=c": "label key",
	"a=b c": "label value", "a='b'": "label value", "a=-b": "label value", "a=" + strings.Repeat("b", 64): "label value",
	"a=b, a =c": "each key once", repeat(64, "k%d=v"): "fewer than 64", strings.Repeat(" ", 1022) + "a=b,": "1024",
}

func TestInvalidSettingsAreRefused(t *testing.T) {
	w := emptyWorld(t)
	object := func(name, spec string) client.Object {
		o := &unstructured.Unstructured{}
		w.must(yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: Scheduler, metadata: {name: %s}, spec: {%s}}", name, spec), o))
		return o
	}
	w.expectDenial(object("default", ""), "set metadata.name to cluster")
	w.expectDenial(object("cluster", "profile: Packed"), "spec.profile", `"LowNodeUtilization", "HighNodeUtilization", "NoScoring"`)
	w.expectDenial(object("cluster", "profileCustomizations: {dynamicResourceAllocation: 'Off'}"), `"Enabled", "Disabled"`)
	w.expectDenial(object("cluster", "policy: {name: old}"), "spec.policy.name", "set spec.profile")
	for selector, fix := range malformedSelectors {
		w.expectDenial(object("cluster", fmt.Sprintf("defaultNodeSelector: %q", selector)), "spec.defaultNodeSelector", fix)
	}
	for _, spec := range []string{
		"policy: {name: ''}, profile: '', profileCustomizations: {dynamicResourceAllocation: ''}, defaultNodeSelector: ''", "defaultNodeSelector: ' '",
		"defaultNodeSelector: 'a=a, example.com/a = A_b.c-d,aa='", fmt.Sprintf("defaultNodeSelector: %q", repeat(63, "k%d=v")),
	} {
		w.must(cluster.Create(t.Context(), object("cluster", spec), client.DryRunAll))
	}
	w.kubectl("apply", "--dry-run=server", "-f", cluster.Path("manifests/examples/scheduler.yaml"))
}

func TestMalformedAnnotationsAreNamed(t *testing.T) {
	w := emptyWorld(t)
	w.selectByDefault("a=b", "a=b")
	for selector := range malformedSelectors {
		w.annotateNamespace(selector)
		w.expectDenial(w.probe(nil), namespaceSelector+" of namespace "+w.namespace+" is malformed")
		w.annotateNamespace("c=d")
		w.expectSelector(w.probe(nil), "c=d")
	}
}

func TestChartRoutesEveryPod(t *testing.T) {
	w, server := installWorld(t)
	w.install(server, "--set", "routing.allPods=true")
	admits := func(namespace, owner, want string) error {
		pod := w.probe(nil)
		pod.Namespace, pod.Spec.SchedulerName = namespace, ""
		if owner != "" {
			pod.OwnerReferences = pt.ControlledBy("apps/v1", owner, "owner")
		}
		got, err := server.Admit(t.Context(), pod)
		if err == nil && got.Spec.SchedulerName != want {
			err = fmt.Errorf("in %s, a pod of the owner %q gets %s, want %s", namespace, owner, got.Spec.SchedulerName, want)
		}
		return err
	}
	w.eventually(func() error { return admits(metav1.NamespaceDefault, "", "super-scheduler") })
	w.must(errors.Join(
		admits(metav1.NamespaceDefault, "Job", "super-scheduler"), admits(metav1.NamespaceDefault, "DaemonSet", corev1.DefaultSchedulerName),
		admits(metav1.NamespaceSystem, "", corev1.DefaultSchedulerName), admits("ours", "", corev1.DefaultSchedulerName)))
}
