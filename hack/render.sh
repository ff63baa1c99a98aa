#!/usr/bin/env bash
# render.sh CHART [HELM_FLAG...]
# Prints the chart's objects as Kubernetes 1.36 would get them, without the hooks that only Helm can run.
set -euo pipefail
"$(dirname "$0")/../bin/tools/helm" template super-scheduling "$@" --namespace super-scheduling --no-hooks \
  --api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy
