#!/bin/bash
# Runs the thread pool under loom.
set -euo pipefail
RUSTFLAGS='--cfg loom' cargo test --locked --quiet --target-dir target/ci/loom -p xpu-core --test pool_model
