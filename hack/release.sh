#!/usr/bin/env bash
# release.sh DIR REGISTRY VERSION
# Adds the manifests, charts and checksums of a release to DIR, which holds its image archives.
# Run it as `make release`.
set -euo pipefail
out=$(realpath "$1") registry=$2 version=$3
cd "$(dirname "$0")/.."
PATH=$PWD/bin/tools:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Everything in the release names the release's own images.
cp -rL manifests/charts manifests/kubeadm "$work/"
rewrite() { sed "$1" "$2" >"$work/rewritten" && cat "$work/rewritten" >"$2"; }
find "$work/charts" -name values.yaml | while read -r values; do
  rewrite "s#ghcr.io/super-scheduling#$registry#" "$values"
done
find "$work/charts" -name Chart.yaml | while read -r chart; do
  rewrite "s#^\( *\)version: .*#\1version: ${version#v}#; s#^appVersion: .*#appVersion: $version#; s#ghcr.io/super-scheduling#$registry#" "$chart"
done
rewrite "s#ghcr.io/super-scheduling/scheduler:.*#$registry/scheduler:$version#" "$work/kubeadm/kube-scheduler+json.yaml"

helm package "$work"/charts/* --destination "$out" >/dev/null
render() {
  cat manifests/install/namespace.yaml
  hack/render.sh "$work/charts/super-scheduling" "$@"
}
render >"$out/install.yaml"
render --set scheduler.enabled=false >"$out/install-no-scheduler.yaml"
render --set routing.method=Scheduler >"$out/install-scheduler-routing.yaml"
tar -C "$work" -czf "$out/kubeadm.tar.gz" kubeadm

cp manifests/multicluster/member-role.yaml "$out/"

cd "$out"
sha256=sha256sum
command -v $sha256 >/dev/null || sha256="shasum -a 256"
$sha256 -- * >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" .
