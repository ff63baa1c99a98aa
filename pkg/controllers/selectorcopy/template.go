package selectorcopy

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

const (
	descriptionAnnotation = "kubernetes.io/description"
	description           = "A copy of the label selectors of this namespace's TopologySchedulingPolicies, kept by the super-scheduling controller. " +
		"In the controller's own namespace it also has those of the ClusterTopologySchedulingPolicies. " +
		"Admission reads it to find their pods just after an API server starts. No pod is made from it."
)

// copyOf returns the PodTemplate for some policies, or nil if none of them has a usable selector.
// Each policy that has one is an owner, so the garbage collector deletes the PodTemplate with the last of them.
func copyOf(policies []*placement.Policy) *corev1.PodTemplate {
	var owners []metav1.OwnerReference
	var terms []corev1.PodAffinityTerm
	for _, policy := range policies {
		term, ok := termOf(policy)
		if !ok {
			continue
		}
		kind := "TopologySchedulingPolicy"
		if policy.IsCluster() {
			kind = "ClusterTopologySchedulingPolicy"
		}
		owners = append(owners, metav1.OwnerReference{
			APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind, Name: policy.Name(), UID: policy.Object.UID,
		})
		terms = append(terms, term)
	}
	if len(terms) == 0 {
		return nil
	}
	return &corev1.PodTemplate{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PodTemplate"},
		ObjectMeta: metav1.ObjectMeta{Name: Name, Annotations: map[string]string{descriptionAnnotation: description}, OwnerReferences: owners},
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			Affinity: &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}},
			// Validation requires a container. Pod Security admission would warn of one without these settings.
			Containers: []corev1.Container{{Name: "unused", Image: "registry.k8s.io/pause:3.10", SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}}},
		}},
	}
}

// termOf returns a policy's selectors, or false if they select no pod. Admission knows a cluster policy's term by its namespaceSelector.
func termOf(policy *placement.Policy) (corev1.PodAffinityTerm, bool) {
	selector := cmp.Or(policy.Object.Spec.LabelSelector, &v1alpha1.LabelSelector{})
	term := corev1.PodAffinityTerm{LabelSelector: selector.Standard(), TopologyKey: "unused"}
	if namespaces := policy.NamespaceSelector(); namespaces != nil {
		term.NamespaceSelector = namespaces.Standard()
		return term, true
	}
	parsed, err := selector.AsSelector()
	return term, !policy.IsCluster() && err == nil && !parsed.Empty()
}
