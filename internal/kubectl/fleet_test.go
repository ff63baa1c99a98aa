package kubectl

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	ourscheme "github.com/super-scheduling/super-scheduling/pkg/generated/clientset/versioned/scheme"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// serve returns the address of an API server that has only some lists, by resource.
func serve(t *testing.T, lists map[string]runtime.Object) string {
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		list := lists[path.Base(request.URL.Path)]
		if list == nil {
			http.NotFound(response, request)
			return
		}
		response.Header().Set("Content-Type", "application/json")
		// Such a request only asks whether the list may be read, and the plugin does not wait long for it.
		if request.URL.Query().Get("limit") == "1" {
			list = &metav1.List{}
		}
		_ = json.NewEncoder(response).Encode(list)
	}))
	for _, list := range lists {
		kinds, _, err := scheme.Scheme.ObjectKinds(list)
		if err != nil {
			kinds, _, _ = ourscheme.Scheme.ObjectKinds(list)
		}
		list.GetObjectKind().SetGroupVersionKind(kinds[0])
	}
	t.Cleanup(server.Close)
	return server.URL
}

func TestReportsStayShortWithFiveThousandWorkloads(t *testing.T) {
	nodes, replicaSets, pods := &corev1.NodeList{}, &appsv1.ReplicaSetList{}, &corev1.PodList{}
	for i := range 300 {
		nodes.Items = append(nodes.Items, *pt.ReadyNode(fmt.Sprint("node-", i), pt.Zone(i/100), 110))
	}
	// Each workload is a ReplicaSet that has both its pods in zone a.
	for i := range 5000 {
		rs := pt.Revision(fmt.Sprint("app", i), 1, 2)
		rs.Spec.Replicas, rs.OwnerReferences = new(int32(2)), nil
		replicaSets.Items = append(replicaSets.Items, *rs)
		for _, pod := range pt.Ready(pt.Pods(rs, "2")...) {
			pod.Spec.NodeName, pod.Spec.SchedulerName = fmt.Sprint("node-", i%100), "super-scheduler"
			pods.Items = append(pods.Items, *pod)
		}
	}
	address := serve(t, map[string]runtime.Object{
		"nodes": nodes, "replicasets": replicaSets, "pods": pods, "configmaps": &corev1.ConfigMapList{},
		v1alpha1.PolicyResource.Resource: &v1alpha1.TopologySchedulingPolicyList{},
		"namespaces":                     &corev1.NamespaceList{Items: []corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: pt.Namespace, Labels: map[string]string{"tier": "prod"}}}}},
		v1alpha1.ClusterPolicyResource.Resource: &v1alpha1.ClusterTopologySchedulingPolicyList{
			Items: []v1alpha1.ClusterTopologySchedulingPolicy{*pt.Policy("even", "1/1/1").ForCluster("tier", "prod")},
		},
	})
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	const even = "{apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: ClusterTopologySchedulingPolicy, metadata: {name: even}, spec: {namespaceSelector: {}, topologyKey: " + zone + "}}"
	for command, want := range map[string]string{
		"status even --cluster":             "and 4992 more out of shape",
		"plan -f -":                         "5000 of 5000 workloads would change",
		"evacuate " + zone + "=a --dry-run": "moves 10000 pods",
	} {
		streams, in, out, errOut := genericiooptions.NewTestIOStreams()
		in.WriteString("---\n" + even)
		Run(t.Context(), append(strings.Fields(command), "--kubeconfig="+kubeconfig, "--server="+address), streams)
		if got := out.String(); !strings.Contains(got, want) || strings.Count(got, "\n") > 100 {
			t.Errorf("%s: got %.5000s%s", command, got, errOut)
		}
	}
}
