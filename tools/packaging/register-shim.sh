#!/bin/sh
# Updates the loader's cache after the shim is installed in DIRECTORY or removed, so that a bare
# LD_PRELOAD=libcudatrace.so works. It never adds a directory to the loader's search, because that
# would change what other programs load.
# Usage: register-shim.sh DIRECTORY
set -eu
directory=$1
PATH=$PATH:/sbin:/usr/sbin

is_searched() {
    ldconfig -NXv 2>/dev/null | sed -n 's|^\(/[^:]*\):.*|\1|p' | xargs -r -d '\n' realpath |
        grep -qxF "$(realpath -m "$directory")"
}

if [ -w /etc ] && is_searched; then
    ldconfig -X # -X makes no links, which would also change what other programs load
    [ ! -e "$directory/libcudatrace.so" ] || echo "Preload it as LD_PRELOAD=libcudatrace.so"
elif [ -e "$directory/libcudatrace.so" ]; then
    echo "The loader's cache does not cover $directory, so preload the shim by its path:"
    echo "  LD_PRELOAD=$directory/libcudatrace.so"
fi
