# The reference BLAS's test programs, and what a C program needs to use clBLAS's interface.
apt_install gcc libblas-test ocl-icd-opencl-dev opencl-c-headers
require cc libblas-test opencl-headers
