package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kindcluster"
	"github.com/super-scheduling/super-scheduling/test/kube"
)

var clusters = kube.Domains{Key: "clusterID", Values: []string{"cluster1", "cluster2"}}

// members are the kind clusters behind the domains of clusters.
type members []*kindcluster.Cluster

func (u *user) startMembers() members {
	u.Helper()
	var all members
	var starting errgroup.Group
	for _, name := range clusters.Values {
		options := cluster.Options
		options.Name, options.Definition, options.Kubeconfig = cluster.Name+"-"+name, filepath.Join(root, "kind", "member.yaml"), output("kubeconfig-"+name)
		member, err := kindcluster.New(interrupted, options)
		u.must(err)
		u.Cleanup(func() {
			if u.Failed() && interrupted.Err() == nil {
				u.Log(member.CollectLogs(output("logs", name)))
			}
			u.must(member.Destroy())
		})
		all = append(all, member)
		starting.Go(func() error {
			if err := member.Start(interrupted); err != nil {
				return err
			}
			return member.LoadImage(output("images"), "workload")
		})
	}
	u.must(starting.Wait())
	return all
}

// enrol prepares a member as the docs say, and puts its kubeconfig in a Secret of the upper cluster.
func (u *user) enrol(name string, member *kindcluster.Cluster) {
	u.Helper()
	u.kubectl("--kubeconfig", member.Kubeconfig, "apply", "-f", output("release", "member-role.yaml"), "-f", filepath.Join(root, "manifests", "multicluster", "member-routing.yaml"))
	token := u.kubectl("--kubeconfig", member.Kubeconfig, "create", "token", "super-scheduling-upper", "--namespace", metav1.NamespaceSystem)
	address := u.kubectl("--kubeconfig", member.Kubeconfig, "get", "nodes", "-o", `jsonpath={.items[0].status.addresses[?(@.type=="InternalIP")].address}`)
	path := filepath.Join(u.TempDir(), "kubeconfig")
	u.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + address + ":6443", CertificateAuthorityData: member.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: strings.TrimSpace(token)}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path))
	u.kubectl("create", "secret", "generic", name, "--namespace", ours, "--from-file", path)
}

// provide runs the test provider on this machine until the test ends.
func (u *user) provide(name string, member *kindcluster.Cluster) {
	u.Helper()
	log, err := os.Create(output("provider-" + name + ".log"))
	u.must(err)
	provider := exec.CommandContext(u.Context(), filepath.Join(root, "bin", "tools", "provider"),
		"--kubeconfig", cluster.Kubeconfig, "--member-kubeconfig", member.Kubeconfig, "--node-name", name, "--node-labels", clusters.Key+"="+name)
	provider.Stdout, provider.Stderr = log, log
	u.must(errors.Join(provider.Start(), log.Close()))
	u.Cleanup(func() {
		_ = provider.Wait() // The test's end has killed it.
		u.kubectl("delete", "node", name, "--ignore-not-found")
		u.kubectl("delete", "pods", "--all-namespaces", "--field-selector", "spec.nodeName="+name, "--force")
	})
}

// run waits for the pods of web to run in the members themselves.
func (ms members) run(u *user, shape string) {
	u.Helper()
	u.eventually(func() error {
		errs := []error{u.hasShape("web", clusters, shape), cluster.RolledOut(interrupted, u.namespace, "web")}
		for i, want := range pt.Numbers(shape) {
			pods, err := ms[i].Core.CoreV1().Pods(u.namespace).List(interrupted, metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodRunning)})
			if err == nil && len(pods.Items) != want {
				err = fmt.Errorf("%d pods run in %s, want %d", len(pods.Items), clusters.Values[i], want)
			}
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	})
}

func (u *user) onMember(member *kindcluster.Cluster, script string) {
	u.Helper()
	node, err := member.ControlPlane()
	u.must(err)
	u.shell(node, script)
}

func TestAcrossClusters(t *testing.T) {
	chart, outside := useChart(t), &user{T: t}
	ms := outside.startMembers()
	for i, name := range clusters.Values {
		outside.enrol(name, ms[i])
	}
	const plugin = "RemovePodsViolatingTopologySchedulingPolicy"
	// Before there are virtual nodes: ours have no taint, and would take our own pods.
	outside.helm("install", ours, chart, "--wait", "--set", "multiCluster.members.cluster1.secretName=cluster1,multiCluster.members.cluster2.secretName=cluster2",
		"--set-json", `descheduler.deschedulerPolicy.profiles=[{"name": "default", "plugins": {"balance": {"enabled": ["`+plugin+`"]}},
			"pluginConfig": [{"name": "`+plugin+`", "args": {"nodeStableFor": "5s"}}]}]`)
	for i, name := range clusters.Values {
		outside.provide(name, ms[i])
	}
	runFeature(t, "two members",
		step{"6 and 3 pods run in the members", unaided(func(u *user) {
			u.awaitInstall()
			u.apply("clusters.yaml")
			ms.run(u, "6/3")
		})},
		step{"a policy edit moves two", func(u *user) {
			evictions := u.watchEvictions()
			u.editPolicy(func(spec *v1alpha1.TopologySchedulingPolicySpec) {
				spec.DeployPlacement[0].Replicas, spec.DeployPlacement[1].Replicas, spec.Fallback.After.Duration = 4, 5, time.Hour
			})
			ms.run(u, "4/5")
			u.expectEvictions(evictions, 2)
		}},
		step{"a stopped member takes no pods, and holds up no other", func(u *user) {
			// The node's container stays, because it might come back with another address.
			u.onMember(ms[1], stopEverything)
			u.eventually(func() error {
				if logs := u.kubectl("logs", "--namespace", ours, "--selector", "app.kubernetes.io/component=scheduler", "--tail=-1"); strings.Count(logs, "Lost the member") < 2 {
					return errors.New("the schedulers have not lost the member")
				}
				return nil
			})
			u.scale("web", 18)
			u.eventually(func() error {
				status := u.kubectl("get", "tsp", "web", "--namespace", u.namespace, "-o", "jsonpath={.status.conditions[*].message}")
				if !strings.Contains(status, "no node is Ready in domain cluster2") || !strings.Contains(status, "cluster2 has 5 of 10") {
					return fmt.Errorf("the status does not name the member: %s", status)
				}
				return u.hasShape("web", clusters, "8/5 +5 pending")
			})
		}},
		step{"restarted, it gets its pods", func(u *user) {
			u.onMember(ms[1], "systemctl start kubelet")
			ms.run(u, "8/10")
			u.expectNothingForbidden()
		}},
	)
}
