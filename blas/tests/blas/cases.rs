//! The devices under test, and seeded cases for them.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::LazyLock;

use fastrand::Rng;
use xpu::backends::cpu::{self, CpuOptions};
use xpu::host::InstructionSet;
use xpu::{Device, DeviceKind};
use xpu_blas::{Blas, DType, c64};

/// Calls `$function::<T>($case)` for the case's element type, which is one of those listed.
macro_rules! typed {
    ($function:ident($case:expr) for $($kind:ident $type:ident),*) => {
        match $case.kind {
            $(xpu_blas::DType::$kind => $function::<$type>($case),)*
            #[allow(unreachable_patterns)]
            other => unreachable!("{other}"),
        }
    };
    ($function:ident($case:expr)) => {
        typed!($function($case) for F16 f16, Bf16 bf16, F32 f32, F64 f64, C32 c32, C64 c64)
    };
}

pub const FLOATS: [DType; 4] = [DType::F32, DType::F64, DType::C32, DType::C64];

/// A BLAS on each device.
pub fn everywhere() -> &'static [Blas] {
    static ALL: LazyLock<Vec<Blas>> =
        LazyLock::new(|| xpu::testing::devices().iter().map(on).collect());
    &ALL
}

/// The CPU with its other instruction sets, and with thread counts that divide nothing evenly.
pub fn other_cpus() -> Vec<Blas> {
    if !everywhere().iter().any(|blas| blas.device().is_host()) {
        return Vec::new();
    }
    [(InstructionSet::Avx2, 3), (InstructionSet::Baseline, 6)]
        .into_iter()
        .filter(|(instruction_set, _)| instruction_set.is_available())
        .map(|(instruction_set, threads)| {
            let threads = threads.try_into().unwrap();
            on(&cpu::open(CpuOptions { threads, instruction_set, checked: false }).unwrap())
        })
        .collect()
}

pub fn on(device: &Device) -> Blas {
    Blas::new(&device.queue()).unwrap()
}

/// One random call.
pub struct Case<'a> {
    pub blas: &'a Blas,
    pub kind: DType,
    /// Makes the choices that need a kernel of their own. Several cases in a row repeat them.
    pub form: Rng,
    /// Makes the others.
    pub shape: Rng,
    /// What was chosen, for a failure's message.
    pub notes: Vec<String>,
}

impl Case<'_> {
    /// Mostly small, often next to a power of two, and sometimes up to `most`.
    pub fn size(&mut self, most: usize) -> usize {
        let is_slow = self.blas.device().info().kind == DeviceKind::Emulator
            || std::env::var_os("XPU_TEST_RUNNER").is_some();
        let most = if is_slow { most.min(150) } else { most };
        match self.shape.u8(..8) {
            0 => self.shape.usize(..4),
            1 | 2 => self.shape.usize(1..=20),
            3 | 4 => (1 << self.shape.u32(2..=most.ilog2())) - 1 + self.shape.usize(..3),
            5 => self.shape.usize(1..=most.min(150)),
            _ => self.shape.usize(most / 4..=most),
        }
    }

    /// A factor of this case's type: sometimes 0 or 1.
    pub fn factor(&mut self) -> c64 {
        let mut part = || self.shape.f64() * 3.0 - 1.5;
        let random = crate::reference::round(self.kind.accumulator(), c64::new(part(), part()));
        let factor = [c64::ZERO, c64::ONE].get(self.shape.usize(..7)).copied().unwrap_or(random);
        self.notes.push(format!("factor {factor}"));
        factor
    }

    /// The number of items, if this is to be a batch.
    pub fn batch(&mut self) -> Option<usize> {
        (self.shape.u8(..5) == 0).then(|| self.shape.usize(..6))
    }

    pub fn choose<T: Copy + std::fmt::Debug>(&mut self, options: &[T]) -> T {
        let choice = options[self.form.usize(..options.len())];
        self.notes.push(format!("{choice:?}"));
        choice
    }
}

/// Runs `test` on `forms` forms of call on the CPU. Elsewhere each form is compiled, and PoCL is slow
/// enough at that to get only `compiled` of them.
pub fn check(kinds: &[DType], forms: u64, compiled: u64, test: impl Fn(&mut Case)) {
    const SHAPES: u64 = 6;
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (rounds, seed): (u64, u64) = (setting("XPU_BLAS_ROUNDS", 1), setting("XPU_BLAS_SEED", 0));
    let name: u64 = std::thread::current().name().unwrap_or("").bytes().map(u64::from).sum();
    let other_cpus = other_cpus();
    for (index, blas) in everywhere().iter().chain(&other_cpus).enumerate() {
        let forms = rounds
            * match blas.device().info().kind {
                _ if blas.device().is_host() => forms / (1 + index.min(2) as u64),
                DeviceKind::Cpu => compiled,
                _ => 6 * compiled,
            };
        for (form, shape) in (0..forms).flat_map(|form| (0..SHAPES).map(move |shape| (form, shape)))
        {
            let kind = kinds[(form + name + seed) as usize % kinds.len()];
            if kind.is_double() && !blas.device().capabilities().f64 {
                continue;
            }
            let seed = seed << 48 | name << 32 | form << 8;
            let [form, shape] = [seed, seed + 1 + shape].map(Rng::with_seed);
            let mut case = Case { blas, kind, form, shape, notes: Vec::new() };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| test(&mut case))) {
                let instructions = &blas.device().capabilities().architecture;
                eprintln!(
                    "{kind} on {} ({instructions:?}):\n{}",
                    blas.device(),
                    case.notes.join("\n")
                );
                resume_unwind(panic);
            }
        }
    }
}
