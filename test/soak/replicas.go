package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

var binaries = []string{"scheduler", "controller", "descheduler"}

const (
	leaseDuration = 4 * time.Second
	nodeBackoff   = 3 * time.Second
	probeTimeout  = 3 * time.Second
	// maxConcurrentMoves is below the default, so that an evacuation reaches it.
	maxConcurrentMoves = 8
)

const deschedulerPolicy = `
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: soak
  pluginConfig:
  - {name: RemovePodsViolatingTopologySchedulingPolicy, args: {maxUnavailable: 50%%, nodeStableFor: 0s, probeTimeout: %s, missBackoff: 1s, maxConcurrentMoves: %d}}
  - {name: RelieveOverloadedNodes, args: {pollInterval: 1s, minPodAge: 0s, nodeBackoff: %s, missBackoff: 1s}}
  plugins: {balance: {enabled: [RemovePodsViolatingTopologySchedulingPolicy, RelieveOverloadedNodes]}}
`

// replicas keeps two of each binary running, as a kubelet would.
type replicas struct {
	cluster *localcluster.Cluster
	token   string
	scraper *http.Client

	mu  sync.Mutex
	all []*replica
	err error
}

type replica struct {
	binary, port string
	args         []string
	process      *localcluster.Process
}

func startReplicas(ctx context.Context, c *localcluster.Cluster, kubeconfig string) (*replicas, error) {
	issued, err := c.Core.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, "default",
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}, metav1.CreateOptions{})
	policy := filepath.Join(c.Dir, "policy.yaml")
	err = errors.Join(err, os.WriteFile(policy, fmt.Appendf(nil, deschedulerPolicy, probeTimeout, maxConcurrentMoves, nodeBackoff), 0o600), c.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "scraper"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:monitoring"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: "default"}},
	}))
	if err != nil {
		return nil, err
	}
	// The binaries make their own certificates.
	rs := &replicas{cluster: c, token: issued.Status.Token, scraper: &http.Client{
		Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	}}
	for _, binary := range slices.Concat(binaries, binaries) {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }() // Held until now, no port is given out twice.
		r := &replica{binary: binary, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
		r.args = []string{
			"--kubeconfig=" + kubeconfig, "--bind-address=127.0.0.1", "--secure-port=" + r.port, "-v=2", "--leader-elect",
			"--leader-elect-lease-duration=" + leaseDuration.String(), "--leader-elect-renew-deadline=3s", "--leader-elect-retry-period=500ms",
		}
		switch binary {
		case "controller":
			r.args = append(r.args, "--routing-method=NodeAffinity", "-v=4")
		case "descheduler":
			r.args = append(r.args, "--policy-config-file="+policy)
		}
		rs.all = append(rs.all, r)
	}
	go func() {
		time.Sleep(100 * time.Millisecond)
		wait.UntilWithContext(ctx, rs.revive, 300*time.Millisecond)
	}()
	return rs, nil
}

// revive starts the replicas that do not run. Losing a lease or the API server may end one, but a panic is a failure.
func (rs *replicas) revive(ctx context.Context) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.all {
		if r.process != nil {
			select {
			case <-r.process.Ended():
				if output := r.process.Output(); strings.Contains(output, "panic") || strings.Contains(output, "fatal error") {
					rs.err = fmt.Errorf("the %s has crashed", r.binary)
				}
			default:
				continue
			}
		}
		process, err := rs.cluster.Run(r.binary, r.args...)
		if err != nil && ctx.Err() == nil {
			rs.err = err
			continue
		}
		r.process = process
		if err == nil {
			process.Ended()
		}
	}
}

func (rs *replicas) failure() error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.err
}

func (rs *replicas) get(ctx context.Context, r *replica, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://127.0.0.1:"+r.port+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+rs.token)
	response, err := rs.scraper.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s of a %s answers %s", path, r.binary, response.Status)
	}
	return string(body), errors.Join(err, response.Body.Close())
}

// leader returns the replica that has acquired its lease. One that loses it exits.
func (rs *replicas) leader(binary string) (*replica, *localcluster.Process) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.all {
		if r.binary == binary && r.process != nil && strings.Contains(r.process.Output(), "uccessfully acquired lease") {
			return r, r.process
		}
	}
	return nil, nil
}

// ready returns nil when every replica is, and each binary has a leader.
func (rs *replicas) ready(ctx context.Context) error {
	for _, r := range rs.all {
		if _, err := rs.get(ctx, r, "/readyz"); err != nil {
			return err
		}
		if leader, _ := rs.leader(r.binary); leader == nil {
			return fmt.Errorf("no %s leads", r.binary)
		}
	}
	return nil
}

// signalLeader lets a stopped process go on after a time.
func (rs *replicas) signalLeader(binary string, signal syscall.Signal, resumeAfter time.Duration) error {
	return kube.Eventually(context.Background(), time.Minute, func() error {
		_, process := rs.leader(binary)
		if process == nil {
			return fmt.Errorf("no %s leads", binary)
		}
		process.Signal(signal)
		time.Sleep(resumeAfter)
		process.Signal(syscall.SIGCONT)
		return nil
	})
}

// usage has figures of each leader, by names such as "scheduler go_goroutines".
type usage map[string]float64

var usageSeries = regexp.MustCompile(`(?m)^(go_goroutines|process_resident_memory_bytes) (.*)$`)

func (rs *replicas) usage(ctx context.Context) (usage, error) {
	u := usage{}
	err := kube.Eventually(ctx, time.Minute, func() error {
		for _, binary := range binaries {
			leader, _ := rs.leader(binary)
			if leader == nil {
				return fmt.Errorf("no %s leads", binary)
			}
			text, err := rs.get(ctx, leader, "/metrics")
			series := usageSeries.FindAllStringSubmatch(text, -1)
			if err != nil || len(series) != 2 {
				return errors.Join(fmt.Errorf("the %s does not tell its usage", binary), err)
			}
			for _, match := range series {
				u[binary+" "+match[1]], _ = strconv.ParseFloat(match[2], 64)
			}
		}
		return nil
	})
	return u, err
}

// checkFlat compares the peaks of the two halves of the episodes without faults.
func checkFlat(usages []usage) error {
	if len(usages) < 10 {
		fmt.Println("The run is too short to tell whether memory grows.")
		return nil
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(usages[0])) {
		var peaks [2]float64
		for i, u := range usages {
			peaks[2*i/len(usages)] = max(peaks[2*i/len(usages)], u[name])
		}
		fmt.Printf("%s: %.0f, then %.0f\n", name, peaks[0], peaks[1])
		if peaks[1] > 1.15*peaks[0] {
			errs = append(errs, fmt.Errorf("%s has grown by more than 15%%", name))
		}
	}
	return errors.Join(errs...)
}
