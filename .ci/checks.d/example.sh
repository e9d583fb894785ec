#!/bin/bash
# The example that uses every domain fails unless it agrees with the CPU. `cargo test` has built it.
set -euo pipefail
target/release/examples/decode_step
# This one fails unless its plasma oscillates as theory says.
target/release/examples/particle_in_cell
