#!/bin/bash
# Runs Debian's R, Octave, NumPy, SciPy and LAPACK testers on libxpublas, by the manual's recipes.
# An argument picks among r, octave, python and lapack, or julia, which takes too long for CI.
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

check_octave() {
    local program='tests = [__octave_config_info__("octtestsdir") "/libinterp/corefcn/"];
        built_in = strsplit("chol det dot eig givens gsvd hess inv kron lu matrix_type mgorth ordqz ordschur pinv qr qz rcond schur sqrtm svd sylvester");
        files = [strcat(tests, built_in, ".cc-tst"), transpose(glob([fileparts(which("expm")) "/*.m"]))];
        passed = failed = 0;
        for file = files
            [good, all, known, bugs] = test(file{1}, "quiet", stdout);
            passed += good; failed += all - good - known - bugs;
        end
        printf("%d %d\n", passed, failed)'
    calls_library octave-cli --eval 'rand(9) * rand(9)'
    LD_PRELOAD=$library octave-cli --no-history --eval "$program" >ours.log
    LD_PRELOAD="$lapack/../blas/libblas.so.3 $lapack/liblapack.so.3" \
        octave-cli --no-history --eval "$program" >reference.log
    local passed failed allowed
    read -r passed failed < <(tail -n 1 ours.log)
    read -r _ allowed < <(tail -n 1 reference.log)
    echo "Octave passed $passed tests and failed $failed; on the reference libraries $allowed fail"
    [ "$passed" -gt 800 ] && [ "$failed" -le "$allowed" ] || { cat ours.log; exit 1; }
}

check_julia() {
    local program='using LinearAlgebra
        BLAS.lbt_forward(ARGS[1]; suffix_hint = "64_")
        pruned_old_LA = true # or the tests load LinearAlgebra again, with its own BLAS
        include(joinpath(Sys.STDLIB, "LinearAlgebra", "test", ARGS[2]))
        @assert BLAS.lbt_find_backing_library("dgetrf_", :ilp64).libname == ARGS[1]'
    for file in blas lu cholesky lapack; do
        julia -O0 -e "$program" "$library" "$file.jl" >"$file.log" || { cat "$file.log"; exit 1; }
        awk -v file="$file" 'heading { sum += $(NF - 1) } { heading = /^Test Summary/ }
                             END { print "Julia passed " sum " checks of " file ".jl" }' "$file.log"
    done
}

# With the reference LAPACK, and no other BLAS in the process.
check_python() {
    local -x LD_LIBRARY_PATH=$work/lib/xpublas:$lapack
    calls_library /usr/bin/python3 -c 'import scipy.linalg as it; it.blas.ddot([1], [1])'
    LD_PRELOAD=$library /usr/bin/python3 -m pytest -q -p no:cacheprovider \
        --pyargs numpy.linalg scipy.linalg | tail -n 30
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

for client in ${1:-r octave python lapack}; do "check_$client"; done
