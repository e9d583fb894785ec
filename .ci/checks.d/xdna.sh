#!/bin/bash
# Debian's current XRT on the model of the NPU's driver, beside our two backends.
set -euo pipefail
xpu=${XPU:-$PWD/target/release/xpu}
hosts=$PWD/backends/xdna/tests/hosts
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# That XRT needs Debian 13's C library, so it is unpacked with all that it depends on.
mirror=$(apt-get indextargets --format '$(SITE)' 'Label: Debian' | sort -u | sed -n 1p)
for suite in trixie trixie-backports; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
done >"$scratch/sources.list"
mkdir -p "$scratch"/{lists,archives}/partial
trixie_apt() {
    apt-get -qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=- \
        -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o Dir::State::status=/dev/null \
        -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1 "$@"
}
trixie_apt update
trixie_apt install --download-only --no-install-recommends -y -t trixie-backports \
    libxrt-npu2 python3-xrt libxrt-utils libxrt-utils-npu
(cd "$scratch/archives" && trixie_apt download libxrt-dev/trixie-backports)
for package in "$scratch"/archives/*.deb; do dpkg -x "$package" "$scratch"; done
usr=$scratch/usr
libraries=$usr/lib/$(g++ -print-multiarch)
trixie=(env "PYTHONHOME=$usr" "PYTHONPATH=$usr/lib/python3/dist-packages"
    "$libraries"/ld-linux-*.so.? --library-path "$libraries")

# The linker is shown XRT alone, and keeps this system's C library.
mkdir -p "$scratch/xrt/lib"
ln -s "$usr/include" "$scratch/xrt/include"
ln -s "$libraries/libxrt_coreutil.so" "$scratch/xrt/lib"
lenient=-Wl,--allow-shlib-undefined
g++ -std=c++17 -I"$usr/include" "$hosts/host.cpp" -o "$scratch/host" \
    -L"$scratch/xrt/lib" -lxrt_coreutil -luuid "$lenient" &
backends=$(
    export CARGO_TARGET_DIR=$PWD/target/ci/builds CARGO_INCREMENTAL=0
    export CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false XILINX_XRT=$scratch/xrt
    cargo rustc --locked --quiet -p xpu --no-default-features --features npu,xrt --test xrt \
        --message-format json-render-diagnostics -- -C "link-arg=$lenient" |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
)
wait $!

on_model() { "$xpu" npu exec -d "$emulator" "$@"; }
passes() { on_model -- "$@" | grep PASS; }

# The program exits with 0, and `exec` must not.
stops() {
    if on_model -- "${trixie[@]}" "$scratch/host" "$1" >out.txt 2>&1; then return 1; fi
    grep -q PASS out.txt && grep "$2" out.txt
}

# The fields of each kind of request, without the order or the addresses. Two are xpu's alone: it
# asks for the firmware's version, and its caller has the stream in an ordinary buffer.
requests() {
    XPU_LOG=xpu_xdna::model=debug on_model -- "$@" 2>&1 >/dev/null |
        sed -n 's/.*xpu_xdna::model[a-z:]*: //p' | sort -u |
        grep -v -e 'parameter=8 ' -e "kind=1 bytes=$(wc -c <insts.bin) " -e "kind=1 bytes=$(wc -c <insts.elf) "
}

same_requests() {
    # XRT does not wait for a command that has already ended.
    grep -q TIMELINE_WAIT "$1" || sed -i /TIMELINE_WAIT/d "$2"
    grep -q EXEC_CMD "$1" && diff "$1" "$2" && echo "$1 and $2: $(wc -l <"$1") equal requests"
}

for emulator in npu-emu npu2-emu; do
    mkdir "$scratch/$emulator"
    cd "$scratch/$emulator"
    "$xpu" npu build "$hosts/count.s" -d "$emulator" --buffer in:4096 --buffer out:4096 -o .
    "${trixie[@]}" "$usr/bin/python3" -B "$hosts/elf_parts.py"
    "${trixie[@]}" "$usr/bin/aiebu-asm" -t aie2txn -c insts.bin -o insts.elf >/dev/null
    "${trixie[@]}" "$usr/bin/aiebu-asm" -t aie2txn -c insts.bin -p packets.bin -j packets.json -o packets.elf >/dev/null
    "${trixie[@]}" "$usr/bin/aiebu-asm" -t aie2_config -j full.json -o full.elf >/dev/null

    passes "${trixie[@]}" "$scratch/host" xclbin contexts sub-buffers own-memory runlist \
        instruction-elf control-packets full-elf
    passes "${trixie[@]}" "$usr/bin/python3" -B "$hosts/host.py"
    on_model -- "${trixie[@]}" "$usr/bin/xrt-smi" examine | grep RyzenAI-npu
    stops short-output 'writes byte 2048 of host buffer 1'
    stops uncached-stream 'must be cacheable'
    for device in xrt:0 xdna:0; do
        XPU_REQUIRE=npu-driver XPU_DEVICE=$device on_model -- "${trixie[@]}" "$backends" through_a_driver
    done
    XPU_REQUIRE=npu-driver XPU_DEVICE=xrt:0 XPU_XRT_TIMEOUT=0.001 \
        on_model --deadlines -- "${trixie[@]}" "$backends" expired_wait

    buffers=(--buffer in:x.bin --buffer out:4096 --expect y.bin)
    for flow in 'xclbin -x final.xclbin -i insts.bin' 'instruction-elf -x final.xclbin -i insts.elf' \
        'full-elf -x full.elf'; do
        read -ra words <<<"$flow"
        "$xpu" npu run "${words[@]:1}" "${buffers[@]}" | grep PASS
        requests "${trixie[@]}" "$scratch/host" "${words[0]}" >"xrt-${words[0]}"
        requests "$xpu" npu run -d xdna:0 "${words[@]:1}" "${buffers[@]}" >"xdna-${words[0]}"
        same_requests "xrt-${words[0]}" "xdna-${words[0]}"
    done
done
