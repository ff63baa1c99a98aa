// Package job is the controller of Volcano's Jobs, and of the Commands that act on them and on Queues.
//
// A sync reads its inputs from the caches, decides with a pure function, stores the new status, and only then creates and deletes.
package job

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinglisters "k8s.io/client-go/listers/scheduling/v1"
	"k8s.io/client-go/tools/cache"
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
	// statusDelay turns a burst of changes to a Job's pods into one write of its status.
	statusDelay = 300 * time.Millisecond
)

// Options are the controller's settings.
type Options struct {
	// SchedulerName is for the Jobs that name none.
	SchedulerName string
	// Namespace is the one from which Commands may always act on Queues.
	Namespace string
}

// Controller runs Volcano's Jobs and Commands. It implements [app.Loop].
type Controller struct {
	*batchcache.Cluster
	options        Options
	jobs           joblisters.JobLister
	groups         grouplisters.PodGroupLister
	classes        schedulinglisters.PriorityClassLister
	pods, commands cache.Indexer
	// queue has the names of Jobs. A key without a namespace is any other target of a Command, such as a Queue.
	queue *controllers.Reconciler[cache.ObjectName]

	// mu guards the map. Apart from its expectations, each value is used only by the sync of its Job.
	mu     sync.Mutex
	states map[cache.ObjectName]*syncState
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
	classes := factory.Scheduling().V1().PriorityClasses()
	c := &Controller{
		Cluster: cluster, options: options, states: map[cache.ObjectName]*syncState{},
		jobs: joblisters.NewJobLister(jobs.GetIndexer()), groups: grouplisters.NewPodGroupLister(groups.GetIndexer()),
		pods: pods.GetIndexer(), commands: commands.GetIndexer(), classes: classes.Lister(),
	}
	c.queue = controllers.NewReconciler("job", func(ctx context.Context, name cache.ObjectName) error {
		if name.Namespace == "" {
			return c.syncQueueCommand(ctx, name)
		}
		return c.syncJob(ctx, name)
	})
	_, podErr := informer.Handle(pods, c.podChanged)
	_, jobErr := informer.Handle(jobs, func(before, after *volcano.Job) {
		name := cache.MetaObjectToName(informer.Latest(before, after))
		if before != nil && after != nil && before.Generation == after.Generation && before.Status.State.Phase == after.Status.State.Phase {
			c.queue.AddAfter(name, statusDelay)
		} else {
			c.queue.Add(name)
		}
	})
	_, groupErr := informer.Handle(groups, func(before, after *scheduling.PodGroup) {
		if name, ok := jobOf(informer.Latest(before, after)); ok {
			c.queue.Add(name)
		}
	})
	_, commandErr := informer.Handle(commands, func(before, after *bus.Command) { c.queue.Add(targetOf(informer.Latest(before, after))) })
	// A PriorityClass can change which pods a Job's minResources count.
	_, classErr := informer.Handle(classes.Informer(), func(_, _ *schedulingv1.PriorityClass) {
		for _, job := range jobs.GetStore().List() {
			c.queue.AddAfter(cache.MetaObjectToName(job.(*volcano.Job)), statusDelay)
		}
	})
	return c, errors.Join(podErr, jobErr, groupErr, commandErr, classErr, pods.AddIndexers(cache.Indexers{byJob: func(object any) ([]string, error) {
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

// podsOf returns a Job's pods. It ignores a pod in another namespace that names the Job as its owner.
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
		state := c.states[name]
		c.mu.Unlock()
		if state != nil && (before == nil || after == nil || before.UID != after.UID || after.DeletionTimestamp != nil) {
			_ = state.expectations.Delete(pod.Name)
		}
		c.queue.AddAfter(name, statusDelay)
	}
}

// stateOf returns a Job's syncState, which is new if the Job was recreated. If the Job is nil, it drops the state.
func (c *Controller) stateOf(name cache.ObjectName, job *volcano.Job) *syncState {
	c.mu.Lock()
	defer c.mu.Unlock()
	if job == nil {
		delete(c.states, name)
	} else if state := c.states[name]; state == nil || state.uid != job.UID {
		c.states[name] = &syncState{uid: job.UID, expectations: newExpectations()}
	}
	return c.states[name]
}

// Permissions implements [app.Loop].
func (*Controller) Permissions() []preflight.Permission {
	permissions := preflight.Watching("pods", "podgroups.scheduling.volcano.sh", "jobs.batch.volcano.sh", "commands.bus.volcano.sh", "priorityclasses.scheduling.k8s.io")
	allow := func(verbs []string, resources ...string) {
		for _, verb := range verbs {
			for _, resource := range resources {
				permissions = append(permissions, preflight.Permission{Verb: verb, Resource: resource})
			}
		}
	}
	allow([]string{"create", "get"}, "pods", "services", "configmaps", "secrets", "persistentvolumeclaims", "networkpolicies.networking.k8s.io")
	allow([]string{"delete"}, "pods", "jobs.batch.volcano.sh", "commands.bus.volcano.sh")
	allow([]string{"update"}, "configmaps", "jobs.batch.volcano.sh/status")
	allow([]string{"get"}, "jobs.batch.volcano.sh", "queues.scheduling.volcano.sh")
	allow([]string{"create", "update", "delete"}, "podgroups.scheduling.volcano.sh")
	allow([]string{"patch"}, "queues.scheduling.volcano.sh/status")
	return permissions
}

// Run implements [app.Loop].
func (c *Controller) Run(ctx context.Context) error {
	c.Start(ctx)
	return c.queue.Run(ctx)
}

// Healthy implements [app.Loop].
func (c *Controller) Healthy() error { return c.queue.Healthy() }
