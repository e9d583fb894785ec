#!/usr/bin/env bash
# The example fails unless PIM matches the CPU, and each benchmark verifies its result.
set -euo pipefail

"${CARGO_TARGET_DIR:-target}/release/examples/pim_feed_forward"
"${CARGO_TARGET_DIR:-target}/release/xpu" bench pim --iters 1 --warmup 0
