#!/bin/sh
# Brings the loader's cache up to date after the shim came to FOLDER or left it, so that a bare
# LD_PRELOAD=libcudatrace.so works. It never adds a folder to the loader's search, because that
# would change what other programs load.
# Usage: register-shim.sh FOLDER
set -eu
folder=$1
PATH=$PATH:/sbin:/usr/sbin

is_searched() {
    ldconfig -NXv 2>/dev/null | sed -n 's|^\(/[^:]*\):.*|\1|p' | xargs -r -d '\n' realpath |
        grep -qxF "$(realpath -m "$folder")"
}

if [ -w /etc ] && is_searched; then
    ldconfig -X # without making links, for the same reason
    [ ! -e "$folder/libcudatrace.so" ] || echo "Preload it as LD_PRELOAD=libcudatrace.so"
elif [ -e "$folder/libcudatrace.so" ]; then
    echo "The loader's cache does not cover $folder, so preload the shim by its path:"
    echo "  LD_PRELOAD=$folder/libcudatrace.so"
fi
