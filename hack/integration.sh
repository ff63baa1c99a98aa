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

# Neighbouring scenarios tend to take as long as each other, so they are dealt out in turn.
pids=()
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
for ((shard = 0; shard < shards; shard++)); do
  own=()
  for ((i = shard; i < ${#names[@]}; i += shards)); do own+=("${names[i]}"); done
  pattern=$(IFS='|' && echo "^(${own[*]})\$")
  ("$binary" -test.v -test.timeout=60m -test.run "$pattern" 2>&1 | tee "$logs/$shard" | while IFS= read -r line; do
    echo "[$((shard + 1))] $line"
  done) &
  pids+=($!)
done

status=0
for pid in "${pids[@]}"; do
  wait "$pid" || status=1
done
# The failures would otherwise be lost among thousands of lines. Each comes with the first line of each of its messages.
awk '/^=== RUN +[^\/]+$/ {logged = ""} /^ +[a-z0-9_]+\.go:[0-9]+: / {logged = logged substr($0, 1, 500) "\n"}
  /^ *--- FAIL/ {printf "%s\n%s", $0, logged; logged = ""}' "$logs"/*
exit $status
