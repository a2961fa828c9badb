#!/bin/sh
# Starts a PostgreSQL server of its own in ./database, and runs pgbench against it for four seconds.
set -eu
PATH=$PATH:$(echo /usr/lib/postgresql/*/bin | tr ' ' :)
export PGHOST="$PWD/database" PGDATABASE=postgres PGUSER=bench
[ -d database ] || initdb --no-sync -U bench database >&2
postgres -D database -k "$PGHOST" -c listen_addresses= -c fsync=off 2>/dev/null &
until pg_isready -q; do sleep 0.05; done
pgbench -q -i -s 4 2>/dev/null
pgbench -n -c 4 -j 2 -T 4 >&2
kill -INT $!
wait
