#!/bin/bash
# Runs kernels under Oclgrind, which finds races and stray accesses that PoCL lets pass.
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
clean_under_oclgrind cargo test --quiet --workspace --release --test blas -- level1:: level2::

# Oclgrind is an interpreter, so the longest benchmarks get fewer rounds.
rodinia() { clean_under_oclgrind target/release/xpu bench rodinia --size small --iters 1 --warmup 0 "$@"; }
rodinia backprop bfs btree dwt2d gaussian heartwall hotspot hotspot3d huffman hybridsort lud \
    mummergpu myocyte nn nw particlefilter pathfinder srad streamcluster
rodinia cfd --set steps=1
rodinia kmeans --set passes=3
rodinia lavamd --set boxes=1
rodinia leukocyte --set iterations=1
