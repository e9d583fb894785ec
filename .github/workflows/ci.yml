name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: rust:1-bookworm
      # The collectives' checks make network namespaces of their own.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory '*'
      - run: rustup component add clippy rustfmt
      - run: bash .ci/run

  hosts:
    strategy:
      matrix:
        include:
          - { host: aarch64, packages: qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross }
          - { host: windows, packages: wine wine64 gcc-mingw-w64-x86-64-win32 }
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y --no-install-recommends ${{ matrix.packages }}
      - run: bash .ci/hosts.sh ${{ matrix.host }}
