# What kwok does in place of kubelets. nodes.go names the annotations that steer it.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-registers}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - {key: .status.conditions, operator: DoesNotExist}
  next:
    statusTemplate: |
      conditions:
      - {type: Ready, status: "True", lastTransitionTime: {{ Now | Quote }}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-starts}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
  delay:
    durationMilliseconds: 0
    durationFrom: {expressionFrom: '.metadata.annotations["kwok.example/start-after"]'}
  next:
    statusTemplate: |
      phase: Running
      # A pod without an address is no endpoint of a Service. Nothing connects to it, so all can have the same.
      podIP: 192.0.2.1
      podIPs: [{ip: 192.0.2.1}]
      startTime: {{ Now | Quote }}
      conditions:
      - type: Ready
        status: {{ if index (or .metadata.annotations dict) "kwok.example/never-ready" }}"False"{{ else }}"True"{{ end }}
        lastTransitionTime: {{ Now | Quote }}
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: {{ not (index (or $.metadata.annotations dict) "kwok.example/never-ready") }}
        restartCount: 0
        state: {running: {startedAt: {{ Now | Quote }}}}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-stops}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
    # kwok deletes by name, and its own request sets this to 0. A second request could hit a StatefulSet's next pod.
    - {key: '.metadata.deletionGracePeriodSeconds | tostring', operator: NotIn, values: ["0"]}
  delay:
    durationMilliseconds: 0
    durationFrom: {expressionFrom: '.metadata.annotations["kwok.example/stop-after"]'}
  next:
    delete: true
