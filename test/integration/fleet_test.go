package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/localcluster"
)

const (
	// across is the name of the scheduler with the plugin, in the upper cluster, and of kube-scheduler in each member.
	across = "across"
	// clusterKey is the topology key of the published example.
	clusterKey = "cluster-name..scheduling.sigs.k8s.io"
	// reader is the account of the shipped role.
	reader = "super-scheduling-upper"
)

// memberServers are three real clusters, which the scenarios share. The first one that needs them starts them.
var memberServers []*localcluster.Cluster

func stopMembers() error {
	var errs []error
	for _, server := range memberServers {
		errs = append(errs, server.Failure(), server.Stop())
	}
	return errors.Join(errs...)
}

// fleet is a world whose cluster is the upper one of the members cluster1, cluster2 and cluster3.
type fleet struct {
	*world
	members []*memberCluster
	// config is the path of the scheduler's configuration, and port that of its metrics.
	config, port, scraper string
	scheduler             *localcluster.Process
}

type memberCluster struct {
	*localcluster.Cluster
	w    *world
	name string
	// network carries the upper cluster's traffic, and kubeconfig has the shipped role's token.
	network    *relay
	kubeconfig string
}

// newFleet gives each of the first members nodes with the CPUs listed, such as "4/4", and a virtual node.
func newFleet(t *testing.T, nodes ...string) *fleet {
	t.Helper()
	f := &fleet{world: emptyWorld(t)}
	f.domains = kube.Domains{Key: clusterKey, Values: []string{"cluster1", "cluster2", "cluster3"}}
	dir := t.TempDir()
	for i, name := range f.domains.Values {
		if i == len(memberServers) {
			server, err := localcluster.StartMember(t.Context(), across)
			f.must(err)
			memberServers = append(memberServers, server)
		}
		address, err := url.Parse(memberServers[i].Config.Host)
		f.must(err)
		m := &memberCluster{Cluster: memberServers[i], w: f.world, name: name, network: f.newRelay(address.Host), kubeconfig: filepath.Join(dir, name)}
		m.issueToken()
		t.Cleanup(m.clear)
		f.members = append(f.members, m)
		if i < len(nodes) {
			m.join(nodes[i])
		}
	}
	shipped, err := os.ReadFile(cluster.Path("manifests/multicluster/scheduler-config.yaml"))
	f.must(err)
	f.config = f.save(strings.NewReplacer("/etc/members", dir, "super-scheduler", across, "leaderElect: true", "leaderElect: false").
		Replace(string(shipped) + "        cluster3: {kubeConfig: /etc/members/cluster3}\n"))
	return f
}

// schedule starts the scheduler under its shipped role, and waits for the first members to be ready.
func (f *fleet) schedule(ready int) *fleet {
	f.Helper()
	var err error
	f.port = f.freePort()
	if f.scraper == "" {
		f.scraper = f.scraperToken()
	}
	f.scheduler, err = cluster.RunAsShipped("scheduler", "--config="+f.config, "--bind-address=127.0.0.1", "--secure-port="+f.port, "--authentication-skip-lookup", "-v=4")
	f.must(err)
	f.own("the scheduler", f.scheduler)
	for _, m := range f.members[:ready] {
		f.expectState(m, "ready")
	}
	return f
}

func (f *fleet) expectState(m *memberCluster, state string) {
	f.Helper()
	f.expectAnswer(f.port, "/metrics", f.scraper, http.StatusOK, fmt.Sprintf(`super_scheduling_member_state{member=%q,state=%q} 1`, m.name, state))
}

// runs waits for a shape in the upper cluster, and for just those pods to run in each member.
func (f *fleet) runs(shape string) {
	f.Helper()
	f.runsAs(web, shape)
}

func (f *fleet) runsAs(selector, shape string) {
	f.Helper()
	placed, _, _ := strings.Cut(shape, " ")
	f.eventually(func() error {
		errs := []error{f.hasShape(selector, shape)}
		for i, want := range pt.Numbers(placed) {
			pods, err := f.members[i].Pods(f.Context(), f.namespace, selector)
			running := 0
			for _, pod := range pods {
				if pod.Status.Phase == corev1.PodRunning {
					running++
				}
			}
			errs = append(errs, err)
			if running != want || len(pods) != want {
				errs = append(errs, fmt.Errorf("%d of %d pods run in %s, want %d", running, len(pods), f.members[i].name, want))
			}
		}
		return errors.Join(errs...)
	})
}

// perCluster is the policy web for the first members.
func perCluster(replicas string) pt.PolicyBuilder {
	return pt.Policy("web", replicas).Edit(func(spec *v1alpha1.TopologySchedulingPolicySpec) {
		spec.TopologyKey = clusterKey
		for i := range spec.DeployPlacement {
			spec.DeployPlacement[i].Name = v1alpha1.DomainName(fmt.Sprintf("cluster%d", i+1))
		}
	})
}

// remote is a pod for the fleet's scheduler that requests some CPUs.
func remote(cpus string) templateEdit {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.SchedulerName = across
		t.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpus)
	}
}

func (m *memberCluster) writeKubeconfig(path string, user *clientcmdapi.AuthInfo) {
	m.w.Helper()
	m.w.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"member": {Server: "https://" + m.network.address, CertificateAuthorityData: m.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"member": user},
		Contexts:       map[string]*clientcmdapi.Context{"member": {Cluster: "member", AuthInfo: "member"}},
		CurrentContext: "member",
	}, path+".new"))
	m.w.must(os.Rename(path+".new", path))
}

// issueToken replaces the kubeconfig. Deleting the Secret that it returns revokes the token.
func (m *memberCluster) issueToken() (string, *corev1.Secret) {
	m.w.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, GenerateName: "token-"}}
	m.w.must(m.Create(m.w.Context(), secret))
	issued, err := m.Core.CoreV1().ServiceAccounts(metav1.NamespaceSystem).CreateToken(m.w.Context(), reader, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: secret.Name}},
	}, metav1.CreateOptions{})
	m.w.must(err)
	m.writeKubeconfig(m.kubeconfig, &clientcmdapi.AuthInfo{Token: issued.Status.Token})
	return issued.Status.Token, secret
}

func (m *memberCluster) nodeName(i int) string { return m.w.nodeName(m.name, i) }

// join adds nodes to the member, and shows it in the upper cluster.
func (m *memberCluster) join(cpus string) {
	m.w.Helper()
	for i, count := range pt.Numbers(cpus) {
		node := localcluster.Node(m.nodeName(i), nil)
		node.Status.Allocatable[corev1.ResourceCPU] = *resource.NewQuantity(int64(count), resource.DecimalSI)
		m.w.must(m.Create(m.w.Context(), node))
	}
	m.provide(m.name)
}

// provide starts a provider of a virtual node.
func (m *memberCluster) provide(node string) {
	m.w.Helper()
	admin := filepath.Join(m.w.TempDir(), "kubeconfig")
	m.writeKubeconfig(admin, &clientcmdapi.AuthInfo{ClientCertificateData: m.Config.CertData, ClientKeyData: m.Config.KeyData})
	m.w.run("tools/provider", "--kubeconfig="+cluster.Kubeconfig, "--member-kubeconfig="+admin, "--node-name="+node,
		fmt.Sprintf("--node-labels=clusterID=%s,%s=%[1]s", m.name, clusterKey))
	m.w.eventually(func() error { return cluster.Get(m.w.Context(), client.ObjectKey{Name: node}, &corev1.Node{}) })
}

func (m *memberCluster) editNodes(count int, change func(*corev1.Node)) {
	m.w.Helper()
	for i := range count {
		m.w.must(kube.Edit(m.w.Context(), m.Client, "", m.nodeName(i), change))
	}
}

// occupy starts a pod of the member's own on one of its nodes.
func (m *memberCluster) occupy(node int, cpus string) *corev1.Pod {
	m.w.Helper()
	pod := barePod("", "filler")
	pod.Namespace, pod.GenerateName, pod.Spec.NodeName = metav1.NamespaceDefault, "filler-", m.nodeName(node)
	pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpus)
	m.w.must(m.Create(m.w.Context(), pod))
	return pod
}

func (m *memberCluster) clear() {
	ctx := context.WithoutCancel(m.w.Context())
	for _, namespace := range []string{m.w.namespace, metav1.NamespaceDefault} {
		m.w.must(m.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(namespace), client.GracePeriodSeconds(0)))
	}
	m.w.must(m.DeleteAllOf(ctx, &corev1.Node{}))
}
