//! Starts the program, and answers what its library passes on.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{Sender, channel};
use std::thread;

use parking_lot::Mutex;
use xpu_npu::{Error, Generation, Result};

use super::protocol::{IOCTL, MAP, OPEN, ROOT_VARIABLE, SOCKET};
use super::{Options, Report, system};
use crate::model::array::{self, Job};
use crate::model::{Answer, Client, Errno, Process};

struct Server {
    generation: Generation,
    has_deadlines: bool,
    jobs: Sender<Option<Job>>,
    /// By the inode of the open device.
    clients: Mutex<HashMap<u64, Arc<Client>>>,
    has_ended: AtomicBool,
}

fn at(path: impl AsRef<Path>) -> impl Fn(io::Error) -> Error {
    move |source| Error::Io { path: path.as_ref().into(), source }
}

pub fn run(mut program: Command, options: Options) -> Result<Report> {
    let mut private = tempfile::Builder::new();
    private.prefix("xpu-npu-").permissions(Permissions::from_mode(0o700));
    let folder = private.tempdir().map_err(at(std::env::temp_dir()))?;
    let root = folder.path().canonicalize().map_err(at(folder.path()))?;
    let generation = options.generation.unwrap_or(Generation::Npu2);
    system::lay_out(&root, generation).map_err(at(&root))?;
    let socket = root.join(SOCKET);
    let listener = UnixListener::bind(&socket).map_err(at(&socket))?;
    let library = system::library().map_err(at("the preloaded library"))?;
    let own = format!("/proc/{}/fd/{}", std::process::id(), library.as_raw_fd());
    // A sanitizer's library must stay first.
    let mut preloaded = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    preloaded.push(OsString::from(format!(" {own}")));
    program.env("LD_PRELOAD", preloaded).env(ROOT_VARIABLE, &root);

    let (jobs, queue) = channel();
    let server = Arc::new(Server {
        generation,
        has_deadlines: options.deadlines,
        jobs,
        clients: Mutex::default(),
        has_ended: AtomicBool::new(false),
    });
    let (status, tally) = thread::scope(|scope| {
        let array = scope.spawn(move || array::serve(&queue, &options));
        scope.spawn(|| server.listen(&listener));
        let status = wait_for(&mut program).map_err(at(program.get_program()));
        server.has_ended.store(true, SeqCst);
        // SAFETY: it takes no pointers. It ends the listener's wait.
        unsafe { libc::shutdown(listener.as_raw_fd(), libc::SHUT_RDWR) };
        let _ = server.jobs.send(None);
        (status, array.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let report = Report { status: status?, runs: tally.runs, stops: tally.stops };
    tally.unsaved.map_or(Ok(report), Err)
}

fn wait_for(program: &mut Command) -> io::Result<ExitStatus> {
    let mut child = program.spawn()?;
    // SAFETY: all zeros is a valid `sigaction`, and the second call restores what the first found.
    unsafe {
        let ignore = libc::sigaction { sa_sigaction: libc::SIG_IGN, ..std::mem::zeroed() };
        let mut before = std::mem::zeroed();
        libc::sigaction(libc::SIGINT, &ignore, &mut before);
        let status = child.wait();
        libc::sigaction(libc::SIGINT, &before, std::ptr::null_mut());
        status
    }
}

impl Server {
    fn listen(self: &Arc<Self>, listener: &UnixListener) {
        for connection in listener.incoming().take_while(|_| !self.has_ended.load(SeqCst)) {
            let server = self.clone();
            // A request may wait for a command. Where it gets no answer, the program sees ENODEV.
            let serve = |socket| thread::Builder::new().spawn(move || server.serve(socket));
            if let Err(error) = connection.and_then(serve) {
                tracing::warn!("a request to the NPU's driver is lost: {error}");
            }
        }
    }

    fn serve(self: &Arc<Self>, mut socket: UnixStream) -> io::Result<()> {
        let mut request = [0; 4];
        socket.read_exact(bytemuck::cast_slice_mut(&mut request))?;
        let errno = self.answer(peer(&socket)?, request).err().map_or(0, |errno| errno.0);
        socket.write_all(&(errno as u64).to_ne_bytes())
    }

    fn answer(self: &Arc<Self>, process: Process, request: [u64; 4]) -> Answer<()> {
        let client = |inode| self.clients.lock().get(&inode).cloned().ok_or(Errno(libc::ENODEV));
        match request {
            [OPEN, inode, descriptor, _] => self.open(process, inode, descriptor),
            [IOCTL, inode, code, address] => client(inode)?.ioctl(process, code as u32, address),
            [MAP, inode, offset, address] => client(inode)?.mapped(offset, address),
            _ => Err(Errno(libc::EINVAL)),
        }
    }

    fn open(self: &Arc<Self>, process: Process, inode: u64, descriptor: u64) -> Answer<()> {
        let path = format!("/proc/{}/fd/{descriptor}", process.0);
        let file = Arc::new(File::options().read(true).write(true).open(path)?);
        let client =
            Client::new(file.clone(), self.generation, self.has_deadlines, self.jobs.clone());
        self.clients.lock().insert(inode, Arc::new(client));
        let server = self.clone();
        // The program holds a lock until it has closed the device.
        thread::Builder::new()
            .spawn(move || file.lock().map(|()| server.clients.lock().remove(&inode)))?;
        Ok(())
    }
}

fn peer(socket: &UnixStream) -> io::Result<Process> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (address, mut bytes) = ((&raw mut peer).cast(), size_of::<libc::ucred>() as u32);
    // SAFETY: it writes at most `bytes` of `peer`.
    match unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            address,
            &mut bytes,
        )
    } {
        0 => Ok(Process(peer.pid)),
        _ => Err(io::Error::last_os_error()),
    }
}
