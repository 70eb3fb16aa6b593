#!/bin/sh
# Fetches from Debian, into the folder given, what tests/deploy needs and no package can install as it is.
set -eu
if [ "$(id -u)" != 0 ] || ! command -v mmdebstrap >/dev/null; then
    echo "Not root on Debian, so the image and the alert rules are not tested" >&2
    exit 0
fi
mkdir -p "$1"
cd "$1"
if [ ! -e promtool ]; then
    # Only unpacked: installing Debian 12's package would also start a Prometheus server.
    package=$(apt-cache pkgnames promtool | grep -x promtool || echo prometheus)
    apt-get download -qq -o APT::Sandbox::User=root "$package"
    dpkg --extract "$package"_*.deb unpacked
    mv unpacked/usr/bin/promtool .
    rm -r unpacked "$package"_*.deb
fi
if [ ! -e base.tar ]; then
    # The packages of debian:13-slim, so that the image can be built without a registry.
    mmdebstrap --quiet --variant=minbase trixie unfinished.tar
    mv unfinished.tar base.tar
fi
