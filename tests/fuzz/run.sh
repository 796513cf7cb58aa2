#!/bin/sh
# Usage: run.sh FOLDER NAME SECONDS RUNS [SEED]. Prints one line, or the finding and its input.
set -eu
folder=$1 name=$2 seconds=$3 runs=$4 seed=${5:-}
corpus=$folder/corpus/$name
log=$folder/$name.log

if [ -n "$seed" ]; then
    corpus=$corpus-seeded
    rm -rf "$corpus"
fi
mkdir -p "$corpus" "$folder/findings"

# Long stacks for each allocation, and a search for leaks after each input, cost more than the
# input does. Leaks are still looked for at the end.
export ASAN_OPTIONS="${ASAN_OPTIONS:-malloc_context_size=2}"
if ! "$folder/$name" "$corpus" "$folder/seeds/$name" -dict="$folder/seeds/$name.dict" \
    -seed="${seed:-0}" -runs="$runs" -max_total_time="$seconds" -timeout=25 \
    -detect_leaks=0 -malloc_limit_mb=512 -reload=0 -artifact_prefix="$folder/findings/$name-" >"$log" 2>&1; then
    grep -v '^[#"]' "$log" | tail -n 80 >&2
    exit 1
fi
echo "fuzz $name: no finding. $(grep '^Done' "$log")"
