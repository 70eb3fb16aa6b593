#!/usr/bin/env bash
# Writes the Python stubs of protos/ into services/v1, or into the folder given.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:-services/v1}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
PATH=$PWD/.envs/dev/bin:$PATH python -m grpc_tools.protoc -I protos --python_out="$scratch" --mypy_out="quiet:$scratch" \
    --grpc_python_out="$scratch" protos/bornage/v1/*.proto
mkdir -p "$target"
rm -f "$target"/*_pb2*
for stub in "$scratch"/bornage/v1/*; do
    # The protos' package is named like the library, so their Python modules need another home.
    if [[ $stub != *_grpc.py ]] || grep -q Stub "$stub"; then
        sed -E "s/from bornage\.v1 /from bornage_services.v1 /; s/'bornage\.v1\.(\w+_pb2)'/'bornage_services.v1.\1'/" \
            "$stub" > "$target/${stub##*/}"
    fi
done
