//! What the preloaded library and `exec` agree on.
//!
//! Each request is a connection of its own. It has four 64-bit words: its kind, the inode of the
//! open device, and two values. The answer is one word, 0 or an `errno`.

/// The variable that names the folder which stands in for parts of `/sys` and `/dev`.
pub const ROOT_VARIABLE: &str = "XPU_NPU_EXEC_ROOT";
/// The socket in that folder.
pub const SOCKET: &str = "driver";

/// The paths that lead into that folder.
pub const NODES: &str = "/dev/accel";
pub const DRIVER: &str = "/sys/bus/pci/drivers/amdxdna";
pub const MODULE: &str = "/sys/module/amdxdna";
pub const DEVICE_LINK: &str = "/sys/bus/pci/devices/00e0:00:00.1";
pub const DEVICE: &str = "/sys/devices/pci00e0:00/00e0:00:00.1";
pub const NODE: &str = "/dev/accel/accel0";

/// An open device is a sparse memfd of this size, whose offsets are its buffers' map offsets.
pub const DEVICE_BYTES: u64 = (1 << 60) + 0xA1E_000;

/// The device was opened as a descriptor.
pub const OPEN: u64 = 0;
/// An ioctl: its request and its argument.
pub const IOCTL: u64 = 1;
/// A buffer was mapped: its offset and its address.
pub const MAP: u64 = 2;
