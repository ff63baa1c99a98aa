package informer

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// Informer returns a factory's informer for a type, and builds it if needed. Putting the informers of custom resources in the
// factory of the built-in types means that whoever starts and syncs that factory, as kube-scheduler does, covers them too.
func Informer(factory informers.SharedInformerFactory, kind runtime.Object, build func() cache.SharedIndexInformer) cache.SharedIndexInformer {
	return factory.InformerFor(kind, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer { return build() })
}

// DropManagedFields is an informer transform that removes managedFields, which can be half of an object's size.
func DropManagedFields(object any) (any, error) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	return object, nil
}

// IsOutdated tells whether a write failed because it was based on a stale cache. The watch will deliver the newer object.
func IsOutdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// IgnoreOutdated returns nil if IsOutdated(err), and otherwise err.
func IgnoreOutdated(err error) error {
	if IsOutdated(err) {
		return nil
	}
	return err
}
