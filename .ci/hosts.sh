#!/bin/bash
# Runs the builds for 64-bit and 32-bit Arm under qemu, and the one for Windows under wine.
# Its arguments choose among aarch64, armv7 and windows. The packages that they need are in
# `setup.d/hosts.sh` and in the CI workflow.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Those hosts have no drivers here.
unset XPU_REQUIRE XPU_NVRTC XPU_OPENBLAS XPU_DUMP_KERNELS
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target/ci/hosts} CARGO_INCREMENTAL=0
export CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false

for_target() { cargo "$1" --locked --quiet --target "$target" "${@:2}"; }

# Takes a target, its linker, its runner and arguments for cargo. Ends the check if the target is missing.
build_for() {
    target=$1
    runner=$3
    local prefix=CARGO_TARGET_${target//-/_}
    export "${prefix^^}_LINKER=$2" "${prefix^^}_RUNNER=$3"
    if ! rustup --quiet target add "$target"; then
        echo "skipped $target: rustup cannot add it"
        exit
    fi
    for_target build --bin xpu "${@:4}"
}

xpu() { "$runner" "$CARGO_TARGET_DIR/$target/debug/xpu${suffix:-}" "$@"; }
once=(--iters 1 --warmup 0)

main_commands() {
    xpu list-devices
    xpu bench rodinia "$@" -d cpu --size small "${once[@]}"
    xpu bench blas sgemm dtrsm zgemv -d cpu --set n=37 "${once[@]}"
    xpu npu run --set elements=4096 | grep PASS
    xpu pim estimate gemv --outputs 4096 --inputs 4096 | grep -E '13,?166'
    xpu bench collectives allreduce --ranks 2 --iters 1 --set bytes=8,64KiB
}

check_aarch64() {
    export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu XPU_TEST_RUNNER=qemu-aarch64
    local suites=(-p xpu-cli -p xpu -p xpu-blas --test conformance --test blas)
    # Unoptimised, the code under test would take qemu longer than optimising it takes.
    for crate in xpu xpu-core xpu-blas; do
        suites+=(--config "profile.dev.package.$crate.opt-level=1")
        suites+=(--config "profile.dev.package.$crate.debug-assertions=false")
    done
    build_for aarch64-unknown-linux-gnu aarch64-linux-gnu-gcc qemu-aarch64 "${suites[@]}"
    xpu list-devices | grep -i neon
    main_commands
    # What is left out has no code for one processor, and takes qemu minutes.
    XPU_DEVICE=cpu for_target test "${suites[@]}" -- \
        --skip generator:: --skip passes_keep --skip thin_and_deep
}

check_armv7() {
    export QEMU_LD_PREFIX=/usr/arm-linux-gnueabihf
    build_for armv7-unknown-linux-gnueabihf arm-linux-gnueabihf-gcc qemu-arm
    # qemu 7 cuts a mapping's offset to 32 bits, so the collectives' file must end at 4 GiB.
    ulimit -f $((4 << 20))
    main_commands bfs hotspot hybridsort lud nw
}

check_windows() {
    build_for x86_64-pc-windows-gnu x86_64-w64-mingw32-gcc wine
    # Rust's library takes its random numbers from a file that wine 8 lacks.
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$scratch/forward.def"
    x86_64-w64-mingw32-gcc -shared "$scratch/forward.def" -o "$scratch/bcryptprimitives.dll"
    export WINEPREFIX=$scratch/wine WINEPATH=$scratch WINEDEBUG=-all
    suffix=.exe
    main_commands bfs hotspot hybridsort lud nw
    if xpu list-devices | grep -E '/dev/|apt |libxrt'; then echo "that advice is for Linux"; exit 1; fi
    wineserver --wait
}

[ $# -gt 0 ] || set -- aarch64 armv7 windows
for host in "$@"; do ("check_$host"); done
