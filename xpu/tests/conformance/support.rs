use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::Command;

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
    if is_emulator(device) { full.div_ceil(200) } else { full }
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

/// Whether this process was started by [`run_in_child`].
pub fn is_child() -> bool {
    std::env::var_os("XPU_TEST_CHILD").is_some()
}

/// The program that runs these tests, where they were built for another host.
pub fn runner() -> Option<OsString> {
    std::env::var_os("XPU_TEST_RUNNER")
}

/// Starts these tests again.
pub fn this_program() -> Command {
    let path = std::env::current_exe().unwrap();
    let Some(runner) = runner() else { return Command::new(path) };
    let mut command = Command::new(runner);
    command.arg(path);
    command
}

/// Runs the calling test again in a process of its own, with `variables` set.
#[track_caller]
pub fn run_in_child(variables: &[(&str, &OsStr)]) {
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = this_program();
    command.args(["--exact", &test]).env("XPU_TEST_CHILD", "1").env_remove("XPU_REQUIRE");
    let output = command.envs(variables.iter().copied()).output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && out.contains(" 1 passed"), "{variables:?}\n{out}\n{err}");
    for skip in err.lines().filter(|line| line.contains("skipped")) {
        let _ = writeln!(std::io::stderr(), "{skip}");
    }
}

/// Runs `check` on each device that `suits`, in a process that has only that device.
#[track_caller]
pub fn on_each_device_in_child(
    suits: impl Fn(&Device) -> bool,
    check: impl Fn(Device) -> xpu::Result<()>,
) {
    if is_child() {
        return xpu::default_device().and_then(check).unwrap_or_else(|error| panic!("{error}"));
    }
    let devices: Vec<_> = xpu::testing::devices().iter().filter(|device| suits(device)).collect();
    if devices.is_empty() {
        xpu::testing::skip("a device", "none here suits it");
    }
    for device in devices {
        run_in_child(&[("XPU_DEVICE", device.selector().to_string().as_ref())]);
    }
}

pub fn is_emulator(device: &Device) -> bool {
    device.info().kind == xpu::DeviceKind::Emulator
}
