package cache

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/super-scheduling/super-scheduling/internal/informer"
)

// Shared gives all of a scheduler's batch plugins, in all profiles, one Roster. Its zero value is ready.
//
// They count from it and not from the snapshot, which lacks the pods that wait or have succeeded. Each pod
// counts once, by its UID, whether Reserve or the informer tells first that it has a node.
type Shared struct{ roster *Roster }

// succeededPod is a key for a second pod informer in one factory.
type succeededPod struct{ corev1.Pod }

// Roster is for a plugin's constructor.
func (s *Shared) Roster(ctx context.Context, handle fwk.Handle) (*Roster, error) {
	if s.roster != nil {
		return s.roster, nil
	}
	clients, err := NewClients(handle.KubeConfig())
	if err != nil {
		return nil, err
	}
	r, err := New(handle.SharedInformerFactory(), clients)
	if err != nil {
		return nil, err
	}
	succeeded := informer.Informer(handle.SharedInformerFactory(), &succeededPod{}, func() cache.SharedIndexInformer {
		return coreinformers.NewFilteredPodInformer(handle.ClientSet(), metav1.NamespaceAll, 0, cache.Indexers{},
			func(o *metav1.ListOptions) { o.FieldSelector = "status.phase=Succeeded" })
	})
	s.roster = r
	return r, errors.Join(succeeded.SetTransform(Slim), follow(r, succeeded, r.SetSucceededPod))
}
