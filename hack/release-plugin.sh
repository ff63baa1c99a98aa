#!/usr/bin/env bash
# release-plugin.sh DIR VERSION PLATFORMS LDFLAGS
# Adds an archive of the kubectl plugin for each platform to DIR, and their krew manifest. Run it as `make release`.
set -euo pipefail
out=$(realpath "$1") version=$2 platforms=$3 ldflags=$4
cd "$(dirname "$0")/.."
home=https://github.com/${GITHUB_REPOSITORY:-super-scheduling/super-scheduling}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sha256=sha256sum
command -v $sha256 >/dev/null || sha256="shasum -a 256"

cat >"$out/topology.yaml" <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: topology
spec:
  version: $version
  homepage: $home
  shortDescription: See and explain exact pod placement
  description: |
    Shows where the pods of each TopologySchedulingPolicy are, why a pod is
    Pending, and what a new or edited policy would do. It only reads.
  caveats: |
    For shell completion, put kubectl_complete-topology on your PATH. It is
    beside the plugin, in ~/.krew/store/topology/$version/.
  platforms:
YAML
cp LICENSE cmd/kubectl-topology/kubectl_complete-topology "$work/"
for platform in ${platforms//,/ }; do
  os=${platform%/*} arch=${platform#*/}
  archive=kubectl-topology-$os-$arch.tar.gz
  GOOS=$os GOARCH=$arch go build -ldflags "$ldflags" -o "$work/" ./cmd/kubectl-topology
  tar -C "$work" -czf "$out/$archive" kubectl-topology kubectl_complete-topology LICENSE
  cat >>"$out/topology.yaml" <<YAML
  - selector:
      matchLabels: {os: $os, arch: $arch}
    uri: $home/releases/download/$version/$archive
    sha256: "$($sha256 "$out/$archive" | cut -d' ' -f1)"
    bin: kubectl-topology
YAML
done
