# What we change in the generated CRDs, by file. In a path, $ stands for the schema.
# pkg/controllers/job has the Job's rules again, for clusters that have Volcano's own CRD.

scheduling.x-k8s.io_podgroups.yaml:
# Two kinds cannot have one short name, and Volcano's users type it more.
- {op: replace, path: /spec/names/shortNames, value: [pgs]}

scheduling.volcano.sh_podgroups.yaml:
- op: replace
  path: /spec/versions/0/additionalPrinterColumns
  value:
  - {name: Status, type: string, jsonPath: .status.phase}
  - {name: MinMember, type: integer, jsonPath: .spec.minMember}
  - {name: Running, type: integer, jsonPath: .status.running}
  - {name: Queue, type: string, jsonPath: .spec.queue}
  - &age {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Unschedulable")].message'}

scheduling.volcano.sh_queues.yaml:
- {op: add, path: $/properties/spec/default, value: {}}
# Any weight is as quick to divide by.
- {op: remove, path: $/properties/spec/properties/weight/maximum}
- op: replace
  path: /spec/versions/0/additionalPrinterColumns
  value:
  - {name: State, type: string, jsonPath: .status.state}
  - {name: Weight, type: integer, jsonPath: .spec.weight}
  - {name: Pending, type: integer, jsonPath: .status.pending}
  - {name: Inqueue, type: integer, jsonPath: .status.inqueue}
  - {name: Running, type: integer, jsonPath: .status.running}
  - {name: CPU, type: string, jsonPath: .status.allocated.cpu}
  - {name: Memory, type: string, jsonPath: .status.allocated.memory}
  - *age

bus.volcano.sh_commands.yaml:
- {op: add, path: $/required, value: [action, target]}
- {op: replace, path: $/properties/target/required, value: [apiVersion, kind, name]}
- {op: add, path: $/properties/action/enum, value: [AbortJob, CompleteJob, RestartJob, ResumeJob, TerminateJob, OpenQueue, CloseQueue]}
- {op: add, path: $/properties/target/properties/name/pattern, value: '^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$'}
- op: add
  path: $/x-kubernetes-validations
  value:
  - fieldPath: .target
    rule: >-
      self.action in ['OpenQueue', 'CloseQueue'] ?
      self.target.kind == 'Queue' && self.target.apiVersion == 'scheduling.volcano.sh/v1beta1' :
      self.target.kind == 'Job' && self.target.apiVersion == 'batch.volcano.sh/v1alpha1'
    message: OpenQueue and CloseQueue take a Queue of scheduling.volcano.sh/v1beta1, and the other actions a Job of batch.volcano.sh/v1alpha1

batch.volcano.sh_jobs.yaml:
- op: replace
  path: /spec/versions/0/additionalPrinterColumns
  value:
  - {name: Status, type: string, jsonPath: .status.state.phase}
  - {name: MinAvailable, type: integer, jsonPath: .status.minAvailable}
  - {name: Pending, type: integer, jsonPath: .status.pending}
  - {name: Running, type: integer, jsonPath: .status.running}
  - {name: Succeeded, type: integer, jsonPath: .status.succeeded}
  - {name: Failed, type: integer, jsonPath: .status.failed}
  - {name: Queue, type: string, jsonPath: .spec.queue}
  - *age
  - {name: Retries, type: integer, priority: 1, jsonPath: .status.retryCount}
  - {name: Message, type: string, priority: 1, jsonPath: .status.state.message}
- {op: add, path: $/required, value: [spec]}
- {op: add, path: $/properties/spec/required, value: [tasks]}
- op: add
  path: $/x-kubernetes-validations
  value:
  - fieldPath: .spec.tasks
    rule: >-
      self.spec.tasks.all(t, size(self.metadata.name) + size(t.?name.orValue('default0')) +
      (t.replicas > 1000 ? 6 : t.replicas > 100 ? 5 : t.replicas > 10 ? 4 : 3) <= 63)
    message: 'a pod''s name, JOB-TASK-INDEX, must have at most 63 characters: shorten the name of the Job or the task'
  # Every plugin but env and ssh implies svc.
  - rule: "!has(self.spec.plugins) || self.spec.plugins.all(name, name in ['env', 'ssh']) || self.metadata.name.matches('^[a-z][-a-z0-9]*$')"
    message: with the plugin svc, metadata.name names a Service, so it must start with a letter and have no dot
  - rule: "!self.spec.?plugins.ray.hasValue() || size(self.metadata.name) <= 54"
    message: with the plugin ray, metadata.name must have at most 54 characters, since JOB-head-svc names a Service
  - fieldPath: .spec.plugins
    rule: >-
      !has(self.spec.plugins) || self.spec.plugins.all(name, name in ['env', 'ssh']) ||
      self.spec.tasks.map(t, (2 + size(t.template.spec.?subdomain.orValue(self.metadata.name))) * (t.template.spec.?hostname.orValue('') != '' ? 1 : t.replicas) +
      (t.template.spec.?hostname.orValue('') != '' ? size(t.template.spec.hostname) :
      t.replicas * (size(self.metadata.name) + size(t.?name.orValue('default0')) + 6))).sum() <= 130000
    message: 'with svc, the host names may take at most 130000 bytes: shorten the names of the Job and its tasks, and any hostname or subdomain'
- op: add
  path: $/properties/spec/x-kubernetes-validations
  value:
  - {fieldPath: .tasks, rule: 'self.tasks.map(t, t.replicas).sum() <= 5000', message: a Job must have at most 5000 pods in all}
  # A Job or a task that is scaled to zero keeps its minimum for later.
  - fieldPath: .minAvailable
    rule: self.?minAvailable.orValue(0) <= self.tasks.map(t, t.replicas).sum() || self.tasks.all(t, t.replicas == 0)
    message: &total 'must not be above the total of the tasks'' replicas: lower it in the same edit'
  - fieldPath: .minSuccess
    rule: self.?minSuccess.orValue(0) <= self.tasks.map(t, t.replicas).sum() || self.tasks.all(t, t.replicas == 0)
    message: *total
- {op: add, path: $/properties/spec/properties/runningEstimate/x-kubernetes-validations, value: &unimplemented [{rule: 'false', reason: FieldValueForbidden, message: 'is not implemented: remove it'}]}
- op: replace
  path: $/properties/spec/properties/plugins
  value:
    type: object
    maxProperties: 8
    # An argument may be a private key.
    additionalProperties: {type: array, default: [], maxItems: 16, items: {type: string, maxLength: 4096}}
    # A flag's value may also be the next argument. The controller checks those.
    x-kubernetes-validations:
    - rule: self.all(name, name in ['env', 'svc', 'ssh', 'mpi', 'pytorch', 'ray', 'tensorflow'])
      message: 'the plugins are env, svc, ssh, mpi, pytorch, ray and tensorflow: remove any other'
    - {rule: "!has(self.env) || size(self.env) == 0", message: env takes no arguments}
    - rule: "!has(self.svc) || self['svc'].all(a, a.matches('^--?(publish-not-ready-addresses|disable-network-policy|inject-hosts-env)(=([tT]rue|[fF]alse|0|1))?$'))"
      message: svc takes only --publish-not-ready-addresses, --disable-network-policy and --inject-hosts-env
    - rule: "!has(self.ssh) || self['ssh'].all(a, a.matches('^(--?ssh-key-file-path(=/|$)|--?ssh-(private|public)-key(=|$)|/|-----BEGIN |ssh-|ecdsa-)'))"
      message: ssh takes only --ssh-key-file-path, with an absolute path, --ssh-private-key and --ssh-public-key
    - rule: "!has(self.mpi) || self['mpi'].all(a, a.matches('^(--?((master|worker)(=.+)?|port(=[1-9][0-9]{0,4})?)$|[^-])'))"
      message: mpi takes only --master, --worker and --port, with a number
    - rule: >-
        !has(self.pytorch) || self['pytorch'].all(a,
        a.matches('^(--?((master|worker|wait-master-image)(=.+)?|port(=[1-9][0-9]{0,4})?|wait-master-(timeout(=[0-9]+)?|enabled(=([tT]rue|[fF]alse|0|1))?))$|[^-])'))
      message: pytorch takes only --master, --worker, --wait-master-enabled and --wait-master-image, and with a number --port and --wait-master-timeout
    - rule: "!has(self.ray) || self['ray'].all(a, a.matches('^(--?((head|worker)(Container)?(=.+)?|(p|dashboardP|clientP)ort(=[1-9][0-9]{0,4})?)$|[^-])'))"
      message: ray takes only --head, --headContainer, --worker and --workerContainer, and with a number --port, --dashboardPort and --clientPort
    - rule: "!has(self.tensorflow) || self['tensorflow'].all(a, a.matches('^(--?((chief|worker|ps|evaluator)(=.+)?|port(=[1-9][0-9]{0,4})?)$|[^-])'))"
      message: tensorflow takes only --chief, --worker, --ps, --evaluator and --port, with a number
- op: replace
  path: $/properties/spec/properties/policies
  value: &policies
    type: array
    maxItems: 16
    items:
      type: object
      required: [action]
      properties:
        action: {type: string, enum: [AbortJob, CompleteJob, RestartJob, RestartPod, RestartTask, ResumeJob, TerminateJob]}
        event: &event {type: string, enum: ['*', PodFailed, PodEvicted, PodPending, Unknown, TaskCompleted]}
        events: {type: array, maxItems: 6, items: *event}
        exitCode: {type: integer, format: int32, x-kubernetes-validations: [{rule: self != 0, message: '0 is no failure: use the event TaskCompleted'}]}
        timeout:
          type: string
          maxLength: 32
          x-kubernetes-validations: [{rule: "self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')", message: 'must be a duration, such as 30s or 1h30m'}]
      x-kubernetes-validations:
      - {rule: '(has(self.event) || size(self.?events.orValue([])) > 0) != has(self.exitCode)', message: set either events or an exitCode}
- {op: add, path: $/properties/spec/properties/volumes/maxItems, value: 32}
- {op: add, path: $/properties/spec/properties/volumes/x-kubernetes-list-type, value: map}
- {op: add, path: $/properties/spec/properties/volumes/x-kubernetes-list-map-keys, value: [mountPath]}
- op: add
  path: $/properties/spec/properties/volumes/items/x-kubernetes-validations
  value: [{rule: "self.?volumeClaimName.orValue('') != '' || has(self.volumeClaim)", message: set either volumeClaimName or volumeClaim}]
- {op: add, path: $/properties/spec/properties/tasks/maxItems, value: 64}
- op: add
  path: $/properties/spec/properties/tasks/x-kubernetes-validations
  value: [{rule: 'self.all(t, !has(t.name) || self.exists_one(other, has(other.name) && other.name == t.name))', message: each task needs a name of its own}]
- {op: add, path: $/properties/spec/properties/tasks/items/required, value: [template]}
- {op: add, path: $/properties/spec/properties/tasks/items/properties/template/required, value: [spec]}
- {op: add, path: $/properties/spec/properties/tasks/items/properties/template/properties/spec/properties/containers/minItems, value: 1}
- {op: add, path: $/properties/spec/properties/tasks/items/properties/replicas/default, value: 0}
- {op: replace, path: $/properties/spec/properties/tasks/items/properties/policies, value: *policies}
- op: add
  path: $/properties/spec/properties/tasks/items/x-kubernetes-validations
  value:
  - {fieldPath: .minAvailable, rule: 'self.?minAvailable.orValue(0) <= self.replicas || self.replicas == 0', message: must not be above replicas}
  # Volcano writes this value into every task.
  - {fieldPath: .maxRetry, rule: '!has(self.maxRetry) || self.maxRetry == 3', message: 'is not implemented, unless it is 3: remove it'}
# The search for a cycle costs too much for a CRD's rule. The chart has an admission policy for it.
- op: replace
  path: $/properties/spec/properties/tasks/items/properties/dependsOn/properties
  value:
    iteration: {type: string, enum: [all, any]}
    name: {type: array, maxItems: 64, items: {type: string, maxLength: 63}}
- {op: add, path: $/properties/spec/properties/tasks/items/properties/topologyPolicy/x-kubernetes-validations, value: *unimplemented}
- {op: add, path: $/properties/spec/properties/tasks/items/properties/partitionPolicy/x-kubernetes-validations, value: *unimplemented}
