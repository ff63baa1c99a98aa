#!/bin/sh
# Swaps kube-scheduler for our scheduler on this control-plane node. Run it as root, with the two
# files that come with it beside it. With --undo it brings kube-scheduler back.
set -eu
here=$(dirname "$0")
manifest=/etc/kubernetes/manifests/kube-scheduler.yaml
# The kubelet runs every file in manifests/, so the copies stay outside it.
original=/etc/kubernetes/kube-scheduler.original.yaml
patched=/etc/kubernetes/kube-scheduler.patched.yaml
config=/etc/kubernetes/super-scheduler.yaml

is_ours() { grep -q -e "--config=$config" $manifest; }

if [ ! -w $manifest ]; then
  echo "Cannot write $manifest. Run this as root on a kubeadm control-plane node." >&2
  exit 1
fi

case "${1:-}" in
--undo)
  if is_ours; then mv $original $manifest; fi
  echo "This node runs kube-scheduler."
  ;;
"")
  if ! is_ours; then
    if grep -q -e '--config=' $manifest; then
      echo "kube-scheduler has a --config of its own. Add TopologyScheduling to that file, and set the image and command by hand." >&2
      exit 1
    fi
    cp -p $manifest $original
  fi
  # A configuration that is there already may have been edited.
  [ -f $config ] || install -m 0644 "$here/scheduler-config.yaml" $config
  (umask 077 && kubectl patch --local -f $original --type=json --patch-file "$here/kube-scheduler+json.yaml" -o yaml >$patched)
  mv $patched $manifest
  echo "This node runs our scheduler. To go back: $0 --undo"
  ;;
*)
  echo "Usage: $0 [--undo]" >&2
  exit 2
  ;;
esac
