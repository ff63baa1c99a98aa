package v1

// SetDefaults_TopologySchedulingArgs makes the plugin use the scheduler's own connection.
func SetDefaults_TopologySchedulingArgs(args *TopologySchedulingArgs) {
	if args.KubeConfigPath == nil {
		args.KubeConfigPath = new("")
	}
	if args.KubeMaster == nil {
		args.KubeMaster = new("")
	}
}

// SetDefaults_MultiClusterSchedulingArgs uses tensile-kube's label, and names each member cluster by its key.
func SetDefaults_MultiClusterSchedulingArgs(args *MultiClusterSchedulingArgs) {
	if args.ClusterLabel == nil {
		args.ClusterLabel = new("clusterID")
	}
	for key, member := range args.ClusterConfiguration {
		if member.Name == "" {
			member.Name = key
			args.ClusterConfiguration[key] = member
		}
	}
}

// SetDefaults_GangArgs sets a timeout of one minute.
func SetDefaults_GangArgs(args *GangArgs) {
	if args.ScheduleTimeoutSeconds == nil {
		args.ScheduleTimeoutSeconds = new(int32(60))
	}
}

// SetDefaults_NPUTopologyArgs follows Huawei's device plugin.
func SetDefaults_NPUTopologyArgs(args *NPUTopologyArgs) {
	if args.ResourceName == nil {
		args.ResourceName = new("huawei.com/Ascend910")
	}
	if args.DeviceInfoNamespace == nil {
		args.DeviceInfoNamespace = new("kube-system")
	}
}
