# XRT for the bridge. Debian's XRT 2.13 has a no-op shim, which stands in for a card.
apt_install g++ libxrt-dev libboost-dev uuid-dev
require xrt-noop
