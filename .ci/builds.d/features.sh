#!/bin/bash
# Each feature of the facade builds alone, and so does each of the command's. The two that link to a
# vendor's library have scripts of their own.
set -euo pipefail
check() { cargo check --locked --quiet --no-default-features "$@"; }
features_of() { sed -n '/^\[features\]/,/^\[dependencies\]/s/^\([a-z-]*\) = .*/\1/p' "$1" |
    grep -vxE 'default|hip-link|xrt'; }

for feature in '' $(features_of xpu/Cargo.toml); do
    check -p xpu --features "$feature"
done
for feature in '' blas collectives npu pim xpu-bench/lud; do
    check -p xpu-cli --features "$feature"
done
