#!/bin/sh
# Writes link-time stand-ins for libc, libdl and libpthread that offer only what glibc 2.17 had, so
# a binary built on a new system runs on an old one, and a newer symbol is a link error.
# Usage: make-libc-stubs.sh DIRECTORY COMPILER...
set -eu
directory=$1
shift
mkdir -p "$directory"

readelf -W --dyn-syms "$("$@" -print-file-name=libc.so.6)" "$("$@" -print-file-name=libdl.so.2)" \
    "$("$@" -print-file-name=libpthread.so.0)" |
    awk -v directory="$directory" '
    # glibc 2.31 to 2.34 moved other libraries into libc, where their symbols kept the old versions.
    # Nearly all of those also got a new version, which is how they are recognised.
    function library_in_old_glibc(name) {
        if (name ~ /^dl(open|mopen|close|sym|vsym|error|info|addr1?)$/)
            return "libdl"
        if (name ~ /^(_+(pthread|res|dn|libdl)_|pthread_(atfork|yield|.*_np)$)/)
            return ""
        if (!(name in was_moved) && (name in in_libc) || name == "__libc_start_main")
            return "libc"
        return name ~ /^(pthread|sem)_/ ? "libpthread" : ""
    }
    /^File: / { is_libc = /libc\.so\.6$/ }
    $7 != "UND" && $8 ~ /@GLIBC_2\./ && $4 ~ /FUNC|OBJECT/ {
        count = split($8, parts, "@"); name = parts[1]; version = parts[count]
        split(version, fields, "."); number = fields[2] * 100 + fields[3]
        if (is_libc)
            in_libc[name]
        if (fields[2] >= 31 && fields[2] <= 34)
            was_moved[name]
        if (fields[2] <= 17 && number >= numbers[name]) {
            numbers[name] = number; versions[name] = version; sizes[name] = $4 == "OBJECT" ? $3 : 0
        }
    }
    END {
        for (name in versions) {
            if (!library_in_old_glibc(name))
                continue
            base = directory "/" library_in_old_glibc(name)
            if (sizes[name])
                printf ".data\n.globl %s\n.type %s, %%object\n.size %s, %s\n.balign 16\n%s: .zero %s\n",
                    name, name, name, sizes[name], name, sizes[name] > (base ".s")
            else
                printf ".text\n.globl %s\n.type %s, %%function\n%s: ret\n", name, name, name > (base ".s")
            members[base, versions[name]] = members[base, versions[name]] " " name ";"
        }
        for (key in members) {
            split(key, parts, SUBSEP)
            print parts[2] " {" members[key] " };" > (parts[1] ".map")
        }
    }'

for soname in libpthread.so.0 libdl.so.2 libc.so.6; do
    base=$directory/${soname%%.*}
    "$@" -shared -nostdlib "$base.s" "-Wl,-z,noexecstack,-soname,$soname,--version-script=$base.map" \
        -o "$base.stand-in"
done
