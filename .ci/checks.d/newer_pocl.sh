#!/bin/bash
# Kernels with barriers on PoCL 5, which Ubuntu 24.04 has, and on PoCL 7. Each has compiler faults
# that Debian 12's PoCL 3.1 lacks.
set -euo pipefail
if ! command -v micromamba >/dev/null; then
    echo "skipped PoCL 5 and 7: they need micromamba"
    exit
fi
for version in 5 7; do
    prefix=$PWD/target/ci/pocl-$version
    [ -d "$prefix" ] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "pocl-cpu=$version"
    export OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors XPU_DEVICE=opencl:0 XPU_REQUIRE=opencl
    target/release/xpu list-devices | grep "Portable Computing Language $version"
    cargo test --quiet --workspace --release --test conformance -- primitives:: kernels::tiles::products::a_result
done
