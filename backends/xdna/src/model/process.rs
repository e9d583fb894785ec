//! The memory of the program that calls the driver.

use std::io;

use bytemuck::Pod;

use super::{Answer, Errno};

/// A process, by its id. The kernel checks each access, so a bad pointer is only an error.
#[derive(Clone, Copy, Debug)]
pub struct Process(pub libc::pid_t);

impl Process {
    pub fn read<T: Pod>(self, address: u64) -> Answer<T> {
        Ok(self.read_all(address, 1)?[0])
    }

    pub fn read_all<T: Pod>(self, address: u64, count: usize) -> Answer<Vec<T>> {
        let mut values = bytemuck::try_zeroed_vec(count).map_err(|()| Errno(libc::ENOMEM))?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        self.transfer(libc::process_vm_readv, bytes.as_mut_ptr(), address, bytes.len())?;
        Ok(values)
    }

    pub fn write(self, address: u64, bytes: &[u8]) -> Answer<()> {
        self.transfer(libc::process_vm_writev, bytes.as_ptr().cast_mut(), address, bytes.len())
    }

    fn transfer(self, call: Transfer, own: *mut u8, address: u64, bytes: usize) -> Answer<()> {
        let mut done = 0;
        while done < bytes {
            let rest = |start: usize| libc::iovec {
                iov_base: start.wrapping_add(done) as *mut _,
                iov_len: bytes - done,
            };
            // SAFETY: both callers give a slice of `bytes` that allows what `call` does with it.
            match unsafe { call(self.0, &rest(own as usize), 1, &rest(address as usize), 1, 0) } {
                moved @ 1.. => done += moved as usize,
                _ if io::Error::last_os_error().kind() == io::ErrorKind::PermissionDenied => {
                    tracing::error!(
                        "the model may not read the memory of process {}; it needs \
                         kernel.yama.ptrace_scope at 0 or 1, and a program of the same user",
                        self.0
                    );
                    return Err(Errno(libc::EPERM));
                }
                _ => return Err(Errno(libc::EFAULT)),
            }
        }
        Ok(())
    }
}

type Transfer = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;
