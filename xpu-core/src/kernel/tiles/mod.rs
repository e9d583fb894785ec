//! Tile kernels on devices that compile C. Each is compiled for how its arrays lie in memory.

mod trial;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
pub(super) use trial::Trials;
use xpu_ir::c::tile::{Fetch, Launch, MatrixUnits, Order, Target};
use xpu_ir::c::{self, Program};
use xpu_ir::{Kernel, Passing};

use super::prepare;
use crate::backend::RawArg;
use crate::launch::ArgKind;
use crate::program::LoadedKernel;
use crate::{
    Architecture, Arg, Capabilities, Device, Grid, Language, Queue, Result, TileLayout, TileMap,
};

/// The bytes on which wide accesses and the copy engine need lines to start and end.
const ALIGNMENT: usize = 16;

/// What CUDA lets a kernel declare, whatever a launch may ask for.
const MAX_DECLARED_SHARED_BYTES: usize = 48 << 10;

/// How each parameter lies in memory, and whether the copy engine may be used.
type Key = (SmallVec<[Order; 16]>, bool);

pub(super) struct TileKernel {
    kernel: Kernel,
    variants: Mutex<HashMap<Key, Arc<Variant>>>,
}

struct Variant {
    loaded: Arc<LoadedKernel>,
    number: Option<u32>,
    sizes: Vec<c::Sizes>,
    launch: Launch,
}

/// The shape and strides of a `Strided`, whose last axis comes first.
struct Array {
    axes: SmallVec<[(usize, usize); 4]>,
    element_bytes: usize,
}

impl TileKernel {
    pub(super) fn new(kernel: Kernel) -> Self {
        Self { kernel, variants: Mutex::default() }
    }

    /// Compiles it for arrays that lie in aligned rows.
    pub(super) fn compile_usual(&self, device: &Device) -> Result<()> {
        self.variant(device, (usual_orders(&self.kernel).into(), true)).map(drop)
    }

    fn variant(&self, device: &Device, key: Key) -> Result<Arc<Variant>> {
        if let Some(variant) = self.variants.lock().get(&key) {
            return Ok(variant.clone());
        }
        let mut target = Target { orders: key.0.to_vec(), ..target(device.capabilities()) };
        if !key.1 && target.units == Some(MatrixUnits::Hopper) {
            target.units = Some(MatrixUnits::Mma(90));
        }
        let factors = c::print_for(&self.kernel, &target).tiles.unwrap_or_default().factors;
        if !factors.iter().all(|it| device.0.kernels.trials.passes(device, &target, *it)) {
            target.units = None;
        }
        let variant = Arc::new(Variant::compile(device, &self.kernel, target)?);
        Ok(self.variants.lock().entry(key).or_insert(variant).clone())
    }

    /// # Safety
    ///
    /// `args` have the types of the kernel's parameters, and the launch's checks have passed.
    pub(super) unsafe fn enqueue(
        &self,
        queue: &Queue,
        sides: [u32; 3],
        args: &[Arg<'_>],
    ) -> Result<()> {
        let orders = || (0..args.len()).map(|it| order(&self.kernel, args, it, sides[0])).collect();
        let mut variant = self.variant(queue.device(), (orders(), true))?;
        let map = |fetch: &Fetch| tile_map(&self.kernel, args, *fetch);
        let maps = match variant.launch.copies.iter().map(map).collect::<Option<Vec<_>>>() {
            Some(maps) => maps,
            None => {
                variant = self.variant(queue.device(), (orders(), false))?;
                Vec::new()
            }
        };
        // SAFETY: the caller's promise is the same, and the variant suits these arguments.
        unsafe { variant.enqueue(queue, &self.kernel, sides, args, &maps) }
    }
}

impl Variant {
    fn compile(device: &Device, kernel: &Kernel, mut target: Target) -> Result<Self> {
        loop {
            let program = prepare::supported(c::print_for(kernel, &target), kernel, device.info())?;
            let compiled =
                device.compile(&prepare::source(kernel, &program))?.kernel(&program.entry)?;
            let launch = program.tiles.unwrap_or_default();
            // A driver may allow a kernel that needs many registers fewer items than it announced.
            let most = compiled.max_group_size().max(1) as usize;
            if launch.group_size > most && target.max_group_size > most {
                target.max_group_size = most;
                continue;
            }
            let number = program.may_report.then(|| device.0.kernels.reporters.add(kernel));
            return Ok(Self { loaded: compiled.loaded, number, sizes: program.sizes, launch });
        }
    }

    /// # Safety
    ///
    /// As for [`TileKernel::enqueue`], and the arguments lie as this variant assumes.
    unsafe fn enqueue(
        &self,
        queue: &Queue,
        kernel: &Kernel,
        [width, height, depth]: [u32; 3],
        args: &[Arg<'_>],
        maps: &[TileMap],
    ) -> Result<()> {
        let [rows, columns] = kernel.tile().unwrap_or([1, 1]).map(|it| it as u32);
        let (across, down) = (width.div_ceil(columns), height.div_ceil(rows));
        let shape = [width, height, depth, across, down, self.number.unwrap_or(0)];
        let length = |(position, arg): (usize, &Arg<'_>)| {
            arg.region()
                .map_or(0, |(region, _)| (region.bytes / element_bytes(kernel, position)) as u32)
        };
        let lengths: SmallVec<[u32; 16]> = args.iter().enumerate().map(length).collect();
        let mut raw = SmallVec::<[RawArg<'_>; 32]>::new();
        for ((arg, length), wanted) in args.iter().zip(&lengths).zip(&self.sizes) {
            raw.extend(arg.raw());
            raw.extend(wanted.length.then(|| RawArg::Value(bytemuck::bytes_of(length))));
        }
        raw.extend(maps.iter().map(|it| RawArg::Value(bytemuck::bytes_of(it))));
        raw.push(RawArg::Value(bytemuck::bytes_of(&shape)));
        if self.number.is_some() {
            raw.push(RawArg::Memory(queue.state.fault_record(queue.device())?, 0));
        }
        let mut groups = across * down * depth;
        if !maps.is_empty() {
            groups = groups.min(queue.device().capabilities().compute_units);
        }
        let grid = Grid {
            shared_bytes: self.launch.dynamic_shared_bytes as u32,
            ..Grid::linear(groups, self.launch.group_size as u32)
        };
        // SAFETY: `raw` has the layout that the printer of C declared.
        unsafe { queue.launch_loaded(&self.loaded, &grid, args, &raw)? };
        if self.number.is_some() {
            queue.expect_fault();
        }
        Ok(())
    }
}

/// A tile kernel as C, for arrays that lie in aligned rows.
pub(super) fn print_usual(kernel: &Kernel, capabilities: &Capabilities) -> Program {
    c::print_for(kernel, &Target { orders: usual_orders(kernel), ..target(capabilities) })
}

fn usual_orders(kernel: &Kernel) -> Vec<Order> {
    let is_array = |position: usize| {
        parameter(kernel, position).is_some_and(|it| it.ty.tile().is_some())
            || has_layout(kernel, position)
    };
    let positions = 0..kernel.entry.parameters.len();
    positions.map(|it| if is_array(it) { Order::Rows } else { Order::Any }).collect()
}

fn target(capabilities: &Capabilities) -> Target {
    let is_cuda = capabilities.language == Some(Language::Cuda);
    let lanes = capabilities.subgroup_width;
    let units = match &capabilities.architecture {
        Architecture::Nvidia(90) if is_cuda => Some(MatrixUnits::Hopper),
        Architecture::Nvidia(generation @ 75..) => Some(MatrixUnits::Mma(*generation)),
        Architecture::Amd(name) => match (name.trim_start_matches("gfx").as_bytes(), lanes) {
            ([b'9', b'0', b'a', ..], 64) => Some(MatrixUnits::Cdna2),
            ([b'9', b'4' | b'5', ..], 64) => Some(MatrixUnits::Cdna3),
            ([b'1', b'1', ..], 32) => Some(MatrixUnits::Rdna3),
            ([b'1', b'2', ..], 32) => Some(MatrixUnits::Rdna4),
            _ => None,
        },
        _ => None,
    };
    let shuffles = is_cuda || matches!(capabilities.architecture, Architecture::Nvidia(_));
    Target {
        units: units.and_then(as_limited),
        subgroup_width: if shuffles { lanes as usize } else { 1 },
        max_group_size: capabilities.max_group_size as usize,
        shared_bytes: (capabilities.shared_memory as usize).min(MAX_DECLARED_SHARED_BYTES) * 15
            / 16,
        dynamic_shared_bytes: capabilities.dynamic_shared_memory as usize,
        orders: Vec::new(),
    }
}

/// Applies `XPU_MATRIX_UNITS`, which is `none` or an older compute capability.
fn as_limited(units: MatrixUnits) -> Option<MatrixUnits> {
    let limit = std::env::var("XPU_MATRIX_UNITS").unwrap_or_default().trim().to_lowercase();
    match (units, limit.parse::<u32>()) {
        _ if limit == "none" => None,
        (MatrixUnits::Hopper, Ok(most)) => Some(MatrixUnits::Mma(most.min(90))),
        (MatrixUnits::Mma(own), Ok(most)) => Some(MatrixUnits::Mma(most.min(own))),
        (_, Err(_)) if !limit.is_empty() => {
            tracing::warn!(
                limit,
                "XPU_MATRIX_UNITS is ignored: set it to `none`, or to a number such as 80"
            );
            Some(units)
        }
        _ => Some(units),
    }
}

fn parameter(kernel: &Kernel, position: usize) -> Option<&xpu_ir::Variable> {
    kernel.entry.parameters.get(position).map(|id| &kernel.entry[*id])
}

/// The size of a value, or of an element of a buffer or a tile.
pub(super) fn element_bytes(kernel: &Kernel, position: usize) -> usize {
    let bytes = |ty: &xpu_ir::Type| ty.tile().map_or(ty.bytes(), |(dtype, _)| dtype.size());
    parameter(kernel, position).map_or(1, |it| bytes(&it.ty))
}

/// Whether a buffer is followed by what may be its shape and strides.
fn has_layout(kernel: &Kernel, position: usize) -> bool {
    let is_layout = |it: &xpu_ir::Variable| {
        it.passing.is_value() && (1..=4).any(|axes| it.ty == xpu_ir::Type::U32.array(axes).array(2))
    };
    parameter(kernel, position).is_some_and(|it| it.passing == Passing::Slice { mutable: false })
        && parameter(kernel, position + 1).is_some_and(is_layout)
}

impl Array {
    fn of(kernel: &Kernel, args: &[Arg<'_>], position: usize) -> Option<Self> {
        let ArgKind::Value(layout) =
            args.get(position + 1).filter(|_| has_layout(kernel, position))?.0
        else {
            return None;
        };
        let (shape, strides) = layout.split_at(layout.len() / 2);
        let number = |bytes| bytemuck::pod_read_unaligned::<u32>(bytes) as usize;
        let axes = shape.chunks_exact(4).map(number).zip(strides.chunks_exact(4).map(number));
        Some(Self { axes: axes.rev().collect(), element_bytes: element_bytes(kernel, position) })
    }

    fn is_aligned_along(&self, contiguous: usize) -> bool {
        let is_aligned = |count: usize| (count * self.element_bytes).is_multiple_of(ALIGNMENT);
        let fits = |(axis, &(side, stride)): (usize, &(usize, usize))| match axis == contiguous {
            true => stride == 1 && is_aligned(side),
            false => side == 1 || is_aligned(stride),
        };
        contiguous < self.axes.len() && self.axes.iter().enumerate().all(fits)
    }
}

fn order(kernel: &Kernel, args: &[Arg<'_>], position: usize, width: u32) -> Order {
    let is_output = parameter(kernel, position).is_some_and(|it| it.ty.tile().is_some());
    let row_bytes = width as usize * element_bytes(kernel, position);
    match Array::of(kernel, args, position) {
        _ if args[position].region().is_none_or(|(it, _)| it.offset % ALIGNMENT != 0) => Order::Any,
        _ if is_output && row_bytes.is_multiple_of(ALIGNMENT) => Order::Rows,
        Some(array) if array.is_aligned_along(0) => Order::Rows,
        Some(array) if array.is_aligned_along(1) => Order::Columns,
        _ => Order::Any,
    }
}

/// The copy engine's coordinates are signed, and it repeats nothing.
fn tile_map(kernel: &Kernel, args: &[Arg<'_>], fetch: Fetch) -> Option<TileMap> {
    let mut array = Array::of(kernel, args, fetch.parameter)?;
    if !array.is_aligned_along(0) {
        array.axes.swap(0, 1);
    }
    array.axes.resize(3, (1, 0));
    let Array { axes, element_bytes } = array;
    let stride = |(side, stride)| if side == 1 { ALIGNMENT / element_bytes } else { stride };
    let layout = TileLayout {
        shape: [0, 1, 2].map(|axis| axes[axis].0),
        strides: [1, 2].map(|axis| stride(axes[axis])),
        tile: fetch.tile,
    };
    let fits =
        layout.shape.iter().all(|side| (1..1 << 30).contains(side)) && !layout.strides.contains(&0);
    let (region, _) = args[fetch.parameter].region().filter(|_| fits)?;
    region.owner?.memory.tile_map(region.offset, element_bytes, &layout)
}
