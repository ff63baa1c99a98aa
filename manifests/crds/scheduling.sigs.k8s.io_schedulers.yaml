---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, experimental-only
    controller-gen.kubebuilder.io/version: v0.21.0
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
