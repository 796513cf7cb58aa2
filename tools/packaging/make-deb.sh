#!/bin/sh
# Packs an installed tree as a Debian package.
# Usage: make-deb.sh INSTALLED_TREE VERSION OUTPUT_DIRECTORY
set -eu
tree=$1 version=$2 output=$3
if ! command -v dpkg-deb >/dev/null; then
    echo "No .deb was built, because dpkg-deb is not installed." >&2
    exit 0
fi
umask 022
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir "$root/DEBIAN"
cp -R "$tree" "$root/usr"
gzip -9n "$root"/usr/share/man/man?/*
docs=$root/usr/share/doc/cudatrace
cat "$docs/LICENSE" "$docs/NOTICES" >"$docs/copyright" # the one file there that slim images keep

architecture=$(dpkg --print-architecture)
cat >"$root/DEBIAN/control" <<CONTROL
Package: cudatrace
Version: $version
Architecture: $architecture
Maintainer: ${DEB_MAINTAINER:-The cudatrace authors <maintainers@cudatrace.invalid>}
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: libc6 (>= 2.17)
Section: devel
Priority: optional
Description: explains why a CUDA library failed to load
 Traces the CUDA libraries that a program loads, names the cause of a failure
 and its fix, and can launch a kernel through exactly those libraries.
CONTROL
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)
# Ubuntu's default, zstd, is unknown to older versions of dpkg.
dpkg-deb --root-owner-group -Zxz --build "$root" "$output/cudatrace_${version}_$architecture.deb" >/dev/null
