//! AMD's matrix instructions, on a model of how they lay their operands out.

use std::fs::File;
use std::process::Command;

use xpu::bytemuck::{cast_slice, pod_read_unaligned};
use xpu::prelude::*;
use xpu::{Architecture, Backend, DeviceInfo, DeviceKind, Element, Selector};

use super::Matrix;
use super::products::{chain, chained};

fn card(processor: &str) -> DeviceInfo {
    let mut info = DeviceInfo::new(Selector::new(Backend::Hip, 0), DeviceKind::Gpu, processor);
    let capabilities = &mut info.capabilities;
    capabilities.architecture = Architecture::Amd(processor.to_owned());
    capabilities.subgroup_width = if processor.starts_with("gfx9") { 64 } else { 32 };
    capabilities.max_group_size = 128;
    capabilities.shared_memory = 64 << 10;
    capabilities.f64 = true;
    info
}

/// The kernel takes its factors from memory, transposed and from registers.
fn check<T: Factor>(processor: &str) {
    let text = chain::definition::<T, true>().source(&card(processor)).unwrap().text;
    assert!(text.contains("__builtin_amdgcn_"), "{processor} has no unit for {}", T::DTYPE);
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::write(path("kernel.h"), text.as_bytes()).unwrap();
    std::fs::write(path("model.c"), include_str!("amd_model.c")).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-w", "model.c", "-pthread", "-lm", "-DTEXT=\"kernel.h\"", "-DENTRY=chain_kernel"]);
    cc.arg(format!("-DFACTOR={}", T::DTYPE)).arg(format!("-DSUM={}", <T::Sum as Element>::DTYPE));
    let Ok(built) = cc.current_dir(&folder).output() else {
        return xpu::testing::skip("cc", "the model is in C");
    };
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));

    let (a, b) = (Matrix::random(1, [60, 64]), Matrix::random(2, [30, 64]));
    let descriptions: [u32; 14] = [60, 64, 64, 1, 30, 64, 64, 1, 64, 60, 1, 1, 1, 0];
    let factors = Vec::from_iter(a.values.iter().chain(&b.values).map(|it| it.cast::<T>()));
    let input: [&[u8]; 2] = [cast_slice(&descriptions), cast_slice(&factors)];
    std::fs::write(path("input"), input.concat()).unwrap();
    let ran = Command::new(path("a.out")).stdin(File::open(path("input")).unwrap()).output();
    let output = ran.unwrap().stdout;
    let sums = output.chunks(size_of::<T::Sum>()).map(pod_read_unaligned::<T::Sum>);
    let sums = Vec::from_iter(sums.map(|it| it.cast::<f64>()));
    assert!(sums == chained(&a, &b, true).values, "{} on {processor}", T::DTYPE);
}

#[test]
fn mfma_multiplies_on_a_model() {
    check::<f16>("gfx942");
    check::<bf16>("gfx942");
    check::<f32>("gfx942");
    check::<f64>("gfx942");
    check::<i8>("gfx942");
    check::<i8>("gfx90a");
}

#[test]
fn wmma_multiplies_on_a_model() {
    for processor in ["gfx1100", "gfx1201"] {
        check::<f16>(processor);
        check::<bf16>(processor);
        check::<i8>(processor);
    }
}
