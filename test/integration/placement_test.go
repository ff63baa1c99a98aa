package integration

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

func TestPlacesExactCounts(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.create(policy().Obj(), deployment("web", 9))
		w.kubectl("wait", "--for=condition=Satisfied", "tsp/web")
		w.must(w.hasShape(web, "6/1/2"))

		want := []v1alpha1.DomainStatus{
			{Name: "a", Replicas: 6, Desired: 6, Ready: 6}, {Name: "b", Replicas: 1, Desired: 1, Ready: 1}, {Name: "c", Replicas: 2, Desired: 2, Ready: 2},
		}
		w.eventually(func() error {
			if diff := cmp.Diff(want, w.policy("web").Status.Placement); diff != "" {
				return errors.New(diff)
			}
			return nil
		})
		table := strings.Join(strings.Fields(w.kubectl("get", "tsps")), " ")
		w.must(containsAll(table, "NAME KEY SHAPE SATISFIED AGE web topology.kubernetes.io/zone a 6/6, b 1/1, c 2/2 True"))
	})
}

func TestPublishedExamplesWork(t *testing.T) {
	// The nodes have only today's zone and region keys; the examples name the deprecated ones.
	for file, domains := range map[string]kube.Domains{
		"multi-zone.yaml":    {Key: corev1.LabelTopologyZone, Values: []string{"sh-1", "nj-2"}},
		"multi-region.yaml":  {Key: corev1.LabelTopologyRegion, Values: []string{"nj", "sh"}},
		"multi-cluster.yaml": {Key: "cluster-name..scheduling.sigs.k8s.io", Values: []string{"cluster1", "cluster2"}},
	} {
		t.Run(file+" on kube-scheduler", func(t *testing.T) {
			w := byNodeAffinity.emptyWorld(t)
			w.addDomains(domains)
			w.must(cluster.CreateFile(t.Context(), w.namespace, filepath.Join("testdata", file)))
			w.expect("app=env", "6/3")
		})
		// As they are, their pods ask for the default scheduler. Existing users' wiring has another name.
		for config, scheduler := range map[string]string{"default-scheduler.yaml": "", "existing-wiring.yaml": "default-multicluster"} {
			t.Run(file+" on "+config, func(t *testing.T) {
				w := emptyWorld(t)
				w.addDomains(domains)
				w.runScheduler(config, cluster.Kubeconfig)
				w.must(cluster.CreateFile(t.Context(), w.namespace, filepath.Join("testdata", file), w.deploymentsOn(scheduler)))
				w.expect("app=env", "6/3")
			})
		}
	}
}

// addDomains adds two nodes to each of some domains, and to one more.
func (w *world) addDomains(domains kube.Domains) {
	w.Helper()
	w.domains = domains
	for _, value := range append(slices.Clone(domains.Values), "unlisted") {
		w.addNodes(value, 2, map[string]string{domains.Key: value})
	}
}

// deploymentsOn gives the Deployments of a file a scheduler, unless its name is empty.
func (w *world) deploymentsOn(scheduler string) func(*unstructured.Unstructured) {
	return func(o *unstructured.Unstructured) {
		if o.GetKind() == "Deployment" && scheduler != "" {
			w.must(unstructured.SetNestedField(o.Object, scheduler, "spec", "template", "spec", "schedulerName"))
		}
	}
}

func TestShippedExamplesWork(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.emptyWorld(t)
		for zone, region := range map[string]string{"a": "east", "b": "east", "c": "west"} {
			labels := map[string]string{corev1.LabelTopologyZone: zone, corev1.LabelTopologyRegion: region}
			w.addNodes(zone, 1, labels)
			labels["example.com/spot"] = "true"
			w.addNodes(zone+"-spot", 1, labels)
		}
		for _, example := range []struct {
			file, app string
			domains   kube.Domains
			want      string
		}{
			{"zones.yaml", "web", kube.Zones, "6/1/2"},
			{"stock-spread.yaml", "stock", kube.Zones, "3/3/3"},
			{"regions.yaml", "api", kube.Domains{Key: corev1.LabelTopologyRegion, Values: []string{"east", "west"}}, "7/3"},
			{"spot.yaml", "worker", kube.Domains{Key: "example.com/spot", Values: []string{"", "true"}}, "3/7"},
		} {
			if path := cluster.Path("manifests/examples/" + example.file); m == byNodeAffinity {
				w.kubectl("apply", "-f", path)
			} else {
				w.must(cluster.CreateFile(t.Context(), w.namespace, path, w.deploymentsOn("super-scheduler")))
			}
			w.domains = example.domains
			w.expect("app="+example.app, example.want)
		}
	})
}

func TestDomainsByNodeSelector(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.emptyWorld(t)
		w.domains = kube.Domains{Key: "group", Values: []string{"a", "b", "spot"}}
		onDemandIn := func(zone string) *v1alpha1.LabelSelector {
			w.addNodes(zone, 2, map[string]string{corev1.LabelTopologyZone: zone, "group": zone})
			w.addNodes(zone+"-spot", 2, map[string]string{corev1.LabelTopologyZone: zone, "group": "spot", "spot": "true"})
			selector := pt.Selector(corev1.LabelTopologyZone, zone)
			selector.MatchExpressions = []v1alpha1.LabelSelectorRequirement{{Key: "spot", Operator: metav1.LabelSelectorOpDoesNotExist}}
			return selector
		}
		p := pt.Policy("web", "2/2/0").Weights("0/0/1")
		p.Spec.TopologyKey = ""
		for i, selector := range []*v1alpha1.LabelSelector{onDemandIn("a"), onDemandIn("b"), pt.Selector("spot", "true")} {
			p.Spec.DeployPlacement[i].NodeSelector = selector
		}
		w.start(p, deployment("web", 9), "2/2/5")
	})
}

func TestJobTakesNoServiceSlot(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		w.start(policy().Capped(), deployment("web", 9), "6/1/2")
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "migrate"}, Spec: batchv1.JobSpec{Template: podTemplate("web")}}
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		w.create(job)
		w.eventually(func() error {
			if pods := w.pods("job-name=migrate"); len(pods) != 1 || pods[0].Status.Phase != corev1.PodRunning {
				return errors.New("the Job's pod does not run")
			}
			return cluster.Satisfied(t.Context(), w.namespace, "web", 9)
		})
	})
}

func TestSmallDomainInALargeCluster(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.emptyWorld(t)
		w.domains.Key = "example.com/cell"
		for cell, nodes := range map[string]int{"a": 600, "b": 1, "c": 399} {
			w.addNodes(cell, nodes, map[string]string{w.domains.Key: cell})
		}
		w.runScheduler("no-scoring.yaml", cluster.Kubeconfig)
		p := policy()
		p.Spec.TopologyKey = w.domains.Key
		w.start(p, deployment("web", 5, scheduledBy("no-scoring")), "3/1/1")
	})
}

func TestBurstWithSlowBinding(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		var binds, failed atomic.Int32
		w.runScheduler("two-profiles.yaml", w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
			if strings.HasSuffix(request.URL.Path, "/binding") {
				n := binds.Add(1)
				time.Sleep(time.Duration(n*37%500) * time.Millisecond)
				if n%7 == 0 {
					failed.Add(1)
					http.Error(response, "injected failure", http.StatusInternalServerError)
					return
				}
			}
			apiServer.ServeHTTP(response, request)
		}))

		zoneOf, target := w.domainOfNodes(), map[string]int{"a": 200, "b": 33, "c": 67}
		stop := w.always(func(pods podsByName) error {
			counts := map[string]int{}
			for _, pod := range pods {
				counts[zoneOf[pod.Spec.NodeName]]++
			}
			for zone, most := range target {
				if counts[zone] > most {
					return fmt.Errorf("zone %s has %d pods, above its target of %d", zone, counts[zone], most)
				}
			}
			return nil
		})
		w.create(pt.Policy("web", "200/33/67").Obj(), deployment("one", 150, scheduledBy("first")), deployment("two", 150, scheduledBy("second")))
		w.settle("200/33/67", "one", "two")
		stop()
		if failed.Load() < 40 {
			t.Errorf("only %d binds failed", failed.Load())
		}
	})
}

func TestALostAnswerToABindKeepsTheSlot(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		var lost atomic.Bool
		var watches sync.RWMutex
		w.runScheduler("two-profiles.yaml", w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
			if strings.HasSuffix(request.URL.Path, "/binding") && !lost.Swap(true) {
				// The bind goes through, and the scheduler learns of it neither way for a while.
				watches.Lock()
				time.AfterFunc(3*time.Second, watches.Unlock)
				apiServer.ServeHTTP(httptest.NewRecorder(), request)
				panic(http.ErrAbortHandler)
			}
			if request.URL.Query().Has("watch") {
				response = stalledWriter{response, &watches}
			}
			apiServer.ServeHTTP(response, request)
		}))
		capped := pt.Policy("web", "1/0/0").Obj()
		capped.Spec.DeployPlacement[0].MaxReplicas = new(int32(1))
		w.create(capped, deployment("web", 3, scheduledBy("first")))
		w.expect(web, "1/0/0 +2 pending")
		w.eventually(func() error {
			if !watches.TryRLock() {
				return errors.New("the watches are still stalled")
			}
			watches.RUnlock()
			return nil
		})
		w.expectWaiting(2, "policy web")
		w.must(w.hasShape(web, "1/0/0 +2 pending"))
	})
}

// decideThrough has whichever component chooses domains talk through a proxy, and returns the edit that a pod needs for that.
func (w *world) decideThrough(kubeconfig string) templateEdit {
	w.Helper()
	if w.method == byScheduler {
		w.runScheduler("two-profiles.yaml", kubeconfig)
		return scheduledBy("first")
	}
	w.stopController()
	w.run("controller", "--secure-port=0", "--routing-method=NodeAffinity", "--leader-elect=false", "--kubeconfig="+kubeconfig)
	return scheduledBy(corev1.DefaultSchedulerName)
}

func TestARolloutWaitsForAStalledWatchOfReplicaSets(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		var watches sync.RWMutex
		routed := w.decideThrough(w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
			if strings.HasSuffix(request.URL.Path, "/replicasets") && request.URL.Query().Has("watch") {
				response = stalledWriter{response, &watches}
			}
			apiServer.ServeHTTP(response, request)
		}))
		w.start(policy(), deployment("web", 9, routed), "6/1/2")
		watches.Lock()
		time.AfterFunc(5*time.Second, watches.Unlock)
		w.restart("web")
		w.expectWaiting(5, m.pick("waiting to see ReplicaSet", "scheduling gates"))
		w.settle("6/1/2")
	})
}

func TestPodsDoNotOutrunTheirPolicy(t *testing.T) {
	underBothMethods(t, func(t *testing.T, m method) {
		w := m.newWorld(t)
		routed := w.decideThrough(w.proxy(func(response http.ResponseWriter, request *http.Request, apiServer http.Handler) {
			if strings.Contains(request.URL.Path, "topologyschedulingpolicies") && request.URL.Query().Has("watch") {
				response = laggingWriter{response}
			}
			apiServer.ServeHTTP(response, request)
		}))
		// Once this pod has a node, the component is running and has only its watch to learn from.
		w.create(pt.Policy("other", "1").Obj(), deployment("warm-up", 1, routed, labelled("app", "other"), labelled(v1alpha1.PolicyLabel, "other")))
		w.expect("app=other", "1/0/0")
		w.start(policy(), deployment("web", 9, routed), "6/1/2")
	})
}
