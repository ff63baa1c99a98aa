package peers

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/kube/podwatch"
)

var (
	zones         = kube.Domains{Key: corev1.LabelTopologyZone, Values: []string{"test-zone-a", "test-zone-b", "test-zone-c"}}
	capacityTypes = kube.Domains{Key: "karpenter.sh/capacity-type", Values: []string{"spot", "on-demand"}}
)

// karpenterWorld has Karpenter with its kwok provider, which makes Node objects in place of machines.
type karpenterWorld struct {
	*world
	metricsPort string
}

// newKarpenterWorld passes the NodePool and its class to some edits.
func newKarpenterWorld(t *testing.T, edits ...func(*unstructured.Unstructured)) *karpenterWorld {
	t.Helper()
	w := &karpenterWorld{world: newWorld(t, byNodeAffinity)}
	w.installCRDs("karpenter", "sigs.k8s.io/karpenter", "pkg/apis/crds", "kwok/apis/crds")
	w.must(w.cluster.CreateFile(t.Context(), "", "testdata/nodepool.yaml", edits...))
	w.metricsPort = w.freePort()
	w.runPeer("karpenter", "--disable-leader-election", "--metrics-port="+w.metricsPort, "--health-probe-port="+w.freePort())
	return w
}

// withoutZones returns an edit after which the NodePool has every zone but these.
func withoutZones(t *testing.T, excluded ...any) func(*unstructured.Unstructured) {
	return func(object *unstructured.Unstructured) {
		if object.GetKind() != "NodePool" {
			return
		}
		path := []string{"spec", "template", "spec", "requirements"}
		requirements, _, _ := unstructured.NestedSlice(object.Object, path...)
		requirements = slices.DeleteFunc(requirements, func(r any) bool { return r.(map[string]any)["key"] == corev1.LabelTopologyZone })
		if len(excluded) > 0 {
			requirements = append(requirements, map[string]any{"key": corev1.LabelTopologyZone, "operator": "NotIn", "values": excluded})
		}
		if err := unstructured.SetNestedSlice(object.Object, requirements, path...); err != nil {
			t.Fatal(err)
		}
	}
}

func (w *karpenterWorld) editNodePool(edit func(*unstructured.Unstructured)) {
	w.Helper()
	pool := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "karpenter.sh/v1", "kind": "NodePool"}}
	w.must(w.cluster.Get(w.Context(), client.ObjectKey{Name: "default"}, pool))
	patch := client.MergeFrom(pool.DeepCopy())
	edit(pool)
	w.must(w.cluster.Patch(w.Context(), pool, patch))
}

// deploy creates a policy of 6/1/2 for Karpenter's zones, and a Deployment of nine pods under it.
func (w *karpenterWorld) deploy(policy pt.PolicyBuilder, cpu string) {
	w.Helper()
	policy.Namespace = namespace
	for i, zone := range zones.Values {
		policy.Spec.DeployPlacement[i].Name = v1alpha1.DomainName(zone)
	}
	w.must(w.cluster.Create(w.Context(), policy.Obj()))
	d := kube.Deployment(namespace, "web", 9, corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Image: "example.com/app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
	}}})
	d.Spec.Template.Annotations = slowStart
	w.must(w.cluster.Create(w.Context(), d))
}

// emptyNodes returns the nodes that have no pod.
func (w *karpenterWorld) emptyNodes() sets.Set[string] {
	w.Helper()
	nodes, nodeErr := w.cluster.NodeLabels(w.Context(), corev1.LabelTopologyZone)
	pods, podErr := w.cluster.Pods(w.Context(), metav1.NamespaceAll, "")
	w.must(errors.Join(nodeErr, podErr))
	empty := sets.KeySet(nodes)
	for _, pod := range pods {
		empty.Delete(pod.Spec.NodeName)
	}
	return empty
}

var (
	nodeClaimsCreated = regexp.MustCompile(`(?m)^karpenter_nodeclaims_created_total\{.*\} (\d+)$`)
	singleNodeRounds  = regexp.MustCompile(`(?m)^karpenter_voluntary_disruption_decision_evaluation_duration_seconds_count\{consolidation_type="single".*\} (\d+)$`)
)

// nodesBought returns how many nodes Karpenter has asked for, including those that are gone again. It must have asked for one.
func (w *karpenterWorld) nodesBought() int {
	w.Helper()
	count := w.sumOf(nodeClaimsCreated)
	if count == 0 {
		w.Fatalf("no metric of Karpenter matches %s", nodeClaimsCreated)
	}
	return count
}

// consolidationRounds returns how often Karpenter has looked for a single node to remove, which is the last thing that it tries.
func (w *karpenterWorld) consolidationRounds() int {
	w.Helper()
	return w.sumOf(singleNodeRounds)
}

// sumOf adds up the series of Karpenter's metrics that a pattern matches.
func (w *karpenterWorld) sumOf(series *regexp.Regexp) (sum int) {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, "http://127.0.0.1:"+w.metricsPort+"/metrics", nil)
	w.must(err)
	response, err := http.DefaultClient.Do(request)
	w.must(err)
	body, err := io.ReadAll(response.Body)
	w.must(errors.Join(err, response.Body.Close()))
	for _, match := range series.FindAllSubmatch(body, -1) {
		value, err := strconv.Atoi(string(match[1]))
		w.must(err)
		sum += value
	}
	return sum
}

func TestKarpenterGrowsFromZero(t *testing.T) {
	w := newKarpenterWorld(t)
	w.deploy(pt.Policy("web", "6/1/2"), "500m")
	w.expect("web", zones, "6/1/2")
	if empty := w.emptyNodes(); empty.Len() > 0 {
		t.Errorf("Karpenter has added nodes that got no pod: %v", sets.List(empty))
	}
}

func TestKarpenterKeepsASmallDomain(t *testing.T) {
	w := newKarpenterWorld(t)
	// Any one node could take all nine pods, and b's is nearly idle.
	w.deploy(pt.Policy("web", "6/1/2"), "10m")
	w.expect("web", zones, "6/1/2")
	evictions, err := w.cluster.WatchEvictions(t.Context(), namespace)
	w.must(err)

	// This node shows that consolidation is at work: it goes once its pod has.
	w.must(w.cluster.Create(t.Context(), kube.Deployment(namespace, "brief", 1, corev1.PodSpec{
		NodeSelector: map[string]string{corev1.LabelTopologyZone: "test-zone-d"}, Containers: []corev1.Container{{Name: "main", Image: "example.com/app"}},
	})))
	w.expect("brief", zones, "0/0/0 +1 elsewhere")
	w.must(w.cluster.Scale(t.Context(), namespace, "brief", 0))
	w.expect("brief", zones, "0/0/0")

	last := w.consolidationRounds() + 10
	w.must(kube.Eventually(t.Context(), 2*patience, func() error {
		if err := w.hasShape("web", zones, "6/1/2"); err != nil {
			return kube.Final(err)
		}
		if rounds := w.consolidationRounds(); rounds < last {
			return fmt.Errorf("Karpenter has made %d rounds of %d", rounds, last)
		}
		return nil
	}))
	evicted, err := evictions.UpToNow(t.Context())
	w.must(err)
	if empty := w.emptyNodes(); empty.Len()+len(evicted) > 0 {
		t.Errorf("the nodes %v are empty, and the pods %v were evicted", sets.List(empty), evicted)
	}
}

func TestKarpenterSplitsSpotAndOnDemand(t *testing.T) {
	w := newKarpenterWorld(t)
	w.must(w.cluster.CreateFile(t.Context(), namespace, w.cluster.Path("manifests/examples/karpenter.yaml")))
	w.expect("shop", capacityTypes, "7/3")
	w.must(w.cluster.Scale(t.Context(), namespace, "shop", 20))
	w.expect("shop", capacityTypes, "14/6")
}

func TestKarpenterAddsNodesForAFallback(t *testing.T) {
	w := newKarpenterWorld(t, withoutZones(t, "test-zone-c"))
	evictions, err := w.cluster.WatchEvictions(t.Context(), namespace)
	w.must(err)
	// The nodes that Karpenter picks for these pods have no capacity left for the two from c.
	w.deploy(pt.Policy("web", "6/1/2").Fallback(20*time.Second), "1100m")
	// Once all nine are Ready, a probe waits for c.
	w.expectEvent("reason=Moving", "to zone test-zone-c, as a probe")
	w.eventually(func() error {
		if ready := slices.DeleteFunc(w.pods("app=web"), func(pod corev1.Pod) bool { return !podwatch.IsReady(&pod) }); len(ready) != 9 {
			return fmt.Errorf("%d pods are Ready, want 9", len(ready))
		}
		return w.hasShape("web", zones, "8/1/0 +1 pending")
	})
	if evicted, err := evictions.UpToNow(t.Context()); err != nil || len(evicted) != 2 {
		t.Errorf("%v were replaced, want the two that waited for c: %v", evicted, err)
	}
}
