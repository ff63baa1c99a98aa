#!/usr/bin/env bash
# Fails if `make generate` would change a file. It works on a copy and leaves the checkout alone.
set -euo pipefail
cd "$(dirname "$0")/.."
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

tar -c --exclude=./.git --exclude=./bin --exclude=./_output . | tar -x -C "$copy"
ln -s "$PWD/bin" "$copy/bin"
"$copy/hack/generate.sh"
if ! diff -ru -x .git -x bin -x _output . "$copy"; then
  echo "Generated files are stale. Run: make generate" >&2
  exit 1
fi
