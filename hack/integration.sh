#!/usr/bin/env bash
# Runs the integration scenarios in SHARDS processes at once, each with a cluster of its own.
set -euo pipefail
cd "$(dirname "$0")/../test/integration"

usage='usage: integration.sh TEST_BINARY SHARDS'
binary=${1:?$usage} shards=${2:?$usage}
if [[ ! $shards =~ ^[1-9][0-9]?$ ]]; then
  echo "SHARDS must be a number from 1 to 99, not '$shards'" >&2
  exit 2
fi

read -r -d '' -a names < <(sed -nE '/^func TestMain\(/d; s/^func (Test[[:alnum:]_]*).*/\1/p' ./*_test.go && printf '\0')

size=$(((${#names[@]} + shards - 1) / shards))
pids=()
for ((first = 0; first < ${#names[@]}; first += size)); do
  pattern=$(IFS='|' && echo "^(${names[*]:first:size})\$")
  ("$binary" -test.v -test.timeout=60m -test.run "$pattern" 2>&1 | while IFS= read -r line; do echo "[$((first / size + 1))] $line"; done) &
  pids+=($!)
done

status=0
for pid in "${pids[@]}"; do
  wait "$pid" || status=1
done
exit $status
