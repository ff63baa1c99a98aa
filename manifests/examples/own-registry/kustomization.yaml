# The default install, with the images that `make push REGISTRY=registry.example.com/team` has pushed.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../install # or the git URL of that directory
images:
- name: ghcr.io/super-scheduling/scheduler
  newName: registry.example.com/team/scheduler
- name: ghcr.io/super-scheduling/controller
  newName: registry.example.com/team/controller
- name: ghcr.io/super-scheduling/descheduler
  newName: registry.example.com/team/descheduler
- name: ghcr.io/super-scheduling/loadwatcher
  newName: registry.example.com/team/loadwatcher
