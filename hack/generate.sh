#!/usr/bin/env bash
# Writes every generated file. Run it as `make generate`, which builds the generators.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/bin/tools:$PATH
module=$(go list -m)
api=$module/apis/scheduling/v1alpha1

controller-gen object paths=./apis/...
defaulter-gen --output-file zz_generated.defaults.go ./apis/config/v1
conversion-gen --output-file zz_generated.conversion.go ./apis/config/v1

rm -rf manifests/crds pkg/generated
controller-gen crd paths=./apis/scheduling/... output:crd:dir=manifests/crds
go run ./hack/amendcrds hack/amendcrds/own.yaml manifests/crds
# Without descriptions, or the Job's is too large for `kubectl apply`.
controller-gen crd:maxDescLen=0,generateEmbeddedObjectMeta=true output:crd:dir=manifests/crds/batch \
  paths=volcano.sh/apis/pkg/apis/{batch/v1alpha1,bus/v1alpha1,scheduling/v1beta1} paths=sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1
go run ./hack/amendcrds -prune hack/amendcrds/batch.yaml manifests/crds/batch
client-gen --clientset-name versioned --input-base '' --input "$api" \
  --output-dir pkg/generated/clientset --output-pkg "$module/pkg/generated/clientset"
lister-gen --output-dir pkg/generated/listers --output-pkg "$module/pkg/generated/listers" "$api"
informer-gen --output-dir pkg/generated/informers --output-pkg "$module/pkg/generated/informers" \
  --versioned-clientset-package "$module/pkg/generated/clientset/versioned" \
  --listers-package "$module/pkg/generated/listers" "$api"

# The descheduler plugins' arguments. Their packages import the clients.
controller-gen object paths=./pkg/loadwatcher paths=./pkg/descheduler/moves paths=./pkg/descheduler/plugins/drain \
  paths=./pkg/descheduler/plugins/topologypolicy paths=./pkg/descheduler/plugins/overload

# The chart is the source of the plain manifests. It can read only files inside itself.
chart=manifests/charts/super-scheduling
rm -rf $chart/files
mkdir $chart/files
cp -r manifests/crds manifests/monitoring/{alerts.yaml,dashboard.json} manifests/topologyscheduling/scheduler-config.yaml $chart/files/
cp manifests/multicluster/scheduler-config.yaml $chart/files/multicluster-scheduler-config.yaml
cp manifests/batch/scheduler-config.yaml $chart/files/batch-scheduler-config.yaml
cp manifests/kubeadm/scheduler-config.yaml $chart/files/kubeadm-scheduler-config.yaml
render() {
  echo "# Generated from $chart by \`make generate\`. Do not edit."
  hack/render.sh $chart "$@"
}
render >manifests/install/generated.yaml
render --set scheduler.enabled=false >manifests/install-no-scheduler/generated.yaml
render --set routing.method=Scheduler >manifests/install-scheduler-routing/generated.yaml
cp manifests/install/namespace.yaml manifests/install-no-scheduler/
cp manifests/install/namespace.yaml manifests/install-scheduler-routing/
