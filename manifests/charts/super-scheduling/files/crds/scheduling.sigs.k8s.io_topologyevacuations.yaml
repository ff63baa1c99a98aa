---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, experimental-only
    controller-gen.kubebuilder.io/version: v0.21.0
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
