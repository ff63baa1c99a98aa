package simulator

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

func anywhere(*corev1.Node) bool { return true }

func newChecker(t *testing.T, options Options) *Checker {
	t.Helper()
	claim := func(name, volume string, mode corev1.PersistentVolumeAccessMode) *corev1.PersistentVolumeClaim {
		return &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: pt.Namespace, Name: name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: volume, AccessModes: []corev1.PersistentVolumeAccessMode{mode}},
		}
	}
	client := fake.NewClientset(pt.ZonalVolume("in-b", "b"), claim("in-b", "in-b", corev1.ReadWriteOnce),
		pt.ZonalVolume("single", "a", "b"), claim("single", "single", corev1.ReadWriteOncePod))
	factory := informers.NewSharedInformerFactory(client, 0)
	checker, err := New(t.Context(), client, factory, options)
	if err != nil {
		t.Fatal(err)
	}
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	for _, action := range client.Actions() {
		if resource := action.GetResource().GroupResource().String(); !slices.Contains(Resources, resource) {
			t.Errorf("the checker reads %s, which Resources lacks", resource)
		}
	}
	return checker
}

func find(t *testing.T, checker *Checker, cluster *Cluster, pod *corev1.Pod) string {
	t.Helper()
	result, err := checker.Find(t.Context(), cluster, pod, anywhere)
	if err != nil {
		t.Fatal(err)
	}
	return result.String()
}

func TestAddedAndRemovedPodsCount(t *testing.T) {
	checker := newChecker(t, Options{})
	web := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	repel := func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelTopologyZone, LabelSelector: web}},
		}}
	}
	cpu := func(pod *corev1.Pod) {
		pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}}}
	}
	port := func(pod *corev1.Pod) {
		pod.Spec.Containers = []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 80}}}}
	}
	spread := func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, MinDomains: new(int32(2)), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: web},
		}
	}
	nothing := func(*corev1.Pod) {}
	for name, tc := range map[string]struct {
		added, asked func(*corev1.Pod)
		want         string
	}{
		"resources":                   {cpu, cpu, "Insufficient cpu"},
		"ports":                       {port, port, "free ports"},
		"the pod's own anti-affinity": {nothing, repel, "pod anti-affinity"},
		"the other's anti-affinity":   {repel, nothing, "existing pods anti-affinity"},
		"spread":                      {nothing, spread, "topology spread"},
		"a volume for one pod":        {claiming("single"), claiming("single"), "ReadWriteOncePod"},
	} {
		t.Run(name, func(t *testing.T) {
			node := pt.ReadyNode("n", "a", 10)
			node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("1")
			added, asked := pt.Pod("added", "n", nil), pt.Pod("asked", "", nil)
			tc.added(added)
			tc.asked(asked)
			empty := NewCluster([]*corev1.Node{node}, nil)
			taken := empty.With(added, "n")
			freed := taken.Without(added)
			if got := find(t, checker, taken, asked); !strings.HasPrefix(got, "0/1 nodes fit: 1 ") || !strings.Contains(got, tc.want) {
				t.Errorf("with the pod: got %q, want %q", got, tc.want)
			}
			for _, cluster := range []*Cluster{empty, freed} {
				if got := find(t, checker, cluster, asked); got != "fits on n" {
					t.Errorf("without the pod: got %q", got)
				}
			}
		})
	}
}

func claiming(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}}
	}
}

func TestNodesAndProfiles(t *testing.T) {
	defaults, err := latest.Default()
	if err != nil {
		t.Fatal(err)
	}
	lax := defaults.Profiles[0]
	lax.SchedulerName = "lax"
	lax.Plugins.Filter.Disabled = []config.Plugin{{Name: "TaintToleration"}}
	lax.Plugins.MultiPoint.Enabled = append(lax.Plugins.MultiPoint.Enabled, config.Plugin{Name: "NotOneOfOurs"})
	checker := newChecker(t, Options{Profiles: []config.KubeSchedulerProfile{lax}})

	tainted := pt.ReadyNode("1-tainted", "a", 1)
	tainted.Spec.Taints = []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoSchedule}}
	finished := pt.Pod("finished", "2-plain", nil)
	finished.Status.Phase = corev1.PodSucceeded
	cluster := NewCluster([]*corev1.Node{pt.ReadyNode("3-in-b", "b", 1), pt.ReadyNode("2-plain", "a", 1), tainted}, []*corev1.Pod{finished})
	for want, edit := range map[string]func(*corev1.Pod){
		"fits on 2-plain":   func(*corev1.Pod) {},
		"fits on 1-tainted": func(pod *corev1.Pod) { pod.Spec.SchedulerName = "lax" },
		"fits on 3-in-b":    claiming("in-b"),
		`0/3 nodes fit: 3 persistentvolumeclaim "missing" not found`: claiming("missing"),
		"0/3 nodes fit: 2 node(s) didn't match Pod's node affinity/selector, 1 node(s) had untolerated taint(s)": func(pod *corev1.Pod) {
			pod.Spec.NodeSelector = map[string]string{"no": "node"}
		},
	} {
		pod := pt.Pod("asked", "", nil)
		edit(pod)
		if got := find(t, checker, cluster, pod); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
