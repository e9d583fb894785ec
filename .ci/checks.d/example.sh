#!/bin/bash
# The example that uses every domain fails unless it agrees with the CPU. `cargo test` has built it.
set -euo pipefail
target/release/examples/decode_step
