package e2e

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	pt "github.com/super-scheduling/super-scheduling/pkg/placement/placementtest"
	"github.com/super-scheduling/super-scheduling/test/kube"
	"github.com/super-scheduling/super-scheduling/test/kube/podwatch"
)

func TestZoneIsEvacuatedAndRefilled(t *testing.T) {
	chart := useChart(t)
	// The single replica is in b only, and may fall back to a. The other Deployment has the cluster's policy.
	replicas, clients := map[string]int{"single": 1, "spread": 3}, map[string]string{}
	runFeature(t, "chart",
		step{"installs", func(u *user) {
			// kind's nodes all report the host's load, which must not move or hold these pods.
			u.helm("install", ours, chart, "--wait", "--set", "loadwatcher.enabled=false")
			u.awaitInstall()
			u.awaitDescheduler()
		}},
		step{"one policy spreads a namespace", func(u *user) {
			own := pt.Policy("single", "0/1").Fallback(time.Hour, "a").Obj()
			own.Namespace = u.namespace
			u.must(errors.Join(cluster.Create(interrupted, pt.Policy("even", "1").Unnamed().ForCluster(corev1.LabelMetadataName, u.namespace)), cluster.Create(interrupted, own)))
			u.awaitRouting("single", true)
			for app, size := range replicas {
				clients[app] = u.startClient(app, u.deployServers(app, size, nil))
			}
			u.running("single", kube.Zones, "0/1/0")
			u.running("spread", kube.Zones, "1/1/1")
			for app, client := range clients {
				u.eventually(func() error { return allAnswer(podNames(u.pods(app)), u.requestsOf(client, time.Time{})) })
			}
		}},
		step{"no request fails while zone b is left and refilled", func(u *user) {
			u.installPlugin()
			start, watches := time.Now(), map[string]*podwatch.Watch{}
			for app := range replicas {
				watches[app] = u.watchPods(app)
			}
			u.kubectl("topology", "evacuate", corev1.LabelTopologyZone+"=b", "--name=zone-b", "--for=1h", "--wait")
			u.running("single", kube.Zones, "1/0/0")
			if shape, err := cluster.Shape(interrupted, u.namespace, "app=spread", kube.Zones); err != nil || shape.Counts[1] > 0 {
				u.Errorf("the other pods are %s, %v", shape, err)
			}

			u.kubectl("delete", "topologyevacuation", "zone-b")
			u.eventually(func() error {
				return errors.Join(u.hasShape("single", kube.Zones, "0/1/0"), u.hasShape("spread", kube.Zones, "1/1/1"))
			})
			// An old pod still answers for a moment after it has been evicted.
			end := time.Now().Add(preStopSeconds * time.Second)
			for app, client := range clients {
				u.eventually(func() error { return allAnswer(podNames(u.pods(app)), u.requestsOf(client, end)) })
				u.expectNoDip(watches[app], replicas[app])
				requests := u.requestsOf(client, start)
				failed := slices.DeleteFunc(slices.Clone(requests), func(r request) bool { return !r.failed })
				if len(failed) > 0 || len(requests) < int(leastRequestsPerSecond*end.Sub(start).Seconds()) {
					u.Errorf("%s: of %d requests in %s, these failed: %+v", app, len(requests), end.Sub(start), failed)
				}
				u.Logf("%s: %d requests in %s", app, len(requests), end.Sub(start).Round(time.Second))
			}
			u.expectNothingForbidden()
		}},
	)
}
