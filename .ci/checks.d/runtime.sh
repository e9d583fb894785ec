#!/bin/bash
# Runs kernels under Oclgrind's checks, and compiles them for the stacks that have no card here.
set -euo pipefail
log=target/ci/oclgrind.log
mkdir -p target/ci

# Oclgrind only prints what it finds, and takes one host thread at a time.
under_oclgrind() {
    OPENCL_DYLIB_PATH=/usr/lib/oclgrind/liboclgrind-rt.so OCLGRIND_DATA_RACES=1 \
        XPU_DEVICE=opencl:0 XPU_REQUIRE=oclgrind RUST_TEST_THREADS=1 "$@" >"$log" 2>&1 ||
        { tail -n 60 "$log"; return 1; }
}
has_report() { grep -E -m 5 -B 2 -A 8 '^\s+Kernel: |OCLGRIND FATAL' "$log"; }
clean_under_oclgrind() {
    under_oclgrind "$@"
    if has_report; then echo "Oclgrind found faults in: $*"; return 1; fi
}
conformance=(cargo test --quiet --workspace --release --test conformance --)

for planted in race overrun; do
    under_oclgrind "${conformance[@]}" --ignored "planted_$planted"
    has_report >/dev/null || { echo "Oclgrind did not report the planted $planted"; exit 1; }
done
clean_under_oclgrind "${conformance[@]}"
clean_under_oclgrind target/release/xpu bench rodinia --size small --iters 1 --warmup 0

# Tests call their bad programs `broken`. CUDA C++ may use NVIDIA's own instructions.
compile_for() {
    find "$XPU_DUMP_KERNELS" -name "$2" ! -name 'broken-*' -print0 |
        xargs -0 -n 100 -P "$(nproc)" target/release/examples/compile_offline "$1"
}
compile_for sm_90 '*.c'
compile_for gfx90a '*.c'
compile_for gfx1030 '*.c'

g++ -fsyntax-only -Wall -Werror -Wno-deprecated-declarations backends/tests/hip_on_cuda.cpp
HIP_PATH=/usr cargo test --quiet --release -p xpu-backends --features hip-link --lib hip::
