package loadwatcher

import (
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/super-scheduling/super-scheduling/pkg/loadwatcher/sample"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
)

// Prometheus itself checks no bearer token, so this stands in for a proxy that does. The e2e suites ask a real one.
func TestPrometheusBehindTLSAndAToken(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		switch {
		case strings.HasPrefix(request.URL.Path, "/moved"):
			http.Redirect(response, request, "/api/v1/query", http.StatusTemporaryRedirect)
		case request.Header.Get("Authorization") == "Bearer open-sesame":
			_, _ = io.WriteString(response, `{"status": "success", "data": {"resultType": "vector", "result": [{"metric": {"instance": "a"}, "value": [0, "7"]}]}}`)
		case request.Header.Get("Authorization") == "":
			response.WriteHeader(http.StatusUnauthorized)
		default:
			t.Errorf("an unknown token was sent")
		}
	}))
	defer server.Close()
	ca, token := filepath.Join(t.TempDir(), "ca"), filepath.Join(t.TempDir(), "token")
	if err := errors.Join(os.WriteFile(token, []byte("open-sesame\r\n"), 0o600),
		os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600)); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		config PrometheusConfig
		want   string
	}{
		"both are configured":   {PrometheusConfig{URL: server.URL, CAFile: ca, TokenFile: token}, ""},
		"no token":              {PrometheusConfig{URL: server.URL, CAFile: ca}, "401"},
		"an unknown authority":  {PrometheusConfig{URL: server.URL, TokenFile: token}, "certificate"},
		"a missing token file":  {PrometheusConfig{URL: server.URL, CAFile: ca, TokenFile: token + ".gone"}, "token.gone"},
		"a redirect is refused": {PrometheusConfig{URL: server.URL + "/moved", CAFile: ca, TokenFile: token}, "307"},
	} {
		t.Run(name, func(t *testing.T) {
			var samples map[string]Sample
			source, err := NewPrometheus(tc.config, []sample.Signal{sample.CPU}, clock.RealClock{})
			if err == nil {
				samples, err = source.Samples(t.Context(), []*corev1.Node{pt.Node("a")})
			}
			if tc.want == "" && samples["a"].Values[sample.CPU] != 7 || tc.want != "" && (err == nil || !strings.Contains(err.Error(), tc.want)) {
				t.Errorf("got %v, %v", samples, err)
			}
		})
	}
}

func TestAnAddressThatNodesShareBelongsToNone(t *testing.T) {
	node := func(name string, addresses ...string) *corev1.Node {
		node := pt.Node(name)
		for _, address := range addresses {
			node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Address: address})
		}
		return node
	}
	nodeAt := byAddress([]*corev1.Node{node("a", "10.0.0.1", "nat", "b"), node("b", "fd00::2", "nat"), node("c", "nat")})
	for address, want := range map[string]string{"a": "a", "b": "b", "10.0.0.1": "a", "fd00::2": "b", "nat": "", "": ""} {
		if nodeAt[address] != want {
			t.Errorf("%q belongs to %q, want %q", address, nodeAt[address], want)
		}
	}
}
