package integration

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

// serving starts one of our binaries beside any that runs, and returns its port.
func (w *world) serving(binary string, args ...string) string {
	w.Helper()
	port := w.freePort()
	w.run(binary, append(args, "--kubeconfig="+cluster.Kubeconfig, "--leader-elect=false", "--bind-address=127.0.0.1", "--secure-port="+port)...)
	return port
}

func TestPolicyMetricsVanishWithTheirObjects(t *testing.T) {
	w := newWorld(t)
	port, scraper := w.serving("controller"), w.scraperToken()
	series := func(name, labels string, value int) string {
		return fmt.Sprintf("super_scheduling_policy_%s{%s} %d\n", name, fmt.Sprintf(labels, fmt.Sprintf(`namespace=%q,policy="web"`, w.namespace)), value)
	}
	lacks := func(text string) {
		w.eventually(func() error {
			status, body, err := w.get(port, "/metrics", scraper)
			if err == nil && (status != http.StatusOK || strings.Contains(body, text)) {
				err = fmt.Errorf("the status is %d, or a series has %s", status, text)
			}
			return err
		})
	}
	w.fill("c")
	w.create(policy().Obj(), deployment("web", 9))
	w.expectAnswer(port, "/metrics", scraper, http.StatusOK, series("desired_pods", `domain="c",%s`, 2), series("pods", `domain="c",%s`, 0),
		series("ready_pods", `domain="a",%s`, 6), series("waiting_pods", "%s", 2), series("outside_pods", "%s", 0), series("satisfied", `%s,reason="PodsPending"`, 0))
	w.reshape(pt.Policy("web", "6/3"))
	w.expectAnswer(port, "/metrics", scraper, http.StatusOK, series("satisfied", `%s,reason="OnTarget"`, 1))
	lacks(`domain="c",namespace="` + w.namespace)
	w.delete(w.policy("web"))
	lacks(w.namespace)
}

// The alerts know a cluster policy by its empty namespace. Without that label, Prometheus would add the controller's.
func TestAClusterPolicysMetricsHaveAnEmptyNamespace(t *testing.T) {
	w := newWorld(t)
	port, scraper := w.serving("controller"), w.scraperToken()
	p := clusterPolicySelecting(w.namespace, pt.Selector(corev1.LabelMetadataName, w.namespace), nil)
	w.must(cluster.Create(t.Context(), p))
	defer func() { w.must(cluster.Delete(t.Context(), p)) }()
	w.create(deployment("web", 9))
	labels := fmt.Sprintf(`namespace="",policy=%q`, p.Name)
	w.expectAnswer(port, "/metrics", scraper, http.StatusOK, `policy_desired_pods{domain="a",`+labels+"} 6\n",
		"policy_workloads{"+labels+`,state="in_shape"} 1`, "policy_workloads{"+labels+`,state="out_of_shape"} 0`)
}

var (
	// A word that is not quoted and opens no call is a metric, a label or an operator.
	queryWord = regexp.MustCompile(`"[^"]*"|\[\w+\]|[A-Za-z_:][\w:]*\(?`)
	operators = []string{"by", "and", "or", "unless", "max", "min", "sum", "count"}
	exported  = regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? `)
	labelName = regexp.MustCompile(`(\w+)="`)
)

func TestEveryMetricOfTheRulesAndTheDashboardIsExported(t *testing.T) {
	queries, err := kube.MonitoringQueries(cluster.Path(""))
	f := newFleet(t, "8").schedule(1)
	f.must(err)
	byWorkload := pt.Policy("by-workload", "1").Obj()
	byWorkload.Spec.CountBy = v1alpha1.CountByWorkload
	f.create(byWorkload, perCluster("1").Obj(), deployment("web", 1, remote("1")))
	ports := []string{f.port, f.serving("controller"), f.serving("descheduler", "--dry-run", f.policyFlag(bothPlugins("")))}
	// The series of batch appear once a gang has been planned and its queue has a demand.
	b := &batchWorld{world: f.world}
	b.prepare()
	b.startController()
	batchPort := b.freePort()
	b.run("scheduler", append(b.schedulerFlags(), "--kubeconfig="+cluster.Kubeconfig, "--bind-address=127.0.0.1", "--secure-port="+batchPort)...)
	b.gang(kube.Volcano, "huge", 2, requesting("1000"))
	b.gang(kube.Volcano, "small", 1, requesting("1"))
	ports = append(ports, batchPort)
	f.eventually(func() error {
		labelsOf := map[string]sets.Set[string]{}
		for _, port := range ports {
			_, body, err := f.get(port, "/metrics", f.scraper)
			if err != nil {
				return err
			}
			for _, series := range exported.FindAllStringSubmatch(body, -1) {
				labelsOf[series[1]] = sets.New[string]()
				for _, label := range labelName.FindAllStringSubmatch(series[2], -1) {
					labelsOf[series[1]].Insert(label[1])
				}
			}
		}
		var errs []error
		for _, query := range queries {
			words := slices.DeleteFunc(queryWord.FindAllString(query, -1), func(word string) bool {
				return strings.ContainsAny(word, `"[(`) || slices.Contains(operators, word)
			})
			known := sets.New[string]()
			for _, word := range words {
				if labels, isMetric := labelsOf[word]; isMetric {
					known = known.Union(labels).Insert(word)
				}
			}
			if unknown := sets.New(words...).Difference(known); unknown.Len() > 0 || len(words) == 0 {
				errs = append(errs, fmt.Errorf("%v is neither an exported metric nor a label of one, in %s", sets.List(unknown), query))
			}
		}
		return errors.Join(errs...)
	})
}

func TestAGangCanBeFollowedInMetricsAndLogs(t *testing.T) {
	w := idleBatchWorld(t)
	w.startController()
	port, scraper := w.freePort(), w.scraperToken()
	scheduler := w.run("scheduler", append(w.schedulerFlags(), "--kubeconfig="+cluster.Kubeconfig, "--bind-address=127.0.0.1", "--secure-port="+port, "-v=4")...)
	expect := func(series ...string) {
		for i := range series {
			series[i] = "super_scheduling_batch_" + series[i] + "\n"
		}
		w.expectAnswer(port, "/metrics", scraper, http.StatusOK, series...)
	}
	w.addNode("a", 1)
	w.plainPods("web", 1)
	w.expectBound("web:1")
	w.gang(kube.Volcano, "train", 2, w.priority(100, corev1.PreemptLowerPriority))
	expect(`waiting_groups{state="Rejected"} 1`, `queue_share_ratio{queue="default"} 0`, "group_wait_seconds_count 0")
	w.addNode("b", 1)
	w.expectBound("train:2")
	expect(`waiting_groups{state="Rejected"} 0`, `queue_share_ratio{queue="default"} 1`, "group_wait_seconds_count 1",
		`plan_duration_seconds_count{result="Fits"} 1`, `preempted_pods_total{reason="ForGang"} 1`)
	w.must(containsAll(scheduler.Output(), `to="Rejected" why="gang train cannot start: 0 of 2 pods fit`, "preempted for gang "+w.namespace+"/train", `from="Starting" to="Idle"`))
}
