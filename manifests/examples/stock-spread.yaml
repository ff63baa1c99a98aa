# For comparison: the nearest that kube-scheduler comes to zones.yaml. It can only spread evenly.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stock
spec:
  replicas: 9
  selector:
    matchLabels: {app: stock}
  template:
    metadata:
      labels: {app: stock}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels: {app: stock}
      containers:
      - name: stock
        image: nginx:1.29
        resources:
          requests: {cpu: 100m, memory: 64Mi}
