//! Timing a kernel's variants on the device at hand, and keeping the best.

use std::time::Duration;

use crate::kernel_cache::Entry;
use crate::{Error, Queue, Result};

/// A sample lasts about this long, so that the clock's grain does not count.
const SAMPLE: Duration = Duration::from_micros(500);
const MAX_RUNS_IN_A_SAMPLE: u32 = 32;
const SAMPLES: usize = 5;

/// One way to do a job: a kernel with some constants, or any other setting.
/// [`variants!`](crate::variants) makes one for each combination of constants.
#[derive(Debug, Clone)]
pub struct Variant<V> {
    /// What tells it from the others, as in `SIZE = 64`.
    pub name: String,
    /// What runs it, or sets it up.
    pub value: V,
}

/// Makes a `Vec` of [`Variant`](crate::kernel::Variant)s, with a value of the given type for each
/// combination of constants.
///
/// ```
/// let all = xpu_core::variants!(usize; ROWS: usize = [1, 2], COLUMNS: usize = [8, 16] => ROWS * COLUMNS);
/// assert_eq!(all.iter().map(|it| it.value).collect::<Vec<_>>(), [8, 16, 16, 32]);
/// assert_eq!(all[1].name, "ROWS = 1, COLUMNS = 16");
/// ```
#[macro_export]
macro_rules! variants {
    ($ty:ty; $($name:ident: $kind:ty = $choices:tt),+ $(,)? => $value:expr) => {{
        let mut all = ::std::vec::Vec::<$crate::kernel::Variant<$ty>>::new();
        $crate::variants!(@each [$($name: $kind = $choices,)+] {
            let name = [$(::std::format!("{} = {:?}", ::core::stringify!($name), $name)),+].join(", ");
            all.extend([$crate::kernel::Variant::<$ty> { name, value: $value }]);
        });
        all
    }};
    (@each [] $add:tt) => { $add };
    (@each [$name:ident: $kind:ty = $choices:tt, $($rest:tt)*] $add:tt) => {
        $crate::variants!(@choose $name: $kind = $choices [$($rest)*] $add)
    };
    (@choose $name:ident: $kind:ty = [$($choice:expr),+ $(,)?] $rest:tt $add:tt) => {{$({
        const $name: $kind = $choice;
        $crate::variants!(@each $rest $add);
    })+}};
}

/// The device's time for one `run` of each variant, or `None` where the device does not support it.
///
/// Each is run many times, so give them outputs that may be overwritten.
///
/// # Errors
///
/// Any other error of `run`, and its first refusal if it supports none.
pub fn time_variants<V>(
    queue: &Queue,
    variants: &[Variant<V>],
    mut run: impl FnMut(&V) -> Result<()>,
) -> Result<Vec<Option<Duration>>> {
    let mut sample = |variant: &Variant<V>, runs: u32| {
        queue.time(|| (0..runs).try_for_each(|_| run(&variant.value))).map(|it| it / runs)
    };
    let (mut times, mut refusal) = (Vec::new(), None);
    for variant in variants {
        // The first run also compiles.
        match sample(variant, 1) {
            Ok(_) => times.push(Some(sample(variant, 1)?)),
            Err(error @ Error::Unsupported { .. }) => {
                refusal.get_or_insert(error);
                times.push(None);
            }
            Err(error) => return Err(error),
        }
    }
    if let Some(refusal) = refusal.filter(|_| times.iter().all(Option::is_none)) {
        return Err(refusal);
    }
    // They take turns, so that a change of the clock rate falls on all of them.
    for _ in 0..SAMPLES {
        for (variant, least) in variants.iter().zip(&mut times) {
            let Some(least) = least else { continue };
            let runs = SAMPLE.div_duration_f64(*least) as u32;
            *least = sample(variant, runs.clamp(1, MAX_RUNS_IN_A_SAMPLE))?.min(*least);
        }
    }
    Ok(times)
}

/// The variant for which [`time_variants`] gives the least time.
///
/// The choice is kept beside the compiled kernels, under the device, its driver, the variants' names
/// and `job`, which should name the kernel and the size of the problem. Later calls with the same
/// four, in any process, run nothing.
///
/// # Errors
///
/// As for [`time_variants`], and if there are no variants.
pub fn fastest<'a, V>(
    queue: &Queue,
    job: &str,
    variants: &'a [Variant<V>],
    run: impl FnMut(&V) -> Result<()>,
) -> Result<&'a Variant<V>> {
    let (device, names) =
        (queue.device().info(), Vec::from_iter(variants.iter().map(|it| &it.name)));
    // A debug build's kernels run at other speeds on the CPU.
    let setting = (&device.name, &device.driver, &device.capabilities, cfg!(debug_assertions));
    let entry = Entry::named(format!("fastest {job:?} {names:?} {setting:?}"));
    let kept = entry.as_ref().and_then(Entry::read).and_then(|it| it.try_into().ok());
    if let Some(variant) = kept.and_then(|it| variants.get(usize::from_le_bytes(it))) {
        return Ok(variant);
    }
    let times = time_variants(queue, variants, run)?;
    tracing::debug!(job, ?names, ?times, "timed a kernel's variants");
    let timed = times.iter().enumerate().filter_map(|(position, time)| Some(((*time)?, position)));
    let Some((_, best)) = timed.min() else {
        return Err(Error::Invalid(format!("there are no variants of `{job}` to choose from")));
    };
    entry.inspect(|it| it.write(&best.to_le_bytes()));
    Ok(&variants[best])
}
