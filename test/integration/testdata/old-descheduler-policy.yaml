# A policy that users have, in the format that upstream has removed.
apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
strategies:
  RemovePodsViolatingTopologySchedulingPolicy: {enabled: true}
