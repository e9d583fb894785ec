#!/bin/bash
# Checks the command with the oldest Rust that xpu supports, from conda-forge.
set -euo pipefail
version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
toolchain="${XDG_CACHE_HOME:-$HOME/.cache}/xpu-ci/rust-$version"

if ! command -v micromamba >/dev/null; then
    echo "skipped the oldest Rust: it needs micromamba"
    exit
fi
[ -x "$toolchain/bin/cargo" ] ||
    micromamba create -q -y -p "$toolchain" -c conda-forge "rust=$version"

PATH="$toolchain/bin:$PATH" CARGO_TARGET_DIR=target/ci/oldest cargo check --locked --quiet
