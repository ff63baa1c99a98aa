// Package job is the controller of Volcano's Jobs, and of the Commands that act on them and on Queues.
//
// A sync gathers facts from the caches, decides with a pure function, stores the new status, and only then creates and deletes.
package job

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	volcano "volcano.sh/apis/pkg/apis/batch/v1alpha1"
	bus "volcano.sh/apis/pkg/apis/bus/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	jobinformers "volcano.sh/apis/pkg/client/informers/externalversions/batch/v1alpha1"
	businformers "volcano.sh/apis/pkg/client/informers/externalversions/bus/v1alpha1"
	joblisters "volcano.sh/apis/pkg/client/listers/batch/v1alpha1"
	grouplisters "volcano.sh/apis/pkg/client/listers/scheduling/v1beta1"

	"github.com/super-scheduling/super-scheduling/internal/app/preflight"
	"github.com/super-scheduling/super-scheduling/internal/informer"
	batchcache "github.com/super-scheduling/super-scheduling/pkg/batch/cache"
	"github.com/super-scheduling/super-scheduling/pkg/controllers"
)

const (
	byJob, byTarget = "jobs/job", "jobs/target"
	// gathering turns a burst of changes to a Job's pods into one write of its status.
	gathering = 300 * time.Millisecond
)

// Options are the controller's settings.
type Options struct {
	// SchedulerName is for the Jobs that name none.
	SchedulerName string
	// Namespace is the one from which Commands may always act on Queues.
	Namespace string
}

// Controller is a [app.Loop].
type Controller struct {
	*batchcache.Cluster
	options        Options
	clock          clock.PassiveClock
	jobs           joblisters.JobLister
	groups         grouplisters.PodGroupLister
	pods, commands cache.Indexer
	// work has Jobs, and without a namespace the other targets of Commands.
	work *controllers.Reconciler[cache.ObjectName]

	mu       sync.Mutex
	memories map[cache.ObjectName]*memory
}

// New adds its informers to the cluster's factory.
func New(cluster *batchcache.Cluster, options Options) (*Controller, error) {
	factory, client, all := cluster.Factory, cluster.Volcano, metav1.NamespaceAll
	pods := factory.Core().V1().Pods().Informer()
	jobs := informer.Informer(factory, &volcano.Job{}, func() cache.SharedIndexInformer { return jobinformers.NewJobInformer(client, all, 0, cache.Indexers{}) })
	groups := batchcache.VolcanoGroups(factory, cluster.Clients)
	commands := informer.Informer(factory, &bus.Command{}, func() cache.SharedIndexInformer {
		return businformers.NewCommandInformer(client, all, 0, cache.Indexers{
			byTarget: func(object any) ([]string, error) { return []string{targetOf(object.(*bus.Command)).String()}, nil },
		})
	})
	c := &Controller{
		Cluster: cluster, options: options, clock: clock.RealClock{}, memories: map[cache.ObjectName]*memory{},
		jobs: joblisters.NewJobLister(jobs.GetIndexer()), groups: grouplisters.NewPodGroupLister(groups.GetIndexer()),
		pods: pods.GetIndexer(), commands: commands.GetIndexer(),
	}
	c.work = controllers.NewReconciler("job", func(ctx context.Context, name cache.ObjectName) error {
		if name.Namespace == "" {
			return c.syncOther(ctx, name)
		}
		return c.syncJob(ctx, name)
	})
	_, podErr := informer.Handle(pods, c.podChanged)
	_, jobErr := informer.Handle(jobs, func(before, after *volcano.Job) {
		name := cache.MetaObjectToName(informer.Latest(before, after))
		if before != nil && after != nil && before.Generation == after.Generation && before.Status.State.Phase == after.Status.State.Phase {
			c.work.AddAfter(name, gathering)
		} else {
			c.work.Add(name)
		}
	})
	_, groupErr := informer.Handle(groups, func(before, after *scheduling.PodGroup) {
		if name, ok := jobOf(informer.Latest(before, after)); ok {
			c.work.Add(name)
		}
	})
	_, commandErr := informer.Handle(commands, func(before, after *bus.Command) { c.work.Add(targetOf(informer.Latest(before, after))) })
	return c, errors.Join(podErr, jobErr, groupErr, commandErr, pods.AddIndexers(cache.Indexers{byJob: func(object any) ([]string, error) {
		if _, ok := jobOf(object.(*corev1.Pod)); ok {
			return []string{string(metav1.GetControllerOfNoCopy(object.(*corev1.Pod)).UID)}, nil
		}
		return nil, nil
	}}))
}

func jobOf(object metav1.Object) (cache.ObjectName, bool) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || owner.Kind != jobKind.Kind || owner.APIVersion != jobKind.GroupVersion().String() {
		return cache.ObjectName{}, false
	}
	return cache.NewObjectName(object.GetNamespace(), owner.Name), true
}

// podsOf leaves out a pod of another namespace that claims the Job for its owner.
func (c *Controller) podsOf(job *volcano.Job) []*corev1.Pod {
	objects, _ := c.pods.ByIndex(byJob, string(job.UID)) // New made the index.
	var pods []*corev1.Pod
	for _, object := range objects {
		if pod := object.(*corev1.Pod); pod.Namespace == job.Namespace {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (c *Controller) podChanged(before, after *corev1.Pod) {
	for _, pod := range []*corev1.Pod{before, after} {
		if pod == nil {
			continue
		}
		name, ok := jobOf(pod)
		if !ok {
			continue
		}
		c.mu.Lock()
		m := c.memories[name]
		c.mu.Unlock()
		if m != nil && (before == nil || after == nil || before.UID != after.UID || after.DeletionTimestamp != nil) {
			m.heard(pod.Name)
		}
		c.work.AddAfter(name, gathering)
	}
}

// memoryOf forgets a Job that is nil.
func (c *Controller) memoryOf(name cache.ObjectName, job *volcano.Job) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	if job == nil {
		delete(c.memories, name)
	} else if m := c.memories[name]; m == nil || m.uid != job.UID {
		c.memories[name] = &memory{uid: job.UID, sent: map[string]time.Time{}}
	}
	return c.memories[name]
}

// Permissions implements [app.Loop].
func (*Controller) Permissions() []preflight.Permission {
	permissions := preflight.Watching("pods", "podgroups.scheduling.volcano.sh", "jobs.batch.volcano.sh", "commands.bus.volcano.sh")
	for _, rule := range []struct {
		verbs     []string
		resources []string
	}{
		{[]string{"create", "get"}, []string{"pods", "services", "configmaps", "secrets", "persistentvolumeclaims", "networkpolicies.networking.k8s.io"}},
		{[]string{"delete"}, []string{"pods", "jobs.batch.volcano.sh", "commands.bus.volcano.sh"}},
		{[]string{"update"}, []string{"configmaps", "jobs.batch.volcano.sh/status"}},
		{[]string{"get"}, []string{"jobs.batch.volcano.sh", "queues.scheduling.volcano.sh"}},
		{[]string{"create", "update", "delete"}, []string{"podgroups.scheduling.volcano.sh"}},
		{[]string{"patch"}, []string{"queues.scheduling.volcano.sh/status"}},
	} {
		for _, verb := range rule.verbs {
			for _, resource := range rule.resources {
				permissions = append(permissions, preflight.Permission{Verb: verb, Resource: resource})
			}
		}
	}
	return permissions
}

// Run implements [app.Loop].
func (c *Controller) Run(ctx context.Context) error {
	c.Start(ctx)
	return c.work.Run(ctx)
}

// Healthy implements [app.Loop].
func (c *Controller) Healthy() error { return c.work.Healthy() }
