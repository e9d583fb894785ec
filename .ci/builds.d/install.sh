#!/bin/bash
# Installs the checkout's last commit by git URL, and runs it from an empty folder.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cargo install --quiet --locked --debug --git "file://$PWD" --root "$scratch" xpu-cli

mkdir "$scratch/empty" && cd "$scratch/empty"
../bin/xpu list-devices
../bin/xpu bench rodinia -d cpu --size small --iters 1 --warmup 0
../bin/xpu npu run | grep PASS
