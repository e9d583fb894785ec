# The reference BLAS's test programs, and what a C program needs to use clBLAS's interface.
apt_install g++ gcc libblas-test ocl-icd-opencl-dev opencl-c-headers pkgconf
require cc libblas-test opencl-headers

# Programs that run on libxpublas.
apt_install libblas3 liblapack3 liblapack-test octave python3-hypothesis python3-pytest python3-scipy r-base-core

# The reference library has the symbols of OpenBLAS, so it stands in as the peer of the benchmarks.
XPU_OPENBLAS=$(dpkg -L libblas3 | grep '/blas/libblas.so.3$')
export XPU_OPENBLAS
require openblas
