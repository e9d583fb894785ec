#!/bin/bash
set -euo pipefail
HIP_PATH=/usr cargo clippy --locked --workspace --all-targets --all-features --quiet -- -D warnings
