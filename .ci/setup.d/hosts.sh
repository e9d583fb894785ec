# Linkers for Arm and Windows, and what runs their programs here.
apt_install gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-arm-linux-gnueabihf libc6-dev-armhf-cross \
    gcc-mingw-w64-x86-64-win32 qemu-user wine wine64
require hosts
