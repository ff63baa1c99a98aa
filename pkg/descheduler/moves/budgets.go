package moves

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubectl/pkg/util/podutils"
)

// budgetsOf returns the disruption budgets that cover a pod, by name.
func (s *SurgeSources) budgetsOf(pod *corev1.Pod) []*policyv1.PodDisruptionBudget {
	budgets, _ := s.budgets.PodDisruptionBudgets(pod.Namespace).List(labels.Everything()) // A lister's List does not fail.
	budgets = slices.DeleteFunc(budgets, func(b *policyv1.PodDisruptionBudget) bool { return !selects(b.Spec.Selector, pod.Labels) })
	slices.SortFunc(budgets, func(a, b *policyv1.PodDisruptionBudget) int { return cmp.Compare(a.Name, b.Name) })
	return budgets
}

// ExhaustedBudget returns a disruption budget that rejects the eviction of a Ready pod now, or nil.
func (s *SurgeSources) ExhaustedBudget(pod *corev1.Pod) *policyv1.PodDisruptionBudget {
	for _, budget := range s.budgetsOf(pod) {
		if budget.Status.DisruptionsAllowed <= 0 && budget.Status.ObservedGeneration >= budget.Generation && podutils.IsPodReady(pod) {
			return budget
		}
	}
	return nil
}

// checkBudgets returns why a pod's budgets rule out a surge, or nil. A budget that allows no eviction now
// does not, as long as it will once the replacement is Ready.
func (s *SurgeSources) checkBudgets(pod *corev1.Pod) *BlockReason {
	budgets := s.budgetsOf(pod)
	if len(budgets) == 0 {
		return nil
	}
	if len(budgets) > 1 {
		return Block("the disruption budgets %s and %s cover the same pods, and Kubernetes evicts no such pod", budgets[0].Name, budgets[1].Name)
	}
	if blocked := s.checkNeverBudgets(pod); blocked != nil {
		return blocked
	}
	switch b := budgets[0]; {
	case b.Status.ObservedGeneration < b.Generation:
		return Delay("the disruption budget %s has just changed", b.Name)
	case b.Status.CurrentHealthy < b.Status.DesiredHealthy:
		return Block("the disruption budget %s needs %d healthy pods and has %d, so one more would not allow an eviction", b.Name, b.Status.DesiredHealthy, b.Status.CurrentHealthy)
	}
	return nil
}

// checkNeverBudgets blocks the move of a pod whose budget can never allow an eviction. The extra pod of a surge
// would satisfy even such a budget, but its owner means that the pods must not be disturbed.
func (s *SurgeSources) checkNeverBudgets(pod *corev1.Pod) *BlockReason {
	percent := func(value *intstr.IntOrString) int {
		scaled, err := intstr.GetScaledValueFromIntOrPercent(value, 100, true)
		if err != nil {
			return -1 // It is not set.
		}
		return scaled
	}
	for _, b := range s.budgetsOf(pod) {
		switch {
		case percent(b.Spec.MaxUnavailable) == 0:
			return Block("the disruption budget %s never allows an eviction: it has maxUnavailable %s", b.Name, b.Spec.MaxUnavailable)
		case percent(b.Spec.MinAvailable) == 100 && b.Spec.MinAvailable.Type == intstr.String:
			return Block("the disruption budget %s never allows an eviction: it has minAvailable 100%%", b.Name)
		}
	}
	return nil
}
