//! A configuration of the array, from whichever container it comes in.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::{Instructions, KernelSignature, Operation, cdo, control_code, pdi, xclbin};
use crate::hardware::{Generation, MOST_HOST_BUFFERS, PROGRAM_MEMORY, ROWS, Register, Tile};
use crate::{Error, Result, aie2};

/// The columns of the widest NPU.
const MOST_COLUMNS: u8 = Generation::Npu2.columns();
/// What is assumed where a file does not say.
const USUAL_COLUMNS: u32 = 4;
const USUAL_OPERATIONS_PER_CYCLE: u32 = 2048;

/// An xclbin, a full ELF, a bare PDI or a bare CDO.
#[derive(Clone)]
pub struct Image {
    bytes: Vec<u8>,
    uuid: Option<[u8; 16]>,
    kernels: Vec<KernelSignature>,
    columns: u8,
    operations_per_cycle: u32,
    /// Never empty.
    configurations: Vec<Configuration>,
    generation: OnceLock<Option<Generation>>,
}

/// A PDI, what it does, and the ids of the kernels that run on it.
#[derive(Clone)]
struct Configuration {
    pdi: Vec<u8>,
    operations: Arc<[Operation]>,
    kernels: Vec<u64>,
}

/// A kernel as the driver is told of it.
#[derive(Clone, Copy, Debug)]
pub struct ComputeUnit<'a> {
    /// The kernel's name.
    pub name: &'a str,
    /// The PDI that sets the array up for it.
    pub pdi: &'a [u8],
    /// The number of the firmware's function that runs it.
    pub function: u8,
}

fn malformed(reason: impl Into<String>) -> Error {
    Error::Malformed { format: "xclbin", reason: reason.into() }
}

impl Configuration {
    fn parse(pdi: Vec<u8>, kernels: Vec<u64>) -> Result<Self> {
        Ok(Self { operations: pdi::parse(&pdi)?.into(), pdi, kernels })
    }
}

impl Image {
    /// Reads a file; its content tells which of the four it is.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        super::parse_file(path.as_ref(), Self::parse)
    }

    /// Whether these bytes are meant to be an image.
    pub fn recognises(bytes: &[u8]) -> bool {
        bytes.starts_with(xclbin::MAGIC)
            || pdi::is_pdi(bytes)
            || cdo::is_cdo(bytes)
            || control_code::is_elf(bytes) && matches!(control_code::contents(bytes), Ok(Some(_)))
    }

    /// Parses the content of a file.
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let mut image = Self {
            bytes: Vec::new(),
            uuid: None,
            kernels: Vec::new(),
            columns: 0,
            operations_per_cycle: USUAL_OPERATIONS_PER_CYCLE,
            configurations: Vec::new(),
            generation: OnceLock::new(),
        };
        let (width, pdis) = if bytes.starts_with(xclbin::MAGIC) {
            let file = xclbin::parse(&bytes)?;
            image.uuid = Some(file.uuid);
            image.kernels = file.kernels;
            image.operations_per_cycle = file.operations_per_cycle;
            let pdis = file.pdis.into_iter().map(|(pdi, kernels)| (pdi.to_vec(), kernels));
            (file.columns.into(), pdis.collect())
        } else if control_code::is_elf(&bytes) {
            let file = control_code::contents(&bytes)?
                .ok_or_else(|| malformed("it is an instruction ELF, which goes with an xclbin"))?;
            image.kernels = file.kernels;
            image.operations_per_cycle = 0;
            let mut pdis: Vec<_> = file.pdis.into_iter().map(|pdi| (pdi, Vec::new())).collect();
            if pdis.is_empty() {
                pdis.push((pdi::encode(&[]), Vec::new()));
            }
            (file.columns, pdis)
        } else if pdi::is_pdi(&bytes) {
            (USUAL_COLUMNS, vec![(bytes.clone(), Vec::new())])
        } else if cdo::is_cdo(&bytes) {
            (USUAL_COLUMNS, vec![(pdi::wrap(super::bytes::words(&bytes)), Vec::new())])
        } else {
            return Err(malformed("it starts neither as an xclbin nor as a PDI, CDO or full ELF"));
        };
        if pdis.is_empty() || !(1..=MOST_COLUMNS.into()).contains(&width) {
            let count = pdis.len();
            return Err(malformed(format!("its partition has {width} columns and {count} PDIs")));
        }
        let configurations = pdis.into_iter().map(|(pdi, ids)| Configuration::parse(pdi, ids));
        image.configurations = configurations.collect::<Result<_>>()?;
        let mut columns = width as u8;
        let operations = image.configurations.iter().flat_map(|it| it.operations.iter());
        for (address, ..) in operations.flat_map(Operation::writes) {
            let (tile, _) = Tile::locate(address);
            if tile.column >= MOST_COLUMNS || tile.row >= ROWS || address % 4 != 0 {
                return Err(malformed(format!("it writes to {address:#x}, which no NPU has")));
            }
            columns = columns.max(tile.column + 1);
        }
        Ok(Self { bytes, columns, ..image })
    }

    /// An xclbin whose PDI does the writes among `operations`.
    pub fn from_operations(
        generation: Generation,
        operations: &[Operation],
        columns: u8,
    ) -> Result<Self> {
        Self::with_buffers(generation, operations, columns, 0)
    }

    /// The same, with a kernel that takes this many host buffers, and at least five.
    pub fn with_buffers(
        generation: Generation,
        operations: &[Operation],
        columns: u8,
        buffers: usize,
    ) -> Result<Self> {
        let most = generation.usable_columns();
        if !(1..=most).contains(&columns) {
            return Err(Error::Invalid(format!(
                "{generation} has 1 to {most} columns, not {columns}"
            )));
        }
        let buffers = buffers.min(MOST_HOST_BUFFERS);
        Self::parse(xclbin::encode(generation, &pdi::encode(operations), columns, buffers))
    }

    /// The generation that its width or its cores' code is for. The file does not state one, and
    /// a narrow design without code suits both.
    pub fn generation(&self) -> Option<Generation> {
        *self.generation.get_or_init(|| {
            let mut programs =
                self.configurations.iter().flat_map(|it| Self::programs_in(&it.operations));
            let of_code = programs.find_map(|(_, program)| aie2::generation_of(&program));
            of_code.or((self.columns > Generation::Npu1.columns()).then_some(Generation::Npu2))
        })
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// An xclbin's identity.
    pub fn uuid(&self) -> Option<[u8; 16]> {
        self.uuid
    }

    /// The kernels that an xclbin declares.
    pub fn kernels(&self) -> &[KernelSignature] {
        &self.kernels
    }

    /// How many columns it occupies.
    pub fn columns(&self) -> u8 {
        self.columns
    }

    /// The operations per cycle that it tells the driver, which chooses the clock by them.
    pub fn operations_per_cycle(&self) -> u32 {
        self.operations_per_cycle
    }

    /// Whether it is a full ELF, whose streams load its PDIs.
    pub fn is_elf(&self) -> bool {
        control_code::is_elf(&self.bytes)
    }

    /// The kernel called `prefix`, else the first NPU kernel whose name starts with it. A bare PDI
    /// or CDO has none, and takes any name.
    pub fn kernel(&self, prefix: &str) -> Result<Option<&KernelSignature>> {
        if self.uuid.is_none() && !self.is_elf() {
            return Ok(None);
        }
        let named = self.kernels.iter().filter(|kernel| kernel.name.starts_with(prefix));
        let best = named.min_by_key(|kernel| (kernel.name != prefix, kernel.id.is_none()));
        best.map(Some).ok_or_else(|| {
            let known: Vec<_> = self.kernels.iter().map(|kernel| &kernel.name).collect();
            let file = if self.is_elf() { "ELF" } else { "xclbin" };
            Error::Invalid(format!(
                "no kernel's name starts with {prefix:?}; the {file} has {known:?}"
            ))
        })
    }

    /// How [that kernel](Self::kernel) is called. A bare PDI or CDO is called as mlir-aie's are.
    pub fn signature(&self, prefix: &str) -> Result<KernelSignature> {
        let kernel = self.kernel(prefix)?.cloned();
        Ok(kernel.unwrap_or_else(|| KernelSignature::standard(MOST_HOST_BUFFERS)))
    }

    /// The stream of [that kernel](Self::kernel), if this is a full ELF.
    pub fn instructions(&self, prefix: &str) -> Result<Option<Instructions>> {
        let kernel = self.kernel(prefix)?.filter(|_| self.is_elf());
        kernel.map(|kernel| Instructions::from_elf(&self.bytes, &kernel.name)).transpose()
    }

    /// The kernels that have a PDI, in the order in which commands number them.
    pub fn compute_units(&self) -> Vec<ComputeUnit<'_>> {
        if self.uuid.is_none() && !self.is_elf() {
            let pdi = &self.configurations[0].pdi;
            return vec![ComputeUnit { name: "MLIR_AIE", pdi, function: 0 }];
        }
        let units = self.kernels.iter().filter_map(|kernel| {
            let pdi = &self.configuration_of(kernel)?.pdi;
            Some(ComputeUnit { name: &kernel.name, pdi, function: kernel.function })
        });
        units.collect()
    }

    fn configuration_of(&self, kernel: &KernelSignature) -> Option<&Configuration> {
        let id = kernel.id?;
        self.configurations.iter().find(|it| it.kernels.contains(&id))
    }

    /// The writes that set the array up for the kernel that [`Image::kernel`] chooses. In a full
    /// ELF they are those of its largest PDI.
    pub fn configuration(&self, prefix: &str) -> Result<&[Operation]> {
        Ok(self.shared_configuration(prefix)?)
    }

    pub(crate) fn shared_configuration(&self, prefix: &str) -> Result<&Arc<[Operation]>> {
        let own = self.kernel(prefix)?.and_then(|kernel| self.configuration_of(kernel));
        let largest = self.configurations.iter().max_by_key(|it| it.pdi.len());
        let chosen = own.or(largest.filter(|_| self.is_elf()));
        Ok(&chosen.unwrap_or(&self.configurations[0]).operations)
    }

    /// The program of each core that the first PDI loads one into.
    pub fn core_programs(&self) -> Vec<(Tile, Vec<u8>)> {
        Self::programs_in(&self.configurations[0].operations)
    }

    /// The program of each core that `operations` load one into.
    pub fn programs_in(operations: &[Operation]) -> Vec<(Tile, Vec<u8>)> {
        let mut programs = BTreeMap::new();
        for (address, _, word) in operations.iter().flat_map(Operation::writes) {
            let (tile, offset) = Tile::locate(address);
            if tile.register(offset) == Register::Program {
                let at = (offset - PROGRAM_MEMORY) as usize;
                super::bytes::put(programs.entry(tile).or_default(), at, &word.to_le_bytes());
            }
        }
        programs.into_iter().collect()
    }
}

impl std::fmt::Debug for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Image({} bytes, {} columns)", self.bytes.len(), self.columns)
    }
}
