//! XRT's container: kernel signatures, and the partition that holds the PDIs.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;

use super::bytes::{Bytes, from_words, put};
use crate::{Generation, Result};

pub const MAGIC: &[u8] = b"xclbin2\0";
const LENGTH: usize = 0x130;
const VERSION: usize = 0x148;
const UUID: usize = 0x1A0;
const SECTION_COUNT: usize = 0x1C0;
const SECTIONS: usize = 0x1C8;
const SECTION_HEADER_BYTES: usize = 40;
const PDI_ENTRY_BYTES: u64 = 96;

const MOST_XML_NODES: u32 = 2048;

const METADATA: u32 = 2;
const MEMORY_TOPOLOGY: u32 = 6;
const CONNECTIVITY: u32 = 7;
const IP_LAYOUT: u32 = 8;
const GROUP_TOPOLOGY: u32 = 26;
const GROUP_CONNECTIVITY: u32 = 27;
const AIE_PARTITION: u32 = 32;

/// What ties the kernel that we write to its PDI.
const KERNEL_ID: u32 = 0x901;

/// A kernel that an xclbin declares.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct KernelSignature {
    /// Its name.
    pub name: String,
    /// Its arguments, in order.
    pub arguments: Vec<Argument>,
    /// The number by which a PDI names it; only a kernel that runs on the NPU has one.
    pub id: Option<u64>,
    /// The number of the firmware's function that runs it.
    pub function: u8,
}

impl KernelSignature {
    /// mlir-aie's kernel, `MLIR_AIE(opcode, instr, ninstr, bo0, ...)`.
    pub(super) fn standard(buffers: usize) -> Self {
        let fixed = [("opcode", "uint64_t", 8), ("instr", "char *", 8), ("ninstr", "uint32_t", 4)];
        let fixed = fixed.map(|(name, c_type, bytes)| (name.to_owned(), c_type, bytes));
        let buffers = (0..buffers).map(|index| (format!("bo{index}"), "void*", 8));
        Self::packed("MLIR_AIE".into(), fixed.into_iter().chain(buffers))
    }

    /// A full ELF's kernel, which takes nothing but buffers.
    pub(super) fn of_buffers(name: String, buffers: usize) -> Self {
        Self::packed(name, (0..buffers).map(|index| (format!("argv{index}"), "void*", 8)))
    }

    fn packed<'a>(name: String, list: impl Iterator<Item = (String, &'a str, usize)>) -> Self {
        let arguments = list.scan(0, |end, (name, c_type, bytes)| {
            let offset = std::mem::replace(end, *end + bytes);
            let is_buffer = c_type.ends_with('*');
            Some(Argument { name, c_type: c_type.into(), is_buffer, offset, bytes })
        });
        Self { name, arguments: arguments.collect(), id: Some(KERNEL_ID.into()), function: 0 }
    }

    /// The position of the argument that holds the instruction stream, which its length follows.
    pub fn instruction_argument(&self) -> Option<usize> {
        self.arguments.windows(2).position(|pair| pair[0].is_buffer && !pair[1].is_buffer)
    }

    /// How many host buffers it takes. AMD's `DPU` kernels declare theirs as 64-bit integers.
    pub fn host_buffers(&self) -> usize {
        self.arguments.len() - self.instruction_argument().map_or(0, |at| at + 2)
    }
}

/// An argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Argument {
    /// Its name.
    pub name: String,
    /// Its C type.
    #[serde(rename = "type")]
    pub c_type: String,
    /// Whether it is a buffer, not a scalar.
    pub is_buffer: bool,
    /// Where it lies among the arguments of a command, in bytes.
    pub offset: usize,
    /// Its size there.
    pub bytes: usize,
}

/// The parts of an xclbin that matter to an NPU.
pub struct Xclbin<'a> {
    pub uuid: [u8; 16],
    pub kernels: Vec<KernelSignature>,
    pub columns: u16,
    pub operations_per_cycle: u32,
    /// Each PDI, with the ids of the kernels that run on it.
    pub pdis: Vec<(&'a [u8], Vec<u64>)>,
}

pub fn parse(data: &[u8]) -> Result<Xclbin<'_>> {
    let file = Bytes { format: "xclbin", data };
    let file = file.part("the file", 0, file.u64(LENGTH as u64)?)?;
    let table_bytes = u64::from(file.u32(SECTION_COUNT as u64)?) * SECTION_HEADER_BYTES as u64;
    let table = file.part("the section table", SECTIONS as u64, table_bytes)?;
    let section = |kind: u32, name: &str| {
        let headers = table.data.chunks(SECTION_HEADER_BYTES).map(|data| Bytes { data, ..file });
        let mut headers = headers.filter(|header| header.u32(0).ok() == Some(kind));
        let header = headers.next().ok_or_else(|| {
            file.malformed(format!("it has no {name} section, so it is not built for an NPU"))
        })?;
        file.part(name, header.u64(24)?, header.u64(32)?)
    };
    let partition = section(AIE_PARTITION, "AIE_PARTITION")?;
    let mut pdis = Vec::new();
    let mut total_bytes = 0;
    for entry in array(partition, partition, 120, PDI_ENTRY_BYTES)? {
        let image = partition.part("a PDI", entry.u32(20)?.into(), entry.u32(16)?.into())?;
        total_bytes += image.data.len();
        if total_bytes > partition.data.len() {
            return Err(file.malformed("its PDIs overlap"));
        }
        let mut ids = Vec::new();
        for group in array(partition, entry, 24, PDI_ENTRY_BYTES)?.take(16) {
            for id in array(partition, group, 16, 8)?.take(16) {
                ids.push(id.u64(0)?);
            }
        }
        pdis.push((image.data, ids));
    }
    Ok(Xclbin {
        uuid: std::array::from_fn(|index| data[UUID + index]),
        kernels: kernels(section(METADATA, "EMBEDDED_METADATA")?)?,
        columns: partition.u32(32)? as u16,
        operations_per_cycle: partition.u32(8)?,
        pdis,
    })
}

/// The entries of an array in `section`, whose count and offset are at `at` in `owner`.
fn array<'a>(
    section: Bytes<'a>,
    owner: Bytes<'a>,
    at: u64,
    entry_bytes: u64,
) -> Result<impl Iterator<Item = Bytes<'a>>> {
    let (count, offset) = (u64::from(owner.u32(at)?), u64::from(owner.u32(at + 4)?));
    let entries = section.part("a table of the partition", offset, count * entry_bytes)?;
    Ok(entries.data.chunks(entry_bytes as usize).map(move |data| Bytes { data, ..section }))
}

fn kernels(metadata: Bytes<'_>) -> Result<Vec<KernelSignature>> {
    let text = String::from_utf8_lossy(metadata.data);
    // The parser recurses, so this also keeps deep nesting from overflowing the stack.
    let options = roxmltree::ParsingOptions { nodes_limit: MOST_XML_NODES, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(text.trim_end_matches('\0'), options)
        .map_err(|error| metadata.malformed(format!("its kernel metadata is not XML: {error}")))?;
    let attribute = |node: roxmltree::Node, name| node.attribute(name).unwrap_or("").to_owned();
    let number = |node: roxmltree::Node, name| {
        let text = node.attribute(name)?;
        text.strip_prefix("0x").map_or(text.parse(), |hex| u16::from_str_radix(hex, 16)).ok()
    };
    let kernels = document.descendants().filter(|node| node.has_tag_name("kernel"));
    let kernels = kernels.map(|kernel| KernelSignature {
        name: attribute(kernel, "name"),
        arguments: (kernel.children().filter(|node| node.has_tag_name("arg")))
            .map(|argument| Argument {
                name: attribute(argument, "name"),
                c_type: attribute(argument, "type"),
                is_buffer: argument.attribute("addressQualifier") == Some("1"),
                offset: number(argument, "offset").unwrap_or(0).into(),
                bytes: number(argument, "size").unwrap_or(0).into(),
            })
            .collect(),
        id: (kernel.children().find_map(|node| node.attribute("dpu_kernel_id")))
            .and_then(|id| u64::from_str_radix(id.trim_start_matches("0x"), 16).ok()),
        function: kernel.children().find_map(|node| number(node, "functional")).unwrap_or(0) as u8,
    });
    Ok(kernels.collect())
}

/// An xclbin with mlir-aie's kernel, which takes at least five buffers.
pub fn encode(generation: Generation, pdi: &[u8], columns: u8, buffers: usize) -> Vec<u8> {
    let kernel = KernelSignature::standard(buffers.max(5));
    // Argument, kernel and memory bank: the instructions are in SRAM, the data in host memory.
    let data = (3..kernel.arguments.len() as u32).map(|argument| [argument, 0, 0]);
    let connections: Vec<_> = [[1, 0, 1]].into_iter().chain(data).collect();
    let connectivity = |copies: usize| {
        let count = [(copies * connections.len()) as u32];
        from_words(&[&count[..], &connections.as_flattened().repeat(copies)].concat())
    };
    let sections = [
        (MEMORY_TOPOLOGY, "mem_topology", memory_topology()),
        (AIE_PARTITION, "aie_partition", partition(generation, pdi, columns)),
        (METADATA, "", metadata(&kernel).into_bytes()),
        (IP_LAYOUT, "", ip_layout()),
        (CONNECTIVITY, "", connectivity(1)),
        (GROUP_CONNECTIVITY, "", connectivity(2)),
        (GROUP_TOPOLOGY, "", memory_topology()),
    ];
    let mut file = MAGIC.to_vec();
    // No signature and no key.
    file.resize(LENGTH - 8, 0xFF);
    put(&mut file, VERSION, &[0, 0, 2, 18]);
    put(&mut file, UUID, &uuid("xclbin", pdi));
    put(&mut file, SECTION_COUNT, &from_words(&[sections.len() as u32]));
    file.resize(SECTIONS + sections.len() * SECTION_HEADER_BYTES, 0);
    for (index, (kind, name, data)) in sections.iter().enumerate() {
        let (header, offset) =
            (SECTIONS + index * SECTION_HEADER_BYTES, file.len().next_multiple_of(8));
        put(&mut file, header, &kind.to_le_bytes());
        put(&mut file, header + 4, name.as_bytes());
        put(&mut file, header + 24, &from_words(&[offset as u32, 0, data.len() as u32, 0]));
        put(&mut file, offset, data);
    }
    let length = file.len() as u64;
    put(&mut file, LENGTH, &length.to_le_bytes());
    file
}

/// XRT and the firmware cache by UUID, so it must change whenever the content does.
fn uuid(of: &str, pdi: &[u8]) -> [u8; 16] {
    let half = |salt: u8| {
        let mut hasher = DefaultHasher::new();
        (of, salt, pdi).hash(&mut hasher);
        u128::from(hasher.finish())
    };
    (half(0) << 64 | half(1)).to_le_bytes()
}

fn memory_topology() -> Vec<u8> {
    let mut section = from_words(&[2, 0]);
    for (tag, kibibytes) in [(b"HOST", 0x1_0000), (b"SRAM", 0xC000)] {
        let used_dram = 0x102;
        let tag = u32::from_le_bytes(*tag);
        section.extend(from_words(&[used_dram, 0, kibibytes, 0, 0x400_0000, 0, tag, 0, 0, 0]));
    }
    section
}

fn ip_layout() -> Vec<u8> {
    let (processor_kernel, dpu) = (7, 1);
    let mut section = from_words(&[1, 0, processor_kernel, KERNEL_ID << 16 | dpu, !0, !0]);
    section.extend(b"MLIR_AIE:MLIRAIE");
    section.resize(88, 0);
    section
}

fn partition(generation: Generation, pdi: &[u8], columns: u8) -> Vec<u8> {
    const NAME: u32 = 0xB8;
    let mut section = vec![0; 0xC8];
    let mut append = |data: &[u8], bytes: usize| {
        let offset = section.len();
        section.extend(data);
        section.resize(offset + bytes.next_multiple_of(8), 0);
        offset as u32
    };
    let starts = match generation {
        // The first of the array's five columns has no shim DMA.
        Generation::Npu1 => 1..=5 - u16::from(columns),
        Generation::Npu2 => 0..=0,
    };
    let starts: Vec<u8> = starts.flat_map(u16::to_le_bytes).collect();
    let starts_at = append(&starts, starts.len());
    let pdi_at = append(pdi, pdi.len());
    let group_name = append(b"DPU", 4);
    let kernel_ids = append(&KERNEL_ID.to_le_bytes(), 8);
    let earlier_groups = append(&[0xC1], 8);
    let (primary, pdi_id) = (1, 1);
    let group = from_words(&[group_name, primary, pdi_id, 0, 1, kernel_ids, 1, earlier_groups]);
    let group_at = append(&group, PDI_ENTRY_BYTES as usize);
    let entry = [&uuid("pdi", pdi)[..], &from_words(&[pdi.len() as u32, pdi_at, 1, group_at])];
    let entry_at = append(&entry.concat(), PDI_ENTRY_BYTES as usize);
    // Operations per cycle and two fingerprints, as mlir-aie fills them in.
    put(&mut section, 4, &from_words(&[NAME, 2048, 0, 23423, 0, 12345]));
    put(&mut section, 32, &from_words(&[columns.into(), 0, starts.len() as u32 / 2, starts_at]));
    put(&mut section, 120, &from_words(&[1, entry_at, NAME + 8]));
    section
}

fn metadata(kernel: &KernelSignature) -> String {
    let mut arguments = String::new();
    for (id, argument) in kernel.arguments.iter().enumerate() {
        let Argument { name, c_type, is_buffer, offset, bytes } = argument;
        let qualifier = u8::from(*is_buffer);
        arguments += &format!(
            "<arg name=\"{name}\" addressQualifier=\"{qualifier}\" id=\"{id}\" size=\"{bytes:#x}\" \
             offset=\"{offset:#x}\" hostOffset=\"0x0\" hostSize=\"{bytes:#x}\" type=\"{c_type}\"/>\n"
        );
    }
    format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<project><platform><device><core>\n\
         <kernel name=\"MLIR_AIE\" language=\"c\" type=\"dpu\">\n\
         <extended-data subtype=\"1\" functional=\"0\" dpu_kernel_id=\"{KERNEL_ID:#x}\"/>\n\
         {arguments}<instance name=\"MLIRAIE\"/>\n\
         </kernel>\n</core></device></platform></project>\n"
    )
}
