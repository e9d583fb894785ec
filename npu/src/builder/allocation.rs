//! Giving each FIFO its memory, locks, descriptors and channels, and each kernel its program.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::kernel::{Code, Compiled, FIRST_MEMORY, OWN_MEMORY};
use super::routing::SLOTS;
use super::{Access, Design, Fifo, FifoId, Kernel, Link};
use crate::aie2::{self, DATA_MEMORY_BYTES};
use crate::hardware::{Channel, Descriptor, Direction, LockStep, Tile, TileKind};
use crate::{Error, Result};

const STACK_BYTES: usize = 1024;
const ALIGNMENT: usize = 64;
/// A memory tile's even channels reach the first half of its descriptors, the odd ones the second.
const DESCRIPTORS_PER_HALF: u8 = 24;

/// What is set up in one tile.
#[derive(Default)]
pub struct TilePlan {
    pub program: Vec<u8>,
    pub data: Vec<(u32, Vec<u8>)>,
    /// The value at which each lock starts.
    pub locks: Vec<u8>,
    pub descriptors: BTreeMap<u8, Descriptor>,
    /// Each channel in use, and the descriptor at which it starts.
    pub channels: Vec<(Channel, Option<u8>)>,
    memory_used: usize,
    /// What its kernel's assembly is told.
    symbols: Vec<(String, i64)>,
}

#[derive(Default)]
pub struct Plan {
    pub tiles: BTreeMap<Tile, TilePlan>,
    /// The channel at each end of each FIFO that is a stream.
    pub ends: BTreeMap<(FifoId, Tile), Channel>,
    /// The tile, offset and value of each run-time parameter.
    pub parameters: Vec<(Tile, u32, u32)>,
    /// The channel that receives the trace.
    pub trace: Option<Channel>,
    /// The channel out of a shim of each FIFO of packets.
    packet_senders: Vec<Channel>,
    /// The buffers of each FIFO that two cores share.
    shared: BTreeMap<FifoId, Pool>,
}

/// Buffers of one size, with a lock that counts the empty ones and, after it, one for the full.
#[derive(Clone)]
struct Pool {
    tile: Tile,
    bytes: usize,
    offsets: Vec<u32>,
    empty_lock: u8,
}

pub fn exhausted(tile: Tile, resource: &'static str, detail: String) -> Error {
    Error::Exhausted { tile, resource, detail }
}

pub fn allocate(design: &Design, columns: u8) -> Result<Plan> {
    let mut plan = Plan::default();
    for (tile, kernel) in &design.kernels {
        let own = plan.tile(*tile);
        own.memory_used = kernel.memory.as_ref().map_or(STACK_BYTES, Vec::len);
        own.data.extend(kernel.memory.clone().map(|bytes| (0, bytes)));
    }
    for (tile, kernel) in &design.kernels {
        plan.place_kernel(design, *tile, kernel)?;
    }
    let mut ends = Vec::new();
    for link in &design.links {
        ends.extend(plan.place_link(design, link)?);
    }
    // Those with the most descriptors choose their half first.
    ends.sort_by_key(|(_, pools)| std::cmp::Reverse(pools.len()));
    for (id, pools) in ends {
        plan.channel(id, design.get(id)?, pools[0].tile, Some(&pools))?;
    }
    for (id, fifo) in (0..).map(FifoId).zip(&design.fifos) {
        for tile in fifo.ends() {
            let is_port = |(at, kernel): &(Tile, Kernel)| {
                *at == tile && kernel.ports.iter().any(|port| port.1 == id)
            };
            let remedy = match tile.kind() {
                TileKind::Shim => {
                    plan.channel(id, fifo, tile, None)?;
                    continue;
                }
                TileKind::Memory if !plan.ends.contains_key(&(id, tile)) => {
                    "forward, split or join it there"
                }
                TileKind::Core if !design.kernels.iter().any(is_port) => {
                    "make it a port of the kernel there"
                }
                _ => continue,
            };
            return Err(fifo.error(format!("has a loose end in {tile}; {remedy}")));
        }
    }
    if design.trace.is_some() {
        let mut channels = (0..columns).flat_map(|column| Tile::shim(column).channels());
        let is_free = |channel: &Channel| plan.ends.values().all(|used| used != channel);
        let channel = channels.find(|it| it.direction == Direction::ToMemory && is_free(it));
        let channel = channel.ok_or_else(|| {
            let detail = "the trace needs one, and every shim's S2MM channels are taken";
            exhausted(Tile::shim(0), "DMA channels", detail.into())
        })?;
        plan.tile(channel.tile).channels.push((channel, None));
        plan.trace = Some(channel);
    }
    Ok(plan)
}

/// The tile in whose memory a FIFO between two cores can live, if both reach one.
fn shared_home(design: &Design, fifo: &Fifo) -> Option<Tile> {
    let &[consumer] = &fifo.consumers[..] else { return None };
    let is_assembly = |tile: Tile| {
        design.kernels.iter().any(|it| it.0 == tile && matches!(it.1.code, Code::Assembly(_)))
    };
    let sees = |core: Tile, home: Tile| is_assembly(core) && core.core_view().contains(&Some(home));
    let plain = fifo.gather.is_none() && fifo.scatter.is_none();
    fifo.ends().find(|&home| plain && sees(fifo.producer, home) && sees(consumer, home))
}

impl Plan {
    fn tile(&mut self, tile: Tile) -> &mut TilePlan {
        self.tiles.entry(tile).or_default()
    }

    /// Assembles the kernels, each only once for all the cores that have the same symbols.
    pub fn assemble(&mut self, design: &Design) -> Result<()> {
        let mut programs = BTreeMap::<_, Vec<u8>>::new();
        for &(tile, ref kernel) in &design.kernels {
            let Code::Assembly(source) = &kernel.code else { continue };
            let plan = self.tile(tile);
            plan.program = match programs.entry((source, plan.symbols.clone())) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => {
                    let program =
                        aie2::assemble_for(design.generation, source, new.key().1.clone())
                            .map_err(|source| Error::Kernel { tile, source: Box::new(source) })?;
                    new.insert(program).clone()
                }
            };
        }
        Ok(())
    }

    fn memory(&mut self, tile: Tile, bytes: usize, purpose: &str) -> Result<u32> {
        let (used, size) = (&mut self.tile(tile).memory_used, tile.kind().memory_bytes() as usize);
        let offset = used.next_multiple_of(ALIGNMENT);
        if bytes > size - offset {
            let detail =
                format!("{purpose} needs {bytes} bytes, and {} of {size} are left", size - offset);
            return Err(exhausted(tile, "memory", detail));
        }
        *used = offset + bytes;
        Ok(offset as u32)
    }

    fn buffers(&mut self, tile: Tile, fifo: &Fifo, bytes: usize) -> Result<Vec<u32>> {
        let purpose = |index: usize| format!("buffer {index} of FIFO `{}`", fifo.name);
        (0..fifo.depth).map(|index| self.memory(tile, bytes, &purpose(index))).collect()
    }

    fn pool(&mut self, tile: Tile, fifo: &Fifo, bytes: usize, offsets: Vec<u32>) -> Result<Pool> {
        let (locks, most) = (&mut self.tile(tile).locks, tile.kind().locks());
        let empty_lock = locks.len() as u8;
        if empty_lock + 2 > most {
            return Err(exhausted(
                tile,
                "locks",
                format!("FIFO `{}` needs 2, and all {most} are taken", fifo.name),
            ));
        }
        locks.extend([offsets.len() as u8, 0]);
        Ok(Pool { tile, bytes, offsets, empty_lock })
    }

    /// Gives a FIFO's end a channel, which runs through the buffers of `pools` for ever.
    fn channel(
        &mut self,
        id: FifoId,
        fifo: &Fifo,
        tile: Tile,
        pools: Option<&[Pool]>,
    ) -> Result<()> {
        if self.ends.contains_key(&(id, tile)) {
            return Err(fifo.error(format!("is used twice in {tile}")));
        }
        let sends = fifo.producer == tile;
        let shares = sends && fifo.packet.is_some() && tile.kind() == TileKind::Shim;
        let users = |channel| self.packet_senders.iter().filter(|it| **it == channel).count();
        if let Some(channel) = tile.channels().find(|&it| shares && (1..SLOTS).contains(&users(it)))
        {
            self.packet_senders.push(channel);
            self.ends.insert((id, tile), channel);
            return Ok(());
        }
        let direction = if sends { Direction::ToStream } else { Direction::ToMemory };
        let ring = ring(fifo, sends, pools.unwrap_or_default())?;
        let plan = self.tile(tile);
        let free_descriptors = |channel: &Channel| -> Vec<u8> {
            let half = DESCRIPTORS_PER_HALF * (channel.index % 2);
            let reach = match tile.kind() {
                TileKind::Memory => half..half + DESCRIPTORS_PER_HALF,
                kind => 0..kind.descriptors(),
            };
            reach.filter(|id| !plan.descriptors.contains_key(id)).collect()
        };
        let free = tile.channels().filter(|channel| {
            channel.direction == direction && plan.channels.iter().all(|used| used.0 != *channel)
        });
        let channel = free
            .min_by_key(|it| std::cmp::Reverse(free_descriptors(it).len()))
            .ok_or_else(|| {
                let (name, count) = (&fifo.name, tile.kind().channels());
                exhausted(
                    tile,
                    "DMA channels",
                    format!(
                        "FIFO `{name}` needs one, and all {count} {direction} channels are taken"
                    ),
                )
            })?;
        let ids = free_descriptors(&channel);
        let ids = ids.get(..ring.len()).ok_or_else(|| {
            let detail =
                format!("FIFO `{}` needs {}, and {} are left", fifo.name, ring.len(), ids.len());
            exhausted(tile, "descriptors", detail)
        })?;
        for (position, descriptor) in ring.into_iter().enumerate() {
            let next = Some(ids[(position + 1) % ids.len()]);
            plan.descriptors.insert(ids[position], Descriptor { next, ..descriptor });
        }
        plan.channels.push((channel, ids.first().copied()));
        self.packet_senders.extend(shares.then_some(channel));
        self.ends.insert((id, tile), channel);
        Ok(())
    }

    fn place_kernel(&mut self, design: &Design, tile: Tile, kernel: &Kernel) -> Result<()> {
        let mut symbols = kernel.constants.clone();
        symbols.push(("STACK".into(), OWN_MEMORY.into()));
        for (name, id) in &kernel.ports {
            let fifo = design.get(*id)?;
            let pool = self.port(design, tile, kernel, name, *id)?;
            let side =
                tile.core_view().iter().position(|&it| it == Some(pool.tile)).unwrap_or(3) as i64;
            let (empty, produces) =
                (16 * side + i64::from(pool.empty_lock), i64::from(fifo.producer == tile));
            let memory = i64::from(FIRST_MEMORY) + side * DATA_MEMORY_BYTES as i64;
            for (index, &offset) in pool.offsets.iter().enumerate() {
                symbols.push((format!("{name}.buffer{index}"), memory + i64::from(offset)));
            }
            let fields = [
                ("acquire", empty + 1 - produces),
                ("release", empty + produces),
                ("bytes", fifo.bytes as i64),
                ("depth", fifo.depth as i64),
            ];
            symbols.extend(fields.map(|(field, value)| (format!("{name}.{field}"), value)));
        }
        match &kernel.code {
            Code::Assembly(_) => {
                for (name, bytes, content) in &kernel.regions {
                    let offset = self.memory(tile, *bytes, &format!("`{name}`"))?;
                    symbols.push((name.clone(), (OWN_MEMORY + offset).into()));
                    self.tile(tile).data.push((offset, content.clone()));
                }
                for (name, value) in &kernel.parameters {
                    let offset = self.memory(tile, 4, &format!("`{name}`"))?;
                    symbols.push((name.clone(), (OWN_MEMORY + offset).into()));
                    self.parameters.push((tile, offset, *value));
                }
                self.tile(tile).symbols = symbols;
            }
            Code::Compiled(_) if !kernel.regions.is_empty() || !kernel.constants.is_empty() => {
                let reason = format!(
                    "the ELF on {tile} is linked, and takes no constants, tables or scratch"
                );
                return Err(Error::Invalid(reason));
            }
            Code::Compiled(compiled) => {
                let (subject, built_for) =
                    (format!("the ELF on {tile}"), aie2::generation_of(&compiled.program));
                design.generation.check(&subject, built_for)?;
                for (name, value) in &kernel.parameters {
                    let offset = compiled.offset_of(name, 4).ok_or_else(|| {
                        Error::Invalid(format!("{subject} has no `{name}` in its own memory"))
                    })?;
                    self.parameters.push((tile, offset, *value));
                }
                self.tile(tile).program.clone_from(&compiled.program);
                self.tile(tile).data.clone_from(&compiled.data);
            }
        }
        Ok(())
    }

    /// The buffers behind a kernel's port.
    fn port(
        &mut self,
        design: &Design,
        tile: Tile,
        kernel: &Kernel,
        name: &str,
        id: FifoId,
    ) -> Result<Pool> {
        let fifo = design.get(id)?;
        if fifo.ends().all(|end| end != tile) {
            return Err(fifo.error(format!("is port `{name}` of {tile}, but has no end there")));
        } else if let Some(pool) = self.shared.get(&id) {
            return Ok(pool.clone());
        }
        let home = shared_home(design, fifo);
        let offsets = match &kernel.code {
            Code::Assembly(_) => self.buffers(home.unwrap_or(tile), fifo, fifo.bytes)?,
            Code::Compiled(compiled) => linked_buffers(compiled, name, fifo)?,
        };
        let pool = self.pool(home.unwrap_or(tile), fifo, fifo.bytes, offsets)?;
        match home {
            Some(_) => drop(self.shared.insert(id, pool.clone())),
            None => self.channel(id, fifo, tile, Some(std::slice::from_ref(&pool)))?,
        }
        Ok(pool)
    }

    /// The buffers of each FIFO of a link.
    ///
    /// Each part has locks of its own: with shared ones, a fast part could take a slow one's turn.
    fn place_link(&mut self, design: &Design, link: &Link) -> Result<Vec<(FifoId, Vec<Pool>)>> {
        let bytes = |ids: &[FifoId]| -> Result<u64> {
            ids.iter().map(|&id| Ok(design.get(id)?.bytes as u64)).sum()
        };
        let (whole_id, parts) = match (&link.inputs[..], &link.outputs[..]) {
            (&[input], &[output]) if bytes(&[output])? > bytes(&[input])? => (output, &link.inputs),
            (&[whole], [_, ..]) => (whole, &link.outputs),
            ([_, ..], &[whole]) => (whole, &link.inputs),
            _ => return Err(Error::Invalid("a split or join has no parts".into())),
        };
        let (whole, together) = (design.get(whole_id)?, bytes(parts)?);
        if !(whole.bytes as u64).is_multiple_of(together) {
            let bytes = whole.bytes;
            return Err(whole.error(format!(
                "has objects of {bytes} bytes, no multiple of its parts' {together}"
            )));
        }
        let tile = design.get(link.outputs[0])?.producer;
        for &id in link.inputs.iter().chain(&link.outputs) {
            let fifo = design.get(id)?;
            let meets = if link.inputs.contains(&id) {
                fifo.consumers.contains(&tile)
            } else {
                fifo.producer == tile
            };
            if !meets || tile.kind() != TileKind::Memory {
                return Err(
                    fifo.error("does not meet the FIFOs that it is linked with in one memory tile")
                );
            }
        }
        let mut offsets = self.buffers(tile, whole, whole.bytes)?;
        let mut pools = Vec::new();
        for &id in parts {
            let part = design.get(id)?;
            let bytes = part.bytes * (whole.bytes / together as usize);
            pools.push(self.pool(tile, part, bytes, offsets.clone())?);
            offsets.iter_mut().for_each(|offset| *offset += bytes as u32);
        }
        let parts = parts.iter().zip(&pools).map(|(&id, pool)| (id, vec![pool.clone()]));
        Ok(parts.chain([(whole_id, pools.clone())]).collect())
    }
}

fn linked_buffers(compiled: &Compiled, port: &str, fifo: &Fifo) -> Result<Vec<u32>> {
    let offset_of = |index: usize| compiled.offset_of(&format!("{port}_buff_{index}"), fifo.bytes);
    let offsets: Vec<_> = (0..64).map_while(offset_of).collect();
    if offsets.len() == fifo.depth {
        return Ok(offsets);
    }
    let known: Vec<_> =
        compiled.symbols.iter().filter_map(|it| it.0.strip_suffix("_buff_0")).collect();
    Err(fifo.error(format!(
        "has a depth of {}, but the ELF's own memory has {} buffers `{port}_buff_N`; it names {known:?}",
        fifo.depth,
        offsets.len()
    )))
}

/// The descriptors with which a FIFO's end goes through buffer 0 of each pool, then buffer 1...
fn ring(fifo: &Fifo, sends: bool, pools: &[Pool]) -> Result<Vec<Descriptor>> {
    let order = if sends { &fifo.gather } else { &fifo.scatter };
    let depth = pools.first().map_or(0, |pool| pool.offsets.len());
    let turns =
        (0..depth).flat_map(|index| pools.iter().map(move |pool| (pool, pool.offsets[index])));
    let descriptors = turns.map(|(pool, offset)| {
        let (tile, kind) = (pool.tile, pool.tile.kind());
        let descriptor = (order.clone().unwrap_or(Access::bytes(pool.bytes)))
            .in_tile(kind, pool.bytes)
            .map_err(|problem| fifo.error(format!("has an order in {tile} that {problem}")))?;
        if descriptor.length >= kind.memory_bytes() / 4 {
            return Err(exhausted(
                tile,
                "memory",
                format!("FIFO `{}` is too long for a descriptor", fifo.name),
            ));
        }
        // A memory tile's DMA counts its western neighbour's memory and locks first.
        let (first_byte, first_lock) =
            if kind == TileKind::Memory { (kind.memory_bytes(), kind.locks()) } else { (0, 0) };
        let lock = |full: bool, value| {
            Some(LockStep { lock: first_lock + pool.empty_lock + u8::from(full), value })
        };
        Ok(Descriptor {
            address: descriptor.address + u64::from(first_byte + offset) / 4,
            acquire: lock(sends, -1),
            release: lock(!sends, 1),
            packet: fifo.packet.filter(|_| sends),
            ..descriptor
        })
    });
    descriptors.collect()
}
