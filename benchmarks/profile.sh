#!/usr/bin/env bash
# Writes the profile that guides the compiler for cmd/leveret, from the workloads
# that matter most. It needs the binaries of `make build`, and loopback ports 5699
# and 15699.
set -euo pipefail
cd "$(dirname "$0")/.."

dir=$(mktemp -d /var/tmp/leveret-profile.XXXXXX)
bin/leveret serve --data-dir "$dir/data" --loops 1 --listen 127.0.0.1:5699 --http-listen 127.0.0.1:15699 --log-level warn &
broker=$!
trap 'kill $broker; wait $broker; rm -rf "$dir"' EXIT
curl -sf --retry 10 --retry-connrefused -o /dev/null http://127.0.0.1:15699/health/ready

for run in amqp/{small,kib,acked,topic,fanout,durable,durable-500,headers,dead-letter} leveret/{small,kib,durable}; do
  bin/loadgen --url "${run%/*}://guest:guest@127.0.0.1:5699/" --warmup 0s --duration 2s "${run#*/}" >/dev/null &
  curl -sf -u guest:guest -o "$dir/${run/\//-}.pprof" 'http://127.0.0.1:15699/debug/pprof/profile?seconds=2'
  wait $!
done
go tool pprof -proto "$dir"/*.pprof >cmd/leveret/default.pgo
