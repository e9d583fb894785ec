#!/bin/bash
# Builds a user's project against the checkout's last commit, by git URL.
set -euo pipefail
checkout=$PWD
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cp -r .ci/downstream/. Cargo.lock "$project"
cd "$project"
sed -i "s|/CHECKOUT|$checkout|" Cargo.toml

# Core and the CPU alone must stay light: no domain, no GPU stack, and none of their libraries.
heavy='xpu-(blas|collectives|files|npu|pim|xrt-sys)|cl3|elf|gemm|libloading|npyz|pulp|rayon|serde_json|tokio|toml|zeromq'
heavy_crates() { cargo tree -p application --prefix none "$@" | grep -E "^($heavy) "; }
heavy_crates --all-features >/dev/null
if heavy_crates; then echo "core and the CPU alone depend on the crates above"; exit 1; fi

cargo run --quiet -p application
cargo run --quiet -p application --all-features
cargo run --quiet -p arrays
