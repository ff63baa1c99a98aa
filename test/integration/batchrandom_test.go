package integration

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/test/kube"
)

var (
	gangSeed  = flag.Uint64("gang-seed", 1, "The seed of TestRandomGangs.")
	gangSteps = flag.Int("gang-steps", 120, "Its number of changes.")
)

const randomCapability = 6

// randomGang is what a gang's owner knows. It replaces lost pods, and ends the gang once that is whole.
type randomGang struct {
	kind              kube.GroupKind
	queue             string
	size, chips, made int
}

// TestRandomGangs has gangs arrive, end and lose nodes, with the scheduler killed now and then. Every
// gang fits the cluster alone, so each must run in the end. The capability and the chips are checked after each change to a pod.
func TestRandomGangs(t *testing.T) {
	w, random := idleBatchWorld(t), rand.New(rand.NewPCG(*gangSeed, 0))
	t.Logf("-gang-seed=%d", *gangSeed)
	start := func() {
		const settings = "pluginConfig: &pluginConfig\n"
		w.scheduler = w.runAsShipped("scheduler", w.schedulerFlags(settings, settings+"  - {name: Gang, args: {scheduleTimeoutSeconds: 2}}\n")...)
	}
	w.startController()
	start()
	w.queue("capped", 1, cpus(randomCapability))
	w.queue("free", 2, nil)
	var nodes []string
	addNode := func() {
		nodes = append(nodes, w.addNode(fmt.Sprint("n", random.Uint32()), 4, listing(chipList("01234567"))).Name)
	}
	for range 3 {
		addNode()
	}
	result := w.judgeGangs()

	gangs, finished := map[string]*randomGang{}, 0
	// tend ends each whole gang that a function picks, and gives the others the pods that they lack.
	tend := func(ends func() bool) {
		have, bound := map[string]int{}, map[string]int{}
		for _, pod := range w.pods("") {
			switch app := pod.Labels["app"]; {
			case pod.Spec.NodeName != "" && !slices.Contains(nodes, pod.Spec.NodeName):
				w.must(client.IgnoreNotFound(cluster.Delete(t.Context(), &pod, client.GracePeriodSeconds(0))))
			case pod.Spec.NodeName != "":
				bound[app]++
				fallthrough
			default:
				have[app]++
			}
		}
		for _, name := range slices.Sorted(maps.Keys(gangs)) {
			g := gangs[name]
			if bound[name] == g.size && ends() {
				w.remove("app=" + name)
				w.delete(g.kind.PodGroup(w.namespace, name, 0))
				delete(gangs, name)
				finished++
				continue
			}
			for ; have[name] < g.size; have[name], g.made = have[name]+1, g.made+1 {
				w.create(g.kind.Join(w.batchPod(name, g.made, chips(g.chips), labelled("queue", g.queue), labelled("size", strconv.Itoa(g.size))), name))
			}
		}
	}
	for step := range *gangSteps {
		name, g := fmt.Sprint("gang", step), &randomGang{kind: kube.Volcano, size: 2 + random.IntN(5), chips: []int{0, 1, 2, 4}[random.IntN(4)]}
		switch change, pick := random.IntN(100), random.IntN(3); {
		case change < 35 && pick == 0:
			g.kind, gangs[name] = kube.Coscheduling, g
			w.create(g.kind.PodGroup(w.namespace, name, g.size))
		case change < 35:
			g.queue, gangs[name] = []string{"capped", "free"}[pick-1], g
			w.queued(g.queue, name, g.size, cpus(g.size*(step%2)))
		case change < 45:
			w.loseNode(nodes[pick])
			nodes = slices.Delete(nodes, pick, pick+1)
			addNode()
		case change < 48:
			w.scheduler.Kill()
			start()
		}
		turn := step
		tend(func() bool { turn++; return turn%3 == 0 })
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
	}
	for len(gangs) > 0 {
		before := finished
		w.eventually(func() error {
			tend(func() bool { return true })
			if finished == before {
				errs := []error{errors.New("no gang runs")}
				for _, pod := range w.pods("") {
					errs = append(errs, fmt.Errorf("%s, of queue %q: %s%s", pod.Name, pod.Labels["queue"], pod.Spec.NodeName, scheduled(&pod).Message))
				}
				return errors.Join(errs...)
			}
			return nil
		})
	}
	w.must(result())
	t.Logf("%d gangs ran", finished)
}

// judgeGangs checks each change to a pod, until the function that it returns is called.
//
// Binds are separate requests, so a gang is bound in part for a moment. But no member may be bound before the
// whole gang has capacity: when a gang's first pod is bound, all its others must exist and fit beside the gangs that are bound.
// A member that is deleted counts as existing for the pods that were there with it, since their binds may be on the way.
func (w *batchWorld) judgeGangs() func() error {
	watcher, err := cluster.Core.CoreV1().Pods(w.namespace).Watch(w.Context(), metav1.ListOptions{})
	w.must(err)
	result := make(chan error, 1)
	go func() {
		defer watcher.Stop()
		// mostFellows is the most pods that a pod's gang has had at once since that pod was created.
		pods, mostFellows := map[types.UID]corev1.Pod{}, map[types.UID]int{}
		for event := range watcher.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				break
			}
			if pod.Name == "last-0" {
				result <- nil
				return
			}
			binds := pod.Spec.NodeName != "" && pods[pod.UID].Spec.NodeName == ""
			pods[pod.UID] = *pod
			switch {
			case event.Type == watch.Deleted:
				delete(pods, pod.UID)
			case event.Type == watch.Added:
				fellows := slices.DeleteFunc(slices.Collect(maps.Values(pods)), func(other corev1.Pod) bool { return other.Labels["app"] != pod.Labels["app"] })
				for _, fellow := range fellows {
					mostFellows[fellow.UID] = max(mostFellows[fellow.UID], len(fellows))
				}
			case binds:
				if err := checkBind(pod, mostFellows[pod.UID], slices.Collect(maps.Values(pods))); err != nil {
					result <- err
					return
				}
			}
		}
		result <- errors.New("the watch ended early")
	}()
	return func() error {
		w.plainPods("last", 1)
		return <-result
	}
}

func checkBind(bound *corev1.Pod, fellows int, pods []corev1.Pod) error {
	const slots = 12
	size, _ := strconv.Atoi(bound.Labels["size"])
	var capped, others, fellowsBound int
	for _, pod := range pods {
		switch placed := pod.Spec.NodeName != ""; {
		case pod.Labels["app"] == bound.Labels["app"]:
			if placed {
				fellowsBound++
			}
		case placed && pod.Labels["queue"] == "capped":
			capped++
			fallthrough
		case placed:
			others++
		}
	}
	switch {
	case bound.Labels["queue"] == "capped" && (capped+fellowsBound > randomCapability || (fellowsBound == 1 && capped+size > randomCapability)):
		return fmt.Errorf("pod %s, of a gang of %d, was bound with %d others in its queue", bound.Name, size, capped)
	case fellowsBound == 1 && fellows < size:
		return fmt.Errorf("pod %s was bound when its gang had had only %d of %d pods", bound.Name, fellows, size)
	case fellowsBound == 1 && others+size > slots && onLiveNodes(pods):
		return fmt.Errorf("pod %s, of a gang of %d, was bound with %d of %d slots taken", bound.Name, size, others, slots)
	}
	return checkChips(pods)
}

// onLiveNodes is false while pods are left on a lost node, which take no slot.
func onLiveNodes(pods []corev1.Pod) bool {
	nodes := map[string]bool{"": true}
	for _, pod := range pods {
		nodes[pod.Spec.NodeName] = true
	}
	return len(nodes)-1 <= 3
}
