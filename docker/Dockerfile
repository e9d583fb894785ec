# The targets are cpu (the default), cuda, rocm and xrt. See docs/docker.md.
# Debian drops old versions from its mirrors, so a pinned package would soon not install.
# hadolint global ignore=DL3008

FROM rust:1-slim-bookworm AS toolchain

# One binary serves three images, because it loads vendor libraries when it runs.
FROM toolchain AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path xpu-cli --root /output

# XRT is linked, and an NPU needs a newer one than a Debian release has.
FROM debian:trixie-backports AS xrt-libraries
RUN apt-get update \
    && apt-get install -y --no-install-recommends -t trixie-backports libxrt2 libxrt-alveo2 libxrt-npu2 \
    && rm -rf /var/lib/apt/lists/*

FROM xrt-libraries AS xrt-build
RUN apt-get update \
    && apt-get install -y --no-install-recommends -t trixie-backports \
        ca-certificates g++ libboost-dev libxrt-dev uuid-dev \
    && rm -rf /var/lib/apt/lists/*
COPY --from=toolchain /usr/local/cargo /usr/local/cargo
COPY --from=toolchain /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
WORKDIR /source
COPY . .
RUN cargo install --locked --path xpu-cli --root /output --features xrt

FROM xrt-libraries AS xrt
COPY --from=xrt-build /output/bin/xpu /usr/local/bin/
WORKDIR /data
ENTRYPOINT ["xpu"]

# It has NVRTC, cuBLAS and NCCL. The driver and its OpenCL library come from the host.
FROM nvidia/cuda:12.8.1-runtime-ubuntu24.04 AS cuda
RUN apt-get update \
    && apt-get install -y --no-install-recommends ocl-icd-libopencl1 \
    && rm -rf /var/lib/apt/lists/* \
    && mkdir -p /etc/OpenCL/vendors \
    && echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd
COPY --from=build /output/bin/xpu /usr/local/bin/
WORKDIR /data
ENTRYPOINT ["xpu"]

FROM rocm/dev-ubuntu-24.04:6.4 AS rocm
COPY --from=build /output/bin/xpu /usr/local/bin/
WORKDIR /data
ENTRYPOINT ["xpu"]

FROM debian:bookworm-slim AS cpu
RUN apt-get update \
    && apt-get install -y --no-install-recommends ocl-icd-libopencl1 pocl-opencl-icd \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /output/bin/xpu /usr/local/bin/
WORKDIR /data
ENTRYPOINT ["xpu"]
