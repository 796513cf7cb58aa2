#!/bin/sh
# Succeeds if each binary needs nothing but glibc 2.17, and otherwise says what more it needs.
# Usage: check-portable.sh BINARY...
set -eu
status=0
for binary; do
    listing=$(LC_ALL=C readelf -W --program-headers --dynamic --dyn-syms --version-info --notes "$binary")
    printf '%s\n' "$listing" | awk -v binary="$binary" '
        function needs(what) { print binary " needs " what ", which glibc 2.17 alone does not give"; failed = 1 }
        /^Version / { in_needs = $2 == "needs" }
        /\(NEEDED\)/ && $NF !~ /^\[(libc\.so\.6|libdl\.so\.2|libpthread\.so\.0|ld-linux.*)\]$/ { needs($NF) }
        /\(R(UN)?PATH\)/ { needs("the directories " $NF) }
        /\(RELR\)/ { needs("packed relocations") }
        /program interpreter/ && $NF !~ /^\/lib(64)?\/ld-linux/ { needs("the loader [" $NF) }
        /ISA needed.*x86-64-v[2-9]/ { needs("a newer processor") }
        # A shared library links even with a symbol that the stand-ins lack. _r_debug is in the loader.
        $5 == "GLOBAL" && $7 == "UND" && $8 !~ /@/ && $8 != "_r_debug" { needs($8) }
        in_needs && $2 == "Name:" && $3 !~ /^GLIBC_2\.([0-9]|1[0-7])(\.[0-9]+)?$/ { needs($3) }
        END { exit failed }' >&2 || status=1
done
exit $status
