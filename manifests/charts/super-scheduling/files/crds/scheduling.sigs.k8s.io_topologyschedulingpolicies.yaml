---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, experimental-only
    controller-gen.kubebuilder.io/version: v0.21.0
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
