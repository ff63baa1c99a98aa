package assignment

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/super-scheduling/super-scheduling/apis/scheduling/v1alpha1"
	"github.com/super-scheduling/super-scheduling/internal/surge"
	"github.com/super-scheduling/super-scheduling/pkg/placement"
)

// The descheduler probes a domain that has no free capacity by releasing a pod, which serves on. The replacement
// must wait in that domain, where an autoscaler sees it, whatever the policy's fallback and outages say.

// probedDomains returns the domain that each ReplicaSet is probing, given a policy's pods.
func probedDomains(pods []*corev1.Pod) map[placement.Owner]v1alpha1.DomainName {
	probed := map[placement.Owner]v1alpha1.DomainName{}
	for _, pod := range pods {
		// If the released pod has stopped serving, its replacement is needed wherever it can run.
		if !placement.IsReleased(pod) || !placement.IsActive(pod) || !podutils.IsPodReady(pod) {
			continue
		}
		if release, err := surge.Of(pod); err == nil && release.Probe != "" {
			probed[placement.Owner{Kind: placement.KindReplicaSet, Name: release.ReplicaSet.Name, UID: release.ReplicaSet.UID}] = release.Probe
		}
	}
	return probed
}

// takeProbe tells whether a pod in a domain is the replacement of its ReplicaSet's probe. Only one pod is, so the others still fall back.
func (p *planner) takeProbe(owner placement.Owner, domain int) bool {
	if domain < 0 || p.probed[owner] != v1alpha1.DomainName(p.policy.Domains[domain].Name) {
		return false
	}
	delete(p.probed, owner)
	return true
}

// keepForProbe leaves the replacement of a probe waiting.
func (p *planner) keepForProbe(w waitingPod) decision {
	return decision{action: keep, pod: w.Pod, eventReason: reasonProbing, message: p.whyWaiting(w),
		nextStep: "; it is a probe, so the pod that it replaces serves until then"}
}
