package member

import (
	"context"
	"crypto/sha256"
	"errors"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/connrotation"

	"github.com/super-scheduling/super-scheduling/internal/informer"
	"github.com/super-scheduling/super-scheduling/internal/simulator"
)

// A watch cannot tell a network that drops packets from a quiet cluster, so we also probe the API server.
// A session ends after two failed probes in a row, which takes at most 5 + 7 + 1 + 7 seconds.
const (
	probeInterval = 5 * time.Second
	probeTimeout  = 7 * time.Second
	probeRetry    = time.Second
)

// session is one uninterrupted watch of a member cluster. After a failure its cache is discarded, and the next session lists again.
type session struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	digest  [sha256.Size]byte
	cache   *clusterCache
	checker *simulator.Checker
}

// open returns a session that has synced.
func open(ctx context.Context, credentials *credentials, changed func()) (_ *session, err error) {
	s := &session{digest: credentials.digest, cache: newClusterCache(changed)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	defer func() {
		if err != nil {
			s.end(err)
		}
	}()

	// The session has connections of its own, so that the next does not inherit a dead one.
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: probeInterval, Interval: probeInterval, Count: 3}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: probeTimeout, KeepAliveConfig: keepAlive}).DialContext)
	context.AfterFunc(s.ctx, dialer.CloseAll)
	config := rest.CopyConfig(credentials.config)
	config.Dial, config.QPS = dialer.DialContext, -1
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if err := probe(s.ctx, client); err != nil {
		return nil, err
	}
	go wait.UntilWithContext(s.ctx, func(ctx context.Context) {
		if probe(ctx, client) != nil {
			time.Sleep(probeRetry)
			if err := probe(ctx, client); err != nil {
				s.end(err)
			}
		}
	}, probeInterval)
	return s, s.watch(client)
}

func probe(ctx context.Context, client kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{Limit: 1})
	return err
}

func (s *session) watch(client kubernetes.Interface) (err error) {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(trim))
	s.checker, err = simulator.NewBasic(s.ctx, factory)
	if err != nil {
		return err
	}
	core := factory.Core().V1()
	pods := factory.InformerFor(&corev1.Pod{}, unfinishedPods)
	podsSynced, podsErr := follow(s, pods, s.cache.podChanged)
	nodesSynced, nodesErr := follow(s, core.Nodes().Informer(), s.cache.nodeChanged)
	namespacesSynced, namespacesErr := follow(s, core.Namespaces().Informer(), s.cache.namespaceChanged)
	if err := errors.Join(podsErr, nodesErr, namespacesErr); err != nil {
		return err
	}
	factory.StartWithContext(s.ctx)
	cache.WaitFor(s.ctx, "", podsSynced, nodesSynced, namespacesSynced)
	return context.Cause(s.ctx)
}

func (s *session) watchFailed(_ context.Context, _ *cache.Reflector, err error) {
	if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
		s.end(err)
	}
}

func unfinishedPods(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
	return coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, resync, cache.Indexers{}, func(options *metav1.ListOptions) {
		options.FieldSelector = "status.phase!=Succeeded,status.phase!=Failed"
	})
}

// follow calls changed with the latest state of each object, and whether it was deleted.
func follow[T any](s *session, objects cache.SharedInformer, changed func(object *T, gone bool)) (cache.DoneChecker, error) {
	registration, err := informer.Handle(objects, func(before, after *T) { changed(informer.Latest(before, after), after == nil) })
	if err != nil {
		return nil, err
	}
	// An informer that cannot list or watch keeps its stale objects, and reports that only to this handler.
	return registration.HasSyncedChecker(), objects.SetWatchErrorHandlerWithContext(s.watchFailed)
}
