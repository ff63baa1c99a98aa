package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// The admission policies spell these labels out, and so does their test.
const confinedHashLabel, confinedReleasedLabel = "pod-template-hash", "scheduling.sigs.k8s.io/released"

// confinedAccount is one of the charts' service accounts, on an API server that has no controllers to change its pods. It makes only dry runs.
type confinedAccount struct {
	*world
	server *localcluster.Cluster
	api    corev1client.PodInterface
	// denial is in every message of the account's admission policy.
	denial string
}

func (w *world) confinedAccount(server *localcluster.Cluster, namespace, name, denial string) *confinedAccount {
	w.Helper()
	config := rest.CopyConfig(server.Config)
	config.QPS, config.Impersonate.UserName = -1, "system:serviceaccount:"+namespace+":"+name
	a := &confinedAccount{w, server, kubernetes.NewForConfigOrDie(config).CoreV1().Pods(metav1.NamespaceDefault), denial}
	// A new role and a new admission policy each take a moment to have an effect.
	pod := a.store(attachedPod())
	w.eventually(func() error { return a.check(a.deletePod(pod), false) })
	return a
}

// check returns an error unless a request has succeeded where it is allowed, and was denied by the admission policy where it is not.
func (a *confinedAccount) check(err error, allowed bool) error {
	if allowed {
		return err
	}
	if err == nil || !strings.Contains(err.Error(), a.denial) {
		return fmt.Errorf("want a denial with %q, got: %w", a.denial, err)
	}
	return nil
}

func (a *confinedAccount) store(pod *corev1.Pod) *corev1.Pod {
	a.Helper()
	a.must(a.server.Create(a.Context(), pod))
	return pod
}

func (a *confinedAccount) deletePod(pod *corev1.Pod) error {
	return a.api.Delete(a.Context(), pod.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
}

// patch stores a pod, and sends its changes as one JSON merge patch.
func (a *confinedAccount) patch(pod *corev1.Pod, changes ...func(*corev1.Pod)) error {
	a.Helper()
	changed := a.store(pod).DeepCopy()
	for _, change := range changes {
		change(changed)
	}
	data, err := client.MergeFrom(pod).Data(changed)
	a.must(err)
	_, err = a.api.Patch(a.Context(), pod.Name, types.MergePatchType, data, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

// attachedPod returns a pod of the ReplicaSet web-5d4f, with a second owner that does not control it.
func attachedPod(edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := barePod("", "web")
	pod.Namespace, pod.GenerateName = metav1.NamespaceDefault, "web-"
	pod.Spec.AutomountServiceAccountToken = new(false)
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "other", UID: "other"}}
	asRestored(pod)
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func asReleased(pod *corev1.Pod) {
	delete(pod.Labels, confinedHashLabel)
	pod.Labels[confinedReleasedLabel] = "true"
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "scheduling.sigs.k8s.io/release", "{}")
	pod.OwnerReferences[0] = metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", UID: "web", Controller: new(true)}
}

func asRestored(pod *corev1.Pod) {
	pod.Labels[confinedHashLabel] = "5d4f"
	delete(pod.Labels, confinedReleasedLabel)
	delete(pod.Annotations, "scheduling.sigs.k8s.io/release")
	pod.OwnerReferences = append(
		[]metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-5d4f", UID: "web-5d4f", Controller: new(true), BlockOwnerDeletion: new(true)}},
		slices.DeleteFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Controller != nil })...)
}

func withControllerName(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.OwnerReferences[0].Name = name }
}

func withoutController(pod *corev1.Pod) { pod.OwnerReferences = pod.OwnerReferences[1:] }

// forbiddenChanges are denied alone, and as part of a release or a restore.
var forbiddenChanges = map[string]func(*corev1.Pod){
	"a new label":     func(pod *corev1.Pod) { pod.Labels["a"] = "b" },
	"a changed label": func(pod *corev1.Pod) { pod.Labels["app"] = "other" },
	"a removed label": func(pod *corev1.Pod) { delete(pod.Labels, "app") },
	"another hash":    func(pod *corev1.Pod) { pod.Labels[confinedHashLabel] = "other" },
	"another marker":  func(pod *corev1.Pod) { pod.Labels[confinedReleasedLabel] = "false" },
	"neither label":   func(pod *corev1.Pod) { pod.Labels = map[string]string{"app": "web"} },
	"an image":        func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "example.com/other" },
	"a deadline":      func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = new(int64(1)) },
	"a finalizer":     func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/a"} },
	"a new owner": func(pod *corev1.Pod) {
		pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: "a", UID: "a"})
	},
	"a changed owner": func(pod *corev1.Pod) { pod.OwnerReferences[1].UID = "changed" },
	"a removed owner": func(pod *corev1.Pod) { pod.OwnerReferences = pod.OwnerReferences[:1] },
	"no controller":   withoutController,
	"a controller of another kind": func(pod *corev1.Pod) {
		pod.OwnerReferences[0].Kind, pod.OwnerReferences[0].BlockOwnerDeletion = "StatefulSet", nil
	},
}

// expectConfinement checks the account's rights on pods. Every confined account may restore.
func (a *confinedAccount) expectConfinement(mayRelease bool) {
	expect := func(what string, allowed bool, err error) {
		if err := a.check(err, allowed); err != nil {
			a.Errorf("%s: %v", what, err)
		}
	}
	expect("a release", mayRelease, a.patch(attachedPod(), asReleased))
	expect("a restore", true, a.patch(attachedPod(asReleased), asRestored))
	expect("a restore after the Deployment has orphaned the pod", true, a.patch(attachedPod(asReleased, withoutController), asRestored))
	soleOwner := func(pod *corev1.Pod) { pod.OwnerReferences = pod.OwnerReferences[:1] }
	expect("a release with no other owner", mayRelease, a.patch(attachedPod(soleOwner), asReleased))
	expect("a restore with no other owner", true, a.patch(attachedPod(asReleased, soleOwner), asRestored))
	annotate := func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "example.com/a", "b") }
	expect("a restore that a webhook annotates", true, a.patch(attachedPod(asReleased), asRestored, annotate))

	expect("a release from an adopted ReplicaSet", mayRelease, a.patch(attachedPod(withControllerName("old-5d4f")), asReleased))

	for name, change := range forbiddenChanges {
		expect(name, false, a.patch(attachedPod(), change))
		expect(name+" on a released pod", false, a.patch(attachedPod(asReleased), change))
		expect(name+" in a release", false, a.patch(attachedPod(), asReleased, change))
		if name != "another hash" { // Only the annotation, which may change too, knows the right one.
			expect(name+" in a restore", false, a.patch(attachedPod(asReleased), asRestored, change))
		}
	}
	ofStatefulSet := func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "StatefulSet" }
	expect("a release from a StatefulSet", false, a.patch(attachedPod(ofStatefulSet), asReleased))
	expect("a release of a pod without a controller", false, a.patch(attachedPod(withoutController), asRestored, asReleased))
	expect("a restore of a pod that is not released", false, a.patch(attachedPod(withoutController), asRestored))

	for name, pod := range map[string]*corev1.Pod{"attached": attachedPod(), "released": attachedPod(asReleased), "bare": attachedPod(withoutController)} {
		expect("deleting a pod that is "+name, false, a.deletePod(a.store(pod)))
		expect("evicting a pod that is "+name, true, a.api.EvictV1(a.Context(), &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}},
		}))
	}
}

func TestTheDeschedulerMayOnlyReleaseAndRestorePods(t *testing.T) {
	w, server := installWorld(t)
	w.install(server)
	w.confinedAccount(server, "ours", "super-scheduling-descheduler", "the descheduler may").expectConfinement(true)
}

func TestTheControllerMayRestorePodsAndDeleteOnlyThoseOfJobs(t *testing.T) {
	for _, batch := range []bool{false, true} {
		t.Run(fmt.Sprint("batch=", batch), func(t *testing.T) {
			w, server := installWorld(t)
			w.install(server, "--set", fmt.Sprint("batch.enabled=", batch))
			a := w.confinedAccount(server, "ours", "super-scheduling-controller", "the controller may")
			a.expectConfinement(false)
			for apiVersion, allowed := range map[string]bool{"batch.volcano.sh/v1alpha1": batch, "batch/v1": false} {
				pod := attachedPod()
				pod.OwnerReferences[0].APIVersion, pod.OwnerReferences[0].Kind = apiVersion, "Job"
				w.must(a.check(a.deletePod(a.store(pod)), allowed))
			}
		})
	}
}

func TestEachReleaseOfTheDeschedulerChartConfinesItsOwnAccount(t *testing.T) {
	w, server := installWorld(t)
	w.must(server.InstallCRDs())
	// The releases have one name, so their roles cannot be the chart's. The second account's name would end a string of CEL or YAML.
	accounts := map[string]string{"east": "plain", "west": `it's "odd" #\`}
	for namespace, account := range accounts {
		values, err := json.Marshal(map[string]any{"rbac": map[string]any{"create": false}, "serviceAccount": map[string]any{"create": false, "name": account}})
		w.must(err)
		_, rendered := w.helm("template", "d", cluster.Path("manifests/charts/descheduler"), "--namespace", namespace, "--values", w.save(string(values)))
		objects, err := kube.ReadObjects(w.save(rendered))
		w.must(err)
		for _, object := range objects {
			if strings.HasPrefix(object.GetKind(), "ValidatingAdmissionPolicy") {
				w.must(server.Create(t.Context(), object))
			}
		}
	}
	w.must(server.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "accounts"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: user.AllAuthenticated}},
	}))
	for namespace, account := range accounts {
		a := w.confinedAccount(server, namespace, account, "'d-descheduler."+namespace+"' denied request: the descheduler may")
		w.must(a.patch(attachedPod(), asReleased))
		w.must(server.Delete(t.Context(), a.store(attachedPod())))
	}
}
