#!/bin/bash
# Every crate's archive holds a README, the licences, and each file that its sources include.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cargo package --quiet --workspace --no-verify --allow-dirty --target-dir "$scratch"
cd "$scratch/package"
for archive in *.crate; do tar -xzf "$archive"; done

status=0
need() { [ -f "$1" ] || { echo "the archives lack $1; link to it from inside its crate"; status=1; }; }
for archive in *.crate; do
    need "${archive%.crate}/README.md"
    need "${archive%.crate}/LICENSE-MIT"
    need "${archive%.crate}/LICENSE-APACHE"
done
included=$(grep -roE --include '*.rs' 'include_(str|bytes)!\("[^"]+' .)
while IFS='"' read -r place name; do need "${place%/*}/$name"; done <<<"$included"
exit $status
