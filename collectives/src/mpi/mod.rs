//! Open MPI or MPICH, loaded at run time so that building needs neither.
//!
//! The two differ in their constants, and in that a handle is a pointer in one and an `int` in the
//! other. Either travels as a word on the little-endian machines that xpu supports.

mod direct;
mod fabric;
mod transfer;

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use libloading::Library;
use parking_lot::Mutex;

pub(crate) use self::fabric::{Fabric, FabricCall};
pub(crate) use self::transfer::{Channel, GRACE, Message, Transfer, poll_for};
use crate::{Error, Job, Launcher, Result};

type Handle = usize;
/// Room for either library's `MPI_Status`.
#[derive(Default)]
#[repr(C, align(8))]
struct Status([c_int; 16]);

type Data = *mut u8;
type Counts = *const c_int;

const THREAD_SERIALIZED: c_int = 2;

crate::library::functions! {
    struct Functions {
        MPI_Initialized(*mut c_int);
        MPI_Finalized(*mut c_int);
        MPI_Init_thread(*mut c_void, *mut c_void, c_int, *mut c_int);
        MPI_Query_thread(*mut c_int);
        MPI_Finalize();
        MPI_Error_string(c_int, *mut c_char, *mut c_int);
        MPI_Comm_rank(Handle, *mut c_int);
        MPI_Comm_size(Handle, *mut c_int);
        MPI_Comm_idup(Handle, *mut Handle, *mut Handle);
        MPI_Comm_split(Handle, c_int, c_int, *mut Handle);
        MPI_Comm_set_errhandler(Handle, Handle);
        MPI_Send(Data, c_int, Handle, c_int, c_int, Handle);
        MPI_Recv(Data, c_int, Handle, c_int, c_int, Handle, *mut Status);
        MPI_Isend(Data, c_int, Handle, c_int, c_int, Handle, *mut Handle);
        MPI_Irecv(Data, c_int, Handle, c_int, c_int, Handle, *mut Handle);
        MPI_Iprobe(c_int, c_int, Handle, *mut c_int, *mut Status);
        MPI_Test(*mut Handle, *mut c_int, *mut Status);
        MPI_Cancel(*mut Handle);
        MPI_Barrier(Handle);
        MPI_Bcast(Data, c_int, Handle, c_int, Handle);
        MPI_Scatter(Data, c_int, Handle, Data, c_int, Handle, c_int, Handle);
        MPI_Gather(Data, c_int, Handle, Data, c_int, Handle, c_int, Handle);
        MPI_Allgather(Data, c_int, Handle, Data, c_int, Handle, Handle);
        MPI_Alltoall(Data, c_int, Handle, Data, c_int, Handle, Handle);
        MPI_Reduce(Data, Data, c_int, Handle, Handle, c_int, Handle);
        MPI_Allreduce(Data, Data, c_int, Handle, Handle, Handle);
        MPI_Reduce_scatter_block(Data, Data, c_int, Handle, Handle, Handle);
        MPI_Ibcast(Data, c_int, Handle, c_int, Handle, *mut Handle);
        MPI_Iscatterv(Data, Counts, Counts, Handle, Data, c_int, Handle, c_int, Handle, *mut Handle);
        MPI_Igatherv(Data, c_int, Handle, Data, Counts, Counts, Handle, c_int, Handle, *mut Handle);
        MPI_Iallgatherv(Data, c_int, Handle, Data, Counts, Counts, Handle, Handle, *mut Handle);
        MPI_Ireduce(Data, Data, c_int, Handle, Handle, c_int, Handle, *mut Handle);
        MPI_Iallreduce(Data, Data, c_int, Handle, Handle, Handle, *mut Handle);
    }
}

/// Calls an MPI function under the library's lock, and turns its status into a result.
macro_rules! call {
    ($mpi:expr, $function:ident($($argument:expr),*)) => {{
        let _turn = $mpi.turn.lock();
        $mpi.check(stringify!($function), ($mpi.functions.$function)($($argument),*))
    }};
}
use call;

/// Each constant's symbol in Open MPI, and its value in MPICH.
type Constant = (&'static str, Handle);
const WORLD: Constant = ("ompi_mpi_comm_world", 0x4400_0000);
const ERRORS_RETURN: Constant = ("ompi_mpi_errors_return", 0x5400_0001);
const BYTE: Constant = ("ompi_mpi_byte", 0x4c00_010d);
const TYPES: [Constant; 4] = [
    ("ompi_mpi_float", 0x4c00_040a),
    ("ompi_mpi_double", 0x4c00_080b),
    ("ompi_mpi_int32_t", 0x4c00_0439),
    ("ompi_mpi_int64_t", 0x4c00_083a),
];
const SUM: Constant = ("ompi_mpi_op_sum", 0x5800_0003);

static LOADED: OnceLock<Result<Mpi>> = OnceLock::new();
/// After a fault, finalising would wait for ranks that never will.
static IS_ABANDONED: AtomicBool = AtomicBool::new(false);

/// The process's MPI library, initialised.
pub struct Mpi {
    functions: Functions,
    turn: Mutex<()>,
    /// The number of sends begun, above one more than the target of the one in progress.
    sending: AtomicU32,
    pub(crate) rank: usize,
    pub(crate) size: usize,
    pub(crate) is_open_mpi: bool,
    byte: Handle,
    world: Handle,
    errors_return: Handle,
    types: [Handle; 4],
    sum: Handle,
    _library: Library,
}

impl Mpi {
    /// Loads the library that goes with the job's launcher, or the one that `XPU_MPI` names. If the
    /// program has not initialised it, this does, and finalises it when the process exits.
    pub fn load(job: &Job) -> Result<&'static Self> {
        let mpi = LOADED.get_or_init(|| Self::open(job)).as_ref().map_err(Clone::clone)?;
        if (mpi.rank, mpi.size) != (job.rank, job.size) {
            let reason = format!(
                "{} sees rank {} of {} where the launcher says {} of {}",
                mpi.name(),
                mpi.rank,
                mpi.size,
                job.rank,
                job.size
            );
            return Err(Error::unavailable(
                "MPI",
                reason,
                "start the job with that library's mpirun, or set XPU_MPI",
            ));
        }
        Ok(mpi)
    }

    /// `Open MPI`, or `MPICH` for it and its derivatives.
    pub fn name(&self) -> &'static str {
        if self.is_open_mpi { "Open MPI" } else { "MPICH" }
    }

    pub(crate) fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let rank = self.rank;
        (0..self.size).filter(move |&peer| peer != rank)
    }

    /// Lets the process exit without finalising MPI.
    pub(crate) fn abandon() {
        IS_ABANDONED.store(true, Ordering::Relaxed);
    }

    fn open(job: &Job) -> Result<Self> {
        let open_mpi = ["libmpi.so.40", "libmpi.40.dylib"];
        let mpich = ["libmpi.so.12", "libmpich.so.12", "libmpi.12.dylib"];
        let names = match job.launcher {
            Some(Launcher::OpenMpi) => open_mpi.to_vec(),
            Some(Launcher::Mpich) => mpich.to_vec(),
            _ => [&open_mpi[..], &mpich].concat(),
        };
        let remedy = "install Open MPI or MPICH, or set XPU_MPI to its library";
        let unavailable = |reason: String| Error::unavailable("MPI", reason, remedy);
        let library = crate::library::open("XPU_MPI", &names).map_err(unavailable)?;
        // SAFETY: the signatures are the MPI standard's.
        let functions = unsafe { Functions::find(&library) }.map_err(unavailable)?;
        // SAFETY: only the symbol's address is taken.
        let address =
            |name: &str| unsafe { library.get::<*const u8>(name) }.ok().map(|it| *it as Handle);
        let is_open_mpi = address(WORLD.0).is_some();
        let constant = |(name, value): Constant| address(name).unwrap_or(value);
        let mut mpi = Self {
            functions,
            turn: Mutex::new(()),
            sending: AtomicU32::new(0),
            rank: 0,
            size: 0,
            byte: constant(BYTE),
            is_open_mpi,
            world: constant(WORLD),
            errors_return: constant(ERRORS_RETURN),
            types: TYPES.map(constant),
            sum: constant(SUM),
            _library: library,
        };
        mpi.start().map(|()| mpi)
    }

    fn start(&mut self) -> Result<()> {
        let [mut is_initialized, mut is_finalized, mut level, mut rank, mut size] = [0; 5];
        // SAFETY: the pointers are to integers that the calls fill, and MPI accepts no arguments.
        unsafe {
            call!(self, MPI_Finalized(&mut is_finalized))?;
            if is_finalized != 0 {
                let remedy = "use xpu's collectives before MPI_Finalize";
                return Err(Error::unavailable("MPI", "the program has finalised it", remedy));
            }
            call!(self, MPI_Initialized(&mut is_initialized))?;
            if is_initialized == 0 {
                call!(
                    self,
                    MPI_Init_thread(null_mut(), null_mut(), THREAD_SERIALIZED, &mut level)
                )?;
                libc::atexit(finalize);
            }
            call!(self, MPI_Query_thread(&mut level))?;
            if level < THREAD_SERIALIZED {
                let level = if level == 0 { "SINGLE" } else { "FUNNELED" };
                let reason =
                    format!("it runs at MPI_THREAD_{level}, and xpu calls it from threads");
                let remedy = "start it with MPI_Init_thread and MPI_THREAD_SERIALIZED or more";
                return Err(Error::unavailable("MPI", reason, remedy));
            }
            call!(self, MPI_Comm_rank(self.world, &mut rank))?;
            call!(self, MPI_Comm_size(self.world, &mut size))?;
        }
        (self.rank, self.size) = (rank as usize, size as usize);
        Ok(())
    }

    #[inline]
    fn check(&self, function: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let (mut text, mut length) = ([0_u8; 2048], 0);
        // SAFETY: the text is longer than either library's longest message.
        unsafe { (self.functions.MPI_Error_string)(status, text.as_mut_ptr().cast(), &mut length) };
        let message = String::from_utf8_lossy(text.get(..length as usize).unwrap_or_default());
        Err(Error::system(format_args!("complete {function}"), message))
    }
}

extern "C" fn finalize() {
    if let Some(Ok(mpi)) = LOADED.get()
        && !IS_ABANDONED.load(Ordering::Relaxed)
        && let Some(_turn) = mpi.turn.try_lock()
    {
        let mut is_finalized = 0;
        // SAFETY: MPI was initialised here, and no other call is in progress.
        unsafe {
            (mpi.functions.MPI_Finalized)(&mut is_finalized);
            if is_finalized == 0 {
                (mpi.functions.MPI_Finalize)();
            }
        }
    }
}
