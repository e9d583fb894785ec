#!/bin/bash
# The random cases under Oclgrind, which finds races and stray accesses that PoCL lets pass. It only
# prints what it finds, and takes one host thread at a time.
set -euo pipefail
log=target/ci/blas-oclgrind.log
mkdir -p target/ci

OPENCL_DYLIB_PATH=/usr/lib/oclgrind/liboclgrind-rt.so OCLGRIND_DATA_RACES=1 XPU_DEVICE=opencl:0 \
    XPU_REQUIRE=oclgrind RUST_TEST_THREADS=1 \
    cargo test --quiet --workspace --release --test blas -- level1:: level2:: >"$log" 2>&1 ||
    { tail -n 60 "$log"; exit 1; }
if grep -E -m 5 -B 2 -A 8 '^\s+Kernel: |OCLGRIND FATAL' "$log"; then exit 1; fi
