//! Hardware contexts, and the commands that start their kernels.

use std::sync::Arc;

use parking_lot::Mutex;
use xpu_core::backend::{KernelBackend, ProgramBackend};
use xpu_core::{Error, Result};
use xpu_npu::format::{Addresses, ControlCode, Image, Instructions, KernelSignature};
use xpu_npu::launch::{self, Call, RUN_TRANSACTIONS, Slot};

use super::node::{self, Buffer, Node};
use super::own;
use crate::abi::{
    self, CONFIGURE_UNITS, ConfigureContext, CreateContext, DestroyContext, DestroyTimeline,
    Execute, Geometry, PAGE, Quality, Query, Request, Unit, WaitForTimeline, kind, packet, query,
};

/// A partition of the array, which the driver shares out in time.
struct Context {
    node: Arc<Node>,
    handle: u32,
    timeline: u32,
    pdis: Vec<Buffer>,
}

impl Context {
    fn new(node: &Arc<Node>, image: &Image) -> Result<Self> {
        let geometry: Geometry = node::query(&node.file, query::GEOMETRY)
            .map_err(|error| node.failed(Query::NAME, &error))?;
        let quality = Quality::default();
        let request = CreateContext {
            quality: &raw const quality as u64,
            operations_per_cycle: image.operations_per_cycle(),
            tiles: u32::from(image.columns()) * u32::from(geometry.cores.count),
            ..Default::default()
        };
        // SAFETY: `quality` outlives the call.
        let CreateContext { handle, timeline, .. } = unsafe { node.request(request) }?;
        let mut context = Self { node: node.clone(), handle, timeline, pdis: Vec::new() };
        if !image.is_elf() {
            context.configure(image)?;
        }
        Ok(context)
    }

    fn configure(&mut self, image: &Image) -> Result<()> {
        let units = image.compute_units();
        let mut list = vec![Unit { pdi: units.len() as u32, function: 0 }];
        for unit in units {
            let pdi = Buffer::holding(&self.node, kind::IN_HEAP, unit.pdi)?;
            list.push(Unit { pdi: pdi.handle, function: unit.function.into() });
            self.pdis.push(pdi);
        }
        let request = ConfigureContext {
            handle: self.handle,
            parameter: CONFIGURE_UNITS,
            value: list.as_ptr() as u64,
            bytes: size_of_val(&list[..]) as u32,
            padding: 0,
        };
        // SAFETY: the list has that size, and the context keeps the PDIs.
        unsafe { self.node.request(request) }.map(drop)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: neither request holds an address.
        let failures = unsafe {
            [
                self.node.request(DestroyTimeline { handle: self.timeline, padding: 0 }).err(),
                self.node.request(DestroyContext { handle: self.handle, padding: 0 }).err(),
            ]
        };
        failures.iter().flatten().for_each(|error| tracing::warn!("{error}"));
    }
}

pub struct XdnaProgram {
    image: Arc<Image>,
    context: Arc<Context>,
}

impl XdnaProgram {
    pub fn load(node: &Arc<Node>, image: &[u8]) -> Result<Self> {
        let image = launch::image_for(node.generation, image)?;
        Ok(Self { context: Arc::new(Context::new(node, &image)?), image })
    }
}

impl ProgramBackend for XdnaProgram {
    fn kernel(&self, name: &str) -> Result<Box<dyn KernelBackend>> {
        let signature = self.image.signature(name)?;
        let own_stream = self.image.instructions(name)?;
        let unit = self.image.compute_units().iter().position(|unit| unit.name == signature.name);
        let mask = match unit {
            Some(unit @ ..32) => 1 << unit,
            None if own_stream.is_some() => 0,
            _ => {
                let name = signature.name;
                return Err(Error::Invalid(format!("`{name}` is none of the NPU's 32 kernels")));
            }
        };
        let context = self.context.clone();
        let kernel = Entry { signature, own_stream, mask, context, idle: Mutex::default() };
        Ok(Box::new(XdnaKernel(Arc::new(kernel))))
    }

    fn image(&self) -> Option<Vec<u8>> {
        Some(self.image.bytes().to_vec())
    }
}

pub struct XdnaKernel(Arc<Entry>);

struct Entry {
    signature: KernelSignature,
    own_stream: Option<Instructions>,
    mask: u32,
    context: Arc<Context>,
    /// The command of its latest launch, once that has ended.
    idle: Mutex<Option<Command>>,
}

impl KernelBackend for XdnaKernel {
    fn max_group_size(&self) -> u32 {
        1
    }

    fn takes_extents(&self) -> bool {
        true
    }
}

/// What the firmware reads for a launch.
struct Command {
    /// The argument that `stream` was made from.
    source: Vec<u8>,
    packet: Buffer,
    stream: Buffer,
    elf: Option<Linked>,
}

/// The parts of an ELF beside its stream.
struct Linked {
    code: ControlCode,
    packets: Option<Buffer>,
    pdis: Vec<Buffer>,
}

impl Entry {
    /// A command for the stream in `source`, which is checked for the device's generation.
    fn prepare(&self, source: &[u8]) -> Result<Command> {
        let node = &self.context.node;
        let parsed =
            source.starts_with(b"\x7fELF").then(|| Instructions::parse(source)).transpose()?;
        let from_elf = parsed.as_ref().or(self.own_stream.as_ref());
        // Older formats name no generation; their code was checked with the image.
        let header = source.first_chunk().map(|&header| u32::from_le_bytes(header));
        let generation = from_elf.map(Instructions::generation);
        let generation = generation.or(header.and_then(Instructions::generation_in));
        node.generation.check("the instruction stream", generation)?;

        let packet = Buffer::new(node, kind::COMMAND, PAGE as usize)?;
        let Some(code) = from_elf.and_then(Instructions::control_code) else {
            let stream = Buffer::holding(node, kind::IN_HEAP, source)?;
            return Ok(Command { source: source.to_vec(), packet, stream, elf: None });
        };
        let pdis = code.pdis().iter().map(|pdi| Buffer::holding(node, kind::IN_HEAP, pdi));
        let packets = Some(code.packet_bytes()).filter(|&bytes| bytes > 0);
        let elf = Linked {
            code: code.clone(),
            packets: packets.map(|bytes| Buffer::new(node, kind::SHARED, bytes)).transpose()?,
            pdis: pdis.collect::<Result<_>>()?,
        };
        let stream = Buffer::new(node, kind::IN_HEAP, code.stream_bytes())?;
        Ok(Command { source: source.to_vec(), packet, stream, elf: Some(elf) })
    }

    /// The opcode and the words after the mask, for arguments with these `values`.
    fn payload(
        &self,
        call: &Call<'_>,
        command: &mut Command,
        values: &[u64],
    ) -> Result<(u32, Vec<u32>)> {
        let halves = |value: u64| [value as u32, (value >> 32) as u32];
        let Some(elf) = &mut command.elf else {
            let parameters = &self.signature.arguments;
            let end = parameters.iter().map(|it| it.offset + it.bytes).max().unwrap_or(0);
            let mut words = vec![0; end.div_ceil(4)];
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
            for (parameter, value) in parameters.iter().zip(values) {
                let width = parameter.bytes.min(8);
                bytes[parameter.offset..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
            }
            return Ok((packet::START_UNIT, words));
        };
        let buffers = &values[values.len() - call.buffers().len()..];
        let [stream, packets] = elf.code.link(Addresses {
            buffers,
            packets: elf.packets.as_ref().map_or(0, |packets| packets.address),
            pdis: &Vec::from_iter(elf.pdis.iter().map(|pdi| pdi.address)),
        })?;
        command.stream.write(bytemuck::cast_slice(&stream));
        if let Some(buffer) = &mut elf.packets {
            buffer.write(bytemuck::cast_slice(&packets));
        }
        let (address, bytes) = (halves(command.stream.address), command.stream.bytes as u32);
        Ok(match self.own_stream {
            // Nothing is saved or restored, and XRT passes the first argument on.
            Some(_) => {
                let first = halves(buffers.first().copied().unwrap_or(0));
                (packet::START_ELF, [&address[..], &[0; 4], &[bytes, 0, 0, 0], &first].concat())
            }
            None => {
                (packet::START_STREAM, [address, [bytes, 0], halves(RUN_TRANSACTIONS)].concat())
            }
        })
    }
}

impl XdnaKernel {
    pub fn signature(&self) -> &KernelSignature {
        &self.0.signature
    }

    /// # Safety
    ///
    /// The design stays within the call's regions, and they live until the run has been waited for.
    pub unsafe fn start(&self, call: &Call<'_>) -> Result<Running> {
        let entry = &self.0;
        let source = match call.stream {
            Some((_, region)) => {
                let buffer: &Buffer = own(region.memory)?;
                // SAFETY: core has checked the region, and nothing writes a view that is lent.
                unsafe { std::slice::from_raw_parts(buffer.at(region.offset), region.bytes) }
            }
            None if entry.own_stream.is_some() => &[],
            None => return Err(Error::Invalid("this kernel takes no instruction stream".into())),
        };
        let idle = entry.idle.lock().take().filter(|command| command.source == source);
        let mut command = idle.map_or_else(|| entry.prepare(source), Ok)?;

        let mut handles = Vec::new();
        let mut values = Vec::new();
        for (position, slot) in call.slots.iter().enumerate() {
            let (buffer, offset) = match *slot {
                Slot::Value(value) => {
                    values.push(value);
                    continue;
                }
                _ if call.stream.is_some_and(|(at, _)| at == position) => (&command.stream, 0),
                Slot::Region(region) => (own::<Buffer>(region.memory)?, region.offset),
            };
            values.push(buffer.address + offset as u64);
            if command.elf.is_none() || buffer.handle != command.stream.handle {
                handles.push(buffer.handle);
            }
        }
        handles.sort_unstable();
        handles.dedup();
        let (opcode, payload) = entry.payload(call, &mut command, &values)?;
        let words =
            [&[packet::header(opcode, 1 + payload.len()), entry.mask], &payload[..]].concat();
        if size_of_val(&words[..]) > command.packet.bytes {
            return Err(Error::Invalid("the kernel's arguments do not fit a command".into()));
        }
        command.packet.write(bytemuck::cast_slice(&words));
        let request = Execute {
            context: entry.context.handle,
            commands: command.packet.handle.into(),
            command_count: 1,
            arguments: handles.as_ptr() as u64,
            argument_count: handles.len() as u32,
            ..Default::default()
        };
        // SAFETY: the handles outlive the call, `Running` keeps the command, and the caller
        // vouches for the rest.
        let sequence = unsafe { entry.context.node.request(request) }?.sequence;
        Ok(Running { entry: entry.clone(), command, sequence })
    }
}

/// A launch that the driver has taken.
pub struct Running {
    entry: Arc<Entry>,
    command: Command,
    sequence: u64,
}

impl Running {
    /// Waits without a deadline, as the driver has one of its own.
    pub fn wait(self) -> Result<()> {
        let Context { node, timeline, .. } = &*self.entry.context;
        let request = WaitForTimeline {
            handles: std::ptr::from_ref(timeline) as u64,
            points: &raw const self.sequence as u64,
            deadline: i64::MAX,
            count: 1,
            flags: abi::WAIT_FOR_SUBMISSION,
            ..Default::default()
        };
        // SAFETY: both lists have one element, and outlive the call.
        unsafe { node.request(request) }?;
        // SAFETY: the packet is mapped and aligned, and the driver has done with it.
        let header = unsafe { self.command.packet.at(0).cast::<u32>().read_volatile() };
        let what = match packet::state(header) {
            packet::COMPLETED => {
                *self.entry.idle.lock() = Some(self.command);
                return Ok(());
            }
            packet::FAILED => "the firmware reported an error".to_owned(),
            packet::ABORTED => "the driver aborted it, as it does after a timeout".to_owned(),
            packet::TIMED_OUT => "it timed out in the driver".to_owned(),
            state => format!("it ended in command state {state}"),
        };
        let emulator = node.generation.emulator();
        Err(Error::KernelFault {
            device: node.selector,
            kernel: self.entry.signature.name.clone(),
            fault: format!(
                "{what}; run it on {emulator}, which explains a deadlock or a bad access"
            ),
        })
    }
}
