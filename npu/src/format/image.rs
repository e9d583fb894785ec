//! A configuration of the array, from whichever container it comes in.

use std::collections::BTreeMap;
use std::path::Path;

use super::{KernelSignature, Operation, cdo, pdi, xclbin};
use crate::hardware::{Generation, PROGRAM_MEMORY, ROWS, Register, Tile};
use crate::{Error, Result, aie2};

/// The columns of the widest NPU.
const MOST_COLUMNS: u8 = Generation::Npu2.columns();

/// An xclbin, a bare PDI or a bare CDO.
#[derive(Clone)]
pub struct Image {
    bytes: Vec<u8>,
    uuid: Option<[u8; 16]>,
    kernels: Vec<KernelSignature>,
    columns: u8,
    /// What each PDI does, with the ids of the kernels that run on it. Never empty.
    configurations: Vec<(Vec<Operation>, Vec<u64>)>,
}

impl Image {
    /// Reads a file; its content tells which of the three it is.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        super::parse_file(path.as_ref(), Self::parse)
    }

    /// Whether a file that starts with these bytes is meant to be an image.
    pub fn recognises(bytes: &[u8]) -> bool {
        bytes.starts_with(xclbin::MAGIC) || pdi::is_pdi(bytes) || cdo::is_cdo(bytes)
    }

    /// Parses the content of a file.
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let malformed = |reason: String| Error::Malformed { format: "xclbin", reason };
        if !Self::recognises(&bytes) {
            return Err(malformed("it starts neither as an xclbin nor as a PDI or CDO".into()));
        }
        let (uuid, kernels, width, configurations) = if bytes.starts_with(xclbin::MAGIC) {
            let file = xclbin::parse(&bytes)?;
            let pdis = file.pdis.into_iter().map(|(data, ids)| Ok((pdi::parse(data)?, ids)));
            (Some(file.uuid), file.kernels, file.columns, pdis.collect::<Result<Vec<_>>>()?)
        } else {
            let parse = if pdi::is_pdi(&bytes) { pdi::parse } else { cdo::parse };
            (None, Vec::new(), 4, vec![(parse(&bytes)?, Vec::new())])
        };
        if configurations.is_empty() || !(1..=MOST_COLUMNS.into()).contains(&width) {
            let count = configurations.len();
            return Err(malformed(format!("its partition has {width} columns and {count} PDIs")));
        }
        let mut columns = width as u8;
        let operations = configurations.iter().flat_map(|(operations, _)| operations);
        for (address, ..) in operations.flat_map(Operation::writes) {
            let (tile, _) = Tile::locate(address);
            if tile.column >= MOST_COLUMNS || tile.row >= ROWS || address % 4 != 0 {
                return Err(malformed(format!("it writes to {address:#x}, which no NPU has")));
            }
            columns = columns.max(tile.column + 1);
        }
        Ok(Self { bytes, uuid, kernels, columns, configurations })
    }

    /// An xclbin whose PDI does the writes among `operations`.
    pub fn from_operations(
        generation: Generation,
        operations: &[Operation],
        columns: u8,
    ) -> Result<Self> {
        let most = generation.usable_columns();
        if !(1..=most).contains(&columns) {
            return Err(Error::Invalid(format!(
                "{generation} has 1 to {most} columns, not {columns}"
            )));
        }
        Self::parse(xclbin::encode(generation, &pdi::encode(operations), columns))
    }

    /// The generation that its width or its cores' code is for. The file does not state one, and
    /// a narrow design without code suits both.
    pub fn generation(&self) -> Option<Generation> {
        let mut programs = self.configurations.iter().flat_map(|it| Self::programs_in(&it.0));
        let of_code = programs.find_map(|(_, program)| aie2::generation_of(&program));
        of_code.or((self.columns > Generation::Npu1.columns()).then_some(Generation::Npu2))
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

    /// The first NPU kernel whose name starts with `prefix`. A bare PDI or CDO has none, and
    /// takes any name.
    pub fn kernel(&self, prefix: &str) -> Result<Option<&KernelSignature>> {
        if self.uuid.is_none() {
            return Ok(None);
        }
        let named = self.kernels.iter().filter(|kernel| kernel.name.starts_with(prefix));
        named.min_by_key(|kernel| kernel.id.is_none()).map(Some).ok_or_else(|| {
            let known: Vec<_> = self.kernels.iter().map(|kernel| &kernel.name).collect();
            Error::Invalid(format!(
                "no kernel's name starts with {prefix:?}; the xclbin has {known:?}"
            ))
        })
    }

    /// The writes that set the array up for the kernel that [`Image::kernel`] chooses.
    pub fn configuration(&self, prefix: &str) -> Result<&[Operation]> {
        let id = self.kernel(prefix)?.and_then(|kernel| kernel.id);
        let own =
            self.configurations.iter().find(|(_, ids)| id.is_some_and(|id| ids.contains(&id)));
        Ok(&own.unwrap_or(&self.configurations[0]).0)
    }

    /// The program of each core that the first PDI loads one into.
    pub fn core_programs(&self) -> Vec<(Tile, Vec<u8>)> {
        Self::programs_in(&self.configurations[0].0)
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
