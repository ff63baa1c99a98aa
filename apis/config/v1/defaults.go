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
