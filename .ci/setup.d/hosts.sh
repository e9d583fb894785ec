# Linkers for the Arm and Windows builds, and qemu and wine to run them.
apt_install qemu-user wine wine64 gcc-mingw-w64-x86-64-win32 \
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-arm-linux-gnueabihf libc6-dev-armhf-cross
