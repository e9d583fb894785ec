#!/bin/bash
# Runs Debian's R, SciPy and LAPACK testers on libxpublas, by the manual's recipe.
# An argument picks one of r, scipy and lapack.
set -euo pipefail
export XPUBLAS_LIBRARY=${XPUBLAS_LIBRARY:-${CARGO_TARGET_DIR:-target}/release/deps/libxpublas.so}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sh blas/capi/install.sh "$work"
library=$work/lib/libxpublas.so.0
lapack=$(dirname "$(dpkg -L liblapack-test | grep '/xlintstd$')")
cd "$work"

# A missing device ends only a program that calls this library.
calls_library() {
    local said
    said=$(LD_PRELOAD=$library XPU_DEVICE=cuda:99 "$@" 2>&1) || true
    grep -q '^xpublas: ' <<<"$said" || { echo "$1 does not call libxpublas: $said"; exit 1; }
}

check_r() {
    local program='a <- matrix(sin((1:90000)^2), 300); s <- crossprod(a) + diag(300); e <- eigen(s)
        stopifnot(all.equal(a %*% solve(a), diag(300)), all.equal(crossprod(chol(s)), s),
                  all.equal(e$vectors %*% (e$values * t(e$vectors)), s))'
    calls_library Rscript -e 'crossprod(diag(2))'
    LD_PRELOAD=$library Rscript - <<<"$program"
}

# With the reference LAPACK, and no other BLAS in the process.
check_scipy() {
    local -x LD_LIBRARY_PATH=$work/lib/xpublas:$lapack
    calls_library /usr/bin/python3 -c 'import scipy.linalg as it; it.blas.ddot([1], [1])'
    LD_PRELOAD=$library /usr/bin/python3 -m pytest -q -p no:cacheprovider \
        --pyargs scipy.linalg | tail -n 30
}

check_lapack() {
    for p in z c d s; do
        echo "xlintst$p ${p}test"
        echo "xlintstrf$p ${p}test_rfp"
        for input in nep sep se2 svd glm gqr gsv csd lse "$p"{ec,ed,gg,gd,sb,sg,bb}; do
            echo "xeigtst$p $input"
        done
    done >runs
    printf '%s\n' 'xlintstds dstest' 'xlintstzc zctest' >>runs
    # The testers keep their matrices on the stack, and their exit status says nothing.
    ulimit -s unlimited
    LD_LIBRARY_PATH=$work/lib/xpublas:$lapack LD_PRELOAD=$library xargs -P "$(nproc)" -L 1 \
        sh -c '"$0/$1" <"$0/$2.in" >"$1-$2.out" 2>&1' "$lapack" <runs
    if grep -L 'End of tests' ./*.out | grep .; then echo "those testers did not finish"; exit 1; fi
    if grep -E 'failed the tests of the error exits|not detected|returned INFO|Error code' ./*.out; then exit 1; fi
    grep -E 'out of +[0-9]+ +tests failed|^ Error in [A-Z]+: ' ./*.out >failures || true
    cat failures
    local failed
    failed=$(awk '{ n = 1; for (i = 2; i < NF; i++) if ($i $(i + 1) == "outof") n = $(i - 1); sum += n }
                  END { print sum + 0 }' failures)
    echo "LAPACK's testers failed $failed checks"
    [ "$failed" -le 10 ]
}

for client in ${1:-r scipy lapack}; do "check_$client"; done
