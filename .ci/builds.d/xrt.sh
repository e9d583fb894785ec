#!/bin/bash
# The XRT bridge: run against Debian's no-op shim, and compiled against a current XRT, whose
# headers have the calls that an NPU needs.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# XRT looks for its shims in $XILINX_XRT/lib. Only the test may see that variable: the build would
# look for headers there.
ln -s "/usr/lib/$(g++ -print-multiarch)" "$scratch/lib"
runner="env XCL_EMULATION_MODE=noop XILINX_XRT=$scratch"
cargo test --locked --quiet -p xpu --no-default-features --features npu,xrt --test xrt \
    --config "target.'cfg(all())'.runner='$runner'"

mirror=$(apt-get indextargets --format '$(SITE)' 'Label: Debian' | sort -u | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie-backports main" \
    > "$scratch/sources.list"
mkdir -p "$scratch/lists/partial"
backports=(-qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o "APT::Sandbox::User=$(id -un)")
apt-get "${backports[@]}" update
(cd "$scratch" && apt-get "${backports[@]}" download libxrt-dev/trixie-backports && dpkg -x libxrt-dev*.deb .)

generated=$(ls -dt "${CARGO_TARGET_DIR:-target}"/debug/build/xpu-xrt-sys-*/out/cxxbridge | sed -n 1p)
g++ -std=c++17 -Wno-deprecated-declarations -c backends/xrt-sys/src/bridge.cc -o "$scratch/bridge.o" \
    -I"$scratch/usr/include" -I"$generated/include" -I"$generated/crate"
nm -C "$scratch/bridge.o" | grep 'U xrt::hw_context::hw_context'
