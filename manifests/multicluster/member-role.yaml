# Apply this to each member cluster. It is all that the host cluster's scheduler and descheduler need there.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: super-scheduling-upper
  namespace: kube-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: super-scheduling-upper
rules:
- apiGroups: [""]
  resources: [nodes, pods, namespaces]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: super-scheduling-upper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: super-scheduling-upper}
subjects:
- {kind: ServiceAccount, name: super-scheduling-upper, namespace: kube-system}
