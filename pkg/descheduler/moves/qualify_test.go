package moves

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/surge"
	"github.com/super-scheduling/super-scheduling/pkg/descheduler/eviction"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// newEnvironment returns an environment whose caches have some objects.
func newEnvironment(t *testing.T, objects ...runtime.Object) *Environment {
	t.Helper()
	client := fake.NewClientset(objects...)
	factory := informers.NewSharedInformerFactory(client, 0)
	released, err := NewReleasedPods(client, factory.Core().V1().Pods().Informer())
	if err != nil {
		t.Fatal(err)
	}
	env := &Environment{
		Clock: clocktesting.NewFakeClock(now), Pods: factory.Core().V1().Pods().Lister(), Released: released, Surge: NewSurgeSources(factory),
		Evictions: eviction.NewClient(client, nil, nil),
	}
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	return env
}

// deployed is a settled Deployment of four pods, which have been Ready for long.
type deployed struct {
	deployment *appsv1.Deployment
	replicaSet *appsv1.ReplicaSet
	pods       []*corev1.Pod
	others     []runtime.Object
	record     v1alpha1.WorkloadMoves
}

func newDeployed() *deployed {
	rs := pt.Revision("web", 1, 4)
	rs.Spec.Replicas = new(int32(4))
	d := &deployed{replicaSet: rs, pods: pt.Ready(pt.Pods(rs, "4")...), deployment: &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: rs.Namespace, Name: "web", UID: rs.OwnerReferences[0].UID, Annotations: map[string]string{placement.RevisionAnnotation: "1"}},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(4)), ProgressDeadlineSeconds: new(int32(600)), Strategy: appsv1.DeploymentStrategy{
			Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("30%"))},
		}},
	}}
	for _, pod := range d.pods {
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "5d8f"
		pod.CreationTimestamp, pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(now.Add(-time.Hour)), metav1.NewTime(now.Add(-time.Hour))
	}
	return d
}

func (d *deployed) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: d.deployment.Namespace, Name: name}
}

func (d *deployed) environment(t *testing.T) *Environment {
	t.Helper()
	objects := append(slices.Clone(d.others), d.deployment, d.replicaSet)
	for _, pod := range d.pods {
		objects = append(objects, pod)
	}
	return newEnvironment(t, objects...)
}

func (d *deployed) workload() *Workload {
	return WorkloadOf(slices.DeleteFunc(slices.Clone(d.pods), placement.IsReleased), pt.ReplicaSets{d.replicaSet})
}

func TestNoMoveStartsInThePassInWhichAPodIsGivenBack(t *testing.T) {
	d := newDeployed()
	restored := d.pods[1]
	d.pods[1] = surge.Release{Hash: "5d8f", ReplicaSet: surge.Object{Name: "web-1", UID: d.replicaSet.UID}, Deployment: surge.Object{Name: "web"}}.Applied(restored)
	replacement := restored.DeepCopy()
	replacement.Name, replacement.UID = "new", "new"
	d.pods = append(d.pods, replacement)
	env := d.environment(t)
	checker := env.Checker(defaults(), filters{})

	env.Released.CatchUp()
	counted := d.workload()
	if err := env.Released.pods.Update(restored); err != nil {
		t.Fatal(err)
	}
	if _, blocked := checker.Check(d.pods[0], counted, d.record); blocked == nil || blocked.RetryIn == 0 {
		t.Errorf("with counts that lack the pod: got %+v, want a retry", blocked)
	}
	env.Released.CatchUp()
	if _, blocked := checker.Check(d.pods[0], counted, d.record); blocked != nil {
		t.Errorf("in the next pass: got %+v", blocked)
	}
}

func TestWhichPodsQualifyForASurge(t *testing.T) {
	byHash := &metav1.LabelSelector{MatchLabels: map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "5d8f"}}
	volume := func(readOnly bool, modes ...corev1.PersistentVolumeAccessMode) func(*deployed) {
		return func(d *deployed) {
			d.others = append(d.others, &corev1.PersistentVolumeClaim{ObjectMeta: d.meta("data"), Spec: corev1.PersistentVolumeClaimSpec{AccessModes: modes}})
			d.pods[0].Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data", ReadOnly: readOnly},
			}}}
		}
	}
	budget := func(name string, spec policyv1.PodDisruptionBudgetSpec, healthy, desired int32) func(*deployed) {
		return func(d *deployed) {
			spec.Selector = cmp.Or(spec.Selector, &metav1.LabelSelector{})
			d.others = append(d.others, &policyv1.PodDisruptionBudget{ObjectMeta: d.meta(name), Spec: spec,
				Status: policyv1.PodDisruptionBudgetStatus{CurrentHealthy: healthy, DesiredHealthy: desired}})
		}
	}
	atLeast := func(pods string) policyv1.PodDisruptionBudgetSpec {
		return policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.Parse(pods))}
	}
	podQuota := func(hard, used string, scopes ...corev1.ResourceQuotaScope) func(*deployed) {
		return func(d *deployed) {
			limit := corev1.ResourceList{corev1.ResourcePods: resource.MustParse(hard)}
			d.others = append(d.others, &corev1.ResourceQuota{ObjectMeta: d.meta("team"), Spec: corev1.ResourceQuotaSpec{Hard: limit, Scopes: scopes},
				Status: corev1.ResourceQuotaStatus{Hard: limit, Used: corev1.ResourceList{corev1.ResourcePods: resource.MustParse(used)}}})
		}
	}
	peer := func(namespaces *metav1.LabelSelector) func(*deployed) {
		return func(d *deployed) {
			d.others = append(d.others, &networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "in"}, Spec: networkingv1.NetworkPolicySpec{
				Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{PodSelector: byHash, NamespaceSelector: namespaces}}}},
			}})
		}
	}
	service := func(hash string) func(*deployed) {
		return func(d *deployed) {
			d.others = append(d.others, &corev1.Service{ObjectMeta: d.meta("canary"), Spec: corev1.ServiceSpec{Selector: map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash}}})
		}
	}
	surging := func(moves int) func(*deployed) {
		return func(d *deployed) {
			d.record.InFlight = slices.Repeat([]v1alpha1.Move{{Strategy: v1alpha1.MoveBySurge}}, moves)
		}
	}
	both := func(a, b func(*deployed)) func(*deployed) { return func(d *deployed) { a(d); b(d) } }
	broken := func(d *deployed) { d.pods[1].Status.Conditions[0].Status = corev1.ConditionFalse }

	for name, tc := range map[string]struct {
		edit func(*deployed)
		want string
	}{
		"a settled Deployment":  {func(*deployed) {}, "surge"},
		"a pod that is unready": {func(d *deployed) { d.pods[0].Status.Conditions = nil }, "evict: the pod is not Ready"},
		"a Rollout":             {func(d *deployed) { d.replicaSet.OwnerReferences[0].Kind = "Rollout" }, "evict: ReplicaSet/web-1 does not belong"},
		"Recreate":              {func(d *deployed) { d.deployment.Spec.Strategy = appsv1.DeploymentStrategy{Type: "Recreate"} }, "evict: Deployment web has the strategy Recreate"},
		"no maxSurge":           {func(d *deployed) { *d.deployment.Spec.Strategy.RollingUpdate.MaxSurge = intstr.FromInt32(0) }, "evict: Deployment web has a maxSurge of 0"},
		"an unobserved edit":    {func(d *deployed) { d.deployment.Generation++ }, "wait: ReplicaSet/web-1 is rolling out"},
		"an unseen Deployment":  {func(d *deployed) { d.deployment.Name = "other" }, "wait: the Deployment of"},

		"ReadWriteOnce":             {volume(false, corev1.ReadWriteOnce), "evict: the volume data takes a single writer"},
		"ReadWriteOncePod":          {volume(true, corev1.ReadWriteOncePod), "evict: the volume data"},
		"ReadWriteMany":             {volume(false, corev1.ReadWriteMany), "surge"},
		"written, if many may read": {volume(false, corev1.ReadWriteOnce, corev1.ReadOnlyMany), "evict: the volume data"},
		"read, if many may read":    {volume(true, corev1.ReadWriteOnce, corev1.ReadOnlyMany), "surge"},

		"a Service on the hash":            {service("5d8f"), "evict: Service canary selects on pod-template-hash"},
		"a Service on another hash":        {service("77aa"), "surge"},
		"a budget on the hash":             {budget("one", policyv1.PodDisruptionBudgetSpec{Selector: byHash}, 4, 3), "evict: PodDisruptionBudget one selects"},
		"a peer in every namespace":        {peer(&metav1.LabelSelector{}), "evict: NetworkPolicy db/in selects"},
		"a peer in its own namespace only": {peer(nil), "surge"},

		"a budget that is used up":   {budget("one", atLeast("4"), 4, 4), "surge"},
		"a budget of 100 pods":       {budget("one", atLeast("100"), 100, 100), "surge"},
		"a budget of 100%":           {budget("one", atLeast("100%"), 4, 4), "blocked: the disruption budget one never allows"},
		"a budget of 0% unavailable": {budget("one", policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.Parse("0%"))}, 4, 4), "blocked: the disruption budget one never allows"},
		"a budget that is not met":   {budget("one", atLeast("5"), 4, 5), "blocked: the disruption budget one needs 5"},
		"two budgets":                {both(budget("one", atLeast("1"), 4, 1), budget("two", atLeast("1"), 4, 1)), "blocked: the disruption budgets one and two"},

		"a quota with one pod left":        {podQuota("5", "4"), "surge"},
		"a full quota":                     {podQuota("4", "4"), "evict: ResourceQuota team allows no further pod (pods)"},
		"a full quota of other pods":       {podQuota("4", "4", corev1.ResourceQuotaScopeTerminating), "surge"},
		"a quota that will have a pod":     {podQuota("5", "5"), "wait: ResourceQuota team allows no further pod until"},
		"a quota that the last surge took": {both(podQuota("5", "4"), surging(1)), "quiet"},

		"below maxSurge":        {surging(1), "surge"},
		"at maxSurge":           {surging(2), "quiet: as many pods are released"},
		"an eviction in flight": {func(d *deployed) { d.record.InFlight = []v1alpha1.Move{{}} }, "quiet: moves by the other strategy"},
		"another plugin's surge": {func(d *deployed) {
			d.pods[1] = surge.Release{Hash: "5d8f", ReplicaSet: surge.Object{Name: "web-1", UID: d.replicaSet.UID}, Deployment: surge.Object{Name: "web"}}.Applied(d.pods[1])
		}, "wait: a pod of ReplicaSet/web-1 is already moving"},

		"a sibling that is broken":   {broken, "surge"},
		"a sibling that is starting": {both(broken, func(d *deployed) { d.pods[1].CreationTimestamp.Time = now }), "wait: ReplicaSet/web-1 has pods that are not available"},
		"a sibling that is missing":  {func(d *deployed) { d.pods = d.pods[:3] }, "wait: ReplicaSet/web-1 has pods that are not available"},
		"a sibling within minReadySeconds": {func(d *deployed) {
			d.replicaSet.Spec.MinReadySeconds, d.pods[1].Status.Conditions[0].LastTransitionTime.Time = 5, now
		}, "wait: ReplicaSet/web-1 has pods that are not available"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDeployed()
			tc.edit(d)
			got := "surge"
			switch permit, blocked := d.environment(t).Checker(defaults(), filters{}).Check(d.pods[0], d.workload(), d.record); {
			case blocked != nil && blocked.Quiet:
				got = "quiet: " + blocked.Text
			case blocked != nil && blocked.Temporary:
				got = "wait: " + blocked.Text
			case blocked != nil:
				got = "blocked: " + blocked.Text
			case permit.Release == nil:
				got = "evict: " + permit.NoSurge.Text
			}
			if !strings.HasPrefix(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
