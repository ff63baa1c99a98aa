# For a member cluster on Kubernetes 1.36 whose provider keeps a pod's schedulerName, and that has no scheduler of that name.
# It gives such pods to that cluster's default scheduler.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: super-scheduling-member
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [CREATE]
  matchConditions:
  - name: names-the-upper-scheduler
    expression: object.spec.schedulerName == 'super-scheduler'
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: "[JSONPatch{op: 'replace', path: '/spec/schedulerName', value: 'default-scheduler'}]"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-member
spec:
  policyName: super-scheduling-member
