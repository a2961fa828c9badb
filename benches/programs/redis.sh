#!/bin/sh
# Starts a Redis server of its own on a Unix socket, and sends it 200,000 requests.
set -eu
socket=$(mktemp -d)/redis.sock
redis-server --port 0 --unixsocket "$socket" --save '' >/dev/null &
until [ -S "$socket" ]; do sleep 0.05; done
redis-benchmark -s "$socket" -t get -n 200000 --csv | sed -n 's/^"GET","\([0-9.]*\)".*/tps = \1/p' >&2
kill $!
wait
rm -r "$(dirname "$socket")"
