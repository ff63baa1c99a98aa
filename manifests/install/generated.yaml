# Generated from manifests/charts/super-scheduling by `make generate`. Do not edit.
---
# Source: super-scheduling/templates/priority-class.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: super-scheduling
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
description: For super-scheduling's own pods. Some managed clusters keep the system classes to kube-system.
value: 1000000000

---
# Source: super-scheduling/templates/controller.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: super-scheduling-controller
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: controller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: super-scheduling
      app.kubernetes.io/instance: "super-scheduling"
      app.kubernetes.io/component: controller

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: super-scheduling-descheduler
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "descheduler"
      app.kubernetes.io/instance: "super-scheduling"

---
# Source: super-scheduling/templates/scheduler.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: super-scheduling-scheduler
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: scheduler
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: super-scheduling
      app.kubernetes.io/instance: "super-scheduling"
      app.kubernetes.io/component: scheduler

---
# Source: super-scheduling/templates/controller.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: super-scheduling-controller
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: controller

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "super-scheduling-descheduler"
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler

---
# Source: super-scheduling/templates/loadwatcher.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: super-scheduling-loadwatcher
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: loadwatcher

---
# Source: super-scheduling/templates/scheduler.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: super-scheduling-scheduler
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: scheduler

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: super-scheduling-descheduler
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
data:
  policy.yaml: |
    apiVersion: descheduler/v1alpha2
    kind: DeschedulerPolicy
    profiles:
    - name: default
      pluginConfig:
      - args: {}
        name: RelieveOverloadedNodes
      plugins:
        balance:
          enabled:
          - RemovePodsViolatingTopologySchedulingPolicy
          - RelieveOverloadedNodes
  routing-method: "NodeAffinity"
  scheduler-config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection:
      leaderElect: true
      resourceName: super-scheduler
      resourceNamespace: super-scheduling
    profiles:
    - plugins:
        filter:
          enabled:
          - name: TopologyScheduling
        multiPoint:
          enabled:
          - name: TopologyScheduling
      schedulerName: super-scheduler


---
# Source: super-scheduling/templates/descheduler.yaml
# The descheduler fills it with its record of moves for load.
apiVersion: v1
kind: ConfigMap
metadata:
  name: load-moves
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler

---
# Source: super-scheduling/templates/scheduler.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: super-scheduling-scheduler
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: scheduler
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection:
      leaderElect: true
      resourceName: super-scheduler
      resourceNamespace: super-scheduling
    profiles:
    - plugins:
        filter:
          enabled:
          - name: TopologyScheduling
        multiPoint:
          enabled:
          - name: TopologyScheduling
      schedulerName: super-scheduler

---
# Source: super-scheduling/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, experimental-only
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: clustertopologyschedulingpolicies.scheduling.sigs.k8s.io
spec:
  group: scheduling.sigs.k8s.io
  names:
    kind: ClusterTopologySchedulingPolicy
    listKind: ClusterTopologySchedulingPolicyList
    plural: clustertopologyschedulingpolicies
    shortNames:
    - ctsp
    - ctsps
    singular: clustertopologyschedulingpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.topologyKey
      name: Key
      type: string
    - jsonPath: .status.workloads.total
      name: Workloads
      type: integer
    - jsonPath: .status.workloads.inShape
      name: In-Shape
      type: integer
    - jsonPath: .status.shape
      name: Shape
      type: string
    - jsonPath: .status.conditions[?(@.type=="Satisfied")].status
      name: Satisfied
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Satisfied")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterTopologySchedulingPolicy gives each Deployment and StatefulSet of many namespaces the same shape.
          It takes the pods of ReplicaSets and StatefulSets that no TopologySchedulingPolicy takes. Of several, the oldest wins.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says where each workload's pods should be.
            properties:
              countBy:
                default: Workload
                description: |-
                  countBy says whether all the pods share the slots (Policy), or each Deployment or StatefulSet has them for itself (Workload).
                  A TopologySchedulingPolicy counts by Policy unless it says otherwise. A cluster policy always counts by Workload.
                enum:
                - Policy
                - Workload
                type: string
              deployPlacement:
                description: |-
                  deployPlacement lists the domains. A node is in the first one that matches it.
                  If it is omitted, each value of topologyKey that nodes have is a domain, and all have the same weight.
                items:
                  description: Domain is a group of nodes and its share of the pods.
                  properties:
                    maxReplicas:
                      description: |-
                        maxReplicas is the most pods that are placed in the domain, counting each
                        revision of a workload on its own. If it is omitted there is no cap.
                      format: int32
                      maximum: 1000000
                      minimum: 0
                      type: integer
                    name:
                      description: |-
                        name is the value of the topologyKey label on the domain's nodes.
                        With a nodeSelector it is only a name.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    nodeSelector:
                      description: |-
                        nodeSelector defines the domain's nodes in place of topologyKey and name.
                        An empty selector matches every node that no earlier domain has.
                      properties:
                        matchExpressions:
                          description: matchExpressions are requirements that must
                            all hold.
                          items:
                            description: LabelSelectorRequirement relates a label
                              to a set of values.
                            properties:
                              key:
                                description: key is the label's key.
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                                x-kubernetes-validations:
                                - message: the prefix of a label key has at most 253
                                    characters
                                  rule: self.indexOf('/') <= 253
                              operator:
                                description: operator is In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: values are required for In and NotIn,
                                  and not allowed otherwise.
                                items:
                                  description: LabelValue is the value of a label.
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 256
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .values
                              message: In and NotIn need values; Exists and DoesNotExist
                                take none
                              rule: (self.operator == 'In' || self.operator == 'NotIn')
                                == (has(self.values) && size(self.values) > 0)
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          description: matchLabels are labels that must all be present
                            with these values.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a label key, such as app or
                              example.com/tier
                            rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                      type: object
                      x-kubernetes-map-type: atomic
                    replicas:
                      description: |-
                        replicas is the fixed number of pods that the domain gets before weights apply. It is not a cap.
                        If no domain has a weight, pods beyond the fixed numbers are shared in the same ratio.
                      format: int32
                      maximum: 1000000
                      minimum: 0
                      type: integer
                    weight:
                      description: |-
                        weight is the domain's share of the pods beyond the fixed numbers.
                        Set it on every domain or on none.
                      format: int32
                      maximum: 1000000
                      minimum: 0
                      type: integer
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .maxReplicas
                    message: must not be below replicas
                    rule: '!has(self.maxReplicas) || !has(self.replicas) || self.maxReplicas
                      >= self.replicas'
                maxItems: 512
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: set weight on every domain or on none (0 is allowed)
                  rule: self.all(d, has(d.weight)) || self.all(d, !has(d.weight))
                - message: 'no domain can take a pod: give one replicas or a weight
                    above 0'
                  rule: self.exists(d, (has(d.replicas) && d.replicas > 0) || (has(d.weight)
                    && d.weight > 0 && (!has(d.maxReplicas) || d.maxReplicas > 0)))
              fallback:
                default: {}
                description: |-
                  fallback lets pods run elsewhere when their domain cannot take them.
                  If a TopologySchedulingPolicy omits it they stay Pending, also when a whole zone is lost. A cluster policy always has one.
                properties:
                  after:
                    default: 3m
                    description: after is how long pods wait for their own domain,
                      such as 30s or 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration that is not negative, such as 30s,
                        5m or 1h30m
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                  domains:
                    description: |-
                      domains are the domains that pods may fall back to. A name that deployPlacement does not list is
                      a value of topologyKey that is used only as a fallback. The default is every domain that has a slot.
                    items:
                      description: DomainName is a label value that is not empty.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    maxItems: 512
                    type: array
                    x-kubernetes-list-type: set
                  newVolumes:
                    default: Allow
                    description: |-
                      newVolumes says whether a pod may fall back while one of its PersistentVolumeClaims has no volume yet.
                      A zonal volume is created where the pod goes, and keeps it there for good. The default is Deny, and Allow in a cluster policy.
                    enum:
                    - Allow
                    - Deny
                    type: string
                type: object
              labelSelector:
                description: |-
                  labelSelector selects the pods that belong to the policy. If it is omitted or empty, a TopologySchedulingPolicy has only
                  the pods that name it in their label topology-scheduling-policy.scheduling.sigs.k8s.io, and a cluster policy has all.
                properties:
                  matchExpressions:
                    description: matchExpressions are requirements that must all hold.
                    items:
                      description: LabelSelectorRequirement relates a label to a set
                        of values.
                      properties:
                        key:
                          description: key is the label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: the prefix of a label key has at most 253 characters
                            rule: self.indexOf('/') <= 253
                        operator:
                          description: operator is In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values are required for In and NotIn, and not
                            allowed otherwise.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator == 'In' || self.operator == 'NotIn')
                          == (has(self.values) && size(self.values) > 0)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: matchLabels are labels that must all be present with
                      these values.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label key, such as app or example.com/tier
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              namespaceSelector:
                description: |-
                  namespaceSelector selects the namespaces. {} selects all. Those whose names start with kube-,
                  and the one that super-scheduling runs in, are never selected.
                properties:
                  matchExpressions:
                    description: matchExpressions are requirements that must all hold.
                    items:
                      description: LabelSelectorRequirement relates a label to a set
                        of values.
                      properties:
                        key:
                          description: key is the label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: the prefix of a label key has at most 253 characters
                            rule: self.indexOf('/') <= 253
                        operator:
                          description: operator is In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values are required for In and NotIn, and not
                            allowed otherwise.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator == 'In' || self.operator == 'NotIn')
                          == (has(self.values) && size(self.values) > 0)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: matchLabels are labels that must all be present with
                      these values.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label key, such as app or example.com/tier
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              rebalance:
                default: Automatic
                description: |-
                  rebalance says whether a descheduler may move running pods to restore the shape
                  (Automatic) or not (Never).
                enum:
                - Automatic
                - Never
                type: string
              scaleIn:
                default: KeepShape
                description: |-
                  scaleIn says whether pods get deletion costs that keep the shape when their
                  ReplicaSet shrinks (KeepShape) or not (Unmanaged).
                enum:
                - KeepShape
                - Unmanaged
                type: string
              scheduleStrategy:
                default: Balance
                description: |-
                  scheduleStrategy is the order in which the fixed replicas are filled. Balance keeps the
                  domains in proportion at every size. Fill completes one domain after the other, in list order.
                enum:
                - Balance
                - Fill
                type: string
              topologyKey:
                description: |-
                  topologyKey is the node label whose values are the domains, such as topology.kubernetes.io/zone.
                  It is required unless every domain has a nodeSelector.
                maxLength: 317
                type: string
                x-kubernetes-validations:
                - message: must be a label key, such as topology.kubernetes.io/zone
                  rule: '!format.qualifiedName().validate(self).hasValue()'
            required:
            - namespaceSelector
            type: object
            x-kubernetes-validations:
            - fieldPath: .countBy
              message: a cluster policy always counts by Workload
              rule: '!has(self.countBy) || self.countBy == ''Workload'''
            - fieldPath: .topologyKey
              message: topologyKey is required unless every domain has a nodeSelector
              reason: FieldValueRequired
              rule: has(self.topologyKey) || (has(self.deployPlacement) && self.deployPlacement.all(d,
                has(d.nodeSelector)))
            - fieldPath: .fallback.domains
              message: without a topologyKey, every fallback domain must be listed
                in deployPlacement
              rule: has(self.topologyKey) || !has(self.deployPlacement) || !has(self.fallback)
                || !has(self.fallback.domains) || sets.contains(self.deployPlacement.map(d,
                d.name), self.fallback.domains)
          status:
            description: status says where the pods are, in total.
            properties:
              conditions:
                description: conditions are Satisfied, DomainsFound and Overlapping.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              discovered:
                description: discovered has the domains of a policy that omits deployPlacement.
                properties:
                  domains:
                    description: domains are its values.
                    items:
                      description: DiscoveredDomain is one value of a topology key.
                      properties:
                        emptySince:
                          description: emptySince is when the domain lost its last
                            node. It is forgotten a day later, so that an outage changes
                            no target.
                          format: date-time
                          type: string
                        introducedBy:
                          description: |-
                            introducedBy is the first node of a domain that has appeared after the others. If the domain
                            is empty although that node still exists, its label was a mistake, and the domain is forgotten at once.
                          type: string
                        name:
                          description: name is the value.
                          maxLength: 63
                          minLength: 1
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 512
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  topologyKey:
                    description: topologyKey is the label.
                    maxLength: 317
                    type: string
                required:
                - topologyKey
                type: object
              gated:
                description: |-
                  gated is the number of pending pods that have the scheduling gate scheduling.sigs.k8s.io/topology,
                  and so have not been assigned a domain yet.
                format: int32
                type: integer
              moves:
                description: moves is written by the descheduler, for the workloads
                  that have a move in flight or a failed move.
                items:
                  description: WorkloadMoves is what the descheduler must remember
                    about one workload across restarts.
                  properties:
                    evenOutAfter:
                      description: evenOutAfter is when a pod may next move inside
                        its domain, after such a move has failed. That counts as no
                        failed move.
                      format: date-time
                      type: string
                    inFlight:
                      description: inFlight are the moves that have neither succeeded
                        nor failed yet.
                      items:
                        description: Move is recorded just before its pod is released
                          or evicted.
                        properties:
                          deadline:
                            description: deadline is when the move fails if the replacement
                              still has no node.
                            format: date-time
                            type: string
                          elsewhereAfter:
                            description: elsewhereAfter is how many of the workload's
                              pods should be bound outside the stuckIn cluster once
                              the move has succeeded.
                            format: int32
                            type: integer
                          node:
                            description: node is where capacity is reserved for the
                              replacement. It is empty if no node has any.
                            maxLength: 253
                            type: string
                          openAfter:
                            description: openAfter is how many of the target's slots
                              should still be open once the replacement is bound.
                            format: int32
                            type: integer
                          pod:
                            description: pod is the name of the pod that moves.
                            maxLength: 253
                            type: string
                          pods:
                            description: |-
                              pods is the workload's number of pods before the eviction. It is set if the workload's desired size is unknown.
                              The move has not succeeded until that many pods have a node again.
                            format: int32
                            type: integer
                          probe:
                            description: probe is set for a surge toward a domain
                              that has no free capacity, and names that domain.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            type: string
                          strategy:
                            description: strategy is Surge if the pod serves until
                              its replacement is available. Without it, the pod is
                              evicted first.
                            enum:
                            - Surge
                            - Evict
                            type: string
                          stuckIn:
                            description: |-
                              stuckIn names the member cluster in which the pod found no node, if that is why it was evicted.
                              Such a move may fill no open slot, so elsewhereAfter decides whether it succeeded.
                            maxLength: 63
                            type: string
                          uid:
                            description: uid is the UID of the pod that moves.
                            maxLength: 128
                            type: string
                          unevenness:
                            description: |-
                              unevenness is set for a move inside a domain, for the pod's own spread constraint. It is the sum of the squares of the
                              workload's pod counts in each part of each domain. The move has succeeded if that has fallen.
                            format: int64
                            type: integer
                        required:
                        - deadline
                        - node
                        - openAfter
                        - pod
                        - uid
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    misses:
                      description: |-
                        misses counts consecutive failed moves: those whose replacement was not bound where it should be, or in a surge did not become available.
                        At three, the descheduler stops rebalancing the workload.
                      format: int32
                      type: integer
                    namespace:
                      description: namespace is that controller's. A namespaced policy
                        leaves it out.
                      maxLength: 63
                      type: string
                    probes:
                      description: probes are the domains that are below their target,
                        and in which the workload's last probe found no node.
                      items:
                        description: ProbeBackoff is the pause between two probes
                          of a domain.
                        properties:
                          domain:
                            description: domain is the domain that was probed.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            type: string
                          failures:
                            description: failures counts the consecutive probes that
                              did not end in a move.
                            format: int32
                            type: integer
                          retryAfter:
                            description: retryAfter is when the policy may probe the
                              domain again.
                            format: date-time
                            type: string
                        required:
                        - domain
                        - failures
                        - retryAfter
                        type: object
                      maxItems: 512
                      type: array
                      x-kubernetes-list-map-keys:
                      - domain
                      x-kubernetes-list-type: map
                    retryAfter:
                      description: retryAfter is when the workload may be tried again
                        after a failed move.
                      format: date-time
                      type: string
                    uid:
                      description: uid is the UID of the controller that owns the
                        workload's pods.
                      maxLength: 128
                      type: string
                    version:
                      description: version identifies the policy's spec, its domains
                        and the pod template. When it changes, misses is reset.
                      maxLength: 320
                      type: string
                    workload:
                      description: workload is that controller's kind and name.
                      maxLength: 320
                      type: string
                  required:
                  - uid
                  - version
                  - workload
                  type: object
                maxItems: 2048
                type: array
                x-kubernetes-list-map-keys:
                - uid
                x-kubernetes-list-type: map
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              older:
                description: older is the number of pods of older revisions, which
                  only placement[].olderReady also counts.
                format: int32
                type: integer
              outages:
                description: outages are the domains that pods have fallen back from.
                  Later pods fall back without waiting.
                items:
                  description: Outage records that a domain had no node for a pod
                    throughout the fallback's wait.
                  properties:
                    domain:
                      description: domain is the domain's name.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    observedGeneration:
                      description: observedGeneration is the generation of the spec
                        at that time. An edit ends every outage.
                      format: int64
                      type: integer
                    time:
                      description: time is when a pod last fell back from the domain,
                        to within a minute. The outage expires an hour later.
                      format: date-time
                      type: string
                    workload:
                      description: |-
                        workload is the kind and name of the only workload that the outage applies to, after its namespace if the policy counts by workload.
                        It is set until one of that workload's pods finds a node elsewhere, since they may fit nowhere at all.
                      maxLength: 384
                      type: string
                  required:
                  - domain
                  - observedGeneration
                  - time
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-type: atomic
              outside:
                description: outside is the number of pods on nodes that are in no
                  domain.
                format: int32
                type: integer
              pending:
                description: pending is the number of pods that have no node yet.
                format: int32
                type: integer
              placement:
                description: placement has an entry for each domain of deployPlacement,
                  then for each further fallback domain.
                items:
                  description: DomainStatus counts the pods of one domain.
                  properties:
                    assigned:
                      description: assigned is the number of pending pods that are
                        assigned to the domain and wait for a node there.
                      format: int32
                      type: integer
                    desired:
                      description: desired is the number of pods that the policy wants
                        there, at the workloads' current size.
                      format: int32
                      type: integer
                    name:
                      description: name is the domain's name.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    olderReady:
                      description: olderReady counts the Ready pods of older revisions
                        in the domain. The other numbers leave them out.
                      format: int32
                      type: integer
                    pinned:
                      description: pinned is the number of pods above desired whose
                        volumes keep them in the domain.
                      format: int32
                      type: integer
                    ready:
                      description: ready is the number of the domain's pods that are
                        Ready.
                      format: int32
                      type: integer
                    replicas:
                      description: replicas is the number of pods on the domain's
                        nodes.
                      format: int32
                      type: integer
                  required:
                  - desired
                  - name
                  - ready
                  - replicas
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              released:
                description: released is the number of pods that serve until their
                  replacements are available. No other field counts them.
                format: int32
                type: integer
              shape:
                description: shape summarizes each domain's current and desired pods,
                  such as "a 6/6, b 0/1, c 2/2". A long one is truncated.
                maxLength: 1024
                type: string
              workloads:
                description: workloads is set if the policy counts by workload.
                properties:
                  ignored:
                    description: ignored is the number of further workloads that can
                      run in none of a cluster policy's domains, and so are scheduled
                      without it.
                    format: int32
                    type: integer
                  inShape:
                    description: inShape is the number of those whose pods are all
                      where they should be.
                    format: int32
                    type: integer
                  outOfShape:
                    description: outOfShape has the first few workloads that are not
                      in shape, by namespace and name.
                    items:
                      description: WorkloadCause says why a workload's pods are not
                        where they should be.
                      properties:
                        message:
                          description: message is the cause in a sentence.
                          maxLength: 1024
                          type: string
                        name:
                          description: name is the workload's kind and name, such
                            as Deployment/web.
                          maxLength: 320
                          type: string
                        namespace:
                          description: namespace is the workload's namespace.
                          maxLength: 63
                          type: string
                        reason:
                          description: reason is the cause in one word.
                          maxLength: 64
                          type: string
                      required:
                      - message
                      - name
                      - namespace
                      - reason
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  total:
                    description: total is the number of workloads that have pods under
                      the policy.
                    format: int32
                    type: integer
                required:
                - inShape
                - total
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: super-scheduling/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, experimental-only
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: schedulers.scheduling.sigs.k8s.io
spec:
  group: scheduling.sigs.k8s.io
  names:
    kind: Scheduler
    listKind: SchedulerList
    plural: schedulers
    singular: scheduler
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.profile
      name: Profile
      type: string
    - jsonPath: .spec.defaultNodeSelector
      name: Selector
      type: string
    - jsonPath: .spec.mastersSchedulable
      name: Masters
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Applied")].status
      name: Applied
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Applied")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Scheduler holds the cluster-wide scheduling settings. There is
          at most one, named cluster.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: spec has the settings.
            properties:
              defaultNodeSelector:
                description: |-
                  defaultNodeSelector is merged into the nodeSelector of each new pod. It is comma-separated
                  key=value, such as type=user-node,region=east. A namespace's openshift.io/node-selector annotation
                  replaces it. DaemonSet and mirror pods, kube-system and super-scheduling's own namespace are exempt.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: write comma-separated key=value, such as type=user-node,region=east
                  rule: self.matches('^ *$') || self.split(',').all(p, p.matches('^[^=]*=[^=]*$'))
                - message: before each = write a label key, such as type or example.com/pool;
                    there is no operator but =
                  rule: '!self.matches(''[^,=]{254}/'') && (self + '','').matches(r''^
                    *([^=,]*,| *([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?
                    *=[^,]*,)*$'')'
                - message: 'after each = write a label value: up to 63 letters, digits,
                    ''-'', ''_'' and ''.'', with a letter or digit at each end'
                  rule: (self + ',').matches(r'^([^=,]*,|[^=,]*= *([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?|"")?
                    *,)*$')
                - message: name each key once, and fewer than 64 in all
                  rule: size(self.split(',', 64)) < 64 && self.split(',', 64).all(p,
                    size((',' + self.replace(' ', '')).split(',' + p.split('=', 2)[0].trim()
                    + '=', 3)) < 3)
              mastersSchedulable:
                description: |-
                  mastersSchedulable opens the control-plane nodes to workloads, or closes them. True removes their
                  NoSchedule role taints and adds the worker role label, and false does the reverse.
                  Unset leaves the nodes as they are. No pod is evicted.
                type: boolean
              policy:
                description: policy is accepted only with an empty name, which OpenShift's
                  objects have.
                properties:
                  name:
                    description: name is deprecated, and must be empty.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'scheduler policies are deprecated: remove this, and
                        set spec.profile or give the scheduler a KubeSchedulerConfiguration'
                      rule: self == ''
                type: object
              profile:
                description: |-
                  profile chooses how nodes are ranked, for the pods of the schedulers in status.schedulers.
                  LowNodeUtilization, or empty, uses the scheduler's configuration file unchanged, which by default spreads pods.
                  HighNodeUtilization packs them on few nodes. NoScoring takes the first node that fits.
                enum:
                - ""
                - LowNodeUtilization
                - HighNodeUtilization
                - NoScoring
                type: string
              profileCustomizations:
                description: profileCustomizations change every profile.
                properties:
                  dynamicResourceAllocation:
                    description: |-
                      dynamicResourceAllocation set to Disabled keeps pods that need a dynamic resource Pending.
                      Enabled, or empty, keeps Kubernetes' default, which is on.
                    enum:
                    - ""
                    - Enabled
                    - Disabled
                    type: string
                type: object
            type: object
          status:
            description: status says which settings are in force.
            properties:
              conditions:
                description: conditions are Applied, and its parts ProfileApplied,
                  NodeSelectorApplied and MastersApplied.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  the conditions describe.
                format: int64
                type: integer
              schedulers:
                description: |-
                  schedulers has an entry for each scheduler name that follows this object, written by the process
                  that serves it. Pods with any other schedulerName are not governed by the profile.
                items:
                  description: SchedulerReport has the settings that a running scheduler
                    has applied.
                  properties:
                    dynamicResourceAllocation:
                      description: dynamicResourceAllocation is the setting that the
                        scheduler uses.
                      enum:
                      - ""
                      - Enabled
                      - Disabled
                      type: string
                    name:
                      description: name is the schedulerName that the scheduler serves.
                      maxLength: 253
                      type: string
                    observedGeneration:
                      description: observedGeneration is the generation of the spec
                        that the scheduler has applied.
                      format: int64
                      type: integer
                    profile:
                      description: profile is the profile that the scheduler uses.
                      enum:
                      - ""
                      - LowNodeUtilization
                      - HighNodeUtilization
                      - NoScoring
                      type: string
                    renewTime:
                      description: renewTime is when the scheduler last wrote this
                        entry. The controller removes an entry that is no longer renewed.
                      format: date-time
                      type: string
                  required:
                  - dynamicResourceAllocation
                  - name
                  - observedGeneration
                  - profile
                  - renewTime
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'there is one Scheduler for the whole cluster: set metadata.name
            to cluster'
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: super-scheduling/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, experimental-only
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: topologyevacuations.scheduling.sigs.k8s.io
spec:
  group: scheduling.sigs.k8s.io
  names:
    kind: TopologyEvacuation
    listKind: TopologyEvacuationList
    plural: topologyevacuations
    shortNames:
    - evac
    - evacs
    singular: topologyevacuation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.leaving
      name: Leaving
      type: integer
    - jsonPath: .status.staying
      name: Staying
      type: integer
    - jsonPath: .status.withoutPolicy
      name: No-Policy
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Evacuated")].status
      name: Evacuated
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Evacuated")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          TopologyEvacuation makes every policy leave some nodes for a while, such as a zone during its maintenance.
          No policy is written. The pods move back when it is deleted, or its time is up.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says which nodes to leave, and for how long.
            properties:
              nodeSelector:
                description: nodeSelector selects the nodes. An evacuation of every
                  node moves nothing.
                properties:
                  matchExpressions:
                    description: matchExpressions are requirements that must all hold.
                    items:
                      description: LabelSelectorRequirement relates a label to a set
                        of values.
                      properties:
                        key:
                          description: key is the label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: the prefix of a label key has at most 253 characters
                            rule: self.indexOf('/') <= 253
                        operator:
                          description: operator is In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values are required for In and NotIn, and not
                            allowed otherwise.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator == 'In' || self.operator == 'NotIn')
                          == (has(self.values) && size(self.values) > 0)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: matchLabels are labels that must all be present with
                      these values.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label key, such as app or example.com/tier
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              until:
                description: until is when the evacuation ends by itself. Without
                  it, it lasts until it is deleted.
                format: date-time
                type: string
            required:
            - nodeSelector
            type: object
          status:
            description: status says what is still on them.
            properties:
              conditions:
                description: conditions has Evacuated.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              leaving:
                description: leaving is the number of pods that their policies want
                  elsewhere, and that have not gone yet.
                format: int32
                type: integer
              matchedSelector:
                description: matchedSelector is nodeSelector as text, once it has
                  matched a node.
                type: string
              nodes:
                description: nodes is the number of selected nodes.
                format: int32
                type: integer
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              staying:
                description: staying is the number of pods that have a policy, but
                  nowhere else to go.
                format: int32
                type: integer
              withoutPolicy:
                description: withoutPolicy is the number of pods that have no policy.
                  The evacuation does not move them.
                format: int32
                type: integer
              workloads:
                description: 'workloads are the first workloads that still have pods
                  on the nodes: those that stay, then those that are leaving.'
                items:
                  description: EvacuatedWorkload is a workload that has pods on an
                    evacuation's nodes, for one reason.
                  properties:
                    message:
                      description: message is the cause in a sentence.
                      maxLength: 1024
                      type: string
                    name:
                      description: name is the workload's kind and name, such as Deployment/web.
                      maxLength: 320
                      type: string
                    namespace:
                      description: namespace is the workload's namespace.
                      maxLength: 63
                      type: string
                    pods:
                      description: pods is the number of those pods.
                      format: int32
                      type: integer
                    reason:
                      description: reason is the cause in one word.
                      maxLength: 64
                      type: string
                  required:
                  - message
                  - name
                  - namespace
                  - pods
                  - reason
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: super-scheduling/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, experimental-only
    controller-gen.kubebuilder.io/version: v0.21.0
    helm.sh/resource-policy: keep
  name: topologyschedulingpolicies.scheduling.sigs.k8s.io
spec:
  group: scheduling.sigs.k8s.io
  names:
    kind: TopologySchedulingPolicy
    listKind: TopologySchedulingPolicyList
    plural: topologyschedulingpolicies
    shortNames:
    - tsp
    - tsps
    singular: topologyschedulingpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.topologyKey
      name: Key
      type: string
    - jsonPath: .status.shape
      name: Shape
      type: string
    - jsonPath: .status.conditions[?(@.type=="Satisfied")].status
      name: Satisfied
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Satisfied")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          TopologySchedulingPolicy says how many of a workload's pods run in each zone, region,
          node pool or other group of nodes.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says where the pods should be.
            properties:
              countBy:
                description: |-
                  countBy says whether all the pods share the slots (Policy), or each Deployment or StatefulSet has them for itself (Workload).
                  A TopologySchedulingPolicy counts by Policy unless it says otherwise. A cluster policy always counts by Workload.
                enum:
                - Policy
                - Workload
                type: string
              deployPlacement:
                description: |-
                  deployPlacement lists the domains. A node is in the first one that matches it.
                  If it is omitted, each value of topologyKey that nodes have is a domain, and all have the same weight.
                items:
                  description: Domain is a group of nodes and its share of the pods.
                  properties:
                    maxReplicas:
                      description: |-
                        maxReplicas is the most pods that are placed in the domain, counting each
                        revision of a workload on its own. If it is omitted there is no cap.
                      format: int32
                      maximum: 1000000
                      minimum: 0
                      type: integer
                    name:
                      description: |-
                        name is the value of the topologyKey label on the domain's nodes.
                        With a nodeSelector it is only a name.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    nodeSelector:
                      description: |-
                        nodeSelector defines the domain's nodes in place of topologyKey and name.
                        An empty selector matches every node that no earlier domain has.
                      properties:
                        matchExpressions:
                          description: matchExpressions are requirements that must
                            all hold.
                          items:
                            description: LabelSelectorRequirement relates a label
                              to a set of values.
                            properties:
                              key:
                                description: key is the label's key.
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                                x-kubernetes-validations:
                                - message: the prefix of a label key has at most 253
                                    characters
                                  rule: self.indexOf('/') <= 253
                              operator:
                                description: operator is In, NotIn, Exists or DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: values are required for In and NotIn,
                                  and not allowed otherwise.
                                items:
                                  description: LabelValue is the value of a label.
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                  type: string
                                maxItems: 256
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .values
                              message: In and NotIn need values; Exists and DoesNotExist
                                take none
                              rule: (self.operator == 'In' || self.operator == 'NotIn')
                                == (has(self.values) && size(self.values) > 0)
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          description: matchLabels are labels that must all be present
                            with these values.
                          maxProperties: 16
                          type: object
                          x-kubernetes-validations:
                          - message: every key must be a label key, such as app or
                              example.com/tier
                            rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                      type: object
                      x-kubernetes-map-type: atomic
                    replicas:
                      description: |-
                        replicas is the fixed number of pods that the domain gets before weights apply. It is not a cap.
                        If no domain has a weight, pods beyond the fixed numbers are shared in the same ratio.
                      format: int32
                      maximum: 1000000
                      minimum: 0
                      type: integer
                    weight:
                      description: |-
                        weight is the domain's share of the pods beyond the fixed numbers.
                        Set it on every domain or on none.
                      format: int32
                      maximum: 1000000
                      minimum: 0
                      type: integer
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .maxReplicas
                    message: must not be below replicas
                    rule: '!has(self.maxReplicas) || !has(self.replicas) || self.maxReplicas
                      >= self.replicas'
                maxItems: 512
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: set weight on every domain or on none (0 is allowed)
                  rule: self.all(d, has(d.weight)) || self.all(d, !has(d.weight))
                - message: 'no domain can take a pod: give one replicas or a weight
                    above 0'
                  rule: self.exists(d, (has(d.replicas) && d.replicas > 0) || (has(d.weight)
                    && d.weight > 0 && (!has(d.maxReplicas) || d.maxReplicas > 0)))
              fallback:
                description: |-
                  fallback lets pods run elsewhere when their domain cannot take them.
                  If a TopologySchedulingPolicy omits it they stay Pending, also when a whole zone is lost. A cluster policy always has one.
                properties:
                  after:
                    default: 30s
                    description: after is how long pods wait for their own domain,
                      such as 30s or 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration that is not negative, such as 30s,
                        5m or 1h30m
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                  domains:
                    description: |-
                      domains are the domains that pods may fall back to. A name that deployPlacement does not list is
                      a value of topologyKey that is used only as a fallback. The default is every domain that has a slot.
                    items:
                      description: DomainName is a label value that is not empty.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    maxItems: 512
                    type: array
                    x-kubernetes-list-type: set
                  newVolumes:
                    description: |-
                      newVolumes says whether a pod may fall back while one of its PersistentVolumeClaims has no volume yet.
                      A zonal volume is created where the pod goes, and keeps it there for good. The default is Deny, and Allow in a cluster policy.
                    enum:
                    - Allow
                    - Deny
                    type: string
                type: object
              labelSelector:
                description: |-
                  labelSelector selects the pods that belong to the policy. If it is omitted or empty, a TopologySchedulingPolicy has only
                  the pods that name it in their label topology-scheduling-policy.scheduling.sigs.k8s.io, and a cluster policy has all.
                properties:
                  matchExpressions:
                    description: matchExpressions are requirements that must all hold.
                    items:
                      description: LabelSelectorRequirement relates a label to a set
                        of values.
                      properties:
                        key:
                          description: key is the label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: the prefix of a label key has at most 253 characters
                            rule: self.indexOf('/') <= 253
                        operator:
                          description: operator is In, NotIn, Exists or DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values are required for In and NotIn, and not
                            allowed otherwise.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator == 'In' || self.operator == 'NotIn')
                          == (has(self.values) && size(self.values) > 0)
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: matchLabels are labels that must all be present with
                      these values.
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: every key must be a label key, such as app or example.com/tier
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                type: object
                x-kubernetes-map-type: atomic
              rebalance:
                default: Automatic
                description: |-
                  rebalance says whether a descheduler may move running pods to restore the shape
                  (Automatic) or not (Never).
                enum:
                - Automatic
                - Never
                type: string
              scaleIn:
                default: KeepShape
                description: |-
                  scaleIn says whether pods get deletion costs that keep the shape when their
                  ReplicaSet shrinks (KeepShape) or not (Unmanaged).
                enum:
                - KeepShape
                - Unmanaged
                type: string
              scheduleStrategy:
                default: Balance
                description: |-
                  scheduleStrategy is the order in which the fixed replicas are filled. Balance keeps the
                  domains in proportion at every size. Fill completes one domain after the other, in list order.
                enum:
                - Balance
                - Fill
                type: string
              topologyKey:
                description: |-
                  topologyKey is the node label whose values are the domains, such as topology.kubernetes.io/zone.
                  It is required unless every domain has a nodeSelector.
                maxLength: 317
                type: string
                x-kubernetes-validations:
                - message: must be a label key, such as topology.kubernetes.io/zone
                  rule: '!format.qualifiedName().validate(self).hasValue()'
            type: object
            x-kubernetes-validations:
            - fieldPath: .topologyKey
              message: topologyKey is required unless every domain has a nodeSelector
              reason: FieldValueRequired
              rule: has(self.topologyKey) || (has(self.deployPlacement) && self.deployPlacement.all(d,
                has(d.nodeSelector)))
            - fieldPath: .fallback.domains
              message: without a topologyKey, every fallback domain must be listed
                in deployPlacement
              rule: has(self.topologyKey) || !has(self.deployPlacement) || !has(self.fallback)
                || !has(self.fallback.domains) || sets.contains(self.deployPlacement.map(d,
                d.name), self.fallback.domains)
          status:
            description: status says where the pods are.
            properties:
              conditions:
                description: conditions are Satisfied, DomainsFound and Overlapping.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              discovered:
                description: discovered has the domains of a policy that omits deployPlacement.
                properties:
                  domains:
                    description: domains are its values.
                    items:
                      description: DiscoveredDomain is one value of a topology key.
                      properties:
                        emptySince:
                          description: emptySince is when the domain lost its last
                            node. It is forgotten a day later, so that an outage changes
                            no target.
                          format: date-time
                          type: string
                        introducedBy:
                          description: |-
                            introducedBy is the first node of a domain that has appeared after the others. If the domain
                            is empty although that node still exists, its label was a mistake, and the domain is forgotten at once.
                          type: string
                        name:
                          description: name is the value.
                          maxLength: 63
                          minLength: 1
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 512
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  topologyKey:
                    description: topologyKey is the label.
                    maxLength: 317
                    type: string
                required:
                - topologyKey
                type: object
              gated:
                description: |-
                  gated is the number of pending pods that have the scheduling gate scheduling.sigs.k8s.io/topology,
                  and so have not been assigned a domain yet.
                format: int32
                type: integer
              moves:
                description: moves is written by the descheduler, for the workloads
                  that have a move in flight or a failed move.
                items:
                  description: WorkloadMoves is what the descheduler must remember
                    about one workload across restarts.
                  properties:
                    evenOutAfter:
                      description: evenOutAfter is when a pod may next move inside
                        its domain, after such a move has failed. That counts as no
                        failed move.
                      format: date-time
                      type: string
                    inFlight:
                      description: inFlight are the moves that have neither succeeded
                        nor failed yet.
                      items:
                        description: Move is recorded just before its pod is released
                          or evicted.
                        properties:
                          deadline:
                            description: deadline is when the move fails if the replacement
                              still has no node.
                            format: date-time
                            type: string
                          elsewhereAfter:
                            description: elsewhereAfter is how many of the workload's
                              pods should be bound outside the stuckIn cluster once
                              the move has succeeded.
                            format: int32
                            type: integer
                          node:
                            description: node is where capacity is reserved for the
                              replacement. It is empty if no node has any.
                            maxLength: 253
                            type: string
                          openAfter:
                            description: openAfter is how many of the target's slots
                              should still be open once the replacement is bound.
                            format: int32
                            type: integer
                          pod:
                            description: pod is the name of the pod that moves.
                            maxLength: 253
                            type: string
                          pods:
                            description: |-
                              pods is the workload's number of pods before the eviction. It is set if the workload's desired size is unknown.
                              The move has not succeeded until that many pods have a node again.
                            format: int32
                            type: integer
                          probe:
                            description: probe is set for a surge toward a domain
                              that has no free capacity, and names that domain.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            type: string
                          strategy:
                            description: strategy is Surge if the pod serves until
                              its replacement is available. Without it, the pod is
                              evicted first.
                            enum:
                            - Surge
                            - Evict
                            type: string
                          stuckIn:
                            description: |-
                              stuckIn names the member cluster in which the pod found no node, if that is why it was evicted.
                              Such a move may fill no open slot, so elsewhereAfter decides whether it succeeded.
                            maxLength: 63
                            type: string
                          uid:
                            description: uid is the UID of the pod that moves.
                            maxLength: 128
                            type: string
                          unevenness:
                            description: |-
                              unevenness is set for a move inside a domain, for the pod's own spread constraint. It is the sum of the squares of the
                              workload's pod counts in each part of each domain. The move has succeeded if that has fallen.
                            format: int64
                            type: integer
                        required:
                        - deadline
                        - node
                        - openAfter
                        - pod
                        - uid
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    misses:
                      description: |-
                        misses counts consecutive failed moves: those whose replacement was not bound where it should be, or in a surge did not become available.
                        At three, the descheduler stops rebalancing the workload.
                      format: int32
                      type: integer
                    namespace:
                      description: namespace is that controller's. A namespaced policy
                        leaves it out.
                      maxLength: 63
                      type: string
                    probes:
                      description: probes are the domains that are below their target,
                        and in which the workload's last probe found no node.
                      items:
                        description: ProbeBackoff is the pause between two probes
                          of a domain.
                        properties:
                          domain:
                            description: domain is the domain that was probed.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            type: string
                          failures:
                            description: failures counts the consecutive probes that
                              did not end in a move.
                            format: int32
                            type: integer
                          retryAfter:
                            description: retryAfter is when the policy may probe the
                              domain again.
                            format: date-time
                            type: string
                        required:
                        - domain
                        - failures
                        - retryAfter
                        type: object
                      maxItems: 512
                      type: array
                      x-kubernetes-list-map-keys:
                      - domain
                      x-kubernetes-list-type: map
                    retryAfter:
                      description: retryAfter is when the workload may be tried again
                        after a failed move.
                      format: date-time
                      type: string
                    uid:
                      description: uid is the UID of the controller that owns the
                        workload's pods.
                      maxLength: 128
                      type: string
                    version:
                      description: version identifies the policy's spec, its domains
                        and the pod template. When it changes, misses is reset.
                      maxLength: 320
                      type: string
                    workload:
                      description: workload is that controller's kind and name.
                      maxLength: 320
                      type: string
                  required:
                  - uid
                  - version
                  - workload
                  type: object
                maxItems: 2048
                type: array
                x-kubernetes-list-map-keys:
                - uid
                x-kubernetes-list-type: map
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              older:
                description: older is the number of pods of older revisions, which
                  only placement[].olderReady also counts.
                format: int32
                type: integer
              outages:
                description: outages are the domains that pods have fallen back from.
                  Later pods fall back without waiting.
                items:
                  description: Outage records that a domain had no node for a pod
                    throughout the fallback's wait.
                  properties:
                    domain:
                      description: domain is the domain's name.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    observedGeneration:
                      description: observedGeneration is the generation of the spec
                        at that time. An edit ends every outage.
                      format: int64
                      type: integer
                    time:
                      description: time is when a pod last fell back from the domain,
                        to within a minute. The outage expires an hour later.
                      format: date-time
                      type: string
                    workload:
                      description: |-
                        workload is the kind and name of the only workload that the outage applies to, after its namespace if the policy counts by workload.
                        It is set until one of that workload's pods finds a node elsewhere, since they may fit nowhere at all.
                      maxLength: 384
                      type: string
                  required:
                  - domain
                  - observedGeneration
                  - time
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-type: atomic
              outside:
                description: outside is the number of pods on nodes that are in no
                  domain.
                format: int32
                type: integer
              pending:
                description: pending is the number of pods that have no node yet.
                format: int32
                type: integer
              placement:
                description: placement has an entry for each domain of deployPlacement,
                  then for each further fallback domain.
                items:
                  description: DomainStatus counts the pods of one domain.
                  properties:
                    assigned:
                      description: assigned is the number of pending pods that are
                        assigned to the domain and wait for a node there.
                      format: int32
                      type: integer
                    desired:
                      description: desired is the number of pods that the policy wants
                        there, at the workloads' current size.
                      format: int32
                      type: integer
                    name:
                      description: name is the domain's name.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    olderReady:
                      description: olderReady counts the Ready pods of older revisions
                        in the domain. The other numbers leave them out.
                      format: int32
                      type: integer
                    pinned:
                      description: pinned is the number of pods above desired whose
                        volumes keep them in the domain.
                      format: int32
                      type: integer
                    ready:
                      description: ready is the number of the domain's pods that are
                        Ready.
                      format: int32
                      type: integer
                    replicas:
                      description: replicas is the number of pods on the domain's
                        nodes.
                      format: int32
                      type: integer
                  required:
                  - desired
                  - name
                  - ready
                  - replicas
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              released:
                description: released is the number of pods that serve until their
                  replacements are available. No other field counts them.
                format: int32
                type: integer
              shape:
                description: shape summarizes each domain's current and desired pods,
                  such as "a 6/6, b 0/1, c 2/2". A long one is truncated.
                maxLength: 1024
                type: string
              workloads:
                description: workloads is set if the policy counts by workload.
                properties:
                  ignored:
                    description: ignored is the number of further workloads that can
                      run in none of a cluster policy's domains, and so are scheduled
                      without it.
                    format: int32
                    type: integer
                  inShape:
                    description: inShape is the number of those whose pods are all
                      where they should be.
                    format: int32
                    type: integer
                  outOfShape:
                    description: outOfShape has the first few workloads that are not
                      in shape, by namespace and name.
                    items:
                      description: WorkloadCause says why a workload's pods are not
                        where they should be.
                      properties:
                        message:
                          description: message is the cause in a sentence.
                          maxLength: 1024
                          type: string
                        name:
                          description: name is the workload's kind and name, such
                            as Deployment/web.
                          maxLength: 320
                          type: string
                        namespace:
                          description: namespace is the workload's namespace.
                          maxLength: 63
                          type: string
                        reason:
                          description: reason is the cause in one word.
                          maxLength: 64
                          type: string
                      required:
                      - message
                      - name
                      - namespace
                      - reason
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  total:
                    description: total is the number of workloads that have pods under
                      the policy.
                    format: int32
                    type: integer
                required:
                - inShape
                - total
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: super-scheduling/templates/controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: super-scheduling-controller
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: controller
rules:
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies, topologyevacuations, topologyschedulingpolicies]
  verbs: [list, watch]
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies/status, topologyevacuations/status, topologyschedulingpolicies/status]
  verbs: [update]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [list, watch]
# Assignments, deletion costs, and restoring released pods. An admission policy confines it to those fields.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
# The admission plugin OwnerReferencesPermissionEnforcement requires these to change a pod's owner. No pod is deleted directly.
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: [apps]
  resources: [replicasets/finalizers]
  verbs: [update]
# The ReplicaSet that a released pod goes back to.
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get]
# The owner of a released pod.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get]
# The copies of the policies' selectors. They are created by server-side apply, to which resourceNames applies.
- apiGroups: [""]
  resources: [podtemplates]
  resourceNames: [super-scheduling-selectors]
  verbs: [list, watch, create, patch, delete]
# What the scheduler's filters read, to tell whether a pod fits in a domain.
- apiGroups: [""]
  resources: [replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceslices]
  verbs: [list, watch]
# Falling back: the record of outages, and replacing pods that have no node.
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies/status, topologyschedulingpolicies/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# mastersSchedulable, and the taint of a node on which our scheduler has preempted.
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch]
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [schedulers]
  verbs: [list, watch]
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [schedulers/status]
  verbs: [update]
# Whether the default node selector is in force.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
  name: super-scheduling-descheduler
rules:
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, pods]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Checking the callers of /metrics.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
# The record of moves.
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies/status, topologyschedulingpolicies/status]
  verbs: [patch]
# The load taint, and real usage.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, patch]
- apiGroups: [metrics.k8s.io]
  resources: [nodes, pods]
  verbs: [list]
# Whether a pod can be moved with a surge.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [list, watch]
# Releasing a pod from its ReplicaSet, and restoring it. An admission policy confines it to that.
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
# The admission plugin OwnerReferencesPermissionEnforcement requires these to change a pod's owner. No pod is deleted directly.
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: [apps]
  resources: [replicasets/finalizers]
  verbs: [update]
# The ReplicaSet that a released pod goes back to.
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get]
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies, topologyevacuations, topologyschedulingpolicies]
  verbs: [list, watch]
# What the scheduler's filters read.
- apiGroups: [""]
  resources: [persistentvolumes, replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceslices]
  verbs: [list, watch]

---
# Source: super-scheduling/templates/loadwatcher.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: super-scheduling-loadwatcher
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: loadwatcher
rules:
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]

---
# Source: super-scheduling/templates/scheduler-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: super-scheduling-scheduler
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: scheduler
rules:
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies, topologyevacuations, topologyschedulingpolicies]
  verbs: [list, watch]
# Outages.
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies/status, topologyschedulingpolicies/status]
  verbs: [patch]
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [schedulers]
  verbs: [list, watch]
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [schedulers/status]
  verbs: [update]
# The rest is what kube-scheduler's own code does. Its built-in role would also give us its lease.
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
  verbs: [list, watch]
# Binding and preemption.
- apiGroups: [""]
  resources: [pods/binding]
  verbs: [create]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Binding volumes.
- apiGroups: [""]
  resources: [persistentvolumeclaims, persistentvolumes]
  verbs: [update]
# Allocating devices.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [create, delete, get, update]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims/binding, resourceclaims/status]
  verbs: [patch, update]
- apiGroups: [""]
  resources: [pods/finalizers]
  verbs: [update]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]

---
# Source: super-scheduling/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: super-scheduling-edit
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [topologyschedulingpolicies]
  verbs: [create, delete, deletecollection, patch, update]

---
# Source: super-scheduling/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: super-scheduling-view
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [topologyschedulingpolicies]
  verbs: [get, list, watch]
- apiGroups: [scheduling.sigs.k8s.io]
  resources: [clustertopologyschedulingpolicies, topologyevacuations]
  verbs: [get, list, watch]

---
# Source: super-scheduling/templates/controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: super-scheduling-controller
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: super-scheduling-controller}
subjects:
- {kind: ServiceAccount, name: super-scheduling-controller, namespace: "super-scheduling"}

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
  name: super-scheduling-descheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "super-scheduling-descheduler"}
subjects:
- {kind: ServiceAccount, name: "super-scheduling-descheduler", namespace: "super-scheduling"}

---
# Source: super-scheduling/templates/loadwatcher.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: super-scheduling-loadwatcher
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: loadwatcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: super-scheduling-loadwatcher}
subjects:
- {kind: ServiceAccount, name: super-scheduling-loadwatcher, namespace: "super-scheduling"}

---
# Source: super-scheduling/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: super-scheduling-scheduler
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: super-scheduling-scheduler}
subjects:
- {kind: ServiceAccount, name: super-scheduling-scheduler, namespace: "super-scheduling"}

---
# Source: super-scheduling/templates/controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: super-scheduling-controller
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: controller
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: ["super-scheduling-controller"]
  verbs: [get, update]

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
  name: super-scheduling-descheduler
  namespace: super-scheduling
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: ["super-scheduling-descheduler"]
  verbs: [get, update]

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
  name: super-scheduling-descheduler-load
  namespace: super-scheduling
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [load-moves]
  verbs: [get, update]
# The agents' reports.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]

---
# Source: super-scheduling/templates/loadwatcher.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: super-scheduling-loadwatcher
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: loadwatcher
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - patch

---
# Source: super-scheduling/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: super-scheduling-scheduler
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: scheduler
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: ["super-scheduler"]
  verbs: [get, update]

---
# Source: super-scheduling/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: super-scheduling-lease-reader
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: lease-reader
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [super-scheduling-controller, "super-scheduler", super-scheduling-descheduler]
  verbs: [get]

---
# Source: super-scheduling/templates/controller.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: super-scheduling-controller
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: super-scheduling-controller}
subjects:
- {kind: ServiceAccount, name: super-scheduling-controller, namespace: "super-scheduling"}

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
  name: super-scheduling-descheduler
  namespace: super-scheduling
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "super-scheduling-descheduler"}
subjects:
- {kind: ServiceAccount, name: "super-scheduling-descheduler", namespace: "super-scheduling"}


---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
  name: super-scheduling-descheduler-load
  namespace: super-scheduling
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "super-scheduling-descheduler-load"}
subjects:
- {kind: ServiceAccount, name: "super-scheduling-descheduler", namespace: "super-scheduling"}

---
# Source: super-scheduling/templates/loadwatcher.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: super-scheduling-loadwatcher
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: loadwatcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: super-scheduling-loadwatcher}
subjects:
- {kind: ServiceAccount, name: super-scheduling-loadwatcher, namespace: "super-scheduling"}

---
# Source: super-scheduling/templates/scheduler.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: super-scheduling-scheduler
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: super-scheduling-scheduler}
subjects:
- {kind: ServiceAccount, name: super-scheduling-scheduler, namespace: "super-scheduling"}

---
# Source: super-scheduling/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: super-scheduling-lease-reader
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: lease-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: super-scheduling-lease-reader}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}

---
# Source: super-scheduling/templates/loadwatcher.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: super-scheduling-loadwatcher
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: loadwatcher
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: super-scheduling
      app.kubernetes.io/instance: "super-scheduling"
      app.kubernetes.io/component: loadwatcher
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
  template:
    metadata:
      labels:
        app.kubernetes.io/component: loadwatcher
        app.kubernetes.io/instance: super-scheduling
        app.kubernetes.io/name: super-scheduling
        scheduling.sigs.k8s.io/ignore-cluster-policies: "true"
    spec:
      serviceAccountName: super-scheduling-loadwatcher
      priorityClassName: "super-scheduling"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
      - name: loadwatcher
        image: "ghcr.io/super-scheduling/loadwatcher:v0.1.0"
        imagePullPolicy: IfNotPresent
        command:
        - /bin/loadwatcher
        resources:
          limits:
            memory: 64Mi
          requests:
            cpu: 5m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
        args:
        - --node-name=$(NODE_NAME)
        - --pod-name=$(POD_NAME)
        - --pod-uid=$(POD_UID)
        - --namespace=super-scheduling
        - --interval=15s
        ports:
        - name: https
          containerPort: 10263
        # Serving starts after the start-up checks, which may wait 25 seconds for the API server.
        startupProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 30
        livenessProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 5
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}

---
# Source: super-scheduling/templates/controller.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: super-scheduling-controller
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: super-scheduling
      app.kubernetes.io/instance: "super-scheduling"
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: super-scheduling
        app.kubernetes.io/name: super-scheduling
        scheduling.sigs.k8s.io/ignore-cluster-policies: "true"
    spec:
      serviceAccountName: super-scheduling-controller
      priorityClassName: "super-scheduling"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: controller
        image: "ghcr.io/super-scheduling/controller:v0.1.0"
        imagePullPolicy: IfNotPresent
        command:
        - /bin/controller
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
        args:
        - --leader-elect-resource-namespace=super-scheduling
        - --routing-method=NodeAffinity
        ports:
        - name: https
          containerPort: 10262
        # Serving starts after the start-up checks, which may wait 25 seconds for the API server.
        startupProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 30
        livenessProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 5
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: super-scheduling
            app.kubernetes.io/instance: "super-scheduling"
            app.kubernetes.io/component: controller
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: super-scheduling
            app.kubernetes.io/instance: "super-scheduling"
            app.kubernetes.io/component: controller

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: super-scheduling-descheduler
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: "descheduler"
      app.kubernetes.io/instance: "super-scheduling"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: super-scheduling
        app.kubernetes.io/name: descheduler
        scheduling.sigs.k8s.io/ignore-cluster-policies: "true"
      annotations:
        checksum/config: 88f2e7b7d83c289fa0ad3f3ee3001144ebb8a79d471f88adbf19359100fa99b1
    spec:
      serviceAccountName: "super-scheduling-descheduler"
      containers:
      - name: descheduler
        image: "ghcr.io/super-scheduling/descheduler:v0.1.0"
        imagePullPolicy: IfNotPresent
        command:
        - /bin/descheduler
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
        terminationMessagePolicy: FallbackToLogsOnError
        args:
        - "--descheduling-interval=5m"
        - "--leader-elect=true"
        - "--leader-elect-resource-name=super-scheduling-descheduler"
        - "--leader-elect-resource-namespace=super-scheduling"
        - "--namespace=super-scheduling"
        - "--policy-config-file=/policy-dir/policy.yaml"
        - "--routing-method=NodeAffinity"
        - "--scheduler-config=/policy-dir/scheduler-config.yaml"
        - "--v=2"
        ports:
        - name: https
          containerPort: 10258
        # Serving starts after the start-up checks, which may wait 25 seconds for the API server.
        startupProbe:
          failureThreshold: 30
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 2
          timeoutSeconds: 10
        livenessProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          timeoutSeconds: 10
        readinessProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          timeoutSeconds: 10
        volumeMounts:
        - {name: policy, mountPath: /policy-dir, readOnly: true}
      volumes:
      - name: policy
        configMap:
          name: super-scheduling-descheduler
      priorityClassName: super-scheduling
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: super-scheduling
            app.kubernetes.io/name: descheduler
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: super-scheduling
            app.kubernetes.io/name: descheduler
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway


---
# Source: super-scheduling/templates/scheduler.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: super-scheduling-scheduler
  namespace: "super-scheduling"
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: scheduler
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: super-scheduling
      app.kubernetes.io/instance: "super-scheduling"
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/instance: super-scheduling
        app.kubernetes.io/name: super-scheduling
        scheduling.sigs.k8s.io/ignore-cluster-policies: "true"
      annotations:
        checksum/config: 6f802f981904e0930315828ea91f95a9ed23d6b961bc03a2bd7cffbdfdb1be88
    spec:
      serviceAccountName: super-scheduling-scheduler
      priorityClassName: "super-scheduling"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: scheduler
        image: "ghcr.io/super-scheduling/scheduler:v0.1.0"
        imagePullPolicy: IfNotPresent
        command:
        - /bin/scheduler
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
        args:
        - --config=/etc/super-scheduling/config.yaml
        - --authentication-skip-lookup=true
        - --profiling=false
        ports:
        - name: https
          containerPort: 10259
        # Serving starts after the start-up checks, which may wait 25 seconds for the API server.
        startupProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 30
        livenessProbe:
          httpGet: {path: /healthz, port: https, scheme: HTTPS}
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 5
          timeoutSeconds: 5
        volumeMounts:
        - {name: config, mountPath: /etc/super-scheduling, readOnly: true}
      volumes:
      - name: config
        configMap:
          name: super-scheduling-scheduler
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: super-scheduling
            app.kubernetes.io/instance: "super-scheduling"
            app.kubernetes.io/component: scheduler
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: super-scheduling
            app.kubernetes.io/instance: "super-scheduling"
            app.kubernetes.io/component: scheduler

---
# Source: super-scheduling/templates/default-node-selector.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: super-scheduling-default-node-selector
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: default-node-selector
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: Scheduler}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "super-scheduling"]}
  matchConditions:
  - name: is-not-a-mirror-pod
    expression: "!object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()"
  - name: is-not-of-a-daemon-set
    expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind == 'DaemonSet')"
  variables:
  - name: annotation
    expression: namespaceObject.metadata.?annotations[?'openshift.io/node-selector']
  - name: text
    expression: string(variables.annotation.orValue(params.?spec.?defaultNodeSelector.orValue(''))).trim()
  - name: pairs
    # OpenShift's documentation writes an empty value as "".
    expression: >-
      variables.text == '' || size(variables.text) > 1024 ? [] :
      variables.text.split(',').map(p, p.split('=').map(part, part.trim() == '""' ? '' : part.trim()))
  - name: wellFormed
    expression: >-
      size(variables.text) <= 1024 && size(variables.pairs) < 64 &&
      variables.pairs.all(p, size(p) == 2 &&
        !format.qualifiedName().validate(p[0]).hasValue() && !format.labelValue().validate(p[1]).hasValue() &&
        variables.pairs.exists_one(other, other[0] == p[0]))
  - name: own
    expression: object.spec.?nodeSelector.orValue({})
  # A webhook may replace the selector after this policy first ran.
  reinvocationPolicy: IfNeeded
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        !variables.wellFormed || size(variables.pairs) == 0 ? [] :
        (size(variables.own) > 0 ? [] : [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}}]) +
        variables.pairs.filter(p, !(p[0] in variables.own)).map(p,
          JSONPatch{op: 'add', path: '/spec/nodeSelector/' + jsonpatch.escapeKey(p[0]), value: p[1]})

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: super-scheduling-route-by-label
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  failurePolicy: Ignore
  # A webhook may add the labels after this policy first ran.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # Our own pods must never wait for our scheduler or our controller.
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["super-scheduling"]}
  # The API server evaluates every condition, for each parameter. In one expression, the first part that is false ends the work.
  matchConditions:
  - name: applies
    expression: >-
      object.metadata.?labels[?'topology-scheduling-policy.scheduling.sigs.k8s.io'].orValue('') != '' &&
      !object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind == 'DaemonSet') &&
      !(object.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' || ['scheduling.k8s.io/group-name', 'scheduling.volcano.sh/group-name'].exists(key, object.metadata.?annotations[?key].orValue('') != '') || has(dyn(object.spec).schedulingGroup)) &&
      object.spec.?nodeName.orValue('') == ''
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        (object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'scheduling.sigs.k8s.io/topology') ? [] :
          (has(object.spec.schedulingGates) ? [] : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'scheduling.sigs.k8s.io/topology'}}]) +
        (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) +
        [JSONPatch{op: 'add', path: '/metadata/labels/scheduling.sigs.k8s.io~1waiting-for', value: 'controller'}]

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: super-scheduling-route-by-selector
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  failurePolicy: Ignore
  # A webhook may add the labels after this policy first ran.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # Our own pods must never wait for our scheduler or our controller.
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["super-scheduling"]}
  paramKind: {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: TopologySchedulingPolicy}
  # The API server evaluates every condition, for each parameter. In one expression, the first part that is false ends the work.
  matchConditions:
  - name: applies
    expression: >-
      params.spec.?labelSelector.?matchLabels.orValue({}).all(key,
        object.metadata.?labels[?key] == optional.of(params.spec.labelSelector.matchLabels[key])) &&
      params.spec.?labelSelector.?matchExpressions.orValue([]).all(e,
        (e.operator in ['In', 'Exists']) ==
        (object.metadata.?labels[?e.key].hasValue() &&
          (e.operator in ['Exists', 'DoesNotExist'] || object.metadata.labels[e.key] in e.values))) &&
      size(params.spec.?labelSelector.?matchLabels.orValue({})) + size(params.spec.?labelSelector.?matchExpressions.orValue([])) > 0 &&
      !object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind in ['DaemonSet', 'Job']) &&
      !(object.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' || ['scheduling.k8s.io/group-name', 'scheduling.volcano.sh/group-name'].exists(key, object.metadata.?annotations[?key].orValue('') != '') || has(dyn(object.spec).schedulingGroup)) &&
      object.spec.?nodeName.orValue('') == ''
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        (object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'scheduling.sigs.k8s.io/topology') ? [] :
          (has(object.spec.schedulingGates) ? [] : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'scheduling.sigs.k8s.io/topology'}}]) +
        (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) +
        [JSONPatch{op: 'add', path: '/metadata/labels/scheduling.sigs.k8s.io~1waiting-for', value: 'controller'}]

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: super-scheduling-route-by-selector-copy
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  failurePolicy: Ignore
  # A webhook may add the labels after this policy first ran.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # Our own pods must never wait for our scheduler or our controller.
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["super-scheduling"]}
  paramKind: {apiVersion: v1, kind: PodTemplate}
  # The API server evaluates every condition, for each parameter. In one expression, the first part that is false ends the work.
  matchConditions:
  - name: applies
    expression: >-
      params.template.spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution.exists(term,
        term.?labelSelector.?matchLabels.orValue({}).all(key,
          object.metadata.?labels[?key] == optional.of(term.labelSelector.matchLabels[key])) &&
        term.?labelSelector.?matchExpressions.orValue([]).all(e,
          (e.operator in ['In', 'Exists']) ==
          (object.metadata.?labels[?e.key].hasValue() &&
            (e.operator in ['Exists', 'DoesNotExist'] || object.metadata.labels[e.key] in e.values))) &&
        size(term.?labelSelector.?matchLabels.orValue({})) + size(term.?labelSelector.?matchExpressions.orValue([])) > 0) &&
      !object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind in ['DaemonSet', 'Job']) &&
      !(object.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' || ['scheduling.k8s.io/group-name', 'scheduling.volcano.sh/group-name'].exists(key, object.metadata.?annotations[?key].orValue('') != '') || has(dyn(object.spec).schedulingGroup)) &&
      object.spec.?nodeName.orValue('') == ''
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        (object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'scheduling.sigs.k8s.io/topology') ? [] :
          (has(object.spec.schedulingGates) ? [] : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'scheduling.sigs.k8s.io/topology'}}]) +
        (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) +
        [JSONPatch{op: 'add', path: '/metadata/labels/scheduling.sigs.k8s.io~1waiting-for', value: 'controller'}]

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: super-scheduling-route-by-cluster
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  failurePolicy: Ignore
  # A webhook may add the labels after this policy first ran.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # Our own pods must never wait for our scheduler or our controller.
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["super-scheduling", kube-system]}
  paramKind: {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: ClusterTopologySchedulingPolicy}
  # The API server evaluates every condition, for each parameter. In one expression, the first part that is false ends the work.
  matchConditions:
  - name: applies
    expression: >-
      !object.metadata.?labels[?'scheduling.sigs.k8s.io/waiting-for'].hasValue() &&
      object.metadata.?ownerReferences.orValue([]).exists(o,
        o.?controller.orValue(false) && o.kind in ['ReplicaSet', 'StatefulSet'] && o.apiVersion.startsWith('apps/')) &&
      !request.namespace.startsWith('kube-') &&
      params.spec.?labelSelector.?matchLabels.orValue({}).all(key,
        object.metadata.?labels[?key] == optional.of(params.spec.labelSelector.matchLabels[key])) &&
      params.spec.?labelSelector.?matchExpressions.orValue([]).all(e,
        (e.operator in ['In', 'Exists']) ==
        (object.metadata.?labels[?e.key].hasValue() &&
          (e.operator in ['Exists', 'DoesNotExist'] || object.metadata.labels[e.key] in e.values))) &&
      !(object.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' || ['scheduling.k8s.io/group-name', 'scheduling.volcano.sh/group-name'].exists(key, object.metadata.?annotations[?key].orValue('') != '') || has(dyn(object.spec).schedulingGroup)) &&
      object.spec.?nodeName.orValue('') == ''
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        !(params.spec.?namespaceSelector.?matchLabels.orValue({}).all(key,
            namespaceObject.metadata.?labels[?key] == optional.of(params.spec.namespaceSelector.matchLabels[key])) &&
          params.spec.?namespaceSelector.?matchExpressions.orValue([]).all(e,
            (e.operator in ['In', 'Exists']) ==
            (namespaceObject.metadata.?labels[?e.key].hasValue() &&
              (e.operator in ['Exists', 'DoesNotExist'] || namespaceObject.metadata.labels[e.key] in e.values)))) ? [] :
        (object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'scheduling.sigs.k8s.io/topology') ? [] :
          (has(object.spec.schedulingGates) ? [] : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'scheduling.sigs.k8s.io/topology'}}]) +
        (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) +
        [JSONPatch{op: 'add', path: '/metadata/labels/scheduling.sigs.k8s.io~1waiting-for', value: 'controller'}]

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: super-scheduling-route-by-cluster-copy
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  failurePolicy: Ignore
  # A webhook may add the labels after this policy first ran.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    # Our own pods must never wait for our scheduler or our controller.
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["super-scheduling", kube-system]}
  paramKind: {apiVersion: v1, kind: PodTemplate}
  # The API server evaluates every condition, for each parameter. In one expression, the first part that is false ends the work.
  matchConditions:
  - name: applies
    expression: >-
      !object.metadata.?labels[?'scheduling.sigs.k8s.io/waiting-for'].hasValue() &&
      object.metadata.?ownerReferences.orValue([]).exists(o,
        o.?controller.orValue(false) && o.kind in ['ReplicaSet', 'StatefulSet'] && o.apiVersion.startsWith('apps/')) &&
      !request.namespace.startsWith('kube-') &&
      params.template.spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution.exists(term, has(term.namespaceSelector) &&
        term.?labelSelector.?matchLabels.orValue({}).all(key,
          object.metadata.?labels[?key] == optional.of(term.labelSelector.matchLabels[key])) &&
        term.?labelSelector.?matchExpressions.orValue([]).all(e,
          (e.operator in ['In', 'Exists']) ==
          (object.metadata.?labels[?e.key].hasValue() &&
            (e.operator in ['Exists', 'DoesNotExist'] || object.metadata.labels[e.key] in e.values)))) &&
      !(object.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' || ['scheduling.k8s.io/group-name', 'scheduling.volcano.sh/group-name'].exists(key, object.metadata.?annotations[?key].orValue('') != '') || has(dyn(object.spec).schedulingGroup)) &&
      object.spec.?nodeName.orValue('') == ''
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        !params.template.spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution.exists(term, has(term.namespaceSelector) &&
          term.?namespaceSelector.?matchLabels.orValue({}).all(key,
            namespaceObject.metadata.?labels[?key] == optional.of(term.namespaceSelector.matchLabels[key])) &&
          term.?namespaceSelector.?matchExpressions.orValue([]).all(e,
            (e.operator in ['In', 'Exists']) ==
            (namespaceObject.metadata.?labels[?e.key].hasValue() &&
              (e.operator in ['Exists', 'DoesNotExist'] || namespaceObject.metadata.labels[e.key] in e.values))) &&
          term.?labelSelector.?matchLabels.orValue({}).all(key,
            object.metadata.?labels[?key] == optional.of(term.labelSelector.matchLabels[key])) &&
          term.?labelSelector.?matchExpressions.orValue([]).all(e,
            (e.operator in ['In', 'Exists']) ==
            (object.metadata.?labels[?e.key].hasValue() &&
              (e.operator in ['Exists', 'DoesNotExist'] || object.metadata.labels[e.key] in e.values)))) ? [] :
        (object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'scheduling.sigs.k8s.io/topology') ? [] :
          (has(object.spec.schedulingGates) ? [] : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'scheduling.sigs.k8s.io/topology'}}]) +
        (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]) +
        [JSONPatch{op: 'add', path: '/metadata/labels/scheduling.sigs.k8s.io~1waiting-for', value: 'controller'}]

---
# Source: super-scheduling/templates/default-node-selector.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-default-node-selector
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: default-node-selector
spec:
  policyName: super-scheduling-default-node-selector
  paramRef: {name: cluster, parameterNotFoundAction: Allow}

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-route-by-label
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  policyName: super-scheduling-route-by-label
  matchResources:
    objectSelector:
      matchExpressions: [{"key":"topology-scheduling-policy.scheduling.sigs.k8s.io","operator":"Exists"}]

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-route-by-selector
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  policyName: super-scheduling-route-by-selector
  matchResources:
    objectSelector:
      matchExpressions: [{"key":"scheduling.sigs.k8s.io/waiting-for","operator":"DoesNotExist"},{"key":"topology-scheduling-policy.scheduling.sigs.k8s.io","operator":"DoesNotExist"}]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-route-by-selector-empty-label
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  policyName: super-scheduling-route-by-selector
  matchResources:
    objectSelector:
      matchExpressions: [{"key":"scheduling.sigs.k8s.io/waiting-for","operator":"DoesNotExist"},{"key":"topology-scheduling-policy.scheduling.sigs.k8s.io","operator":"In","values":[""]}]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-route-by-selector-copy
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  policyName: super-scheduling-route-by-selector-copy
  matchResources:
    objectSelector:
      matchExpressions: [{"key":"scheduling.sigs.k8s.io/waiting-for","operator":"DoesNotExist"},{"key":"topology-scheduling-policy.scheduling.sigs.k8s.io","operator":"DoesNotExist"}]
  paramRef:
    name: super-scheduling-selectors
    parameterNotFoundAction: Allow

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-route-by-selector-copy-empty-label
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  policyName: super-scheduling-route-by-selector-copy
  matchResources:
    objectSelector:
      matchExpressions: [{"key":"scheduling.sigs.k8s.io/waiting-for","operator":"DoesNotExist"},{"key":"topology-scheduling-policy.scheduling.sigs.k8s.io","operator":"In","values":[""]}]
  paramRef:
    name: super-scheduling-selectors
    parameterNotFoundAction: Allow

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-route-by-selector-copy-keep-watch
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: routing
spec:
  policyName: super-scheduling-route-by-selector-copy
  matchResources:
    objectSelector:
      matchExpressions:
      - {key: topology-scheduling-policy.scheduling.sigs.k8s.io, operator: Exists}
      - {key: topology-scheduling-policy.scheduling.sigs.k8s.io, operator: DoesNotExist}
  paramRef:
    name: super-scheduling-selectors
    parameterNotFoundAction: Allow

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-route-by-cluster
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  policyName: super-scheduling-route-by-cluster
  matchResources:
    objectSelector:
      matchExpressions: [{"key":"scheduling.sigs.k8s.io/waiting-for","operator":"DoesNotExist"},{"key":"scheduling.sigs.k8s.io/ignore-cluster-policies","operator":"NotIn","values":["true"]},{"key":"topology-scheduling-policy.scheduling.sigs.k8s.io","operator":"DoesNotExist"}]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-route-by-cluster-empty-label
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  policyName: super-scheduling-route-by-cluster
  matchResources:
    objectSelector:
      matchExpressions: [{"key":"scheduling.sigs.k8s.io/waiting-for","operator":"DoesNotExist"},{"key":"scheduling.sigs.k8s.io/ignore-cluster-policies","operator":"NotIn","values":["true"]},{"key":"topology-scheduling-policy.scheduling.sigs.k8s.io","operator":"In","values":[""]}]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-route-by-cluster-copy
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  policyName: super-scheduling-route-by-cluster-copy
  matchResources:
    objectSelector:
      matchExpressions: [{"key":"scheduling.sigs.k8s.io/waiting-for","operator":"DoesNotExist"},{"key":"scheduling.sigs.k8s.io/ignore-cluster-policies","operator":"NotIn","values":["true"]},{"key":"topology-scheduling-policy.scheduling.sigs.k8s.io","operator":"DoesNotExist"}]
  paramRef:
    name: super-scheduling-selectors
    namespace: "super-scheduling"
    parameterNotFoundAction: Allow

---
# Source: super-scheduling/templates/routing.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-route-by-cluster-copy-empty-label
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: gate
spec:
  policyName: super-scheduling-route-by-cluster-copy
  matchResources:
    objectSelector:
      matchExpressions: [{"key":"scheduling.sigs.k8s.io/waiting-for","operator":"DoesNotExist"},{"key":"scheduling.sigs.k8s.io/ignore-cluster-policies","operator":"NotIn","values":["true"]},{"key":"topology-scheduling-policy.scheduling.sigs.k8s.io","operator":"In","values":[""]}]
  paramRef:
    name: super-scheduling-selectors
    namespace: "super-scheduling"
    parameterNotFoundAction: Allow

---
# Source: super-scheduling/templates/controller-confinement.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: super-scheduling-controller
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: controller
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, nodes], operations: [UPDATE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  matchConditions:
  - name: is-the-controller
    expression: request.userInfo.username == 'system:serviceaccount:super-scheduling:super-scheduling-controller'
  variables:
  - name: kind
    expression: request.kind.kind
  - name: after
    expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"
  - name: before
    expression: "variables.kind == 'Eviction' ? dyn(object) : dyn(oldObject)"
  - name: hashLabel
    expression: "'pod-template-hash'"
  - name: releasedLabel
    expression: "'scheduling.sigs.k8s.io/released'"
  - name: labelsBefore
    expression: variables.before.metadata.?labels.orValue({})
  # A list of at most one.
  - name: controllerBefore
    expression: variables.before.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: labelsAfter
    expression: variables.after.metadata.?labels.orValue({})
  # A list of at most one.
  - name: controllerAfter
    expression: variables.after.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: keepsOtherOwners
    expression: >-
      variables.before.metadata.?ownerReferences.orValue([]).filter(o, !o.?controller.orValue(false)) ==
      variables.after.metadata.?ownerReferences.orValue([]).filter(o, !o.?controller.orValue(false))
  - name: isRelease
    expression: >-
      variables.keepsOtherOwners &&
      variables.hashLabel in variables.labelsBefore && !(variables.releasedLabel in variables.labelsBefore) &&
      !(variables.hashLabel in variables.labelsAfter) && variables.labelsAfter[?variables.releasedLabel].orValue('') == 'true' &&
      variables.controllerBefore.exists(rs, rs.apiVersion == 'apps/v1' && rs.kind == 'ReplicaSet') &&
      variables.controllerAfter.exists(d, d.apiVersion == 'apps/v1' && d.kind == 'Deployment' && !d.?blockOwnerDeletion.orValue(false))
  # A released pod has no controller once its Deployment has been deleted with --cascade=orphan.
  - name: isRestore
    expression: >-
      variables.keepsOtherOwners && variables.releasedLabel in variables.labelsBefore &&
      variables.hashLabel in variables.labelsAfter && !(variables.releasedLabel in variables.labelsAfter) &&
      variables.controllerAfter.exists(rs, rs.apiVersion == 'apps/v1' && rs.kind == 'ReplicaSet' && rs.?blockOwnerDeletion.orValue(false)) &&
      variables.controllerBefore.all(d, d.apiVersion == 'apps/v1' && d.kind == 'Deployment')
  - name: gate
    expression: "'scheduling.sigs.k8s.io/topology'"
  # The keys that may change in each map. Any annotation may change: this policy also sees what mutating webhooks add, and many add one.
  - name: labels
    expression: >-
      variables.kind != 'Pod' ? ['node-role.kubernetes.io/worker'] :
      ['scheduling.sigs.k8s.io/waiting-for'] + (variables.isRestore ? [variables.hashLabel, variables.releasedLabel] : [])
  - name: spec
    expression: >-
      variables.kind != 'Pod' ? ['taints'] :
      variables.before.spec.?schedulingGates.orValue([]).exists(g, g.name == variables.gate) ? ['affinity', 'schedulingGates'] : []
  - name: taints
    expression: "['scheduling.sigs.k8s.io/preemption', 'node-role.kubernetes.io/control-plane', 'node-role.kubernetes.io/master']"
  validations:
  - message: the controller may change only its own fields in labels; if a mutating webhook made the change, set controller.confined=false
    expression: >-
      [variables.before, variables.after].all(side, side.metadata.?labels.orValue({}).all(key,
        key in variables.labels || variables.before.metadata.?labels[?key] == variables.after.metadata.?labels[?key]))
  - message: the controller may change only its own fields in spec; if a mutating webhook made the change, set controller.confined=false
    expression: >-
      [variables.before, variables.after].all(side, side.?spec.orValue({}).all(key,
        key in variables.spec || variables.before.?spec[?key] == variables.after.?spec[?key]))
  - message: the controller may not change finalizers, and may change owners only to restore a released pod
    expression: >-
      variables.before.metadata.?finalizers == variables.after.metadata.?finalizers &&
      (variables.before.metadata.?ownerReferences == variables.after.metadata.?ownerReferences || (variables.kind == 'Pod' && variables.isRestore))
  # Only the role for batch lets the controller own a Job's pods.
  - message: the controller may not delete pods, except those of a Volcano Job when batch is on
    expression: >-
      request.operation != 'DELETE' ||
      (variables.controllerBefore.exists(o, o.apiVersion.startsWith('batch.volcano.sh/') && o.kind == 'Job') &&
        authorizer.group('batch.volcano.sh').resource('jobs').subresource('finalizers').namespace(request.namespace).check('update').allowed())
  - message: the controller may remove only its own scheduling gate
    expression: >-
      variables.before.?spec.?schedulingGates.orValue([]).all(g, g.name == variables.gate || g in variables.after.spec.?schedulingGates.orValue([]))
  - message: the controller may change only its own taints, and those only with the effect NoSchedule
    expression: >-
      variables.before.?spec.?taints.orValue([]).filter(t, !(t.key in variables.taints && t.effect == 'NoSchedule')) ==
      variables.after.?spec.?taints.orValue([]).filter(t, !(t.key in variables.taints && t.effect == 'NoSchedule'))
  - message: the controller may evict only with preconditions on the pod's UID and resourceVersion
    expression: >-
      variables.kind != 'Eviction' ||
      (variables.after.?deleteOptions.?preconditions.?uid.orValue('') != '' && variables.after.deleteOptions.preconditions.?resourceVersion.orValue('') != '')

---
# Source: super-scheduling/templates/default-node-selector.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: super-scheduling-default-node-selector
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: default-node-selector
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: scheduling.sigs.k8s.io/v1alpha1, kind: Scheduler}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "super-scheduling"]}
  matchConditions:
  - name: is-not-a-mirror-pod
    expression: "!object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()"
  - name: is-not-of-a-daemon-set
    expression: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind == 'DaemonSet')"
  variables:
  - name: annotation
    expression: namespaceObject.metadata.?annotations[?'openshift.io/node-selector']
  - name: text
    expression: string(variables.annotation.orValue(params.?spec.?defaultNodeSelector.orValue(''))).trim()
  - name: pairs
    # OpenShift's documentation writes an empty value as "".
    expression: >-
      variables.text == '' || size(variables.text) > 1024 ? [] :
      variables.text.split(',').map(p, p.split('=').map(part, part.trim() == '""' ? '' : part.trim()))
  - name: wellFormed
    expression: >-
      size(variables.text) <= 1024 && size(variables.pairs) < 64 &&
      variables.pairs.all(p, size(p) == 2 &&
        !format.qualifiedName().validate(p[0]).hasValue() && !format.labelValue().validate(p[1]).hasValue() &&
        variables.pairs.exists_one(other, other[0] == p[0]))
  - name: own
    expression: object.spec.?nodeSelector.orValue({})
  - name: source
    expression: >-
      variables.annotation.hasValue() ?
      'the annotation openshift.io/node-selector of namespace ' + request.namespace : 'the defaultNodeSelector of the Scheduler named cluster'
  - name: conflicts
    expression: "!variables.wellFormed ? [] : variables.pairs.filter(p, p[0] in variables.own && variables.own[p[0]] != p[1])"
  validations:
  - expression: variables.wellFormed
    messageExpression: >-
      variables.source + ' is malformed: write comma-separated key=value with each label key once, such as type=user-node,region=east, with fewer than 64 keys and at most 1024 characters'
  - expression: size(variables.conflicts) == 0
    messageExpression: >-
      "the pod's nodeSelector has " + variables.conflicts.map(p, p[0] + '=' + variables.own[p[0]]).join(',') + ', but ' + variables.source +
      ' has ' + variables.conflicts.map(p, p[0] + '=' + p[1]).join(',') + ': change one of them, or give the namespace another openshift.io/node-selector annotation'

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "super-scheduling-descheduler.super-scheduling"
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE, DELETE]}
  matchConditions:
  - name: is-the-descheduler
    expression: "request.userInfo.username == \"system:serviceaccount:super-scheduling:super-scheduling-descheduler\""
  variables:
  - name: before
    expression: dyn(oldObject)
  - name: after
    expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"
  - name: hashLabel
    expression: "'pod-template-hash'"
  - name: releasedLabel
    expression: "'scheduling.sigs.k8s.io/released'"
  - name: labelsBefore
    expression: variables.before.metadata.?labels.orValue({})
  # A list of at most one.
  - name: controllerBefore
    expression: variables.before.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: labelsAfter
    expression: variables.after.metadata.?labels.orValue({})
  # A list of at most one.
  - name: controllerAfter
    expression: variables.after.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
  - name: keepsOtherOwners
    expression: >-
      variables.before.metadata.?ownerReferences.orValue([]).filter(o, !o.?controller.orValue(false)) ==
      variables.after.metadata.?ownerReferences.orValue([]).filter(o, !o.?controller.orValue(false))
  - name: isRelease
    expression: >-
      variables.keepsOtherOwners &&
      variables.hashLabel in variables.labelsBefore && !(variables.releasedLabel in variables.labelsBefore) &&
      !(variables.hashLabel in variables.labelsAfter) && variables.labelsAfter[?variables.releasedLabel].orValue('') == 'true' &&
      variables.controllerBefore.exists(rs, rs.apiVersion == 'apps/v1' && rs.kind == 'ReplicaSet') &&
      variables.controllerAfter.exists(d, d.apiVersion == 'apps/v1' && d.kind == 'Deployment' && !d.?blockOwnerDeletion.orValue(false))
  # A released pod has no controller once its Deployment has been deleted with --cascade=orphan.
  - name: isRestore
    expression: >-
      variables.keepsOtherOwners && variables.releasedLabel in variables.labelsBefore &&
      variables.hashLabel in variables.labelsAfter && !(variables.releasedLabel in variables.labelsAfter) &&
      variables.controllerAfter.exists(rs, rs.apiVersion == 'apps/v1' && rs.kind == 'ReplicaSet' && rs.?blockOwnerDeletion.orValue(false)) &&
      variables.controllerBefore.all(d, d.apiVersion == 'apps/v1' && d.kind == 'Deployment')
  # The labels that may change. Any annotation may change: this policy also sees what mutating webhooks add, and many add one.
  - name: labels
    expression: "variables.isRelease || variables.isRestore ? [variables.hashLabel, variables.releasedLabel] : []"
  validations:
  - message: the descheduler may not delete pods, only evict them
    expression: request.operation != 'DELETE'
  - message: >-
      the descheduler may change a pod's owners only to release it from a ReplicaSet to a Deployment, or to restore it
    expression: >-
      variables.isRelease || variables.isRestore || variables.before.metadata.?ownerReferences == variables.after.metadata.?ownerReferences
  - message: the descheduler may change only the labels of a release or a restore; if a mutating webhook made the change, set descheduler.confined=false
    expression: >-
      [variables.labelsBefore, variables.labelsAfter].all(side, side.all(key,
        key in variables.labels || variables.labelsBefore[?key] == variables.labelsAfter[?key]))
  - message: the descheduler may not change a pod's spec or finalizers; if a mutating webhook made the change, set descheduler.confined=false
    expression: >-
      variables.before.spec == variables.after.spec && variables.before.metadata.?finalizers == variables.after.metadata.?finalizers

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "super-scheduling-descheduler-released-pods.super-scheduling"
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
spec:
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions:
      - {key: scheduling.sigs.k8s.io/released, operator: Exists}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
  matchConditions:
  - name: is-the-replicaset-controller
    expression: request.userInfo.username == 'system:serviceaccount:kube-system:replicaset-controller'
  validations:
  - message: the pod has just been released from this ReplicaSet for a move, so the ReplicaSet will count its pods again
    reason: Forbidden
    expression: dyn(oldObject).metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'ReplicaSet' && o.?controller.orValue(false))

---
# Source: super-scheduling/templates/loadwatcher.yaml
# A role cannot tell one node's agent from another's. A pod's token names its node, and this policy limits the agent to that node's Lease.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: super-scheduling-loadwatcher
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: loadwatcher
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "super-scheduling"
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      apiVersions: [v1]
      resources: [leases]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: is-the-agent
    expression: "request.userInfo.username == 'system:serviceaccount:super-scheduling:super-scheduling-loadwatcher'"
  validations:
  - expression: request.userInfo.?extra['authentication.kubernetes.io/node-name'].orValue([]).exists(node, object.metadata.name == 'load.' + node)
    reason: Forbidden
    message: an agent may write only the report of the node that its pod runs on

---
# Source: super-scheduling/templates/controller-confinement.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-controller
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: controller
spec:
  policyName: super-scheduling-controller
  validationActions: [Deny]

---
# Source: super-scheduling/templates/default-node-selector.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-default-node-selector
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: default-node-selector
spec:
  policyName: super-scheduling-default-node-selector
  paramRef: {name: cluster, parameterNotFoundAction: Allow}
  validationActions: [Deny]

---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "super-scheduling-descheduler.super-scheduling"
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
spec:
  policyName: "super-scheduling-descheduler.super-scheduling"
  validationActions: [Deny]


---
# Source: super-scheduling/templates/descheduler.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "super-scheduling-descheduler-released-pods.super-scheduling"
  labels:
    app.kubernetes.io/instance: super-scheduling
    app.kubernetes.io/name: descheduler
spec:
  policyName: "super-scheduling-descheduler-released-pods.super-scheduling"
  validationActions: [Deny]



---
# Source: super-scheduling/templates/loadwatcher.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: super-scheduling-loadwatcher
  labels:
    app.kubernetes.io/name: super-scheduling
    app.kubernetes.io/instance: "super-scheduling"
    app.kubernetes.io/component: loadwatcher
spec:
  policyName: super-scheduling-loadwatcher
  validationActions: [Deny]
