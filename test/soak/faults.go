package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/client-go/rest"

	"github.com/super-scheduling/super-scheduling/internal/app/command"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// drawFault returns a fault that is over when its function returns.
func (s *soak) drawFault() (string, func() error) {
	binary := binaries[s.random.IntN(len(binaries))]
	switch kind := s.random.IntN(100); {
	case kind < 30:
		return "kill the leading " + binary, func() error { return s.fleet.signalLeader(binary, syscall.SIGKILL, 0) }
	case kind < 60:
		return "freeze the leading " + binary, func() error {
			if binary == "descheduler" {
				s.judge.allowTwoLeaders(leaseDuration + 2*time.Second + slowProgressDeadline*time.Second)
			}
			return s.fleet.signalLeader(binary, syscall.SIGSTOP, leaseDuration+2*time.Second)
		}
	case kind < 66:
		return "crash the API server", func() error { return s.crash("kube-apiserver") }
	case kind < 72:
		return "crash etcd", func() error { return s.crash("etcd") }
	}
	return "delay and drop requests", func() error {
		s.network.unreliable.Store(true)
		s.network.server.CloseClientConnections()
		time.Sleep(4 * time.Second)
		s.network.unreliable.Store(false)
		return nil
	}
}

// crash takes a server down for a second, and then restarts kube-controller-manager, whose watch of pods could stay broken for a minute.
// A ReplicaSet waits to see each pod that it has created. It would wait for ever for one that collectOrphans deletes in that minute.
func (s *soak) crash(server string) error {
	if _, err := s.Crash(server, time.Second); err != nil {
		return err
	}
	ctx := context.Background()
	if err := kube.Eventually(ctx, recovery, func() error { return s.Core.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() }); err != nil {
		return err
	}
	manager, err := s.Crash("kube-controller-manager", 0)
	if err != nil {
		return err
	}
	// It would exit if the next fault took the API server away while it starts.
	return kube.Eventually(ctx, recovery, func() error {
		if !strings.Contains(manager.Output(), `"Starting controller" name="replicaset"`) {
			return errors.New("kube-controller-manager has not started its controllers")
		}
		return nil
	})
}

// network is a proxy between our binaries and the API server.
type network struct {
	server     *httptest.Server
	kubeconfig string
	unreliable atomic.Bool
}

func startNetwork(ctx context.Context, c *localcluster.Cluster, j *judge) (*network, error) {
	address, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	forward := httputil.NewSingleHostReverseProxy(address)
	forward.Transport, err = rest.TransportFor(c.Config)
	if err != nil {
		return nil, err
	}
	forward.ErrorLog = log.New(io.Discard, "", 0)
	forward.ModifyResponse = func(response *http.Response) error {
		pod, evicts := strings.CutSuffix(response.Request.URL.Path, "/eviction")
		if evicts && response.StatusCode == http.StatusCreated && strings.HasSuffix(response.Request.UserAgent(), command.ControllerName) {
			j.noteReplacement(path.Base(pod))
		}
		return nil
	}
	n := &network{kubeconfig: filepath.Join(c.Dir, "kubeconfig-unreliable")}
	n.server = httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodDelete && strings.Contains(request.URL.Path, "/pods") {
			j.accuse("a pod was deleted, past its budget: %s", request.URL.Path)
		}
		if n.unreliable.Load() {
			time.Sleep(rand.N(700 * time.Millisecond))
			switch rand.IntN(8) {
			case 0: // The request is lost.
				panic(http.ErrAbortHandler)
			case 1: // The answer is.
				if !request.URL.Query().Has("watch") {
					forward.ServeHTTP(httptest.NewRecorder(), request)
				}
				panic(http.ErrAbortHandler)
			}
		}
		forward.ServeHTTP(response, request)
	}))
	context.AfterFunc(ctx, n.server.CloseClientConnections)
	return n, os.WriteFile(n.kubeconfig, fmt.Appendf(nil, "clusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: {cluster: c}}]\ncurrent-context: c\n", n.server.URL), 0o600)
}
