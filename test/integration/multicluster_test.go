package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

func TestExactCountsPerCluster(t *testing.T) {
	f := newFleet(t, "8/8", "8/8", "8/8").schedule(3)
	f.must(cluster.CreateFile(t.Context(), f.namespace, filepath.Join("testdata", "multi-cluster.yaml"), func(o *unstructured.Unstructured) {
		if o.GetKind() == "Deployment" {
			f.must(unstructured.SetNestedField(o.Object, across, "spec", "template", "spec", "schedulerName"))
		}
	}))
	f.runsAs("app=env", "6/3/0")
	f.eventually(func() error { return cluster.RolledOut(t.Context(), f.namespace, "test") })

	// The provider has reverted the deletion costs with each status.
	f.eventually(func() error {
		for _, pod := range f.pods("app=env") {
			if pod.Annotations[corev1.PodDeletionCost] == "" {
				return fmt.Errorf("pod %s has no deletion cost", pod.Name)
			}
		}
		return nil
	})
	f.scale("test", 3)
	f.runsAs("app=env", "2/1/0")
}

func TestSummedCapacityIsNotEnough(t *testing.T) {
	f := newFleet(t, "2/2/2/2").schedule(1)
	f.create(deployment("web", 1, remote("3")))
	f.expectWaiting(1, "cluster1: 0/4 nodes fit: 4 Insufficient cpu", "Preemption is not helpful")
}

func TestMemberSelectorIsHonoured(t *testing.T) {
	f := newFleet(t, "8", "2", "8").schedule(3)
	f.members[1].editNodes(1, func(node *corev1.Node) { node.Labels["disk"] = "ssd" })
	f.create(deployment("web", 3, remote("1"), annotated("clusterSelector", `{"nodeSelector": {"disk": "ssd"}}`)))
	f.runs("0/2/0 +1 pending")
	f.expectWaiting(1, "cluster1: 0/1 nodes fit: 1 node(s) didn't match Pod's node affinity/selector")
}

func repelling(key string) templateEdit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
		}}}
	}
}

func TestMemberAntiAffinityIsHonoured(t *testing.T) {
	f := newFleet(t, "8/8").schedule(1)
	f.create(deployment("web", 3, remote("1"), repelling(corev1.LabelHostname)))
	f.runs("2/0/0 +1 pending")
	f.expectWaiting(1, "cluster1: 0/2 nodes fit: 2 node(s) didn't match pod anti-affinity rules")

	// A real node of the upper cluster is still one host.
	f.addNodes("real", 1, nil)
	f.scale("web", 4)
	f.expectWaiting(1, "1 node(s) didn't match pod anti-affinity rules")
	f.runs("2/0/0 +1 elsewhere +1 pending")
}

func TestAntiAffinityByClusterStaysWithTheUpperOne(t *testing.T) {
	f := newFleet(t, "8/8", "8/8").schedule(2)
	f.create(deployment("web", 3, remote("1"), repelling("clusterID")))
	f.expectWaiting(1, "2 node(s) didn't match pod anti-affinity rules")
	f.runs("1/1/0 +1 pending")
}

func TestMemberTaintsAreHonoured(t *testing.T) {
	f := newFleet(t, "8/8")
	f.members[0].editNodes(2, func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	})
	// A toleration in the pod's own spec is for the upper cluster.
	f.schedule(1).create(deployment("plain", 1, remote("1"), func(t *corev1.PodTemplateSpec) {
		t.Spec.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
	}))
	f.expectWaiting(1, "cluster1: 0/2 nodes fit: 2 node(s) had untolerated taint")
	f.create(deployment("tolerant", 2, remote("1"), annotated("clusterSelector", `{"tolerations": [{"key": "gpu", "operator": "Exists"}]}`)))
	f.runs("2/0/0 +1 pending")
	f.expect("workload=tolerant", "2/0/0")
}

func TestAMalformedAnnotationLeavesThePodWaiting(t *testing.T) {
	f := newFleet(t, "8").schedule(1)
	f.create(deployment("web", 1, remote("1"), annotated("clusterSelector", `{"nodeSelectr%d": {}}`)))
	f.expectWaiting(1, `the pod's annotation clusterSelector is malformed: json: unknown field "nodeSelectr％d"`)
	edit(f.world, f.pods(web)[0].Name, func(pod *corev1.Pod) { pod.Annotations["clusterSelector"] = "{}" })
	f.runs("1/0/0")
}

func TestCountsIgnoreJoinsAndLosses(t *testing.T) {
	f := newFleet(t, "8/8", "8/8").schedule(3)
	f.create(perCluster("2/3").Capped().Obj(), deployment("web", 5, remote("1")))
	f.runs("2/3/0")
	f.members[2].join("8/8")

	f.within(30*time.Second, func() { f.members[1].network.set(swallows) }, func() { f.expectState(f.members[1], "unreachable") })
	f.expectCondition("web", v1alpha1.ConditionDomainsFound, v1alpha1.ReasonAllDomainsHaveNodes, "no node is Ready in domain cluster2")
	// Kubernetes deletes the pods of a node that stays NotReady.
	for _, pod := range f.podsIn("cluster2") {
		f.delete(&pod)
	}
	f.expectWaiting(3, "domain cluster2 has 0 of 3", "cluster2: the member cluster is unreachable")
	f.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonPodsPending, "domain cluster2 has 0 of 3", "cluster2: the member cluster is unreachable")
	f.must(f.hasShape(web, "2/0/0 +3 pending"))
}

func TestDeadMemberDelaysNobody(t *testing.T) {
	f := newFleet(t, "8", "8")
	f.members[1].network.set(swallows)
	f.schedule(1)
	f.within(promptly, func() { f.create(perCluster("2/1").Obj(), deployment("web", 3, remote("1"))) }, func() { f.expect(web, "2/0/0 +1 pending") })
	f.expectWaiting(1, "cluster2: the member cluster is ")
	f.members[1].network.set(passes)
	f.runs("2/1/0")
}

func TestMemberRoomWakesPods(t *testing.T) {
	f := newFleet(t, "4/4")
	f.members[0].occupy(0, "3")
	filler := f.members[0].occupy(1, "3")
	f.schedule(1).create(deployment("web", 1, remote("2")))
	f.expectWaiting(1, "cluster1: 0/2 nodes fit: 2 Insufficient cpu")
	f.within(promptly, func() { f.must(f.members[0].Delete(t.Context(), filler)) }, func() { f.expect(web, "1/0/0") })
	f.runs("1/0/0")
}

func TestCredentialsRotate(t *testing.T) {
	f := newFleet(t, "8")
	m := f.members[0]
	first, revoke := m.issueToken()
	f.schedule(1).create(deployment("web", 1, remote("1")))
	f.runs("1/0/0")

	// A file that is caught half written changes nothing.
	f.must(os.WriteFile(m.kubeconfig, []byte("users: [{name: a, user: {token: "+first+"}}, {name: a}]"), 0o600))
	f.eventually(func() error { return containsAll(f.scheduler.Output(), "last good kubeconfig") })
	second, revokeSecond := m.issueToken()
	f.must(m.Delete(t.Context(), revoke))
	f.eventually(func() error { return containsAll(f.scheduler.Output(), `memberCluster="cluster1" rotated=true`) })
	f.scale("web", 2)
	f.runs("2/0/0")
	if strings.Contains(f.scheduler.Output(), "Lost the member") {
		t.Error("the rotation interrupted the watch")
	}

	// In the other order, pods wait until the new file comes.
	f.must(m.Delete(t.Context(), revokeSecond))
	f.expectState(m, "unauthorized")
	f.scale("web", 3)
	f.expectWaiting(1, "cluster1: the member cluster rejects our credentials")
	third, _ := m.issueToken()
	f.runs("3/0/0")

	told := f.scheduler.Output() + f.kubectl("get", "events,pods", "-o", "yaml")
	for _, token := range []string{first, second, third} {
		if strings.Contains(told, token[len(token)-20:]) {
			t.Error("a token is in the log or in an event")
		}
	}
}

// addVirtualNode adds one with no provider, so that its pods never arrive.
func (f *fleet) addVirtualNode(name, member string) {
	f.Helper()
	f.must(cluster.Create(f.Context(), localcluster.Node(name, map[string]string{"type": "virtual-kubelet", "clusterID": member, clusterKey: member})))
}

func TestRoomIsHeldUntilThePodArrives(t *testing.T) {
	f := newFleet(t)
	f.must(f.members[0].Create(t.Context(), localcluster.Node("only", nil)))
	f.addVirtualNode("first", "cluster1")
	f.addVirtualNode("second", "cluster1")
	f.schedule(1).create(deployment("web", 4, remote("10")))
	f.expectWaiting(1, "cluster1: 0/1 nodes fit: 1 Insufficient cpu")

	// A restart forgets nothing, and neither does existing users' wiring, with the plugin at filter alone.
	f.scheduler.Kill()
	f.config = f.fillIn("existing-wiring.yaml", "KUBECONFIG_PATH", cluster.Kubeconfig, "default-multicluster", across, "leaderElect: true", "leaderElect: false",
		"filter:\n      enabled: [", "filter:\n      enabled: [{name: MultiClusterScheduling}, ",
		"pluginConfig:\n", fmt.Sprintf("pluginConfig:\n  - {name: MultiClusterScheduling, args: {clusterConfiguration: {cluster1: {kubeConfig: %q}}}}\n", f.members[0].kubeconfig))
	f.schedule(1).scale("web", 5)
	f.expectWaiting(2, "cluster1: 0/1 nodes fit: 1 Insufficient cpu")

	held := f.podsIn("cluster1")[0]
	f.within(promptly, func() { f.delete(&held) }, func() { f.expect(web, "3/0/0 +2 pending") })

	// A cluster that is not configured is not asked.
	f.addVirtualNode("third", "unknown")
	f.expect(web, "3/0/0 +2 elsewhere")
	f.eventually(func() error {
		return containsAll(f.scheduler.Output(), `stands for no configured member cluster, so its pods are not checked" node="third"`)
	})
}

func TestABadKubeconfigStopsOnlyItsMember(t *testing.T) {
	f := newFleet(t, "4", "4", "4")
	f.must(os.Remove(f.members[1].kubeconfig))
	f.must(os.WriteFile(f.members[2].kubeconfig, []byte("clusters:\n\t- oops"), 0o600))
	f.schedule(1).descheduleAcross("")
	f.create(perCluster("1/1/1").Obj(), deployment("web", 3, remote("1")))
	f.runs("1/0/0 +2 pending")
	f.expectWaiting(2, "cluster2: the member cluster's kubeconfig is missing or malformed")
	f.must(containsAll(f.scheduler.Output(),
		"member cluster cluster2: kubeconfig "+f.members[1].kubeconfig+": no such file", "member cluster cluster3: kubeconfig "+f.members[2].kubeconfig+": it is malformed at line 2"))
	f.members[1].issueToken()
	f.runs("1/1/0 +1 pending")
}

func (f *fleet) descheduleAcross(args string) {
	f.Helper()
	f.deschedule("--scheduler-config="+f.config, f.policyFlag(ourProfile("nodeStableFor: 0s, "+args)))
}

func TestMovesBetweenClustersAskTheMember(t *testing.T) {
	f := newFleet(t, "8/8", "3/3/3").schedule(2)
	evicted := f.countEvictions()
	f.create(perCluster("5/1").Obj(), deployment("web", 6, remote("2")))
	f.runs("5/1/0")
	f.descheduleAcross("maxUnavailable: 100%")
	// The second member has the CPUs for four, and the nodes for three.
	f.reshape(perCluster("2/4"))
	f.runs("3/3/0")
	f.expectEvent("MoveBlocked", "cluster2: 0/3 nodes fit: 3 Insufficient cpu")
	evicted.are(2)

	f.must(f.members[1].Create(t.Context(), localcluster.Node("late", nil)))
	f.runs("2/4/0")
	evicted.are(3)
}

// strand leaves a pod of 2/1 bound to the second member, whose nodes have filled up while it was on its way.
func (f *fleet) strand(policy *v1alpha1.TopologySchedulingPolicy) (filler client.Object) {
	f.Helper()
	m := f.members[1]
	f.must(m.Create(f.Context(), localcluster.Node(m.nodeName(0), nil)))
	f.addVirtualNode(m.name, m.name)
	f.create(policy, deployment("web", 3, remote("2")))
	f.expect(web, "2/1/0")
	filler = m.occupy(0, "31")
	m.provide(m.name)
	return filler
}

func TestStuckPodLeavesItsMember(t *testing.T) {
	f := newFleet(t, "8").schedule(2)
	evicted := f.countEvictions()
	f.descheduleAcross("")
	filler := f.strand(perCluster("2/1").Fallback(2 * time.Second).Obj())
	f.runs("3/0/0")
	f.expectEvent("Moving", "from domain cluster2 to domain cluster1, because it finds no node in cluster2")
	f.expectEvent("MoveBlocked", "cluster2 has 0 of 1")
	evicted.are(1)
	if moves := f.policy("web").Status.Moves; len(moves) > 0 {
		t.Errorf("the record of moves is %+v", moves)
	}

	f.must(f.members[1].Delete(t.Context(), filler))
	f.runs("2/1/0")
	evicted.are(2)
}

func TestAStuckPodStaysIfNoOtherDomainMayOrCanTakeIt(t *testing.T) {
	f := newFleet(t, "3/3").schedule(2)
	evicted := f.countEvictions()
	f.descheduleAcross("")
	f.strand(perCluster("2/1").Fallback(time.Second).Obj())
	f.expectEvent("MoveBlocked", "pods are stuck in cluster2", "cluster1: 0/2 nodes fit: 2 Insufficient cpu")

	f.reshape(perCluster("2/1"))
	f.expectCondition("web", v1alpha1.ConditionSatisfied, v1alpha1.ReasonPodsPending, "1 pod pending in a member cluster")
	f.must(f.members[0].Create(t.Context(), localcluster.Node("roomy", nil)))
	if planned := f.descheduleOnce("--scheduler-config="+f.config, f.policyFlag(ourProfile("nodeStableFor: 0s")), "--dry-run"); len(planned) > 0 {
		t.Errorf("without a fallback the plan is %q", planned)
	}
	evicted.are(0)
}

func TestASchedulerThatSendsStuckPodsBackCostsThreeEvictions(t *testing.T) {
	f := newFleet(t, "8").schedule(2)
	evicted := f.countEvictions()
	f.strand(perCluster("2/1").Fallback(0).Obj())
	f.scheduler.Kill()
	// With every filter off, not even the virtual node's capacity keeps the pod away.
	f.run("scheduler", "--secure-port=0", "--config="+f.fillIn("existing-wiring.yaml", "KUBECONFIG_PATH", cluster.Kubeconfig, "default-multicluster", across, "leaderElect: true", "leaderElect: false"))
	f.descheduleAcross("missBackoff: 0s")
	f.expectEvent("MovesStopped")
	f.expectEvent("MoveMissed", "went back to cluster2")
	evicted.are(3)
}

func TestAPodThatNeverReachesItsMemberIsReportedAndLeavesALostOne(t *testing.T) {
	f := newFleet(t, "8")
	m := f.members[1]
	f.must(m.Create(t.Context(), localcluster.Node(m.nodeName(0), nil)))
	f.addVirtualNode(m.name, m.name)
	f.schedule(2).create(perCluster("2/1").Fallback(0).Obj(), deployment("web", 3, remote("1")))
	f.expect(web, "2/1/0")
	evicted := f.countEvictions()
	f.patchStatus(&f.podsIn(m.name)[0], fmt.Sprintf(`{"conditions": [{"type": "PodScheduled", "lastTransitionTime": %q}]}`, time.Now().Add(-time.Minute).Format(time.RFC3339)))
	f.descheduleAcross("")
	f.expectEvent("MoveBlocked", "pods are stuck in cluster2 although they seem to fit")
	evicted.are(0)

	m.network.set(refuses)
	f.runs("3/0/0")
}
