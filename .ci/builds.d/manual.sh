#!/bin/bash
# The manual builds as a book with every page in it, and the public host's workflows are well formed.
set -euo pipefail
for page in docs/*.md; do
    [ "$page" = docs/SUMMARY.md ] || grep -qF "(${page#docs/})" docs/SUMMARY.md ||
        { echo "docs/SUMMARY.md does not list $page"; exit 1; }
done

tools=$PWD/target/ci/manual
PATH=$PATH:$tools/bin
if ! command -v mdbook >/dev/null || ! command -v actionlint >/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "skipped the book and the workflows: they need mdbook and actionlint, or micromamba"
        exit
    fi
    micromamba create --quiet --yes --prefix "$tools" --channel conda-forge actionlint mdbook
fi
mdbook build
actionlint
