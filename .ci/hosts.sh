#!/bin/bash
# Runs the builds for 64-bit and 32-bit Arm under qemu, and the one for Windows under wine.
# An argument picks one of aarch64, armv7 and windows. Each is a whole build, so `run` leaves them out.
#
# It needs rustup, and Debian 12's qemu-user, wine, wine64, gcc-mingw-w64-x86-64-win32,
# gcc-aarch64-linux-gnu, libc6-dev-arm64-cross, gcc-arm-linux-gnueabihf and libc6-dev-armhf-cross.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Those hosts have no drivers here.
unset XPU_REQUIRE XPU_NVRTC XPU_OPENBLAS

# Builds the command for a target, which a linker and a runner serve, and makes `xpu` start it.
build_for() {
    target=$1
    local prefix=CARGO_TARGET_${target//-/_}
    export "${prefix^^}_LINKER=$2" "${prefix^^}_RUNNER=$3"
    rustup --quiet target add "$target"
    cargo build --locked --quiet --target "$target"
}
xpu() { cargo run --locked --quiet --target "$target" -- "$@"; }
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
    # Without optimisation, the tests would take qemu an hour.
    export CARGO_PROFILE_DEV_OPT_LEVEL=1
    export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu XPU_TEST_RUNNER=qemu-aarch64
    build_for aarch64-unknown-linux-gnu aarch64-linux-gnu-gcc qemu-aarch64
    xpu list-devices | grep -i neon
    main_commands
    cargo test --locked --quiet --target "$target" -p xpu-cli -p xpu -p xpu-blas \
        --test conformance --test blas
}

check_armv7() {
    export QEMU_LD_PREFIX=/usr/arm-linux-gnueabihf
    build_for armv7-unknown-linux-gnueabihf arm-linux-gnueabihf-gcc qemu-arm
    main_commands bfs hotspot hybridsort lud nw
}

check_windows() {
    # Rust's library takes its random numbers from a file that wine 8 lacks.
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$scratch/forward.def"
    x86_64-w64-mingw32-gcc -shared "$scratch/forward.def" -o "$scratch/bcryptprimitives.dll"
    export WINEPREFIX=$scratch/wine WINEPATH=$scratch WINEDEBUG=-all
    build_for x86_64-pc-windows-gnu x86_64-w64-mingw32-gcc wine
    main_commands bfs hotspot hybridsort lud nw
    if xpu list-devices | grep -E '/dev/|apt |libxrt'; then echo "that advice is for Linux"; exit 1; fi
    wineserver --wait
}

for host in ${1:-aarch64 armv7 windows}; do ("check_$host"); done
