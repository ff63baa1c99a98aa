package batch

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Resources has CPU in thousandths, and other resources in whole units.
type Resources map[corev1.ResourceName]int64

// largestAmount, 1 PiB of memory, stands for any larger one, so that sums do not overflow.
const largestAmount = 1 << 50

// ResourcesOf converts a list. It keeps zeros, which in a limit mean none, and takes negative amounts for zero.
func ResourcesOf(list corev1.ResourceList) Resources {
	resources := make(Resources, len(list))
	for name, quantity := range list {
		scale, factor := resource.Scale(0), 1.0
		if name == corev1.ResourceCPU {
			scale, factor = resource.Milli, 1000
		}
		switch about := quantity.AsApproximateFloat64() * factor; {
		case about >= largestAmount:
			resources[name] = largestAmount
		case about > 0:
			resources[name] = quantity.ScaledValue(scale)
		default:
			resources[name] = 0
		}
	}
	return resources
}

// Request returns what a pod asks for. That includes one of the resource pods.
func Request(pod *corev1.Pod) Resources {
	request := ResourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	request[corev1.ResourcePods] = 1
	return request
}

// Add adds a multiple of other amounts, and drops what comes to zero.
func (a Resources) Add(other Resources, times int64) {
	for name, amount := range other {
		a[name] += times * amount
		if a[name] == 0 {
			delete(a, name)
		}
	}
}

// Lower cuts each amount to the other's.
func (a Resources) Lower(other Resources) {
	for name, amount := range a {
		a[name] = min(amount, other[name])
	}
}

// List converts the amounts back.
func (a Resources) List() corev1.ResourceList {
	list := make(corev1.ResourceList, len(a))
	for name, amount := range a {
		list[name] = *quantityOf(name, amount)
	}
	return list
}

func (a Resources) names() []corev1.ResourceName { return slices.Sorted(maps.Keys(a)) }

func quantityOf(name corev1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case amount%(1<<20) == 0:
		return resource.NewQuantity(amount, resource.BinarySI)
	}
	return resource.NewQuantity(amount, resource.DecimalSI)
}

// describe returns "500m cpu".
func describe(name corev1.ResourceName, amount int64) string {
	return quantityOf(name, amount).String() + " " + string(name)
}
