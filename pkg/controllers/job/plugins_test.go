package job

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// describePod lists what the plugins can give the first container. It omits the variables that refer to the ConfigMap of hosts.
func describePod(pod *corev1.Pod) string {
	var parts []string
	c := pod.Spec.Containers[0]
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			parts = append(parts, variable.Name+"="+variable.Value)
		}
	}
	for _, port := range c.Ports {
		parts = append(parts, fmt.Sprint(port.Name, ":", port.ContainerPort))
	}
	for _, volumeMount := range c.VolumeMounts {
		parts = append(parts, volumeMount.MountPath)
	}
	for _, init := range pod.Spec.InitContainers {
		parts = append(parts, init.Name+"@"+init.Image)
	}
	return strings.Join(append(parts, c.Command...), " ")
}

func TestFrameworks(t *testing.T) {
	const tasks = ", tasks: [{name: master, replicas: 1, POD()}, {name: worker, replicas: 2, POD()}, {name: other, replicas: 1, POD(;hostname: h, subdomain: s)}]"
	master, worker, other := replica{0, 0}, replica{1, 1}, replica{2, 0}
	for _, tc := range []struct {
		plugins string
		at      replica
		want    string
	}{
		{"pytorch: []", master, "MASTER_ADDR=job-master-0.job MASTER_PORT=23456 WORLD_SIZE=3 RANK=0 pytorchjob-port:23456 /etc/volcano"},
		{"pytorch: [--port, '80']", worker, "MASTER_ADDR=job-master-0.job MASTER_PORT=80 WORLD_SIZE=3 RANK=2 pytorchjob-port:80 /etc/volcano"},
		{"pytorch: [--port=80, --wait-master-enabled]", other, "MASTER_ADDR=job-master-0.job MASTER_PORT=80 WORLD_SIZE=3 pytorchjob-port:80 /etc/volcano"},
		{"pytorch: [--port=80, --master=other, --wait-master-enabled, --wait-master-image=tools]", worker,
			"MASTER_ADDR=h.s MASTER_PORT=80 WORLD_SIZE=3 RANK=2 pytorchjob-port:80 /etc/volcano wait-for-master@tools"},
		{"pytorch: [--master=absent]", worker, "/etc/volcano"},
		{"mpi: []", master, "MPI_HOST=job-worker-0.job,job-worker-1.job mpijob-port:22 /etc/volcano /root/.ssh"},
		{"mpi: [--port=2222], ssh: [--ssh-key-file-path=/keys]", worker, "mpijob-port:2222 /etc/volcano /keys"},
		{"tensorflow: [--chief=master]", worker,
			`TF_CONFIG={"cluster":{"chief":["job-master-0.job:2222"],"worker":["job-worker-0.job:2222","job-worker-1.job:2222"]},"task":{"type":"worker","index":1}} /etc/volcano`},
		{"tensorflow: [--ps=master, --worker=none, --evaluator=other, --port=1]", master,
			`TF_CONFIG={"cluster":{"evaluator":["h.s:1"],"ps":["job-master-0.job:1"]},"task":{"type":"ps","index":0}} /etc/volcano`},
		{"ray: [--head=master, --headContainer=main, --clientPort=9]", master,
			"gcs:6379 dashboard:8265 client-server:9 /etc/volcano sh -c ray start --head --block --dashboard-host=0.0.0.0 --port=6379 --dashboard-port=8265 --ray-client-server-port=9"},
		{"ray: [--head=master, --workerContainer=main]", worker, "/etc/volcano sh -c ray start --block --address=job-master-0.job:6379"},
		{"ray: [--head=master]", worker, "/etc/volcano"},
	} {
		job := parseJob(t, "plugins: {"+tc.plugins+"}"+tasks)
		p, _ := pluginsOf(job)
		if got := describePod(newPod(job, p, tc.at)); got != tc.want {
			t.Errorf("with %s, the pod %v has\n%s, want\n%s", tc.plugins, tc.at, got, tc.want)
		}
	}
}

func TestVariablesThatAreLeftOut(t *testing.T) {
	for plugins, want := range map[string]int{"svc: []": 2, "svc: [--inject-hosts-env=false]": 0, "tensorflow: []": 2} {
		job := parseJob(t, "plugins: {"+plugins+"}, tasks: [{name: worker, replicas: 1, POD()}]")
		p, _ := pluginsOf(job)
		if got := newPod(job, p, replica{}).Spec.Containers[0].Env; len(got) != want {
			t.Errorf("with %s, the variables are %v, want %d", plugins, got, want)
		}
	}
}

func TestAPortIsDeclaredOnce(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{}, {Ports: []corev1.ContainerPort{{Name: "taken", ContainerPort: 1}}}}}}
	declarePort(pod, 0, "first", 1)
	declarePort(pod, 0, "taken", 2)
	declarePort(pod, 0, "third", 3)
	if got, want := describePod(pod), ":2 third:3"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestKeysFromArguments(t *testing.T) {
	private, public, err := keyPair(plugins{publicKey: "without its private key"})
	if err != nil || !strings.HasPrefix(string(public), "ssh-rsa ") {
		t.Fatalf("the new public key is %q, %v", public, err)
	}
	for given, want := range map[string]string{"": string(public), "own": "own"} {
		gotPrivate, gotPublic, err := keyPair(plugins{privateKey: strings.TrimSpace(string(private)), publicKey: given})
		if err != nil || string(gotPrivate) != string(private) || string(gotPublic) != want {
			t.Errorf("with the public key %q, got %q, %v, or another private key", given, gotPublic, err)
		}
	}
	if _, _, err := keyPair(plugins{privateKey: "no key"}); err == nil {
		t.Error("a private key that cannot be read gives no error")
	}
}
