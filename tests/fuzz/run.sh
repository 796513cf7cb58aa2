#!/bin/sh
# Usage: run.sh DIRECTORY NAME SECONDS RUNS [SEED]. Prints one line, or the finding and its input.
set -eu
directory=$1 name=$2 seconds=$3 runs=$4 seed=${5:-}
corpus=$directory/corpus/$name
log=$directory/$name.log

if [ -n "$seed" ]; then
    corpus=$corpus-seeded
    rm -rf "$corpus"
fi
mkdir -p "$corpus" "$directory/findings"

# Long stacks for each allocation, and a search for leaks after each input, cost more than the
# input does. Leaks are still looked for at the end.
export ASAN_OPTIONS="${ASAN_OPTIONS:-malloc_context_size=2}"
if ! "$directory/$name" "$corpus" "$directory/seeds/$name" -dict="$directory/seeds/$name.dict" \
    -seed="${seed:-0}" -runs="$runs" -max_total_time="$seconds" -timeout=25 \
    -detect_leaks=0 -malloc_limit_mb=512 -reload=0 -artifact_prefix="$directory/findings/$name-" >"$log" 2>&1; then
    grep -v '^[#"]' "$log" | tail -n 80 >&2
    exit 1
fi
echo "fuzz $name: no finding. $(grep '^Done' "$log")"
