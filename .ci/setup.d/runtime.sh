# PoCL and Oclgrind run kernels; NVRTC and hipRTC compile them without a card.
apt_install pocl-opencl-icd oclgrind libamdhip64-dev g++ python3-pip

if [ ! -f "${XPU_NVRTC:-}" ]; then
    python3 -m pip install --quiet --upgrade --no-deps --target target/ci/nvrtc nvidia-cuda-nvrtc
    XPU_NVRTC=$(find "$PWD/target/ci/nvrtc" -name 'libnvrtc.so.*')
fi
export XPU_NVRTC

# Every kernel that the tests compile is compiled for the GPU stacks afterwards.
export XPU_DUMP_KERNELS="$PWD/target/ci/kernels"
rm -rf "$XPU_DUMP_KERNELS"
# A run must not depend on what an earlier one compiled.
export XPU_KERNEL_CACHE=off

require opencl nvrtc hiprtc rustc
