# The linker for the armv7 build, and qemu to run it.
apt_install qemu-user gcc-arm-linux-gnueabihf libc6-dev-armhf-cross
