#!/bin/bash
# Runs each `xpu` command in the manual's shell snippets, in order, unless it needs hardware, a peer's
# library or a file that only the reader has. The command's tests check that the others parse.
set -euo pipefail
PATH=$(realpath "${CARGO_TARGET_DIR:-target}/release"):$PATH
commands=$(awk '/^```/ { shown = ($0 == "```sh"); next } shown' docs/*.md |
    sed -e ':more' -e '/\\$/ { N; s/\\\n *//; b more }' -e 's/ *#.*//' | grep '^xpu ')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
ln -s "$(realpath "${CARGO_TARGET_DIR:-target}")" "$scratch/target"
cp xpu-cli/tests/cli/count.s "$scratch/kernel.s"
cd "$scratch"
export XPU_DEVICE=cpu XDG_CACHE_HOME=$scratch XDG_CONFIG_HOME=$scratch XDG_DATA_HOME=$scratch

/usr/bin/python3 - <<'END'
import numpy as np
np.save("W.npy", np.ones((8, 4096), np.float16))
np.save("X.npy", np.ones(4096, np.float16))
np.save("x.npy", np.arange(1024, dtype=np.int32))
END
echo '{"hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 2,
       "num_attention_heads": 8, "vocab_size": 1000, "hidden_act": "silu"}' >config.json
xpu bench rodinia hotspot --json >before.json

hardware='cuda|xdna:|--meter|--power|blas tune'
peers='--against (cublas|cusolver|clblast|mkl|openblas|textbook)'
readers_files='kdd_cup|final\.xclbin|full\.elf|npu exec|after\.json|shapes\.txt'
ran=0
while read -r command; do
    if [[ $command =~ $hardware|$peers|$readers_files|\&$ ]]; then
        echo "skipped: $command"
        continue
    fi
    [[ $command != 'xpu npu'* ]] || command="env -u XPU_DEVICE $command"
    [[ $command != 'xpu pim'* ]] || command="env -u XPU_DEVICE $command"
    bash -c "$command" >output.txt 2>&1 </dev/null || { echo "failed: $command"; cat output.txt; exit 1; }
    ran=$((ran + 1))
done <<<"$commands"
echo "ran $ran of the manual's commands"
[ "$ran" -ge 20 ]
