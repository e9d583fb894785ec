#!/bin/bash
# The linked form of the HIP backend, and the library that forwards HIP to CUDA.
set -euo pipefail
g++ -fsyntax-only -Wall -Werror -Wno-deprecated-declarations backends/tests/hip_on_cuda.cpp
HIP_PATH=/usr cargo test --locked --quiet -p xpu-backends --features hip-link --lib hip::
