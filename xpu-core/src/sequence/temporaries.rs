//! The buffers that only a sequence still holds. Nobody can lend them, and nobody needs to.

use std::collections::HashMap;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, Weak};

use super::command::Command;
use super::recorder::Contents;
use crate::allocation::{Access, Allocation};
use crate::backend::Place;
use crate::{Arg, Buffer, Result};

/// The strongest access to each, by its address.
pub(super) struct Temporaries(HashMap<*const Allocation, Access>);

impl Temporaries {
    pub(super) fn of(commands: &[Command]) -> Self {
        let mut uses = HashMap::new();
        for region in commands.iter().flat_map(Command::regions) {
            let (_, count, access) =
                uses.entry(Arc::as_ptr(&region.owner)).or_insert((&region.owner, 0, Access::Read));
            *count += 1;
            *access = region.access.max(*access);
        }
        // Another library's memory may end with the buffer that wrapped it.
        uses.retain(|_, (owner, count, _)| {
            owner.bytes.is_some() && Arc::strong_count(owner) == *count
        });
        // The last owner may have written one on another thread.
        fence(Ordering::Acquire);
        Self(uses.into_iter().map(|(address, (.., access))| (address, access)).collect())
    }

    pub(super) fn contains(&self, allocation: &Arc<Allocation>) -> bool {
        self.0.contains_key(&Arc::as_ptr(allocation))
    }

    pub(super) fn any_is_written(&self) -> bool {
        self.0.values().any(|&access| access == Access::Write)
    }

    /// The commands that start each replay with the contents that the `made` buffers have now, as
    /// if the recorded code had made them again.
    pub(super) fn restoring(
        &mut self,
        made: &[(Weak<Allocation>, Contents)],
    ) -> Result<Vec<Command>> {
        let mut commands = Vec::new();
        for (allocation, contents) in made {
            if self.0.get(&allocation.as_ptr()) == Some(&Access::Write)
                && let Some(allocation) = allocation.upgrade()
            {
                let bytes = allocation.bytes.unwrap_or_default();
                commands.extend(self.restore(Buffer::new(allocation, bytes), *contents)?);
            }
        }
        Ok(commands)
    }

    fn restore(&mut self, mut buffer: Buffer<u8>, contents: Contents) -> Result<Option<Command>> {
        let bytes = buffer.len();
        Ok(match contents {
            Contents::Zeros => Command::new(
                &[Arg::write(&mut buffer)],
                // SAFETY: the sequence owns all these bytes.
                Box::new(move |backend, args| unsafe {
                    backend.fill(place(&args[0]), &[0], bytes)
                }),
            ),
            Contents::Values => {
                // SAFETY: the copy fills it.
                let mut original = unsafe { buffer.device().uninitialized::<u8>(bytes)? };
                buffer.device().queue().copy(&buffer, &mut original)?;
                self.0.insert(Arc::as_ptr(&original.allocation), Access::Read);
                Command::new(
                    &[Arg::read(&original), Arg::write(&mut buffer)],
                    // SAFETY: the sequence owns both buffers, which have this length.
                    Box::new(move |backend, args| unsafe {
                        backend.copy(place(&args[0]), place(&args[1]), bytes)
                    }),
                )
            }
        })
    }
}

fn place<'a>(arg: &Arg<'a>) -> Place<'a> {
    arg.region().expect("recorded as memory").0.place()
}
