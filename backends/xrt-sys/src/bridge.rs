//! The declarations that `bridge.cc` implements.

#[cxx::bridge(namespace = "xpu")]
#[allow(clippy::missing_safety_doc, reason = "cxx hides the safety sections from the lint")]
pub mod ffi {
    /// An argument of a kernel.
    #[derive(Clone, Debug)]
    struct Parameter {
        /// Its name.
        name: String,
        /// Its size as a scalar.
        bytes: usize,
        /// Whether it is connected to a memory bank.
        is_buffer: bool,
        /// Its offset among the kernel's registers.
        offset: u32,
    }

    unsafe extern "C++" {
        include!("xpu-xrt-sys/src/bridge.h");

        /// An open device.
        type Device;
        /// An xclbin that XRT has parsed.
        type Xclbin;
        /// An xclbin on a device.
        type Context;
        /// A kernel in a context.
        type Kernel;
        /// A buffer object.
        type Buffer;
        /// One execution of a kernel.
        type Run;
        /// An IP block whose registers the host drives itself.
        type Ip;

        /// XRT's version, as its headers gave it.
        fn version() -> String;
        /// How many devices XRT finds.
        fn device_count() -> Result<u32>;
        /// Opens a device.
        fn open_device(index: u32) -> Result<UniquePtr<Device>>;
        /// The product or platform.
        fn name(self: &Device) -> Result<String>;
        /// The PCI address.
        fn pci_address(self: &Device) -> Result<String>;
        /// Allocates in a memory group, with XRT's `XCL_BO_FLAGS`.
        fn allocate(
            self: &Device,
            bytes: usize,
            flags: u32,
            group: u32,
        ) -> Result<UniquePtr<Buffer>>;
        /// Programs a card with `load_xclbin`.
        fn load(self: &Device, xclbin: &Xclbin) -> Result<UniquePtr<Context>>;
        /// Registers an xclbin and makes a hardware context for it, as an NPU needs.
        fn create_context(self: &Device, xclbin: &Xclbin) -> Result<UniquePtr<Context>>;

        /// Parses an xclbin, which needs no device.
        ///
        /// # Safety
        ///
        /// XRT trusts the file: its lengths and offsets must lie within `bytes`.
        unsafe fn parse_xclbin(bytes: &[u8]) -> Result<UniquePtr<Xclbin>>;
        /// The names of its kernels.
        fn kernels(self: &Xclbin) -> Result<Vec<String>>;
        /// The arguments of one of them.
        fn parameters(self: &Xclbin, kernel: &str) -> Result<Vec<Parameter>>;

        /// Opens a kernel.
        fn kernel(self: &Context, name: &str) -> Result<UniquePtr<Kernel>>;
        /// Opens an IP block, for this process alone.
        fn ip(self: &Context, name: &str) -> Result<UniquePtr<Ip>>;

        /// The memory group in which a buffer argument must lie.
        fn group_id(self: &Kernel, argument: i32) -> Result<i32>;
        /// An execution whose arguments are yet to be set.
        fn prepare(self: &Kernel) -> Result<UniquePtr<Run>>;

        /// Writes bytes and syncs them to the device.
        fn write(self: &Buffer, offset: usize, bytes: &[u8]) -> Result<()>;
        /// Syncs bytes from the device and reads them.
        fn read(self: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()>;
        /// The part from `offset` on.
        fn tail(self: &Buffer, offset: usize) -> Result<UniquePtr<Buffer>>;
        /// Its address on the device.
        fn address(self: &Buffer) -> Result<u64>;

        /// Sets a buffer argument.
        fn set_buffer(self: Pin<&mut Run>, argument: i32, buffer: &Buffer) -> Result<()>;
        /// Sets a scalar argument.
        fn set_value(self: Pin<&mut Run>, argument: i32, bytes: &[u8]) -> Result<()>;
        /// Starts the kernel.
        ///
        /// # Safety
        ///
        /// It stays within its buffers, and they live until it has ended.
        unsafe fn start(self: Pin<&mut Run>) -> Result<()>;
        /// Waits, for ever if `milliseconds` is 0, and returns an `ert_cmd_state`.
        fn wait(self: &Run, milliseconds: u32) -> Result<u32>;
        /// Stops the kernel, and waits until it has.
        fn abort(self: Pin<&mut Run>) -> Result<()>;

        /// Reads a register.
        fn read_register(self: &Ip, offset: u32) -> Result<u32>;
        /// Writes a register.
        ///
        /// # Safety
        ///
        /// What the block then does must stay within memory that is meant for it.
        unsafe fn write_register(self: &Ip, offset: u32, value: u32) -> Result<()>;
    }
}

macro_rules! thread_safe {
    ($($handle:ident),*) => {$(
        // SAFETY: an XRT handle is a shared pointer to an object that is tied to no thread.
        unsafe impl Send for ffi::$handle {}
        // SAFETY: XRT locks its own state; `bridge.cc` locks a buffer's mapping.
        unsafe impl Sync for ffi::$handle {}
    )*};
}

thread_safe!(Device, Xclbin, Context, Kernel, Buffer, Run, Ip);
