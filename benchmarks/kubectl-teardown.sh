#!/usr/bin/env bash
# The same order with kubectl alone, as fast as we could make it: no guards, no fence, no report.
# Usage: kubectl-teardown.sh RECORD CREDENTIALS_SECRET
set -euo pipefail
k() { kubectl --context workload "$@"; }

# Each argument runs in the background; all must succeed.
side_by_side() {
  local job pids=()
  for job in "$@"; do eval "$job" >/dev/null & pids+=($!); done
  for job in "${pids[@]}"; do wait "$job"; done
}

# `kubectl wait` asks after each object in turn, and gives up on one that has gone in between. A list says
# more cheaply whether any is left, so it only ever waits for the last one.
gone() {
  local last
  while last=$(k get "$@" -A --chunk-size=0 --no-headers -o custom-columns=:metadata.namespace,:metadata.name | tail -n 1) &&
    [ -n "$last" ]; do
    read -r namespace name <<<"$last"
    k wait --for=delete --timeout=30m -n "${namespace/<none>/default}" "$1/$name" 2>/dev/null || true
  done
}

# One kubectl deletes one object after another, so each namespace gets its own.
remove() {
  k get "$@" -A --chunk-size=0 --no-headers -o custom-columns=:metadata.namespace | sort -u |
    xargs -r -P 8 -I{} kubectl --context workload delete "$@" -n {} --wait=false
}

balancers=(services --field-selector spec.type=LoadBalancer)
everything=(--field-selector 'metadata.name!=')

side_by_side \
  'remove "${balancers[@]}"; gone "${balancers[@]}"' \
  'remove ingresses "${everything[@]}"; gone ingresses' \
  'remove persistentvolumeclaims "${everything[@]}"; remove pods "${everything[@]}"; gone persistentvolumes'
side_by_side 'remove credentialsrequests "${everything[@]}"; gone credentialsrequests'
side_by_side 'k delete machinedeployments --all -A --wait=false; gone machines; gone nodes'
side_by_side "kubectl delete secret -n clusters $2" "kubectl delete managedcluster $1"
