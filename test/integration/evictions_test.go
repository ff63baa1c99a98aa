package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const ourPlugin = "RemovePodsViolatingTopologySchedulingPolicy"

// save returns the path of a new file.
func (w *world) save(text string) string {
	w.Helper()
	path := filepath.Join(w.TempDir(), "policy.yaml")
	w.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// policyFlag returns the flag for a v1alpha2 policy with this body.
func (w *world) policyFlag(body string) string {
	w.Helper()
	return "--policy-config-file=" + w.save("apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"+body)
}

// ourProfile is the body of a policy that runs our plugin with these arguments.
func ourProfile(args string) string {
	return fmt.Sprintf("profiles: [{name: p, pluginConfig: [{name: %s, args: {%s}}], plugins: {balance: {enabled: [%[1]s]}}}]\n", ourPlugin, args)
}

// deschedule starts a descheduler under its shipped role, and returns when its caches are filled.
func (w *world) deschedule(args ...string) *localcluster.Process {
	w.Helper()
	process, err := cluster.RunAsShipped("descheduler", append(args, "--secure-port=0")...)
	w.must(err)
	w.own("descheduler", process)
	w.eventually(func() error { return containsAll(process.Output(), `"Descheduling"`) })
	return process
}

// descheduleOnce returns the moves and reasons that a single run prints.
func (w *world) descheduleOnce(args ...string) []string {
	w.Helper()
	process := w.run("descheduler", append([]string{"--secure-port=0", "--descheduling-interval=0", "--kubeconfig=" + cluster.Kubeconfig}, args...)...)
	if code, err := process.Wait(patience); err != nil || code != 0 {
		w.Fatalf("the descheduler ended with %d, %v", code, err)
	}
	return slices.DeleteFunc(strings.Split(process.Output(), "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "would evict") && !strings.HasPrefix(line, "Move")
	})
}

// evictions counts the pods of a world that the Eviction API has removed.
type evictions struct {
	*world
	*kube.Evictions
}

func (w *world) countEvictions() evictions {
	w.Helper()
	counted, err := cluster.WatchEvictions(w.Context(), w.namespace)
	w.must(err)
	return evictions{w, counted}
}

// are wants exactly these many evictions up to now.
func (e evictions) are(want int) {
	e.Helper()
	pods, err := e.UpToNow(e.Context())
	e.must(err)
	if len(pods) != want {
		e.Fatalf("%d pods were evicted, want %d: %v", len(pods), want, pods)
	}
}

// areNoneAndIdle is for a scenario that goes on to wake the descheduler. Counting creates a pod, which would start a pass by itself.
func (e evictions) areNoneAndIdle() {
	e.Helper()
	e.are(0)
	time.Sleep(2 * time.Second)
}

// reach waits for at least these many.
func (e evictions) reach(want int) {
	e.Helper()
	e.eventually(func() error {
		if pods := e.Seen(); len(pods) < want {
			return fmt.Errorf("%d pods were evicted, want %d", len(pods), want)
		}
		return nil
	})
}

// rest waits for a shape, and for the descheduler to have judged its last move.
func (w *world) rest(shape string) {
	w.Helper()
	w.expect(web, shape)
	pods := w.pods(web)
	w.eventually(func() error {
		if moves := w.policy("web").Status.Moves; len(moves) > 0 {
			return fmt.Errorf("the record of moves is %+v", moves)
		}
		return cluster.Satisfied(w.Context(), w.namespace, "web", len(pods))
	})
	w.must(w.hasShape(web, shape))
}

// reshape edits the policy web.
func (w *world) reshape(to pt.PolicyBuilder) {
	w.Helper()
	edit(w, "web", func(p *v1alpha1.TopologySchedulingPolicy) { p.Spec = to.Spec })
}

// misplace leaves a Deployment's pods in a shape, under the usual policy of 6/1/2.
func (w *world) misplace(shape string, edits ...templateEdit) {
	w.Helper()
	w.start(pt.Policy("web", shape), deployment("web", 9, edits...), shape)
	w.reshape(policy())
}

// atLeastReady is an invariant.
func atLeastReady(least int) func(podsByName) error {
	return func(pods podsByName) error {
		ready := 0
		for _, pod := range pods {
			if podutils.IsPodReady(pod) {
				ready++
			}
		}
		if ready < least {
			return fmt.Errorf("only %d pods are Ready, want at least %d", ready, least)
		}
		return nil
	}
}

func (w *world) patchStatus(object client.Object, patch string) {
	w.Helper()
	w.must(cluster.Status().Patch(w.Context(), object, client.RawPatch(types.StrategicMergePatchType, []byte(`{"status": `+patch+`}`))))
}

// setReady does to a zone's nodes what their kubelets and the node lifecycle controller would.
func (w *world) setReady(zone string, ready bool) {
	w.Helper()
	status, taints := corev1.ConditionTrue, []corev1.Taint(nil)
	if !ready {
		status, taints = corev1.ConditionUnknown, []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}
	}
	for i := range 2 {
		w.patchStatus(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.nodeName(zone, i)}},
			fmt.Sprintf(`{"conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}]}`, status, time.Now().Format(time.RFC3339)))
	}
	w.taint(zone, taints)
}

func (w *world) taint(zone string, taints []corev1.Taint) {
	w.Helper()
	for i := range 2 {
		edit(w, w.nodeName(zone, i), func(node *corev1.Node) { node.Spec.Taints = taints })
	}
}
