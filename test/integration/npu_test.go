package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

const ascend = "huawei.com/Ascend910"

// chipList turns "05" into "Ascend910-0,Ascend910-5".
func chipList(digits string) string {
	if digits == "" {
		return ""
	}
	return "Ascend910-" + strings.Join(strings.Split(digits, ""), ",Ascend910-")
}

func offeringChips(node *corev1.Node) {
	node.Status.Capacity[ascend], node.Status.Allocatable[ascend] = resource.MustParse("8"), resource.MustParse("8")
}

func listing(text string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		offeringChips(node)
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, ascend, text)
	}
}

func chips(count int) templateEdit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers[0].Resources.Limits = corev1.ResourceList{ascend: *resource.NewQuantity(int64(count), resource.DecimalSI)}
	}
}

func (w *batchWorld) expectChips(name, node, digits string) {
	w.Helper()
	pod := &corev1.Pod{}
	w.expectStatus(pod, name, func() string { return pod.Spec.NodeName + " " + pod.Annotations[ascend] + ";" }, w.nodeName(node, 0)+" "+chipList(digits)+";")
	if nanoseconds, err := strconv.ParseInt(pod.Annotations["predicate-time"], 10, 64); err != nil || time.Since(time.Unix(0, nanoseconds)).Abs() > time.Hour {
		w.Errorf("predicate-time is %q", pod.Annotations["predicate-time"])
	}
}

// checkChips wants each bound pod to have as many chips as it asks for, from one ring unless it has all, and no other pod to have them.
func checkChips(pods []corev1.Pod) error {
	holders := map[string]string{}
	for _, pod := range pods {
		asks := int(pod.Spec.Containers[0].Resources.Limits.Name(ascend, "").Value())
		if pod.Spec.NodeName == "" || asks == 0 || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		has := strings.Split(pod.Annotations[ascend], ",")
		if len(has) != asks || (asks < 8 && (has[0] < "Ascend910-4") != (has[asks-1] < "Ascend910-4")) {
			return fmt.Errorf("pod %s asks for %d chips, and has %v", pod.Name, asks, has)
		}
		for _, chip := range has {
			if other := holders[pod.Spec.NodeName+chip]; other != "" {
				return fmt.Errorf("pods %s and %s both have %s of node %s", other, pod.Name, chip, pod.Spec.NodeName)
			}
			holders[pod.Spec.NodeName+chip] = pod.Name
		}
	}
	return nil
}

func TestChipsStayInOneRing(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("split", 32, listing(chipList("012456")))
	w.addNode("whole", 32, listing(chipList("37654")))
	w.plainPods("four", 1, chips(4))
	w.expectChips("four-0", "whole", "4567")
	w.plainPods("one", 1, chips(1))
	w.expectChips("one-0", "whole", "3")
	w.plainPods("more", 1, chips(4))
	w.expectMessage("more", "no ring with 4 free chip")
	w.plainPods("three", 1, chips(3))
	w.expectMessage("three", "must ask for 1, 2, 4 or 8")

	// Six chips are free, and still a gang that needs them as three pairs does not start.
	w.gang(kube.Volcano, "pairs", 3, chips(2))
	w.expectMessage("pairs", "2 of 3 pods fit")
	edit(w.world, w.nodeName("split", 0), listing(chipList("0124567")))
	w.eventually(func() error {
		if bound := w.bound(); bound["pairs"] != 3 && bound["more"] != 1 {
			return fmt.Errorf("the seventh chip is not used: %v", bound)
		}
		return checkChips(w.pods(""))
	})
}

func TestNoChipIsGivenTwice(t *testing.T) {
	w := newBatchWorld(t)
	// The annotations never change. Without the chips' own rules, the nodes would take twice as many.
	for i := range 6 {
		w.addNode(fmt.Sprint("n", i), 32, listing(chipList("01234567")), func(n *corev1.Node) {
			n.Status.Capacity[ascend], n.Status.Allocatable[ascend] = resource.MustParse("16"), resource.MustParse("16")
		})
	}
	w.plainPods("first", 1)
	w.expectBound("first:1")
	w.plainPods("four", 4, chips(4))
	w.gang(kube.Coscheduling, "two", 6, chips(2))
	w.expectChipsHeld(1)
	w.scheduler.Kill()
	w.plainPods("one", 40, chips(1))
	w.startScheduler()
	w.expectChipsHeld(48)
	w.eventually(func() error { return checkChips(w.pods("")) })
	w.expectMessage("one", "no ring")
	w.must(checkChips(w.pods("")))
}

func (w *batchWorld) expectChipsHeld(atLeast int) {
	w.Helper()
	w.eventually(func() error {
		if bound := w.bound(); 4*bound["four"]+2*bound["two"]+bound["one"] < atLeast {
			return fmt.Errorf("only %v are bound", bound)
		}
		return nil
	})
}

func TestChipListsInEachForm(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("bad", 32, listing("Ascend910-0,Ascend910-19"))
	w.addNode("new", 32, offeringChips)
	w.plainPods("pod", 1, chips(2))
	w.expectMessage("pod", "node "+w.nodeName("bad", 0)+" has a malformed annotation", `"Ascend910-19" is not a chip`, "list no chips")
	w.plainPods("plain", 1, func(t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "b"}
	})
	w.expectBound("plain:1")

	info := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "mindx-dl-deviceinfo-" + w.nodeName("new", 0)},
		Data:       map[string]string{"DeviceInfoCfg": "{"},
	}
	w.createGlobal(info)
	w.expectMessage("pod", "ConfigMap "+info.Name+" has no JSON")
	info.Data["DeviceInfoCfg"] = fmt.Sprintf(`{"DeviceInfo": {"DeviceList": {%q: %q, "%[1]s-Unhealthy": "Ascend910-3"}, "UpdateTime": 1}, "CheckCode": "x"}`, ascend, chipList("01267"))
	w.must(cluster.Update(t.Context(), info))
	w.expectChips("pod-0", "new", "67")
}

func TestPreemptionFreesChips(t *testing.T) {
	w := newBatchWorld(t)
	node := w.addNode("a", 32, listing(chipList("01234567")))
	w.plainPods("low", 2, chips(4))
	w.expectBound("low:2")
	edit(w.world, node.Name, listing(""))
	w.plainPods("high", 1, chips(4), w.priority(100, corev1.PreemptLowerPriority))
	w.expectMessage("high", "to list the chips of preempted pods as free")
	w.must(w.hasBound("low:1"))
	edit(w.world, node.Name, listing(chipList("01234567")))
	w.expectBound("high:1 low:1")
	w.must(checkChips(w.pods("")))
}

func TestServersWithoutRings(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 32, listing(chipList("23456")), func(n *corev1.Node) { n.Labels["accelerator-type"] = "module-910b-8" })
	w.plainPods("five", 1, chips(5))
	w.expectChips("five-0", "a", "23456")

	var all []string
	for chip := range 16 {
		all = append(all, fmt.Sprint("Ascend910-", chip))
	}
	w.addNode("b", 32, listing(strings.Join(all, ",")), func(n *corev1.Node) {
		n.Status.Capacity[ascend], n.Status.Allocatable[ascend] = resource.MustParse("16"), resource.MustParse("16")
	})
	w.plainPods("all", 1, chips(16))
	w.expectBound("all:1 five:1")
	w.must(containsAll(w.pods("app=all")[0].Annotations[ascend], strings.Join(all, ",")))
}

func TestAGangGetsNoChipWhoseNetworkIsUnhealthy(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 32, listing(chipList("01234567")), func(n *corev1.Node) { n.Annotations[ascend+"-NetworkUnhealthy"] = chipList("1") })
	w.gang(kube.Volcano, "first", 1, chips(4))
	w.expectChips("first-0", "a", "4567")
	w.gang(kube.Volcano, "second", 1, chips(4))
	w.expectMessage("second", "whose network is unhealthy")
	w.plainPods("alone", 1, chips(4))
	w.expectChips("alone-0", "a", "0123")
}

func TestMovesArePlannedWithTheRings(t *testing.T) {
	w := newBatchWorld(t)
	w.addNode("a", 32, listing(chipList("01234567")))
	w.addNode("b", 32, listing(chipList("0145")))
	w.start(pt.Policy("web", "2/0"), deployment("web", 2, scheduledBy(batchScheduler), chips(4)), "2/0/0")
	w.reshape(pt.Policy("web", "1/1"))
	flags := w.schedulerFlags()
	config, evicted := "--scheduler-"+strings.TrimPrefix(flags[len(flags)-1], "--"), w.countEvictions()
	w.shows("status web "+config, "no ring with 4 free chip")
	w.deschedule(config, w.policyFlag(ourProfile("nodeStableFor: 0s")))
	w.expectEvent("MoveBlocked", "no ring with 4 free chip")
	evicted.are(0)
	edit(w.world, w.nodeName("b", 0), listing(chipList("4567")))
	w.rest("1/1/0")
}

func TestProfilesMustAgreeOnTheDeviceInfoNamespace(t *testing.T) {
	w := idleBatchWorld(t)
	flags := w.schedulerFlags("{schedulerName: volcano, plugins: *plugins, pluginConfig: *pluginConfig}",
		"{schedulerName: volcano, plugins: *plugins, pluginConfig: [{name: NPUTopology, args: {deviceInfoNamespace: other}}]}")
	w.expectStartFailure(w.runAsShipped("scheduler", flags...), "deviceInfoNamespace", "give them the same")
}
