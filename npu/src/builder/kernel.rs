//! Core programs: assembly that is told what was allocated for it, or an ELF that says where it
//! expects everything.

use std::path::Path;

use elf::ElfBytes;
use elf::abi::{PF_X, PT_LOAD};
use elf::endian::LittleEndian;

use super::FifoId;
use crate::aie2::{DATA_MEMORY_BYTES, PROGRAM_MEMORY_BYTES};
use crate::format::{LARGEST_FILE, parse_file};
use crate::{Error, Result};

/// Where a core sees the first of its four memories; its own is the last.
pub const FIRST_MEMORY: u32 = 0x4_0000;
pub const OWN_MEMORY: u32 = 0x7_0000;
const AIE_MACHINE: u16 = 264;

/// What a core runs: a whole program, with its own loop, acquires and releases.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(super) code: Code,
    pub(super) ports: Vec<(String, FifoId)>,
    pub(super) constants: Vec<(String, i64)>,
    /// The name, size and first bytes of each region of its own memory.
    pub(super) regions: Vec<(String, usize, Vec<u8>)>,
    pub(super) parameters: Vec<(String, u32)>,
    /// What the tile's memory starts with, in place of the stack.
    pub(super) memory: Option<Vec<u8>>,
    /// What each run writes over the first words of that.
    pub(super) arguments: Vec<u32>,
}

#[derive(Clone, Debug)]
pub enum Code {
    Assembly(String),
    Compiled(Compiled),
}

#[derive(Clone, Debug, Default)]
pub struct Compiled {
    pub program: Vec<u8>,
    /// What goes at which offset of the tile's memory.
    pub data: Vec<(u32, Vec<u8>)>,
    pub symbols: Vec<(String, u32)>,
}

impl Compiled {
    /// Where a symbol lies in the tile's own memory, if `bytes` fit there.
    pub fn offset_of(&self, name: &str, bytes: usize) -> Option<u32> {
        let address = self.symbols.iter().find(|symbol| symbol.0 == name)?.1;
        let fits = |&offset: &u32| u64::from(offset) + bytes as u64 <= DATA_MEMORY_BYTES as u64;
        address.checked_sub(OWN_MEMORY).filter(fits)
    }
}

impl Kernel {
    fn new(code: Code) -> Self {
        Self {
            code,
            ports: Vec::new(),
            constants: Vec::new(),
            regions: Vec::new(),
            parameters: Vec::new(),
            memory: None,
            arguments: Vec::new(),
        }
    }

    /// A kernel in assembly. The symbol `STACK` is the start of 1 KiB that is kept free.
    pub fn assembly(source: impl Into<String>) -> Self {
        Self::new(Code::Assembly(source.into()))
    }

    /// A kernel in a file of assembly.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let text = xpu_files::read_text(&path, LARGEST_FILE);
        text.map(Self::assembly).map_err(|source| Error::Io { path: path.as_ref().into(), source })
    }

    /// A linked core program, such as mlir-aie's `core_0_2.elf`.
    pub fn elf(path: impl AsRef<Path>) -> Result<Self> {
        parse_file(path.as_ref(), |bytes| Self::from_elf(&bytes))
    }

    /// The same, from the content of the file.
    pub fn from_elf(bytes: &[u8]) -> Result<Self> {
        let compiled = load(bytes).map_err(|reason| Error::Malformed {
            format: "AIE core ELF",
            reason: reason.to_string(),
        })?;
        Ok(Self::new(Code::Compiled(compiled)))
    }

    /// The code of a kernel that came from an ELF.
    pub fn compiled_program(&self) -> Option<&[u8]> {
        match &self.code {
            Code::Compiled(compiled) => Some(&compiled.program),
            Code::Assembly(_) => None,
        }
    }

    /// Names the end of a FIFO that lies in this kernel's tile.
    ///
    /// Assembly gets the symbols `NAME.buffer0`, `NAME.buffer1` and so on, `NAME.acquire`,
    /// `NAME.release`, `NAME.bytes` and `NAME.depth`. An ELF must have the symbols `NAME_buff_0`
    /// and so on, and use its tile's locks in pairs (empty, full) in the order of its ports, as
    /// mlir-aie does.
    pub fn port(mut self, name: impl Into<String>, fifo: FifoId) -> Self {
        self.ports.push((name.into(), fifo));
        self
    }

    /// Defines a symbol for the assembly.
    pub fn constant(mut self, name: impl Into<String>, value: impl TryInto<i64>) -> Self {
        // The assembler refuses this in any operand, as it would the true value.
        self.constants.push((name.into(), value.try_into().unwrap_or(i64::MAX)));
        self
    }

    /// A word of the tile's memory that the instruction stream writes as each run starts, so that
    /// one xclbin serves every value. The symbol is its address; an ELF must have one of that name.
    ///
    /// A kernel reads it after it has acquired the run's first input.
    pub fn parameter(mut self, name: impl Into<String>, value: u32) -> Self {
        self.parameters.push((name.into(), value));
        self
    }

    /// Puts bytes in the tile's memory, and defines a symbol for their address.
    pub fn table(mut self, name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        self.regions.push((name.into(), bytes.len(), bytes));
        self
    }

    /// For a program that has laid out the start of its own memory, parameters first.
    pub(crate) fn laid_out(self, memory: Vec<u8>, arguments: Vec<u32>) -> Self {
        Self { memory: Some(memory), arguments, ..self }
    }

    /// Sets memory aside, and defines a symbol for its address. Its content starts undefined.
    pub fn scratch(mut self, name: impl Into<String>, bytes: usize) -> Self {
        self.regions.push((name.into(), bytes, Vec::new()));
        self
    }
}

fn load(bytes: &[u8]) -> Result<Compiled, Box<dyn std::error::Error>> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(bytes)?;
    if file.ehdr.e_machine != AIE_MACHINE {
        return Err(format!("it is for machine {}", file.ehdr.e_machine).into());
    }
    let mut compiled = Compiled::default();
    let mut memory: Vec<Option<u8>> = vec![None; DATA_MEMORY_BYTES];
    for segment in file.segments().into_iter().flatten().filter(|it| it.p_type == PT_LOAD) {
        let (content, start) = (file.segment_data(&segment)?, segment.p_vaddr);
        let size = segment.p_memsz.max(content.len() as u64);
        let fits = |base: u32, limit: usize| {
            let offset = start.checked_sub(base.into())?;
            (offset.checked_add(size)? <= limit as u64).then_some(offset as usize)
        };
        if let Some(offset) = fits(0, PROGRAM_MEMORY_BYTES).filter(|_| segment.p_flags & PF_X != 0)
        {
            compiled.program.resize(compiled.program.len().max(offset + content.len()), 0);
            compiled.program[offset..][..content.len()].copy_from_slice(content);
        } else if let Some(offset) = fits(OWN_MEMORY, DATA_MEMORY_BYTES) {
            for (index, byte) in memory[offset..][..size as usize].iter_mut().enumerate() {
                *byte = Some(content.get(index).copied().unwrap_or(0));
            }
        } else if !content.is_empty() {
            return Err(format!(
                "its {size} bytes at {start:#x} lie outside the core's own memories"
            )
            .into());
        }
    }
    if compiled.program.is_empty() {
        return Err("it has no code; an object file must be linked first".into());
    }
    let mut offset = 0;
    for words in memory.as_chunks::<4>().0.chunk_by(|a, b| (*a == [None; 4]) == (*b == [None; 4])) {
        if words[0] != [None; 4] {
            compiled
                .data
                .push((offset, words.as_flattened().iter().map(|it| it.unwrap_or(0)).collect()));
        }
        offset += 4 * words.len() as u32;
    }
    if let Some((symbols, names)) = file.symbol_table()? {
        for symbol in symbols.iter().filter(|symbol| symbol.st_value >= FIRST_MEMORY.into()) {
            let name = names.get(symbol.st_name as usize)?.chars().take(256).collect();
            compiled.symbols.push((name, symbol.st_value as u32));
        }
    }
    Ok(compiled)
}
