# shellcheck shell=bash
# PIM operations are tested with their operands on an OpenCL device.
apt_install pocl-opencl-icd
require opencl
