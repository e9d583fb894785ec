#!/bin/bash
# Checks the 64-bit and 32-bit Arm builds, with a toolchain from conda-forge. The only armv7
# standard library there is Android's, which has the same widths and alignments as Linux's.
set -euo pipefail
version=1.93.1
targets=(aarch64-unknown-linux-gnu armv7-linux-androideabi)
toolchain="${XDG_CACHE_HOME:-$HOME/.cache}/xpu-ci/rust-$version"

if ! command -v micromamba >/dev/null; then
    echo "skipped the Arm builds: they need micromamba"
    exit
fi
[ -x "$toolchain/bin/cargo" ] ||
    micromamba create -q -y -p "$toolchain" -c conda-forge "rust=$version" "${targets[@]/#/rust-std-}"
PATH="$toolchain/bin:$PATH" RUSTFLAGS=-Dwarnings \
    cargo check --locked --quiet --target-dir target/ci/arm "${targets[@]/#/--target=}"
