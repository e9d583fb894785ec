//! Commands that own their arguments.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::allocation::{Access, Allocation};
use crate::backend::QueueBackend;
use crate::launch::ArgKind;
use crate::view::Region;
use crate::{Arg, Result};

type Run = dyn Fn(&dyn QueueBackend, &[Arg<'_>]) -> Result<()> + Send + Sync;

pub(super) struct Command {
    args: Vec<OwnedArg>,
    run: Box<Run>,
}

enum OwnedArg {
    Memory(OwnedRegion),
    /// Words, since a value's bytes may be read as their type.
    Value(SmallVec<[u128; 1]>, usize),
    Shared(usize),
}

#[derive(Clone)]
pub(super) struct OwnedRegion {
    pub(super) owner: Arc<Allocation>,
    offset: usize,
    bytes: usize,
    pub(super) access: Access,
}

impl Command {
    /// `None` if an argument is a host slice, whose borrow ends before any replay.
    pub(super) fn new(args: &[Arg<'_>], run: Box<Run>) -> Option<Self> {
        let own = |arg: &Arg<'_>| {
            Some(match arg.0 {
                ArgKind::Memory(Region { owner, offset, bytes, .. }, access) => {
                    OwnedArg::Memory(OwnedRegion { owner: owner?.clone(), offset, bytes, access })
                }
                ArgKind::Value(bytes) => {
                    let mut words = SmallVec::from_elem(0, bytes.len().div_ceil(size_of::<u128>()));
                    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
                    OwnedArg::Value(words, bytes.len())
                }
                ArgKind::Shared(bytes) => OwnedArg::Shared(bytes),
            })
        };
        Some(Self { args: args.iter().map(own).collect::<Option<_>>()?, run })
    }

    pub(super) fn regions(&self) -> impl Iterator<Item = &OwnedRegion> {
        (self.args.iter())
            .filter_map(|arg| if let OwnedArg::Memory(region) = arg { Some(region) } else { None })
    }

    pub(super) fn run(&self, backend: &dyn QueueBackend) -> Result<()> {
        let args: SmallVec<[Arg<'_>; 24]> = self.args.iter().map(OwnedArg::borrow).collect();
        (self.run)(backend, &args)
    }
}

impl OwnedArg {
    fn borrow(&self) -> Arg<'_> {
        Arg(match self {
            Self::Memory(owned) => ArgKind::Memory(owned.borrow().0, owned.access),
            Self::Value(words, bytes) => ArgKind::Value(&bytemuck::cast_slice(words)[..*bytes]),
            Self::Shared(bytes) => ArgKind::Shared(*bytes),
        })
    }
}

impl OwnedRegion {
    pub(super) fn borrow(&self) -> (Region<'_>, Access) {
        let Self { owner, offset, bytes, access } = self;
        let host_base = owner.memory.host_address().map_or(std::ptr::null_mut(), |it| it.as_ptr());
        (Region { owner: Some(owner), host_base, offset: *offset, bytes: *bytes }, *access)
    }
}

/// The regions that `commands` touch, with those joined that meet and have the same access.
pub(super) fn footprint(commands: &[Command]) -> Vec<OwnedRegion> {
    let mut regions: Vec<&OwnedRegion> = commands.iter().flat_map(Command::regions).collect();
    let group = |region: &OwnedRegion| (Arc::as_ptr(&region.owner), region.access);
    regions.sort_unstable_by_key(|region| (group(region), region.offset));
    let mut joined: Vec<OwnedRegion> = Vec::new();
    for region in regions {
        match joined.last_mut() {
            Some(last)
                if group(last) == group(region) && region.offset <= last.offset + last.bytes =>
            {
                last.bytes = last.bytes.max(region.offset + region.bytes - last.offset);
            }
            _ => joined.push(region.clone()),
        }
    }
    joined
}
