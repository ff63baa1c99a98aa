# What we change in our own CRDs, by file. In a path, $ stands for the schema.

# The two kinds of policy share a spec type, but not its defaults.
scheduling.sigs.k8s.io_clustertopologyschedulingpolicies.yaml:
- {op: add, path: $/properties/spec/properties/countBy/default, value: Workload}
- {op: add, path: $/properties/spec/properties/fallback/default, value: {}}
- {op: replace, path: $/properties/spec/properties/fallback/properties/after/default, value: 3m}
# Without this, a StatefulSet whose owner has not heard of the policy could wait for good.
- {op: add, path: $/properties/spec/properties/fallback/properties/newVolumes/default, value: Allow}
