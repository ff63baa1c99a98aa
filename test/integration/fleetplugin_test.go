package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

const zoneB = corev1.LabelTopologyZone + "=b"

// clusterFile saves the world's cluster policy as a user would write it.
func (w *world) clusterFile(b pt.PolicyBuilder) string {
	w.Helper()
	object := b.ForCluster(coveredLabel, w.namespace)
	object.TypeMeta, object.Name = metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "ClusterTopologySchedulingPolicy"}, w.namespace
	text, err := yaml.Marshal(object)
	w.must(err)
	return w.save(string(text))
}

func (w *world) explainCommand(workload string) string {
	w.Helper()
	return "explain " + w.pods("workload=" + workload)[0].Name
}

// endEvacuationsAfterwards deletes those that the plugin writes.
func (w *world) endEvacuationsAfterwards() {
	w.Cleanup(func() {
		w.must(cluster.DeleteAllOf(context.WithoutCancel(w.Context()), &v1alpha1.TopologyEvacuation{}))
	})
}

func (w *world) evacuations() []v1alpha1.TopologyEvacuation {
	w.Helper()
	list := &v1alpha1.TopologyEvacuationList{}
	w.must(cluster.List(w.Context(), list))
	return list.Items
}

func TestStatusAndExplainKnowAClusterPolicy(t *testing.T) {
	w := newWorld(t)
	w.addNodes("edge", 1, map[string]string{"pool": "edge"})
	w.clusterPolicy(pt.Policy("", "1").Unnamed().Fallback(time.Hour))
	w.deployMany("app", 10, 3)
	w.create(deployment("pinned", 1, selectingNodes(corev1.LabelTopologyZone, "a")), deployment("edge", 1, selectingNodes("pool", "edge")),
		deployment("out", 1, labelled(v1alpha1.IgnoreClusterPoliciesLabel, "true")))
	w.expectInShape(11, 31)
	title := "cluster policy " + w.namespace
	w.shows("status", title+", in "+w.namespace+": 31 of 31 pods", "11/11", "11 of 11 workloads in shape: Deployment/app0,", "and 3 more", "1 workload ignored", "Deployment/edge")
	w.shows("status -A", title+": 31 of 31 pods", "11 of 11 workloads in shape.")
	w.shows("status ctsp/"+w.namespace, title+": 31 of 31 pods")
	w.topologyFails("give --cluster", "status", w.namespace)
	w.topologyFails(`no cluster policy "nothing"`, "status", "nothing", "--cluster")
	w.topologyFails(`cluster "elsewhere" does not exist`, "status", "--cluster=elsewhere")
	w.must(containsAll(w.topology("__complete", "status", "--cluster", "scen"), w.namespace))
	w.shows("status --install-namespace="+w.namespace, "has no policy")

	w.shows(w.explainCommand("app0"), "Policy: "+title+", for Deployment/app0 Slot:", "of 3, in", "may any other node: fits on "+w.nodeName("edge", 0))
	w.shows(w.explainCommand("pinned"), "Without: b, c, where", "no zone b: it is left out")
	w.shows(w.explainCommand("edge"), title+" ignores it")
	w.shows(w.explainCommand("out"), "opted out of "+title)

	// A new zone that has no free capacity puts every workload of four out of shape.
	w.addNodes("d", 2, map[string]string{corev1.LabelTopologyZone: "d"})
	w.fill("d")
	w.eventually(func() error {
		return containsAll(w.kubectl("get", "ctsp", w.namespace, "-o=jsonpath={.status.shape}"), "d 0/")
	})
	for i := range 10 {
		w.scale(fmt.Sprint("app", i), 4)
	}
	w.shows("status "+w.namespace+" --cluster", "31 of 41 pods ready in place, 10 pending", "0/10 10 missing", "1 of 11 workloads in shape",
		"Deployment/app0 in "+w.namespace+": 3 of 4 pods", "d · 0/1 1 missing: 0/2 nodes fit: 2 Insufficient cpu", "and 2 more out of shape")
	w.eventually(func() error {
		var report struct {
			Policies []struct {
				Workloads v1alpha1.WorkloadsStatus
			}
		}
		w.must(json.Unmarshal([]byte(w.topology("status", "--cluster", "-o", "json")), &report))
		own := w.clusterStatus().Workloads
		for i := range own.OutOfShape {
			own.OutOfShape[i].Reason, own.OutOfShape[i].Message = "", ""
		}
		if got, want := fmt.Sprint(report.Policies[0].Workloads), fmt.Sprint(*own); got != want {
			return fmt.Errorf("the plugin says %s, and the controller %s", got, want)
		}
		return nil
	})
}

func TestThePluginAnswersWithoutTheClusterScopedKinds(t *testing.T) {
	w := newWorld(t)
	w.clusterPolicy(pt.Policy("", "1/1/1"))
	w.create(pt.Policy("own", "2/1/0").ByWorkload().Selecting("workload", "own").Obj(), deployment("own", 3), deployment("web", 3))
	w.expectInShape(1, 3)
	_, kubeconfig, err := cluster.AddUser(w.namespace)
	w.must(err)
	as := " --kubeconfig=" + kubeconfig
	grant := func(name, resources string) {
		w.kubectl("create", "clusterrole", w.namespace+name, "--verb=list", "--resource="+resources)
		w.kubectl("create", "clusterrolebinding", w.namespace+name, "--clusterrole="+w.namespace+name, "--user="+w.namespace)
	}
	w.kubectl("create", "rolebinding", "view", "--clusterrole=view", "--user="+w.namespace)
	w.eventually(func() error { _, _, err := w.tryTopology("", "status", as[1:]); return err })
	w.shows("status"+as, "own: 3 of 3 pods", "1 of 1 workload in shape", "You may not list clustertopologyschedulingpolicies or topologyevacuations")
	w.topologyFails("You may not list clustertopologyschedulingpolicies", "status", w.namespace, "--cluster", as[1:])
	w.topologyFails("you may not list nodes", "evacuate", zoneB, as[1:])

	grant("-policies", "clustertopologyschedulingpolicies")
	w.shows("status"+as, "cluster policy "+w.namespace+": 3 of 3 pods")
	w.shows(w.explainCommand("web")+as, "Policy: cluster policy "+w.namespace+", for Deployment/web")
	w.shows("plan -f "+w.clusterFile(pt.Policy("", "1/1/1"))+as, "(unchanged) Moves and capacity are not checked", "needs the nodes")
	grant("-nodes", "nodes")
	w.shows("status"+as, "in "+w.namespace+": 3 of 3 pods", "in shape: Deployment/web")
	w.shows("evacuate "+zoneB+" --dry-run"+as, "2 pods would have to leave", "are not counted")

	withoutCRDs := "--kubeconfig=" + w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
		if strings.Contains(request.URL.Path, "/clustertopology") || strings.Contains(request.URL.Path, "/topologyevacuations") {
			http.NotFound(response, request)
			return
		}
		apiServer.ServeHTTP(response, request)
	})
	w.shows("status "+withoutCRDs, "own: 3 of 3 pods", "has no CRD for clustertopologyschedulingpolicies or topologyevacuations")
	w.topologyFails("topologyevacuations", "evacuate", zoneB, withoutCRDs)
}

func TestPlanPredictsAClusterPolicy(t *testing.T) {
	w := newWorld(t)
	w.clusterPolicy(pt.Policy("", "1/0/0"))
	w.deployMany("app", 11, 3)
	w.expectInShape(11, 33)
	unnamed := w.clusterFile(pt.Policy("", "1").Unnamed())
	w.shows("plan -f "+unnamed, "(edited), with 33 pods in 11 workloads", "a 33 11 11 b 0 11 11 c 0 11 11", "11 of 11 workloads would change", "moves 22 pods",
		w.namespace+"/app0-", "by surge", "and 2 more All fit")
	w.shows("plan -f "+unnamed+w.files(deployment("new", 2, selectingNodes(corev1.LabelTopologyZone, "c")), deployment("app0", 6)),
		"with 38 pods in 12 workloads", "a 33 12 12 b 0 12 12 c 0 14 14", "creates 5 pods")
	w.shows("plan -f "+w.file(pt.Policy("web", "2/1/0").ByWorkload()), "/web (new), with 33 pods in 11 workloads", "a 33 22 22 b 0 11 11", "33 pods would join")
	w.shows("plan -f "+w.file(pt.Policy("web", "1").Unnamed()), "/web (new), with 33 pods DOMAIN", "a 33 11 11")
	byRack := pt.Policy("web", "1").Unnamed().Edit(func(s *v1alpha1.TopologySchedulingPolicySpec) { s.TopologyKey = "rack" })
	w.shows("plan -f "+w.file(byRack)+" -f "+w.clusterFile(byRack), "no node has the label rack")
	w.topologyFails("leave out --replicas", "plan", "-f", unnamed, "--replicas=3")
	fillers := w.fill("c")
	w.shows("plan -f "+unnamed, "c 0 11 0", "Deployment/app0 in "+w.namespace+": pods stay where they are: zone c: 0/2 nodes fit", "not reached")
	w.delete(fillers...)
	w.shows("plan -f "+unnamed, "All fit")

	planned, _ := w.plan("-f", unnamed)
	w.deschedule(w.policyFlag(ourProfile("")))
	w.kubectl("replace", "-f", unnamed)
	w.expect(web, "11/11/11")
	w.expectInShape(11, 33)
	remaining := byName(w.pods(web))
	for _, move := range planned {
		if _, stays := remaining[move.Pod]; stays {
			t.Errorf("pod %s has not moved", move.Pod)
		}
	}
}

func TestEvacuateForecastsWritesAndWaits(t *testing.T) {
	w := newWorld(t)
	w.endEvacuationsAfterwards()
	w.clusterPolicy(pt.Policy("", "1").Unnamed())
	w.create(pt.Policy("only-b", "0/1").Selecting("workload", "stays").Obj(), deployment("stays", 1), deployment("web", 6),
		deployment("out", 1, labelled(v1alpha1.IgnoreClusterPoliciesLabel, "true"), selectingNodes(corev1.LabelTopologyZone, "b")))
	w.expectInShape(1, 6)
	w.expectReady(8)
	const evacuate = "evacuate " + zoneB
	staying := "Staying: 1 pod 1 of Deployment/stays in " + w.namespace + ": policy only-b: it has no open slot"
	w.shows(evacuate+" --dry-run", "2 nodes with", "2 pods would have to leave", "moves 2 pods", "from b to a, by surge", "from b to c", staying, "not moved: 1 pod", "Nothing was changed")
	fillers := w.fill("c")
	w.shows(evacuate+" --dry-run", "moves 1 pod", "1 pod of Deployment/web in "+w.namespace+" cannot leave now: zone c: 0/2 nodes fit: 2 Insufficient cpu")
	w.delete(fillers...)
	w.topologyFails(`did you mean "b"`, "evacuate", corev1.LabelTopologyZone+"=B")
	w.topologyFails("every node matches", "evacuate", corev1.LabelTopologyZone)
	if written := w.evacuations(); len(written) > 0 {
		t.Fatalf("it has written %v", written)
	}

	// No descheduler runs yet.
	stdout, stderr, err := w.tryTopology("", "evacuate", zoneB, "--for=1h", "--wait", "--timeout=8s")
	if err == nil {
		t.Error("a time-out is no error")
	}
	first := w.evacuations()[0]
	w.must(errors.Join(containsAll(stdout, "(created)", "kubectl delete evac "+first.Name, "Yet to leave: 2 pods"), containsAll(stderr, "timed out after 8s")))
	if left := time.Until(first.Spec.Until.Time); left > time.Hour || left < 58*time.Minute {
		t.Errorf("it ends in %s", left)
	}
	w.topologyFails("first end one of "+first.Name, "evacuate", corev1.LabelTopologyZone+"!=b")
	w.shows("status", "b ++ 2/0 evacuated 2 surplus: will move to", "Evacuation "+first.Name)
	w.shows(w.explainCommand("stays"), "Node: evacuated by "+first.Name, "ignores the evacuation")
	w.shows(w.explainCommand("web"), "no zone b: it is evacuated")
	w.shows("plan -f "+w.clusterFile(pt.Policy("", "1").Unnamed()), "a 2 3 3 b 2 0 0 evacuated c 2 3 3")

	w.deschedule(w.policyFlag(ourProfile("")))
	w.shows(evacuate+" --wait", "(updated)", "until it is deleted", "Evacuated: every pod that can leave has left", staying)
	w.expect("workload=web", "3/0/3")
	if written := w.evacuations(); len(written) != 1 || written[0].UID != first.UID {
		t.Errorf("got %v", written)
	}
	w.shows("status", "b 0/0 evacuated c", "1 of 1 workload in shape")
	w.shows(evacuate+" --wait -o json", `"change": "unchanged"`, `"reason": "SomeStay"`)
	w.kubectl("delete", "evac", first.Name)
	w.expect("workload=web", "2/2/2")
}

func TestEvacuateGivesUpWhenTheEvacuationEnds(t *testing.T) {
	w := newWorld(t)
	w.endEvacuationsAfterwards()
	w.start(policy(), deployment("web", 9), "6/1/2")
	_, stderr, err := w.tryTopology("", "evacuate", zoneB, "--name=brief", "--for=3s", "--wait")
	if err == nil {
		t.Error("the wait has succeeded")
	}
	w.must(containsAll(stderr, "evacuation brief cannot succeed: the evacuation has ended"))

	// The same name may move on to other nodes. These are only a part of their zone.
	node := w.podsIn("a")[0].Spec.NodeName
	w.kubectl("label", "node", node, "image=old")
	w.topology("evacuate", zoneB, "--name=brief")
	w.shows("evacuate image=old --name=brief", "Evacuation brief (updated) 1 node with image=old", "Its selector was "+zoneB)
	w.shows("status", "(none)", "on evacuated nodes", "will move to a")
	w.must(containsAll(w.topology("__complete", "evacuate", "ima"), "image=old"))
	w.must(containsAll(w.topology("__complete", "evacuate", "--name", "b"), "brief"))
}
