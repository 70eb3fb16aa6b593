#!/bin/sh
# Installs the open-licensed typefaces that fonts.txt names, from their Fontsource packages, for this user.
set -eu
folder="$HOME/.local/share/bornage/fonts"
packages=
while read -r family; do
    [ -e "$folder/$family-latin-400-normal.woff" ] || packages="$packages @fontsource/$family@5"
done <"$(dirname "$0")/fonts.txt"
[ -n "$packages" ] || exit 0
if ! command -v npm >/dev/null; then
    echo "npm is not installed, so the generator lacks most of its typefaces" >&2
    exit 0
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# shellcheck disable=SC2086 # one argument for each package
npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$scratch" $packages
mkdir -p "$folder"
cp "$scratch"/node_modules/@fontsource/*/files/*-latin-[47]00-*.woff "$folder"
