#!/bin/bash
# Compiles the kernels that have run for the stacks that have no card here.
set -euo pipefail

# Every kernel, in up to six of its variants: the BLAS's tests make hundreds. Tests call their bad
# programs `broken`, and CUDA C++ and a `matrix_trial` may use one card's own instructions.
compile=$PWD/target/release/examples/compile_offline
cd target/ci/kernels
# The direct kernel takes what shared memory its device has, which on PoCL is more than a card's.
fitting=$(awk '/^#define SHARED_BYTES/ && $3 > 65536 { is_large[FILENAME] }
    END { for (i = 1; i < ARGC; i++) if (!(ARGV[i] in is_large)) print ARGV[i] }' ./*.c | cut -c3-)
kernels=$(awk -F- '$1 !~ /^(broken|matrix_trial)$/ && seen[$1]++ < 6' <<<"$fitting")
for target in sm_90 gfx90a gfx1030; do
    xargs -n 25 -P "$(nproc)" "$compile" "$target" <<<"$kernels"
done
