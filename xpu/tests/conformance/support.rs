use xpu::{Arg, Device, Grid, Kernel, Language, Queue, Source, ViewMut};

/// Runs `check` on every device, and names the one on which it fails.
pub fn on_each_device(check: impl Fn(&Device) -> xpu::Result<()>) {
    for device in xpu::testing::devices() {
        println!("on {device}");
        check(device).unwrap_or_else(|error| panic!("{error}"));
    }
}

/// Runs `check` on every device that compiles `language`.
pub fn on_each_compiler(language: Language, check: impl Fn(&Device) -> xpu::Result<()>) {
    if !xpu::testing::devices().iter().any(|device| device.compiles(language)) {
        let reason = format!("no device compiles {language:?} text");
        return xpu::testing::skip("compiler", reason);
    }
    on_each_device(|device| if device.compiles(language) { check(device) } else { Ok(()) });
}

/// `full`, or much less on an emulator.
pub fn scaled(device: &Device, full: usize) -> usize {
    if device.info().kind == xpu::DeviceKind::Emulator { full.div_ceil(200) } else { full }
}

pub fn random_words(seed: u64, count: usize) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.u32(..)).collect()
}

/// Applies [`step`] to each element, a number of times: slow at will, and sensitive to order.
pub struct Stepper(pub Kernel);

pub fn step(value: u32, rounds: u32) -> u32 {
    (0..rounds).fold(value, |value, _| (value ^ value >> 7).wrapping_mul(1_664_525).wrapping_add(1))
}

impl Stepper {
    pub fn source() -> Source {
        let text = "
            XPU_KERNEL(64) step_all(XPU_BUFFER(u32, x), u32 count, u32 rounds) {
                XPU_BIND(u32, x);
                u32 i = xpu_group_x() * 64 + xpu_item_x();
                if (i >= count) return;
                u32 value = x[i];
                for (u32 round = 0; round < rounds; round++) value = (value ^ value >> 7) * 1664525u + 1u;
                x[i] = value;
            }";
        Source::new("stepper", Language::Portable, text)
    }

    pub fn new(device: &Device) -> xpu::Result<Self> {
        Ok(Self(device.compile(&Self::source())?.kernel("step_all")?))
    }

    pub fn run<'a>(
        &self,
        queue: &Queue,
        values: impl Into<ViewMut<'a, u32>>,
        rounds: u32,
    ) -> xpu::Result<()> {
        let values = values.into();
        let count = values.len() as u32;
        let args = [Arg::write(values), Arg::value(&count), Arg::value(&rounds)];
        // SAFETY: these are the kernel's arguments, and each item writes its own element.
        unsafe { queue.launch(&self.0, Grid::linear(count.div_ceil(64), 64), &args) }
    }
}
