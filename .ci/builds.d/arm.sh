#!/bin/bash
# Checks the 64-bit and 32-bit Arm builds with the oldest Rust that xpu supports, from conda-forge.
# That has no standard library for armv7 Linux, so this one is checked from its source.
set -euo pipefail
version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
toolchain="${XDG_CACHE_HOME:-$HOME/.cache}/xpu-ci/rust-$version"

if ! command -v micromamba >/dev/null; then
    echo "skipped the Arm builds: they need micromamba"
    exit
fi
[ -x "$toolchain/bin/cargo" ] ||
    micromamba create -q -y -p "$toolchain" -c conda-forge "rust=$version" \
        rust-src rust-std-aarch64-unknown-linux-gnu

export PATH="$toolchain/bin:$PATH" CARGO_TARGET_DIR=target/ci/arm RUSTC_BOOTSTRAP=1
# The crates above the facade have no code for one processor.
cargo check --locked --quiet -p xpu --target aarch64-unknown-linux-gnu
cargo check --locked --quiet --target armv7-unknown-linux-gnueabihf -Zbuild-std
