package integration

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// proxy returns a kubeconfig whose requests go to handle, which may pass them on.
func (w *world) proxy(handle func(response http.ResponseWriter, request *http.Request, apiServer http.Handler)) string {
	w.Helper()
	apiServer, err := url.Parse(cluster.Config.Host)
	w.must(err)
	forward := httputil.NewSingleHostReverseProxy(apiServer)
	forward.ErrorHandler = func(response http.ResponseWriter, _ *http.Request, err error) {
		http.Error(response, err.Error(), http.StatusBadGateway)
	}
	forward.Transport, err = rest.TransportFor(cluster.Config)
	w.must(err)
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		handle(response, request, forward)
	}))
	w.Cleanup(server.Close)
	path := filepath.Join(w.TempDir(), "kubeconfig")
	w.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: server.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	}, path))
	return path
}

// laggingWriter delays the events of a watch that add an object.
type laggingWriter struct{ http.ResponseWriter }

func (w laggingWriter) Write(data []byte) (int, error) {
	if strings.Contains(string(data), `"type":"ADDED"`) {
		time.Sleep(700 * time.Millisecond)
	}
	return w.ResponseWriter.Write(data)
}

func (w laggingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// stalledWriter holds back a watch's events while a lock is held.
type stalledWriter struct {
	http.ResponseWriter
	lock *sync.RWMutex
}

func (w stalledWriter) Write(data []byte) (int, error) {
	w.lock.RLock()
	defer w.lock.RUnlock()
	return w.ResponseWriter.Write(data)
}

func (w stalledWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// delayedWriter delays every event of a watch.
type delayedWriter struct {
	http.ResponseWriter
	delay time.Duration
}

func (w delayedWriter) Write(data []byte) (int, error) {
	time.Sleep(w.delay)
	return w.ResponseWriter.Write(data)
}

func (w delayedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
