#!/bin/bash
# The XRT bridge: a card's path, against the no-op shim of Debian 12's XRT.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# XRT looks for its shims in $XILINX_XRT/lib. Only the test may see that variable: the build would
# look for headers there.
ln -s "/usr/lib/$(g++ -print-multiarch)" "$scratch/lib"
runner="env XCL_EMULATION_MODE=noop XILINX_XRT=$scratch"
cargo test --locked --quiet -p xpu --no-default-features --features npu,xrt --test xrt \
    --config "target.'cfg(all())'.runner='$runner'"
