apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: solve}
spec:
  runPolicy: {cleanPodPolicy: Running}
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template: &template
        metadata:
          labels: {app: gang}
        spec:
          containers:
          - name: mpi
            image: example.com/mpi
            resources:
              limits: {cpu: "1"}
    Worker:
      replicas: 3
      template: *template
