name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: windows-2022, target: x86_64-pc-windows-msvc }
          - { runner: macos-14, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      NAME: xpu-${{ github.ref_name }}-${{ matrix.target }}
    steps:
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v4
      - run: cargo install --locked --path xpu-cli --root "$NAME" --no-track
      - name: Run the small benchmarks
        run: '"$NAME/bin/xpu" bench rodinia -d cpu --size small --iters 1'
      - name: Pack
        run: |
          cp README.md LICENSE-MIT LICENSE-APACHE "$NAME"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: xpu-*.tar.gz

  # The facade mostly re-exports, which the tool does not follow, so it checks every library.
  semver:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Compare the version with the changes since the last release
        run: |
          if last=$(git describe --tags --abbrev=0 --match 'v*' HEAD^); then
            cargo install --locked cargo-semver-checks
            cargo semver-checks --workspace --default-features --baseline-rev "$last"
          else
            echo "skipped: no earlier release has a tag"
          fi

  publish:
    needs: [build, semver]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" xpu-*.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
