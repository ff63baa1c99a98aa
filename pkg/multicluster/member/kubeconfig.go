package member

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/super-scheduling/super-scheduling/apis/config"
)

const maxKubeconfig = 1 << 20

// credentials are the contents of a kubeconfig at the time it was read.
type credentials struct {
	config *rest.Config
	// digest covers the kubeconfig and the files that it names.
	digest [sha256.Size]byte
}

var (
	lineNumber  = regexp.MustCompile(`yaml: (line \d+):`)
	urlUserInfo = regexp.MustCompile(`://[^\s"]*@`)
)

// readCredentials loads a kubeconfig. Unlike clientcmd's usual loader, it never falls back to the pod's service account if the file is empty.
func readCredentials(cluster config.MemberCluster) (*credentials, error) {
	c, err := load(cluster)
	if err != nil {
		return nil, fmt.Errorf("member cluster %s: kubeconfig %s: %w", cluster.Name, cluster.KubeConfig, redact(err))
	}
	return c, nil
}

func load(cluster config.MemberCluster) (*credentials, error) {
	switch info, err := os.Stat(cluster.KubeConfig); {
	case err != nil:
		return nil, errors.Unwrap(err) // The rest repeats the path.
	case !info.Mode().IsRegular() || info.Size() > maxKubeconfig:
		return nil, errors.New("it must be a file of at most 1 MiB")
	}
	text, err := os.ReadFile(cluster.KubeConfig)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	file, err := clientcmd.Load(text)
	if err != nil {
		// The parser's errors can quote the file, tokens and all.
		where := ""
		if match := lineNumber.FindStringSubmatch(err.Error()); match != nil {
			where = " at " + match[1]
		}
		return nil, fmt.Errorf("it is malformed%s; `kubectl config view --kubeconfig FILE` says how", where)
	}
	// Check these here: clientcmd would accept a missing user, and its errors suggest environment variables that we do not read.
	switch current := file.Contexts[file.CurrentContext]; {
	case current == nil:
		return nil, errors.New("it has no current-context that names one of its contexts")
	case cluster.KubeMaster == "" && (file.Clusters[current.Cluster] == nil || file.Clusters[current.Cluster].Server == ""):
		return nil, fmt.Errorf("it has no server for the cluster %q", current.Cluster)
	case current.AuthInfo != "" && file.AuthInfos[current.AuthInfo] == nil:
		return nil, fmt.Errorf("it has no user %q", current.AuthInfo)
	}
	if err := clientcmd.ResolvePaths(clientcmd.GetConfigFileReferences(file), filepath.Dir(cluster.KubeConfig)); err != nil {
		return nil, err
	}
	overrides := &clientcmd.ConfigOverrides{ClusterInfo: clientcmdapi.Cluster{Server: cluster.KubeMaster}}
	connection, err := clientcmd.NewDefaultClientConfig(*file, overrides).ClientConfig()
	if err != nil {
		return nil, err
	}
	if err := rest.LoadTLSFiles(connection); err != nil {
		return nil, err
	}
	// Keep client-go from reloading the files: refresh rereads them.
	connection.CAFile, connection.CertFile, connection.KeyFile, connection.BearerTokenFile = "", "", "", ""
	connection.BearerToken = strings.TrimSpace(connection.BearerToken)
	if strings.ContainsFunc(connection.BearerToken, unicode.IsControl) {
		return nil, errors.New("its token has a line break or another control character")
	}
	if plugin := connection.ExecProvider; plugin != nil {
		if _, err := exec.LookPath(plugin.Command); err != nil {
			return nil, fmt.Errorf("its credential plugin cannot be run; use a token or a certificate: %w", err)
		}
	}
	if _, err := rest.TLSConfigFor(connection); err != nil {
		return nil, err
	}
	if _, _, err := rest.DefaultServerUrlFor(connection); err != nil {
		return nil, err
	}
	return &credentials{connection, sha256.Sum256(slices.Concat(text, connection.CAData, connection.CertData, connection.KeyData, []byte(connection.BearerToken)))}, nil
}

// redact takes the user and password out of any URL in an error.
func redact(err error) error { return errors.New(urlUserInfo.ReplaceAllString(err.Error(), "://")) }
