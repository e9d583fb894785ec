//! Control code in an ELF: an instruction stream whose addresses the host fills in.
//!
//! An instruction ELF has one stream and goes with an xclbin. A full ELF names its kernels, and
//! carries the PDIs that their streams load.

use std::error::Error as AnyError;

use elf::ElfBytes;
use elf::abi::SHT_GROUP;
use elf::endian::LittleEndian;
use elf::section::SectionHeader;

use super::bytes::Bytes;
use super::{HOST_APERTURE, KernelSignature};
use crate::hardware::MOST_HOST_BUFFERS;
use crate::{Error, Result};

const FORMAT: &str = "control code ELF";
/// The `EI_OSABI` of control code for npu1 and npu2.
const TRANSACTIONS: u8 = 69;
/// In an instruction ELF, the opcode, the stream and its length come before the buffers.
const FIRST_BUFFER: usize = 3;

const IN_CONTROL_PACKET: u32 = 4;
const IN_DESCRIPTOR: u32 = 5;
const PLAIN_ADDRESS: u32 = 8;

type Parsed<T> = std::result::Result<T, Box<dyn AnyError>>;

/// Whose address a relocation takes.
#[derive(Clone, Copy, Debug)]
enum Symbol {
    Buffer(usize),
    ControlPackets,
    Pdi(usize),
}

#[derive(Clone, Copy, Debug)]
struct Relocation {
    symbol: Symbol,
    is_in_packets: bool,
    /// The first of the address's two words.
    word: usize,
    /// What is added to the address that those words hold. Without it they are replaced.
    addend: Option<u64>,
}

/// One kernel of an ELF, before its addresses are known.
#[derive(Clone, Debug)]
pub struct ControlCode {
    stream: Vec<u32>,
    packets: Vec<u32>,
    pdis: Vec<Vec<u8>>,
    relocations: Vec<Relocation>,
}

/// Where a run's memory lies, as the host addresses it.
#[derive(Clone, Copy, Debug)]
pub struct Addresses<'a> {
    /// The kernel's buffers.
    pub buffers: &'a [u64],
    /// The control packets.
    pub packets: u64,
    /// Each of [`ControlCode::pdis`].
    pub pdis: &'a [u64],
}

/// What a full ELF has beside its control code.
pub struct Contents {
    pub columns: u32,
    pub kernels: Vec<KernelSignature>,
    pub pdis: Vec<Vec<u8>>,
}

/// Whether a file that starts with these bytes is control code, and not a core's program.
pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF") && bytes.get(7).is_some_and(|&abi| abi != 0)
}

/// The contents of a full ELF, or `None` for an instruction ELF.
pub fn contents(bytes: &[u8]) -> Result<Option<Contents>> {
    File::parse(bytes).and_then(|file| file.contents()).map_err(malformed)
}

fn malformed(reason: Box<dyn AnyError>) -> Error {
    Error::Malformed { format: FORMAT, reason: reason.to_string() }
}

impl ControlCode {
    /// The first kernel whose name starts with `prefix`. An instruction ELF takes any name.
    pub(super) fn parse(bytes: &[u8], prefix: &str) -> Result<Self> {
        File::parse(bytes).and_then(|file| file.control_code(prefix)).map_err(malformed)
    }

    /// The size of the stream.
    pub fn stream_bytes(&self) -> usize {
        4 * self.stream.len()
    }

    /// The size of the control packets that the stream sends from a buffer of their own.
    pub fn packet_bytes(&self) -> usize {
        4 * self.packets.len()
    }

    /// The PDIs that the stream loads.
    pub fn pdis(&self) -> &[Vec<u8>] {
        &self.pdis
    }

    /// The stream and the control packets, with the addresses in place.
    pub fn link(&self, addresses: Addresses<'_>) -> Result<[Vec<u32>; 2]> {
        let mut sections = [self.stream.clone(), self.packets.clone()];
        for &Relocation { symbol, is_in_packets, word, addend } in &self.relocations {
            let address = match symbol {
                Symbol::Buffer(index) => addresses.buffers.get(index).copied(),
                Symbol::ControlPackets => Some(addresses.packets),
                Symbol::Pdi(index) => addresses.pdis.get(index).copied(),
            };
            let address = address.ok_or_else(|| {
                let given = addresses.buffers.len();
                Error::Invalid(format!("the ELF's stream needs more buffers than {given}"))
            })?;
            let words = &mut sections[usize::from(is_in_packets)][word..][..2];
            let Some(addend) = addend else {
                words.copy_from_slice(&[address as u32, (address >> 32) as u32]);
                continue;
            };
            let present = u64::from(words[1] & 0xFFFF) << 32 | u64::from(words[0]);
            let sum = address.wrapping_add(present + addend + HOST_APERTURE);
            words[0] = sum as u32 & !3;
            words[1] = words[1] & !0xFFFF | (sum >> 32) as u32 & 0xFFFF;
        }
        Ok(sections)
    }
}

struct File<'a> {
    elf: ElfBytes<'a, LittleEndian>,
    sections: Vec<(&'a str, SectionHeader)>,
}

impl<'a> File<'a> {
    fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let elf = ElfBytes::<LittleEndian>::minimal_parse(bytes)?;
        if elf.ehdr.osabi != TRANSACTIONS {
            let abi = elf.ehdr.osabi;
            return Err(format!("its ABI is {abi}, and npu1 and npu2 have {TRANSACTIONS}").into());
        }
        let (Some(headers), Some(names)) = elf.section_headers_with_strtab()? else {
            return Err("it has no sections".into());
        };
        let sections = headers.iter().map(|it| Ok((names.get(it.sh_name as usize)?, it)));
        let sections = sections.collect::<Parsed<Vec<_>>>()?;
        let stored = sections.iter().map(|(_, header)| u128::from(header.sh_size));
        if stored.sum::<u128>() > bytes.len() as u128 {
            return Err("it is cut short, or its sections overlap".into());
        }
        Ok(Self { elf, sections })
    }

    fn find(&self, name: &str) -> Option<&SectionHeader> {
        self.sections.iter().find(|(known, _)| *known == name).map(|(_, header)| header)
    }

    fn bytes(&self, header: &SectionHeader) -> Parsed<Bytes<'a>> {
        Ok(Bytes { format: FORMAT, data: self.elf.section_data(header)?.0 })
    }

    fn contents(&self) -> Parsed<Option<Contents>> {
        let Some(note) = self.find(".note.xrt.configuration") else { return Ok(None) };
        let note = self.bytes(note)?;
        let after_its_name = 12 + u64::from(note.u32(0)?).next_multiple_of(4);
        let pdis = self.sections.iter().filter(|(name, _)| name.starts_with(".pdi"));
        let pdis = pdis.map(|(_, header)| Ok(self.bytes(header)?.data.to_vec()));
        Ok(Some(Contents {
            columns: note.u32(after_its_name)?,
            kernels: self.kernels()?.into_iter().map(|(kernel, _)| kernel).collect(),
            pdis: pdis.collect::<Parsed<_>>()?,
        }))
    }

    /// Each instance of a kernel, called `kernel:instance`, with the numbers of its sections.
    fn kernels(&self) -> Parsed<Vec<(KernelSignature, Vec<u32>)>> {
        let Some((symbols, names)) = self.elf.symbol_table()? else { return Ok(Vec::new()) };
        let groups = self.sections.iter().filter(|(_, header)| header.sh_type == SHT_GROUP);
        let kernels = groups.map(|(_, group)| {
            let instance = symbols.get(group.sh_info as usize)?;
            let mangled = names.get(symbols.get(instance.st_shndx.into())?.st_name as usize)?;
            let (kernel, buffers) =
                demangle(mangled).ok_or("a kernel's name is not that of a C++ function")?;
            let name = format!("{kernel}:{}", names.get(instance.st_name as usize)?);
            let members = self.bytes(group)?.words().into_iter().skip(1).collect();
            Ok((KernelSignature::of_buffers(name, buffers), members))
        });
        kernels.collect()
    }

    fn control_code(&self, prefix: &str) -> Parsed<ControlCode> {
        let kernels = self.kernels()?;
        let exact = kernels.iter().find(|(kernel, _)| kernel.name == prefix);
        let chosen = exact.or(kernels.iter().find(|(kernel, _)| kernel.name.starts_with(prefix)));
        if chosen.is_none() && !kernels.is_empty() {
            let known: Vec<_> = kernels.iter().map(|(kernel, _)| &kernel.name).collect();
            return Err(format!("no kernel's name starts with {prefix:?}; it has {known:?}").into());
        }
        let own = |start: &str| {
            (0..self.sections.len()).find(|&index| {
                self.sections[index].0.starts_with(start)
                    && chosen.is_none_or(|(_, members)| members.contains(&(index as u32)))
            })
        };
        let stream = own(".ctrltext").ok_or("it has no .ctrltext section")?;
        let packets = own(".ctrldata");
        let words = |index: usize| Parsed::Ok(self.bytes(&self.sections[index].1)?.words());
        let mut code = ControlCode {
            stream: words(stream)?,
            packets: packets.map_or(Ok(Vec::new()), words)?,
            pdis: Vec::new(),
            relocations: Vec::new(),
        };
        self.read_relocations(&mut code, [Some(stream), packets])?;
        Ok(code)
    }

    fn read_relocations(&self, code: &mut ControlCode, own: [Option<usize>; 2]) -> Parsed<()> {
        let (Some(table), Some((symbols, names))) =
            (self.find(".rela.dyn"), self.elf.dynamic_symbol_table()?)
        else {
            return Ok(());
        };
        let is_full = self.find(".note.xrt.configuration").is_some();
        let first_buffer = if is_full { 0 } else { FIRST_BUFFER };
        let mut pdi_names = Vec::new();
        for entry in self.elf.section_data_as_relas(table)? {
            let symbol = symbols.get(entry.r_sym as usize)?;
            let Some(section) = own.iter().position(|&it| it == Some(symbol.st_shndx.into()))
            else {
                continue;
            };
            let name = names.get(symbol.st_name as usize)?;
            let buffer = name.trim_start_matches("argv").parse::<usize>().ok();
            let buffer = buffer.and_then(|number| number.checked_sub(first_buffer));
            let symbol = match (buffer, self.find(name)) {
                (Some(index @ ..MOST_HOST_BUFFERS), _) => Symbol::Buffer(index),
                _ if name == "control-packet" => Symbol::ControlPackets,
                (_, Some(pdi)) if name.starts_with(".pdi") => {
                    if !pdi_names.contains(&name) {
                        pdi_names.push(name);
                        code.pdis.push(self.bytes(pdi)?.data.to_vec());
                    }
                    Symbol::Pdi(pdi_names.iter().take_while(|known| **known != name).count())
                }
                _ => return Err(format!("it needs {name:?}, which only XRT can provide").into()),
            };
            let addend = entry.r_addend as u32;
            let (kind, addend) = match self.elf.ehdr.abiversion {
                1 => (addend & 15, addend >> 4),
                _ => (entry.r_type, addend),
            };
            let (words_before, addend) = match kind {
                IN_DESCRIPTOR => (1, Some(addend.into())),
                IN_CONTROL_PACKET => (2, Some(addend.into())),
                PLAIN_ADDRESS => (0, None),
                _ => return Err(format!("xpu knows no relocation of type {kind}").into()),
            };
            let word = (entry.r_offset / 4) as usize + words_before;
            if entry.r_offset % 4 != 0 || word + 2 > [&code.stream, &code.packets][section].len() {
                return Err(format!("a relocation at {} has no place", entry.r_offset).into());
            }
            code.relocations.push(Relocation { symbol, is_in_packets: section == 1, word, addend });
        }
        Ok(())
    }
}

/// The name and the number of pointers in a symbol such as `_Z4mainPcPc`.
fn demangle(symbol: &str) -> Option<(&str, usize)> {
    let text = symbol.strip_prefix("_Z")?;
    let (length, rest) = text.split_at(text.find(|it: char| !it.is_ascii_digit())?);
    let (name, types) = rest.split_at_checked(length.parse().ok()?)?;
    Some((name, types.chars().filter(|&letter| letter != 'P').count().min(MOST_HOST_BUFFERS)))
}
