package simulator

import (
	"errors"
	"fmt"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
)

// lister shows a Cluster to the plugins, in place of the scheduler's snapshot.
type lister struct {
	cluster *Cluster
	// scheduler is set for a Planner.
	scheduler fwk.Handle
}

var _ fwk.SharedLister = &lister{}

// Scheduler implements [framework.SimulatedSnapshot].
func (l *lister) Scheduler() fwk.Handle { return l.scheduler }

func (l *lister) NodeInfos() fwk.NodeInfoLister           { return l }
func (l *lister) StorageInfos() fwk.StorageInfoLister     { return l }
func (l *lister) PodGroupStates() fwk.PodGroupStateLister { return noPodGroups{} }

func (l *lister) List() ([]fwk.NodeInfo, error) { return l.cluster.infos, nil }

func (l *lister) Get(name string) (fwk.NodeInfo, error) {
	if i, ok := l.cluster.index[name]; ok {
		return l.cluster.infos[i], nil
	}
	return nil, fmt.Errorf("there is no node %q", name)
}

func (l *lister) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) {
	return l.having(fwk.NodeInfo.GetPodsWithAffinity), nil
}

func (l *lister) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return l.having(fwk.NodeInfo.GetPodsWithRequiredAntiAffinity), nil
}

func (l *lister) having(pods func(fwk.NodeInfo) []fwk.PodInfo) []fwk.NodeInfo {
	var infos []fwk.NodeInfo
	for _, i := range l.cluster.withAffinity {
		if info := l.cluster.infos[i]; len(pods(info)) > 0 {
			infos = append(infos, info)
		}
	}
	return infos
}

func (l *lister) IsPVCUsedByPods(key string) bool {
	return slices.ContainsFunc(l.cluster.infos, func(info fwk.NodeInfo) bool { return info.GetPVCRefCounts()[key] > 0 })
}

type noPodGroups struct{}

func (noPodGroups) Get(string, string) (fwk.PodGroupState, error) {
	return nil, errors.New("pod groups are not tracked")
}
