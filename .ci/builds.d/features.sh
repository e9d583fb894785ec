#!/bin/bash
# Each feature of the facade builds alone, and so does each of the command's.
set -euo pipefail
export HIP_PATH=/usr
check() { cargo check --locked --quiet --no-default-features "$@"; }
features_of() { sed -n '/^\[features\]/,/^\[dependencies\]/s/^\([a-z-]*\) = .*/\1/p' "$1" | grep -vx default; }

for feature in '' $(features_of xpu/Cargo.toml); do
    check -p xpu --features "$feature"
done
for feature in '' blas collectives npu pim xpu-bench/lud; do
    check -p xpu-cli --features "$feature"
done
