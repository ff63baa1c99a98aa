package member

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/super-scheduling/super-scheduling/apis/config"
)

const kubeconfig = `# A member.
apiVersion: v1
kind: Config
clusters: [{name: m, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: m, user: {token: open-sesame}}]
contexts: [{name: m, context: {cluster: m, user: m}}]
current-context: m
`

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestKubeconfigs(t *testing.T) {
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(kubeconfig) }
	for name, tc := range map[string]struct{ text, want string }{
		"clean":                        {kubeconfig, ""},
		"saved on Windows":             {"\ufeff" + with("\n", "\r\n"), ""},
		"between separators":           {"# First.\n---\n" + kubeconfig + "---\n", ""},
		"empty":                        {"", "no current-context"},
		"too large":                    {kubeconfig + strings.Repeat("#", maxKubeconfig), "at most 1 MiB"},
		"not YAML":                     {with("token: ", "token: \"\t: "), "it is malformed"},
		"a token as an anchor":         {with("token: ", "token: *"), "it is malformed"},
		"a user twice":                 {with("users: [", "users: [{name: m, user: {token: open-sesame}}, "), "it is malformed"},
		"no server":                    {with(`server: "https://127.0.0.1:1"`, ""), "no server"},
		"an unknown user":              {with("user: m}", "user: other}"), "other"},
		"a bad proxy with a password":  {with("server:", `proxy-url: "ftp://me:open-sesame@127.0.0.1", server:`), "proxy-url"},
		"a bad server with a password": {with("127.0.0.1:1", "me:open-sesame@127.0.0.1:x"), "host must be"},
		"a bad certificate":            {with("server:", "certificate-authority-data: AAAA, server:"), "root certificates"},
		"a token of two lines":         {with("open-sesame", `"open-sesame\nx"`), "line break"},
		"a missing plugin":             {with("token: open-sesame", "exec: {apiVersion: client.authentication.k8s.io/v1, command: no-such-plugin, interactiveMode: Never}"), "no-such-plugin"},
		"a missing token file":         {with("token: open-sesame", "tokenFile: gone"), "gone"},
	} {
		t.Run(name, func(t *testing.T) {
			path := write(t, filepath.Join(t.TempDir(), "config"), tc.text)
			c, err := readCredentials(config.MemberCluster{Name: "east", KubeConfig: path})
			switch {
			case tc.want == "" && (err != nil || c.config.BearerToken != "open-sesame"):
				t.Errorf("got %v", err)
			case tc.want != "" && (err == nil || !strings.Contains(strings.TrimPrefix(err.Error(), "member cluster east: kubeconfig "+path), tc.want) ||
				!strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "sesame")):
				t.Errorf("got %v, want the path, %q and no secret", err, tc.want)
			}
		})
	}
}

func TestAFileThatTheKubeconfigNamesCountsAsAChange(t *testing.T) {
	dir := t.TempDir()
	cluster := config.MemberCluster{KubeMaster: "https://127.0.0.1:2", KubeConfig: write(t, filepath.Join(dir, "config"), strings.Replace(kubeconfig, "token: open-sesame", "tokenFile: token", 1))}
	read := func(token string) *credentials {
		write(t, filepath.Join(dir, "token"), token+"\r\n")
		c, err := readCredentials(cluster)
		if err != nil || c.config.BearerToken != token || c.config.Host != cluster.KubeMaster {
			t.Fatalf("got %v, %v", c, err)
		}
		return c
	}
	if first := read("one"); first.digest != read("one").digest || first.digest == read("two").digest {
		t.Error("the digest does not follow the token")
	}
}
