package integration

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/google/go-cmp/cmp"

	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

// pages returns the text of every Markdown file, by its path in the repository.
func (w *world) pages() map[string]string {
	w.Helper()
	root, pages := os.DirFS(cluster.Path("")), map[string]string{}
	w.must(fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (path == "bin" || path == "_output" || path == ".git"):
			err = fs.SkipDir
		case strings.HasSuffix(path, ".md"):
			var text []byte
			text, err = fs.ReadFile(root, path)
			pages[path] = string(text)
		}
		return err
	}))
	return pages
}

var fenced = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

// examplesOf returns each command of a page's shell blocks, and each other block whole.
func examplesOf(page string) []string {
	var examples []string
	for _, block := range fenced.FindAllStringSubmatch(page, -1) {
		example := ""
		for line := range strings.Lines(block[3]) {
			example += strings.TrimPrefix(line, block[1])
			code, _, _ := strings.Cut(example, " # ")
			if block[2] == "sh" && !strings.HasSuffix(line, "\\\n") && strings.Count(code, "'")%2 == 0 {
				examples, example = append(examples, example), ""
			}
		}
		if example != "" {
			examples = append(examples, example)
		}
	}
	return examples
}

// newcomer follows the docs in a shell, in a directory that has the checkout's bin and manifests.
type newcomer struct {
	*world
	// untried are the examples of each page that have not been taken yet.
	untried map[string][]string
	page    string
	home    string
	server  *localcluster.Cluster
}

func newNewcomer(w *world) *newcomer {
	n := &newcomer{world: w, untried: map[string][]string{}}
	for path, text := range w.pages() {
		n.untried[path] = examplesOf(text)
	}
	return n
}

// moveTo makes a cluster the one of $KUBECONFIG, in a new home.
func (n *newcomer) moveTo(server *localcluster.Cluster) {
	n.Helper()
	n.server, n.home = server, n.TempDir()
	n.shell(`cp "$1" "$KUBECONFIG"; ln -s "$2" "$3" .`, server.Kubeconfig, cluster.Path("bin"), cluster.Path("manifests"))
}

// use moves to a cluster that has just been started, and returns the function that stops it.
func (n *newcomer) use(server *localcluster.Cluster, err error) (stop func()) {
	n.Helper()
	n.must(err)
	n.moveTo(server)
	return func() {
		if n.Failed() {
			n.Log(server.Logs())
		}
		n.must(server.Failure())
		n.must(server.Stop())
	}
}

// take returns the page's first untried example that has a text.
func (n *newcomer) take(text string) string {
	n.Helper()
	examples := n.untried[n.page]
	i := slices.IndexFunc(examples, func(example string) bool { return strings.Contains(example, text) })
	if i < 0 {
		n.Fatalf("%s has no further example with %q", n.page, text)
	}
	example := examples[i]
	n.untried[n.page] = slices.Delete(examples, i, i+1)
	return example
}

// dryMake only resolves make's targets. They build, push or run these very tests, and CI runs them itself.
const dryMake = `make() { HOME=$OWN_HOME command make --dry-run --directory "$CHECKOUT" "$@"; }; `

func (n *newcomer) command(ctx context.Context, script string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "bash", append([]string{"-euo", "pipefail", "-c", dryMake + script, "bash"}, args...)...)
	path := []string{os.Getenv("KUBERNETES_BIN_DIR"), cluster.Path("bin/tools"), cluster.Path("bin"), os.Getenv("PATH")}
	command.Dir = n.home
	command.Env = append(os.Environ(), "OWN_HOME="+os.Getenv("HOME"), "HOME="+n.home, "KUBECONFIG="+filepath.Join(n.home, "kubeconfig"),
		"CHECKOUT="+cluster.Path(""), "PATH="+strings.TrimPrefix(strings.Join(path, ":"), ":"))
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}

func (n *newcomer) try(script string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(n.Context(), patience)
	defer cancel()
	printed, err := n.command(ctx, script, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %s: %w\n%s", n.page, script, err, printed)
	}
	return string(printed), err
}

func (n *newcomer) shell(script string, args ...string) string {
	n.Helper()
	printed, err := n.try(script, args...)
	n.must(err)
	return printed
}

// follow runs the command that has a text, and wants it to print all the parts.
func (n *newcomer) follow(text string, parts ...string) {
	n.Helper()
	n.must(containsAll(n.shell(n.take(text)), parts...))
}

// await repeats a script until it prints all the parts, however they are spaced.
func (n *newcomer) await(script string, parts ...string) {
	n.Helper()
	n.eventually(func() error {
		printed, err := n.try(script)
		if err != nil {
			return err
		}
		return containsAll(strings.Join(strings.Fields(printed), " "), parts...)
	})
}

// watch runs a command that does not end, until it has printed all the parts.
func (n *newcomer) watch(text string, parts ...string) {
	n.Helper()
	ctx, cancel := context.WithCancel(n.Context())
	command := n.command(ctx, "exec >watched 2>&1; "+n.take(text))
	n.must(command.Start())
	defer func() {
		cancel()
		_ = command.Wait() // It was killed.
	}()
	n.await("cat watched", parts...)
}

var (
	podName = regexp.MustCompile(`web-\w+-\w{5}`)
	// Either node of a zone may be named.
	eitherNode = regexp.MustCompile(`\b([abc])-[12]\b`)
)

// replay waits for the command of a console block to print the rest of the block. A pod that it names stands for this one.
func (n *newcomer) replay(text, pod string) {
	n.Helper()
	script, want, _ := strings.Cut(strings.TrimPrefix(n.take(text), "$ "), "\n")
	general := func(s string) string { return eitherNode.ReplaceAllString(podName.ReplaceAllString(s, "POD"), "$1-N") }
	n.eventually(func() error {
		printed, err := n.try(podName.ReplaceAllString(script, pod))
		if diff := cmp.Diff(general(want), general(printed)); err == nil && diff != "" {
			err = fmt.Errorf("%s: %s prints (-docs +got):\n%s", n.page, script, diff)
		}
		return err
	})
}

// write saves a text in the newcomer's directory.
func (n *newcomer) write(name, text string) {
	n.Helper()
	n.must(os.WriteFile(filepath.Join(n.home, name), []byte(text), 0o600))
}
