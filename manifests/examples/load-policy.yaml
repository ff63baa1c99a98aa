# A descheduler policy that only moves pods off overloaded nodes, using the agents' reports.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: default
  pluginConfig:
  - name: RelieveOverloadedNodes
    args:
      thresholds:
        load: {hot: 1, overloaded: 4}
        memory: {hot: 80, overloaded: 90}
  plugins:
    balance:
      enabled: [RelieveOverloadedNodes]
