#!/bin/bash
# The dependencies' licences, bans and sources, by deny.toml.
set -euo pipefail
tools=$PWD/target/ci/cargo-deny
PATH=$PATH:$tools/bin

if ! command -v cargo-deny >/dev/null; then
    # Compiling it would take a good part of CI's time.
    if ! command -v micromamba >/dev/null; then
        echo "skipped: needs cargo-deny, or micromamba to install it"
        [[ ,${XPU_REQUIRE:-}, != *,cargo-deny,* ]]
        exit
    fi
    micromamba create --quiet --yes --prefix "$tools" --channel conda-forge cargo-deny
fi
cargo deny --locked check licenses bans sources
