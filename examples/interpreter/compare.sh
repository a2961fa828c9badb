#!/bin/sh
# Compares switch with computed goto at 3, 5 and 20 opcodes. Arguments go to `perfmon compare`.
set -eu

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
${CC:-cc} -O2 -o "$folder/interpreter" "$(dirname "$0")/interpreter.c"

for opcodes in 3 5 20; do
    PATH="$folder:$PATH" "${PERFMON:-perfmon}" compare "$@" \
        "interpreter switch $opcodes" "interpreter goto $opcodes"
    echo
done
