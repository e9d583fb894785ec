//! Open MPI or MPICH, loaded at run time so that building needs neither.
//!
//! The two differ in their constants, and in that a handle is a pointer in one and an `int` in the
//! other. Either travels as a word on the little-endian machines that xpu supports.

mod request;

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use libloading::Library;
use parking_lot::Mutex;

pub(crate) use self::request::{GRACE, Request, poll_for};
use crate::arithmetic::Arithmetic;
use crate::call::{Signature, Span};
use crate::error::require;
use crate::{DataType, Element, Error, Job, Launcher, Operation, Reduction, Result};

pub(crate) type Handle = usize;
/// Room for either library's `MPI_Status`.
#[derive(Default)]
#[repr(C, align(8))]
pub(crate) struct Status([c_int; 16]);

type Data = *mut u8;

const THREAD_SERIALIZED: c_int = 2;

crate::library::functions! {
    pub(crate) struct Functions {
        MPI_Initialized(*mut c_int);
        MPI_Finalized(*mut c_int);
        MPI_Init_thread(*mut c_void, *mut c_void, c_int, *mut c_int);
        MPI_Finalize();
        MPI_Error_string(c_int, *mut c_char, *mut c_int);
        MPI_Comm_rank(Handle, *mut c_int);
        MPI_Comm_size(Handle, *mut c_int);
        MPI_Comm_dup(Handle, *mut Handle);
        MPI_Comm_free(*mut Handle);
        MPI_Comm_set_errhandler(Handle, Handle);
        MPI_Comm_group(Handle, *mut Handle);
        MPI_Comm_create_group(Handle, Handle, c_int, *mut Handle);
        MPI_Group_incl(Handle, c_int, *const c_int, *mut Handle);
        MPI_Group_free(*mut Handle);
        MPI_Send(Data, c_int, Handle, c_int, c_int, Handle);
        MPI_Recv(Data, c_int, Handle, c_int, c_int, Handle, *mut Status);
        MPI_Isend(Data, c_int, Handle, c_int, c_int, Handle, *mut Handle);
        MPI_Irecv(Data, c_int, Handle, c_int, c_int, Handle, *mut Handle);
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
        MPI_Ibarrier(Handle, *mut Handle);
        MPI_Ibcast(Data, c_int, Handle, c_int, Handle, *mut Handle);
        MPI_Iscatter(Data, c_int, Handle, Data, c_int, Handle, c_int, Handle, *mut Handle);
        MPI_Igather(Data, c_int, Handle, Data, c_int, Handle, c_int, Handle, *mut Handle);
        MPI_Iallgather(Data, c_int, Handle, Data, c_int, Handle, Handle, *mut Handle);
        MPI_Ialltoall(Data, c_int, Handle, Data, c_int, Handle, Handle, *mut Handle);
        MPI_Ireduce(Data, Data, c_int, Handle, Handle, c_int, Handle, *mut Handle);
        MPI_Iallreduce(Data, Data, c_int, Handle, Handle, Handle, *mut Handle);
        MPI_Ireduce_scatter_block(Data, Data, c_int, Handle, Handle, Handle, *mut Handle);
    }
}

/// Calls an MPI function under the library's lock, and turns its status into a result.
macro_rules! call {
    ($mpi:expr, $function:ident($($argument:expr),*)) => {{
        let _turn = $mpi.turn.lock();
        $mpi.check(stringify!($function), ($mpi.functions.$function)($($argument),*))
    }};
}
pub(crate) use call;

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
const REDUCTIONS: [Constant; 4] = [
    ("ompi_mpi_op_sum", 0x5800_0003),
    ("ompi_mpi_op_max", 0x5800_0001),
    ("ompi_mpi_op_min", 0x5800_0002),
    ("ompi_mpi_op_prod", 0x5800_0004),
];

static LOADED: OnceLock<Result<Mpi>> = OnceLock::new();

/// The process's MPI library, initialised.
pub struct Mpi {
    pub(crate) functions: Functions,
    pub(crate) turn: Mutex<()>,
    pub(crate) rank: usize,
    pub(crate) size: usize,
    /// After a fault, finalising would wait for ranks that never will.
    pub(crate) is_broken: AtomicBool,
    pub(crate) is_open_mpi: bool,
    byte: Handle,
    world: Handle,
    errors_return: Handle,
    types: [Handle; 4],
    reductions: [Handle; 4],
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
            rank: 0,
            size: 0,
            byte: constant(BYTE),
            is_broken: false.into(),
            is_open_mpi,
            world: constant(WORLD),
            errors_return: constant(ERRORS_RETURN),
            types: TYPES.map(constant),
            reductions: REDUCTIONS.map(constant),
            _library: library,
        };
        let (mut is_initialized, mut level, mut rank, mut size) = (0, 0, 0, 0);
        // SAFETY: the pointers are to integers that the calls fill, and MPI accepts no arguments.
        unsafe {
            call!(mpi, MPI_Initialized(&mut is_initialized))?;
            if is_initialized == 0 {
                call!(mpi, MPI_Init_thread(null_mut(), null_mut(), THREAD_SERIALIZED, &mut level))?;
                libc::atexit(finalize);
            }
            call!(mpi, MPI_Comm_rank(mpi.world, &mut rank))?;
            call!(mpi, MPI_Comm_size(mpi.world, &mut size))?;
        }
        (mpi.rank, mpi.size) = (rank as usize, size as usize);
        Ok(mpi)
    }

    #[inline]
    pub(crate) fn check(&self, function: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let (mut text, mut length) = ([0_u8; 2048], 0);
        // SAFETY: the text is longer than either library's longest message.
        unsafe { (self.functions.MPI_Error_string)(status, text.as_mut_ptr().cast(), &mut length) };
        let message = String::from_utf8_lossy(text.get(..length as usize).unwrap_or_default());
        Err(Error::system(format_args!("complete {function}"), message))
    }

    /// A communicator of all ranks, apart from the program's own, that returns its errors.
    pub(crate) fn private_world(&self) -> Result<Handle> {
        let mut communicator = 0;
        // SAFETY: the handles are MPI's own.
        unsafe {
            call!(self, MPI_Comm_dup(self.world, &mut communicator))?;
            call!(self, MPI_Comm_set_errhandler(communicator, self.errors_return))?;
        }
        Ok(communicator)
    }

    /// Whether MPI has this collective, and gives it the meaning that xpu does.
    pub(crate) fn supports(signature: &Signature) -> bool {
        let Arithmetic { data_type, reduction } = signature.arithmetic;
        let has_arithmetic = match data_type {
            DataType::F16 | DataType::Bf16 => false,
            // MPI leaves open what a NaN does to a maximum.
            DataType::F32 | DataType::F64 => {
                matches!(reduction, Reduction::Sum | Reduction::Product)
            }
            DataType::I32 | DataType::I64 => true,
        };
        c_int::try_from(signature.block_bytes()).is_ok()
            && (has_arithmetic || !signature.pattern.operation.reduces())
    }

    /// Starts a collective.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run), and the spans stay valid until the request completes.
    pub(crate) unsafe fn start(
        &self,
        communicator: Handle,
        signature: &Signature,
        input: Span,
        output: Span,
    ) -> Result<Request> {
        let mut request = 0;
        // SAFETY: as the caller promises.
        unsafe { self.run(communicator, signature, input, output, Some(&mut request)) }?;
        Ok(Request(request))
    }

    /// Makes a call, or given a `request` and a collective, starts it.
    ///
    /// # Safety
    ///
    /// MPI [supports](Self::supports) the call, and every rank of `communicator` makes it. The spans
    /// have the blocks that it needs, and overlap only if it broadcasts or overwrites.
    #[inline]
    unsafe fn run(
        &self,
        communicator: Handle,
        signature: &Signature,
        input: Span,
        output: Span,
        request: Option<&mut Handle>,
    ) -> Result<()> {
        let (count, bytes, byte) =
            (signature.count as c_int, signature.block_bytes() as c_int, self.byte);
        let element = self.types
            [(signature.arithmetic.data_type as usize).saturating_sub(DataType::F32 as usize)];
        let reduction = self.reductions[signature.arithmetic.reduction as usize];
        let in_place =
            std::ptr::without_provenance_mut(if self.is_open_mpi { 1 } else { usize::MAX });
        // An empty span's address is 1, which is Open MPI's MPI_IN_PLACE.
        let address = |span: Span| if span.length > 0 { span.start } else { null_mut() };
        let from = if signature.overwrites { in_place } else { address(input) };
        let (to, root) = (address(output), signature.pattern.root as c_int);
        macro_rules! collective {
            ($blocking:ident, $started:ident $(, $argument:expr)*) => {
                match request {
                    None => call!(self, $blocking($($argument,)* communicator)),
                    Some(request) => call!(self, $started($($argument,)* communicator, request)),
                }
            };
        }
        // SAFETY: as the caller promises.
        unsafe {
            match signature.pattern.operation {
                Operation::Barrier => collective!(MPI_Barrier, MPI_Ibarrier),
                Operation::Broadcast => {
                    if !from.is_null() && from != to {
                        to.copy_from_nonoverlapping(from, output.length);
                    }
                    collective!(MPI_Bcast, MPI_Ibcast, to, bytes, byte, root)
                }
                Operation::Scatter => {
                    collective!(MPI_Scatter, MPI_Iscatter, from, bytes, byte, to, bytes, byte, root)
                }
                Operation::Gather => {
                    collective!(MPI_Gather, MPI_Igather, from, bytes, byte, to, bytes, byte, root)
                }
                Operation::Allgather => {
                    collective!(MPI_Allgather, MPI_Iallgather, from, bytes, byte, to, bytes, byte)
                }
                Operation::Alltoall => {
                    collective!(MPI_Alltoall, MPI_Ialltoall, from, bytes, byte, to, bytes, byte)
                }
                Operation::Reduce => {
                    collective!(MPI_Reduce, MPI_Ireduce, from, to, count, element, reduction, root)
                }
                Operation::Allreduce => {
                    collective!(MPI_Allreduce, MPI_Iallreduce, from, to, count, element, reduction)
                }
                Operation::ReduceScatter => collective!(
                    MPI_Reduce_scatter_block,
                    MPI_Ireduce_scatter_block,
                    from,
                    to,
                    count,
                    element,
                    reduction
                ),
                Operation::Send | Operation::StreamPut if to.is_null() => {
                    call!(self, MPI_Send(from, bytes, byte, root, 0, communicator))
                }
                Operation::Send | Operation::StreamPut => call!(
                    self,
                    MPI_Recv(to, bytes, byte, root, 0, communicator, &mut Status::default())
                ),
            }
        }
    }

    /// Makes MPI's own call on `MPI_COMM_WORLD`, with none of xpu's checks between ranks, so that
    /// a benchmark can stand beside it. Reductions sum, and a broadcast, or an allreduce
    /// with no `input`, uses only `output`.
    /// [`Operation::Send`] sends `input` to `root` or, given an `output`, receives from it.
    ///
    /// # Safety
    ///
    /// All ranks make matching calls, with operands of the lengths that MPI requires for `count`.
    #[inline]
    pub unsafe fn call_directly<T: Element>(
        &self,
        operation: Operation,
        count: usize,
        root: usize,
        input: &[T],
        output: &mut [T],
    ) -> Result<()> {
        let mut signature = Signature::new(operation, T::TYPE, count);
        signature.pattern.root = root;
        signature.overwrites = operation == Operation::Allreduce && input.is_empty();
        require!(Self::supports(&signature), "MPI has no {operation} of {count} x {}", T::TYPE);
        let input =
            if operation == Operation::Broadcast { &[] } else { bytemuck::cast_slice(input) };
        // SAFETY: as the caller promises.
        unsafe {
            self.run(
                self.world,
                &signature,
                Span::of(input),
                Span::of_mut(bytemuck::cast_slice_mut(output)),
                None,
            )
        }
    }
}

extern "C" fn finalize() {
    if let Some(Ok(mpi)) = LOADED.get()
        && !mpi.is_broken.load(Ordering::Relaxed)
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
