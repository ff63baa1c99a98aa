package peers

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/kube/podwatch"
)

// metricsAPI stands in for metrics-server, since no pod really runs. It shares a load out among the Ready pods, as a Service would. The others are idle.
type metricsAPI struct {
	client *kube.Client
	// milliCPUs is what all the pods use together.
	milliCPUs atomic.Int64
}

// serveMetrics registers a metricsAPI with the API server.
func (w *world) serveMetrics() *metricsAPI {
	w.Helper()
	api := &metricsAPI{client: w.cluster.Client}
	version := metricsv1beta1.SchemeGroupVersion.String()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /apis/"+version+"/namespaces/"+namespace+"/pods", api.servePods)
	mux.HandleFunc("GET /apis/"+version, func(response http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(response).Encode(metav1.APIResourceList{GroupVersion: version, APIResources: []metav1.APIResource{
			{Name: "pods", Kind: "PodMetrics", Namespaced: true, Verbs: []string{"list"}},
		}})
	})
	server := httptest.NewTLSServer(mux)
	w.Cleanup(server.Close)

	address := server.Listener.Addr().(*net.TCPAddr)
	w.must(w.cluster.Create(w.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "metrics"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: address.IP.String()},
	}))
	registration := w.readPeerObject("apiservice.yaml")
	w.must(unstructured.SetNestedField(registration.object.Object, int64(address.Port), "spec", "service", "port"))
	registration.create().expect(`{.status.conditions[?(@.type=="Available")].status}`, "True")
	return api
}

func (m *metricsAPI) servePods(response http.ResponseWriter, request *http.Request) {
	pods, err := m.client.Pods(request.Context(), namespace, request.URL.Query().Get("labelSelector"))
	if err != nil {
		http.Error(response, err.Error(), http.StatusInternalServerError)
		return
	}
	ready := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !podwatch.IsReady(&pod) })
	list, total := metricsv1beta1.PodMetricsList{}, m.milliCPUs.Load()
	for _, pod := range pods {
		var share int64
		if podwatch.IsReady(&pod) {
			share = total / int64(len(ready))
		}
		usage := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(share, resource.DecimalSI)}
		list.Items = append(list.Items, metricsv1beta1.PodMetrics{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name}, Timestamp: metav1.Now(),
			Containers: []metricsv1beta1.ContainerMetrics{{Name: "main", Usage: usage}},
		})
	}
	response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(response).Encode(list) // The autoscaler asks again.
}
