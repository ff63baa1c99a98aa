package main

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	restwatch "k8s.io/client-go/rest/watch"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const clusterPolicies = "clustertopologyschedulingpolicies"

// fleetServer stands in for the API server and the scheduler of a cluster with one cluster policy. It serves one process.
// Pods and ReplicaSets are sent as protobuf, as a real one sends them: decoding JSON would hide the controller's own work.
type fleetServer struct {
	*httptest.Server
	fleet *fleet
	// podsListed is closed when the controller first asks for all pods.
	podsListed chan struct{}
	// events has the changes that each resource's one watch has yet to send.
	events map[string]chan watch.Event

	// mu guards the rest.
	mu      sync.Mutex
	version int
	policy  *v1alpha1.ClusterTopologySchedulingPolicy
	gated   map[string]*corev1.Pod // by name
	bound   int
}

func newFleetServer(f *fleet) *fleetServer {
	s := &fleetServer{fleet: f, podsListed: make(chan struct{}), events: map[string]chan watch.Event{}, version: 1, policy: f.policy, gated: map[string]*corev1.Pod{}}
	// The controller takes no list of Schedulers without its kind.
	schedulers := &v1alpha1.SchedulerList{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "SchedulerList"}}
	rest, mux := listHandler(map[string]runtime.Object{"nodes": f.nodes, "namespaces": f.namespaces, "schedulers": schedulers}), http.NewServeMux()
	mux.Handle("/", rest)
	listed := sync.OnceFunc(func() { close(s.podsListed) })
	serve := func(prefix, resource, mediaType string, list func() []byte) {
		s.events[resource] = make(chan watch.Event, 1<<16)
		mux.HandleFunc("GET "+prefix+"/"+resource, func(response http.ResponseWriter, request *http.Request) {
			switch query := request.URL.Query(); {
			case query.Has("labelSelector"): // Only released pods are selected by label, and there are none.
				rest(response, request)
			case query.Has("sendInitialEvents") && resource == "pods":
				listed()
				stream(response, request, mediaType, s.initialPods, s.events[resource])
			case query.Has("sendInitialEvents"):
				rest(response, request)
			case query.Has("watch"):
				stream(response, request, mediaType, func(func(watch.Event) bool) {}, s.events[resource])
			default:
				respond(response, mediaType, list())
			}
		})
	}
	replicaSets := asProtobuf(f.replicaSets)
	serve("/api/v1", "pods", runtime.ContentTypeProtobuf, func() []byte { return asProtobuf(f.pods) })
	serve("/apis/apps/v1", "replicasets", runtime.ContentTypeProtobuf, func() []byte { return replicaSets })
	ours := "/apis/" + v1alpha1.SchemeGroupVersion.String()
	serve(ours, clusterPolicies, runtime.ContentTypeJSON, func() []byte {
		return must(json.Marshal(v1alpha1.ClusterTopologySchedulingPolicyList{Items: []v1alpha1.ClusterTopologySchedulingPolicy{*s.storedPolicy()}}))
	})
	mux.HandleFunc("PUT "+ours+"/"+clusterPolicies+"/{name}/status", s.updateStatus)
	mux.HandleFunc("PATCH /api/v1/namespaces/{namespace}/pods/{name}", s.patchPod)
	// With TLS comes HTTP/2, so that parallel writes share one connection.
	s.Server = httptest.NewUnstartedServer(mux)
	s.EnableHTTP2 = true
	s.StartTLS()
	return s
}

// writeKubeconfig returns the path of a new file in a directory.
func (s *fleetServer) writeKubeconfig(dir string) string {
	path, authority := filepath.Join(dir, "stand-in"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	check(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"stand-in": {Server: s.URL, CertificateAuthorityData: authority}},
		Contexts:       map[string]*clientcmdapi.Context{"stand-in": {Cluster: "stand-in"}},
		CurrentContext: "stand-in",
	}, path))
	return path
}

var protobuf, _ = runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)

var builtInEncoder = scheme.Codecs.WithoutConversion().EncoderForVersion(protobuf.Serializer, schema.GroupVersions{corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion})

func asProtobuf(object runtime.Object) []byte {
	return must(runtime.Encode(builtInEncoder, object.DeepCopyObject())) // Encoding sets the kind for a moment.
}

func respond(response http.ResponseWriter, mediaType string, body []byte) {
	response.Header().Set("Content-Type", mediaType)
	_, _ = response.Write(body)
}

// initialPods are the events with which the API server streams a list, so that a client never holds all of it at once.
func (s *fleetServer) initialPods(yield func(watch.Event) bool) {
	for i := range s.fleet.pods.Items {
		if !yield(watch.Event{Type: watch.Added, Object: s.fleet.pods.Items[i].DeepCopy()}) {
			return
		}
	}
	yield(watch.Event{Type: watch.Bookmark, Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: "1", Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
	}}})
}

// stream answers a watch.
func stream(response http.ResponseWriter, request *http.Request, mediaType string, initial iter.Seq[watch.Event], events <-chan watch.Event) {
	response.Header().Set("Content-Type", mediaType)
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	var objects runtime.Encoder = info.Serializer
	if mediaType == runtime.ContentTypeProtobuf {
		objects = builtInEncoder
	}
	encoder := restwatch.NewEncoder(streaming.NewEncoder(info.StreamSerializer.NewFrameWriter(response), info.StreamSerializer), objects)
	for event := range initial {
		_ = encoder.Encode(&event)
	}
	for {
		if len(events) == 0 {
			response.(http.Flusher).Flush()
		}
		select {
		case event := <-events:
			_ = encoder.Encode(&event) // The controller may have been stopped.
		case <-request.Context().Done():
			return
		}
	}
}

// publish gives an object the next resource version, and sends a copy to the watch. The caller must hold s.mu.
func (s *fleetServer) publish(resource string, change watch.EventType, object client.Object) {
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	s.events[resource] <- watch.Event{Type: change, Object: object.DeepCopyObject()}
}

func (s *fleetServer) storedPolicy() *v1alpha1.ClusterTopologySchedulingPolicy {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.policy
}

func (s *fleetServer) updateStatus(response http.ResponseWriter, request *http.Request) {
	var sent v1alpha1.ClusterTopologySchedulingPolicy
	if json.NewDecoder(request.Body).Decode(&sent) != nil {
		return // The controller has been stopped.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.policy = s.policy.DeepCopy()
	s.policy.Status = sent.Status
	s.publish(clusterPolicies, watch.Modified, s.policy)
	respond(response, runtime.ContentTypeJSON, must(json.Marshal(s.policy)))
}

func (s *fleetServer) updatePod(pod *corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.publish("pods", watch.Modified, pod)
}

// create adds a ReplicaSet with all its pods, which are gated.
func (s *fleetServer) create(a app) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.publish("replicasets", watch.Added, a.rs)
	for i := range *a.rs.Spec.Replicas {
		pod := a.pod(fmt.Sprint(a.rs.Name, "-", i), "").DeepCopy()
		pod.CreationTimestamp, pod.Labels[v1alpha1.WaitingForLabel] = metav1.Now(), string(v1alpha1.WaitingForController)
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
		s.gated[pod.Name] = pod
		s.publish("pods", watch.Added, pod)
	}
}

// patchPod stores an assignment, and then starts the pod in its zone. The controller should have nothing else to write to a pod.
func (s *fleetServer) patchPod(response http.ResponseWriter, request *http.Request) {
	patch, name := must(io.ReadAll(request.Body)), request.PathValue("name")
	s.mu.Lock()
	defer s.mu.Unlock()
	pod := &corev1.Pod{}
	if s.gated[name] != nil {
		check(json.Unmarshal(must(jsonpatch.MergePatch(must(json.Marshal(s.gated[name])), patch)), pod))
	}
	if !placement.IsAssigned(pod) {
		go check(fmt.Errorf("a write to pod %s is no assignment: %s", name, patch)) // The HTTP server would recover from its own goroutine's panic.
		return
	}
	delete(s.gated, name)
	s.publish("pods", watch.Modified, pod)
	respond(response, runtime.ContentTypeProtobuf, asProtobuf(pod))
	s.bound++
	s.publish("pods", watch.Modified, running(pod, s.fleet.nodeIn(int(placement.AssignmentOf(pod).Domain[0]-'a'), s.bound)))
}
