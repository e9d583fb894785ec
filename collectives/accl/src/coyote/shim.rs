//! Coyote's C++ library, through the C functions of `coyote/shim.cpp`.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::net::Ipv4Addr;

use libloading::Library;
use parking_lot::Mutex;

use super::{QueuePair, Shell};
use crate::error::require;
use crate::{Error, Result};

crate::library::functions! {
    struct Functions {
        xpu_coyote_error(*mut u8, usize);
        xpu_coyote_open(u32, *mut usize);
        xpu_coyote_close(usize);
        xpu_coyote_read(usize, u32, *mut u32);
        xpu_coyote_write(usize, u32, u32);
        xpu_coyote_allocate(usize, u32, *mut u64);
        xpu_coyote_free(usize, u64);
        xpu_coyote_migrate(usize, u64, u32, bool);
        xpu_coyote_attach(usize, c_int, u64, u64);
        xpu_coyote_detach(usize, c_int);
        xpu_coyote_resolve(usize, u32);
        xpu_coyote_listen(usize, u16);
        xpu_coyote_connect(usize, u32, u16, *mut u32);
        xpu_coyote_create_queue_pair(usize, u32, *mut c_void);
        xpu_coyote_connect_queue_pair(usize, usize, *const c_void, u16);
    }
}

/// A real shell. It needs `libxpu_coyote.so`, built against the Coyote that the card runs.
pub struct Shim {
    functions: Functions,
    handle: usize,
    /// The end of each allocation, by its start. Its lock also gives calls their turns.
    allocations: Mutex<BTreeMap<u64, u64>>,
    _library: Library,
}

macro_rules! call {
    ($shim:expr, $function:ident($($argument:expr),*)) => {{
        let _turn = $shim.allocations.lock();
        // SAFETY: the handle is open, pointers are to locals of the types that the shim writes, and
        // whoever opened the shell vouched for what the card does.
        let status = unsafe { ($shim.functions.$function)($shim.handle, $($argument),*) };
        $shim.functions.check(stringify!($function), status)
    }};
}

impl Functions {
    fn check(&self, function: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut text = [0; 512];
        // SAFETY: it writes at most that many bytes, and returns how many.
        let length = unsafe { (self.xpu_coyote_error)(text.as_mut_ptr(), text.len()) };
        Err(Error::system(
            format_args!("complete {function}"),
            String::from_utf8_lossy(&text[..length as usize]),
        ))
    }
}

impl Shim {
    /// Opens the shell, with a process handle for each of `queue_pairs`: the number of ranks for
    /// RDMA, and 0 for TCP. `XPU_COYOTE` may name the library.
    ///
    /// # Safety
    ///
    /// The card runs one of ACCL's designs, and its registers are written only by a
    /// [`Driver`](crate::Driver).
    pub unsafe fn open(queue_pairs: u32) -> Result<Self> {
        let unavailable = |reason| {
            Error::unavailable(
                "Coyote",
                reason,
                "build collectives/accl/coyote/shim.cpp as its first lines say, and set XPU_COYOTE to it",
            )
        };
        let library =
            crate::library::open("XPU_COYOTE", &["libxpu_coyote.so"]).map_err(unavailable)?;
        // SAFETY: the signatures are the shim's.
        let functions = unsafe { Functions::find(&library) }.map_err(unavailable)?;
        let mut handle = 0;
        // SAFETY: it fills the handle.
        functions.check("xpu_coyote_open", unsafe {
            (functions.xpu_coyote_open)(queue_pairs, &mut handle)
        })?;
        Ok(Self { functions, handle, allocations: Mutex::default(), _library: library })
    }

    /// Calls `copy` with a pointer to `bytes` at `address`, if they are allocated.
    fn with_host_copy(&self, address: u64, bytes: usize, copy: impl FnOnce(*mut u8)) -> Result<()> {
        let allocations = self.allocations.lock();
        let end = allocations.range(..=address).next_back().map_or(0, |(_, &end)| end);
        require!(
            address.saturating_add(bytes as u64) <= end && end > 0,
            "{bytes} bytes at {address:#x} are not in a Coyote buffer"
        );
        copy(std::ptr::with_exposed_provenance_mut(address as usize));
        Ok(())
    }
}

impl Shell for Shim {
    fn read(&self, register: u32) -> Result<u32> {
        let mut value = 0;
        call!(self, xpu_coyote_read(register, &mut value)).map(|()| value)
    }

    fn write(&self, register: u32, value: u32) -> Result<()> {
        call!(self, xpu_coyote_write(register, value))
    }

    fn allocate(&self, pages: u32) -> Result<u64> {
        let mut address = 0;
        call!(self, xpu_coyote_allocate(pages, &mut address))?;
        self.allocations.lock().insert(address, address + (u64::from(pages) << 21));
        Ok(address)
    }

    fn free(&self, address: u64) -> Result<()> {
        self.allocations.lock().remove(&address);
        call!(self, xpu_coyote_free(address))
    }

    fn store(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the range lies in a live allocation.
        self.with_host_copy(address, bytes.len(), |to| unsafe {
            to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        })
    }

    fn load(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the range lies in a live allocation.
        self.with_host_copy(address, bytes.len(), |from| unsafe {
            from.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len())
        })
    }

    fn migrate(&self, address: u64, bytes: u32, to_card: bool) -> Result<()> {
        self.with_host_copy(address, bytes as usize, drop)?;
        call!(self, xpu_coyote_migrate(address, bytes, to_card))
    }

    fn attach(&self, descriptor: i32, address: u64, offset: u64) -> Result<()> {
        call!(self, xpu_coyote_attach(descriptor, address, offset))
    }

    fn detach(&self, descriptor: i32) -> Result<()> {
        call!(self, xpu_coyote_detach(descriptor))
    }

    fn resolve(&self, ip: Ipv4Addr) -> Result<()> {
        call!(self, xpu_coyote_resolve(ip.to_bits()))
    }

    fn listen(&self, port: u16) -> Result<()> {
        call!(self, xpu_coyote_listen(port))
    }

    fn connect(&self, ip: Ipv4Addr, port: u16) -> Result<u32> {
        let mut session = 0;
        call!(self, xpu_coyote_connect(ip.to_bits(), port, &mut session)).map(|()| session)
    }

    fn create_queue_pair(&self, own: Ipv4Addr) -> Result<QueuePair> {
        let mut local = QueuePair::default();
        call!(self, xpu_coyote_create_queue_pair(own.to_bits(), local.as_mut_ptr().cast()))
            .map(|()| local)
    }

    fn connect_queue_pair(&self, index: usize, remote: &QueuePair, port: u16) -> Result<()> {
        call!(self, xpu_coyote_connect_queue_pair(index, remote.as_ptr().cast(), port))
    }
}

impl Drop for Shim {
    fn drop(&mut self) {
        if let Err(error) = call!(self, xpu_coyote_close()) {
            tracing::warn!(%error, "cannot close the Coyote shell");
        }
    }
}
