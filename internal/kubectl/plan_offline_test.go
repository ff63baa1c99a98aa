package kubectl

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/super-scheduling/super-scheduling/internal/kubectl/manifest"
)

const (
	policyYAML = `apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: TopologySchedulingPolicy
metadata: {name: web}
spec:
  topologyKey: zone
  deployPlacement:
  - {name: a, replicas: 2, maxReplicas: 2}
  - {name: b, replicas: 1, maxReplicas: 1}
`
	policyJSON = `{"apiVersion": "scheduling.sigs.k8s.io/v1alpha1", "kind": "TopologySchedulingPolicy", "metadata": {"name": "web"}, "spec": {"topologyKey": "zone",
	"deployPlacement": [{"name": "a", "replicas": 2, "maxReplicas": 2}, {"name": "b", "replicas": 1, "maxReplicas": 1}]}}`
	otherJSON = `{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "web"}}`
	shapes    = `web
    PODS  ADDS TO  a / b
       1  a        1 / 0
       2  b        1 / 1
       3  a        2 / 1
       4  no slot  2 / 1
`
)

// offline returns both streams, as only one has anything.
func offline(t *testing.T, stdin string, args ...string) (int, string) {
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	code := Run(t.Context(), append([]string{"plan", "--offline", "--replicas=4", "--kubeconfig=no-such-file"}, args...), streams)
	return code, out.String() + errOut.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	several := "# A comment.\n---\n" + otherJSON + "\n---\n" + policyYAML + "--- # The end.\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(several)
	for name, text := range map[string]string{
		"YAML": policyYAML, "JSON": policyJSON, "a stream of JSON": otherJSON + "\n" + policyJSON,
		"a List":            `{"apiVersion": "v1", "kind": "List", "items": [` + otherJSON + "," + policyJSON + "]}",
		"several documents": several, "CRLF and a mark": "\ufeff" + strings.ReplaceAll(several, "\n", "\r\n"),
		"CR": strings.ReplaceAll(several, "\n", "\r"), "UTF-16": utf16, "with a status": policyYAML + "status: {pending: 1}\n",
	} {
		file := filepath.Join(t.TempDir(), "policy.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(file))))
		for _, from := range []string{"-", file, filepath.Dir(file), server.URL + "/policy.yaml"} {
			if code, got := offline(t, text, "-f", from); code != 0 || got != shapes {
				t.Errorf("%s from %s: got %d:\n%s", name, from, code, got)
			}
		}
		server.Close()
	}
}

func TestDirectoriesAndURLs(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "inner", "policy.yml")
	if os.Mkdir(filepath.Dir(file), 0o700) != nil || os.WriteFile(file, []byte(policyYAML), 0o600) != nil || os.WriteFile(file+".bak", []byte("{"), 0o600) != nil {
		t.Fatal("cannot write the files")
	}
	link, broken := filepath.Join(t.TempDir(), "link"), filepath.Join(t.TempDir(), "broken.json")
	if os.Symlink(filepath.Dir(file), link) != nil || os.WriteFile(broken, []byte("{"), 0o600) != nil {
		t.Fatal("cannot write the files")
	}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/" {
			response.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(response, policyYAML)
	}))
	defer server.Close()
	for args, want := range map[string]string{
		file: shapes, filepath.Dir(file): shapes, dir + " -R": shapes, server.URL: shapes, link: shapes,
		filepath.Dir(broken): "error: " + broken + ": ",
		dir:                  "error: there is no TopologySchedulingPolicy", server.URL + "/gone": "404", file + "x": "policy.ymlx: no such file",
	} {
		if _, got := offline(t, "", append([]string{"-f"}, strings.Fields(args)...)...); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", args, got)
		}
	}
}

func TestBadFiles(t *testing.T) {
	with := func(before, after string) string { return strings.Replace(policyYAML, before, after, 1) }
	for want, text := range map[string]string{
		"there is no TopologySchedulingPolicy":          "",
		"standard input: ":                              "kind: [",
		"unknown field spec.deployPlacement[0].replica": with("replicas", "replica"),
		"must be of type integer":                       with("replicas: 2", "replicas: two"),
		"must not be below replicas":                    with("maxReplicas: 2", "maxReplicas: 1"),
		"Duplicate value":                               with("name: b", "name: a"),
		"write scheduling.sigs.k8s.io/v1alpha1":         with("v1alpha1", "v1"),
		`web\u001b`:                                     with("name: web", `name: "web\e"`),
		"unknown field metadata.namepace":               with("name: web", "name: web, namepace: prod"),
		"no Kubernetes object":                          "Dear colleague,",
		"given twice":                                   policyYAML + "---\n" + policyYAML,
		"limit of 16 MiB":                               policyYAML + strings.Repeat("#", manifest.MaxSize),
	} {
		if code, got := offline(t, text, "-f", "-"); code != 1 || strings.Count(got, "\n") != 1 || !strings.Contains(got, want) {
			t.Errorf("got %d and %q, want one line with %q", code, got, want)
		}
	}
}

func TestOfflinePlansOfWorkloadsAndUnnamedDomains(t *testing.T) {
	cluster := strings.NewReplacer("kind: ", "kind: Cluster", "spec:", "spec:\n  namespaceSelector: {}").Replace(policyYAML)
	unnamed, _, _ := strings.Cut(policyYAML, "  deployPlacement")
	for name, c := range map[string]struct {
		text, want string
		code       int
	}{
		"by workload":            {policyYAML + "  countBy: Workload\n", shapes + "\nNote: Policy web gives each workload these slots", 0},
		"cluster policy":         {cluster, shapes + "\nNote: Policy web gives each workload these slots", 0},
		"no domains":             {unnamed, "error: policy web names no domains", 1},
		"no domains in only one": {cluster + "---\n" + unnamed, "Note: Policy web names no domains", 0},
		"no namespaceSelector":   {strings.Replace(cluster, "  namespaceSelector: {}\n", "", 1), "spec.namespaceSelector: Required", 1},
		"cluster by policy":      {cluster + "  countBy: Policy\n", "always counts by Workload", 1},
		"twice":                  {cluster + "---\n" + cluster, "given twice", 1},
	} {
		if code, got := offline(t, c.text, "-f", "-"); code != c.code || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %d:\n%s", name, code, got)
		}
	}
}
