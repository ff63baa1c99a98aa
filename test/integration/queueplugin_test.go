package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

// newQueuesWorld has two queues on a node with 6 GPUs, which product has borrowed. In research, late is older than urgent, and huge is not admitted.
func newQueuesWorld(t *testing.T) *batchWorld {
	t.Helper()
	const accelerator = "nvidia.com/gpu"
	gpus := func(count string) corev1.ResourceList {
		return corev1.ResourceList{accelerator: resource.MustParse(count)}
	}
	oneGPU := func(t *corev1.PodTemplateSpec) { t.Spec.Containers[0].Resources.Limits = gpus("1") }
	w := newBatchWorld(t)
	w.addNode("a", 32, func(node *corev1.Node) { node.Status.Allocatable[accelerator] = resource.MustParse("6") })
	w.queue("product", 1, cpus(0))
	w.queue("research", 2, gpus("5"))
	w.queued("product", "serve", 6, nil)
	w.members(kube.Volcano, "serve", 6, oneGPU)
	w.expectBound("serve:6")
	w.queued("research", "huge", 8, gpus("8"))
	w.queued("research", "late", 3, nil)
	w.members(kube.Volcano, "late", 3, oneGPU)
	w.queued("research", "urgent", 3, nil)
	w.members(kube.Volcano, "urgent", 3, oneGPU, w.priority(100, corev1.PreemptNever))
	w.expectMessage("urgent", "Insufficient "+accelerator)
	w.expectMessage("late", "gang")
	return w
}

func TestQueuesShowsSharesAndTheOrderOfWaitingGangs(t *testing.T) {
	w := newQueuesWorld(t)
	docs := newNewcomer(w.world)
	docs.page = "docs/reference/kubectl.md"
	_, example, _ := strings.Cut(docs.take("topology queues"), "\n")
	w.shows("queues", strings.Join(strings.Fields(strings.ReplaceAll(example, " ml/", " "+w.namespace+"/")), " "))
	w.shows("explain late-1", "Place: 2 of 3 in line, behind "+w.namespace+"/urgent")
	if text := w.topology("explain", "serve-0"); strings.Contains(text, "Place:") {
		t.Errorf("a gang that runs has a place in line:\n%s", text)
	}
	for _, format := range []string{"json", "yaml"} {
		var report struct {
			Queues []struct {
				Share, Capability map[string]string
				Waiting           []struct {
					Position int
					Name     string
					Admitted bool
				}
			}
		}
		w.must(yaml.Unmarshal([]byte(w.topology("queues", "queue/research", "-o", format)), &report))
		w.must(containsAll(fmt.Sprint(report.Queues), "nvidia.com/gpu:4 ", "map[nvidia.com/gpu:5] [{1 urgent true} {2 late true} {3 huge false}]}]"))
	}
	w.must(containsAll(w.topology("__complete", "queues", "res"), "research"))
	w.topologyFails(`there is no Queue "typo"`, "queues", "typo")

	// The gang that is shown first starts first, and the next then waits for the capability.
	w.remove("app=serve")
	w.expectBound("urgent:3")
	w.shows("queues research", "nvidia.com/gpu 5 3 5", "1. "+w.namespace+"/late", "queue research cannot fit 3 nvidia.com/gpu more")
	w.shows("explain late-1", "Place: 1 of 2 in line")

	// Groups that are not admitted go by priority too. Only a queue that is named shows all of them.
	for i := range 11 {
		w.queued("typo", fmt.Sprintf("lost-%02d", i), 1, nil)
	}
	w.queued("typo", "vital", 1, nil)
	w.members(kube.Volcano, "vital", 1, w.priority(200, corev1.PreemptNever))
	w.shows("queues", "typo: there is no such Queue Waiting: 1. "+w.namespace+"/vital", "there is no Queue typo and 2 more")
	w.shows("queues typo", "12. "+w.namespace+"/lost-10")
}

func TestQueuesShowsWhatAViewerMaySee(t *testing.T) {
	w := newQueuesWorld(t)
	_, kubeconfig, err := cluster.AddUser(w.namespace)
	w.must(err)
	as := " --kubeconfig=" + kubeconfig
	w.topologyFails("you may not list queues, nor both pods and podgroups in namespace "+w.namespace, "queues", as[1:])

	// The shared cluster has the view role of an install without batch, under the same name.
	for _, object := range batchObjects {
		if object.GetKind() == "ClusterRole" && object.GetLabels()["rbac.authorization.k8s.io/aggregate-to-view"] == "true" {
			role := object.DeepCopy()
			role.SetName(w.namespace + "-view")
			w.createGlobal(role)
		}
	}
	w.kubectl("create", "rolebinding", "view", "--clusterrole=view", "--user="+w.namespace)
	w.eventually(func() error { _, _, err := w.tryTopology("", "queues", as[1:]); return err })
	w.shows("queues"+as, "research Waiting: - "+w.namespace+"/urgent", "Insufficient nvidia.com/gpu", "not admitted: minResources has 8",
		"the view role grants them only through a ClusterRoleBinding", "shares and places in line are not shown")
	w.shows("explain late-1"+as, "Queue: research Policy:", "You may not get queues", "the gang's place in line is not shown")

	w.createGlobal(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: w.namespace + "-view"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "view"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: w.namespace}},
	})
	w.shows("queues"+as, "research: Open, weight 2", "nvidia.com/gpu ? 6 -", "2. "+w.namespace+"/late", "You may not list nodes or priorityclasses, so shares are not shown")
	w.shows("explain late-1"+as, "Queue: research, Open with weight 2", "Place: 2 of 3 in line")
	if text := w.kubectl("auth", "can-i", "--list", "--as="+w.namespace); !strings.Contains(strings.Join(strings.Fields(text), " "), "queues."+volcano.GroupName+" [] [] [get list watch]") {
		t.Errorf("a viewer may do more or less with Queues than read them:\n%s", text)
	}
}
