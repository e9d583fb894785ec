#!/bin/bash
# Compiles the kernels that have run for the stacks that have no card here.
set -euo pipefail

# Every kernel, in up to six of its variants: the BLAS's tests make hundreds. Tests call their bad
# programs `broken`, and CUDA C++ and a `matrix_trial` may use one card's own instructions.
kernels=$(cd "$XPU_DUMP_KERNELS" && printf '%s\n' *.c | awk -F- '$1 !~ /^(broken|matrix_trial)$/ && seen[$1]++ < 6')
compile=$PWD/target/release/examples/compile_offline
for target in sm_90 gfx90a gfx1030; do
    (cd "$XPU_DUMP_KERNELS" && xargs -n 25 -P "$(nproc)" "$compile" "$target" <<<"$kernels")
done
