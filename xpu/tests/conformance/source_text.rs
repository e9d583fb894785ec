//! Programs in the portable dialect, in OpenCL C and in CUDA C++.

use xpu::{Arg, Error, Grid, Language, Source};

use crate::support::{Stepper, is_emulator, on_each_compiler, on_each_device, random_words, step};

#[test]
fn a_portable_kernel_takes_a_view_at_any_offset() {
    on_each_compiler(Language::Portable, |device| {
        let mut expected = random_words(7, 300);
        let mut buffer = device.upload(&expected)?;
        Stepper::new(device)?.run(&device.queue(), buffer.slice_mut(3..204)?, 2)?;
        expected[3..204].iter_mut().for_each(|value| *value = step(*value, 2));
        assert_eq!(buffer.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn text_as_windows_saves_it_compiles() {
    let text = format!("\u{feff}{}", Stepper::source().text.replace('\n', "\r\n"));
    let source = Source { text, ..Stepper::source() };
    on_each_compiler(Language::Portable, |device| {
        device.compile(&source)?.kernel("step_all").map(drop)
    });
}

#[test]
fn the_dialect_has_shared_memory_atomics_bits_and_halves() {
    let text = "
        XPU_KERNEL(32) survey(XPU_BUFFER(const u32, x), XPU_BUFFER(u32, totals)) {
            XPU_BIND(const u32, x);
            XPU_BIND(u32, totals);
            XPU_SHARED u32 tile[32];
            u32 group = xpu_group_y() * xpu_groups_x() + xpu_group_x();
            tile[xpu_item_x()] = x[group * 32 + xpu_item_x()];
            xpu_barrier();
            u32 value = tile[31 - xpu_item_x()];
            f32 number = (f32)(value >> 18);
            xpu_atomic_add(totals, xpu_count_ones_32(value) * xpu_item_x());
            xpu_atomic_add(totals + 1, xpu_leading_zeros_64(value));
            xpu_atomic_add(totals + 2, (u32)xpu_f16_to_f32(xpu_f32_to_f16(number)));
            xpu_atomic_add(totals + 3, (u32)xpu_bf16_to_f32(xpu_f32_to_bf16(number)));
        }";
    let values = random_words(8, 6 * 32);
    let mut expected = [0; 4];
    for (index, &value) in (0..).zip(&values) {
        let number = (value >> 18) as f32;
        expected[0] += value.count_ones() * (31 - index % 32);
        expected[1] += u64::from(value).leading_zeros();
        expected[2] += xpu::f16::from_f32(number).to_f32() as u32;
        expected[3] += xpu::bf16::from_f32(number).to_f32() as u32;
    }
    on_each_compiler(Language::Portable, |device| {
        let mut source = Source::new("survey", Language::Portable, text);
        if device.info().backend == xpu::Backend::OpenCl {
            // As the oldest drivers would compile it.
            source.options.push("-cl-std=CL1.1".to_owned());
        }
        let kernel = device.compile(&source)?.kernel("survey")?;
        let (input, mut totals) = (device.upload(&values)?, device.zeros::<u32>(4)?);
        let (grid, args) =
            (Grid::new([3, 2, 1], [32, 1, 1]), [Arg::read(&input), Arg::write(&mut totals)]);
        // SAFETY: there is an element for each item, and the totals are updated atomically.
        unsafe { device.queue().launch(&kernel, grid, &args)? };
        assert_eq!(totals.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn opencl_c_runs_as_it_is() {
    let text = "
        __kernel void reverse(__global int* x, __local int* tile) {
            int i = get_local_id(0);
            tile[i] = x[i] + ADDED;
            barrier(CLK_LOCAL_MEM_FENCE);
            x[i] = tile[get_local_size(0) - 1 - i];
        }";
    on_each_compiler(Language::OpenCl, |device| {
        let options = vec!["-DADDED=10".to_owned()];
        let source = Source { options, ..Source::new("reverse", Language::OpenCl, text) };
        let kernel = device.compile(&source)?.kernel("reverse")?;
        let mut buffer = device.upload(&(0..2052).collect::<Vec<i32>>())?;
        let mut reverse = |start: usize| {
            let args = [Arg::write(buffer.slice_mut(start..start + 4)?), Arg::shared(16)];
            // SAFETY: both arrays have an element for each item.
            unsafe { device.queue().launch(&kernel, Grid::linear(1, 4), &args) }
        };
        reverse(0)?;
        reverse(2048)?;
        assert!(matches!(reverse(1), Err(Error::Unsupported { .. })));
        assert_eq!(buffer.slice(..5)?.to_vec()?, [13, 12, 11, 10, 4]);
        assert_eq!(buffer.slice(2047..)?.to_vec()?, [2047, 2061, 2060, 2059, 2058]);
        Ok(())
    });
}

#[test]
fn cuda_c_runs_as_it_is_with_all_the_shared_memory() {
    let text = "
        __global__ void reverse(int* x, int count) {
            extern __shared__ int tile[];
            for (int i = threadIdx.x; i < count; i += blockDim.x) tile[i] = x[i];
            __syncthreads();
            for (int i = threadIdx.x; i < count; i += blockDim.x) x[i] = tile[count - 1 - i];
        }";
    on_each_compiler(Language::Cuda, |device| {
        let kernel =
            device.compile(&Source::new("reverse", Language::Cuda, text))?.kernel("reverse")?;
        let shared_bytes = device.capabilities().dynamic_shared_memory;
        let count = shared_bytes as i32 / 4;
        let mut buffer = device.upload(&(0..count).collect::<Vec<_>>())?;
        let grid = Grid { shared_bytes, ..Grid::linear(1, 256) };
        // SAFETY: both arrays have `count` elements.
        unsafe {
            device.queue().launch(&kernel, grid, &[Arg::write(&mut buffer), Arg::value(&count)])?
        };
        assert!(buffer.to_vec()?.into_iter().eq((0..count).rev()));
        Ok(())
    });
}

#[test]
fn a_compile_error_shows_the_log_beside_its_line() {
    on_each_compiler(Language::Portable, |device| {
        let text = "XPU_KERNEL(1) broken() {\n    int x = missing_name;\n}";
        let error = device.compile(&Source::new("broken", Language::Portable, text)).unwrap_err();
        assert!(error.to_string().contains("2 |     int x = missing_name;"), "{error}");
        Ok(())
    });
}

#[test]
fn a_missing_kernel_and_an_oversized_group_are_errors() {
    on_each_compiler(Language::Portable, |device| {
        let program = device.compile(&Stepper::source())?;
        assert!(program.kernel("absent").unwrap_err().to_string().contains("`absent`"));
        let (kernel, grid) = (program.kernel("step_all")?, Grid::linear(1, 1 << 20));
        // SAFETY: no device takes the group, so nothing runs.
        let error = unsafe { device.queue().launch(&kernel, grid, &[]) }.unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }), "{error}");
        Ok(())
    });
}

#[test]
fn a_language_that_a_device_lacks_is_refused() {
    on_each_device(|device| {
        for language in [Language::OpenCl, Language::Cuda] {
            if !device.compiles(language) {
                let error = device.compile(&Source::new("empty", language, "")).unwrap_err();
                assert!(matches!(error, Error::Unsupported { .. }), "{error}");
            }
        }
        Ok(())
    });
}

#[test]
fn an_image_loads_again_and_rubbish_does_not() {
    on_each_compiler(Language::Portable, |device| {
        let image = device.compile(&Stepper::source())?.image().expect("an image");
        let mut buffer = device.upload(&[5; 10])?;
        Stepper(device.load(&image)?.kernel("step_all")?).run(
            &device.queue(),
            buffer.slice_mut(1..)?,
            1,
        )?;
        assert_eq!(buffer.slice(..2)?.to_vec()?, [5, step(5, 1)]);
        if device.compiles(Language::Cuda) {
            assert!(
                (0..image.len() - 8).step_by(97).all(|end| device.load(&image[..end]).is_err())
            );
        }
        assert!(device.load(&[]).is_err() && device.load(&[b'?'; 200]).is_err());
        Ok(())
    });
}

/// Launches a faulty kernel under Oclgrind, so that CI can see its checks fail.
fn plant(statement: &str) -> xpu::Result<()> {
    let device = xpu::default_device()?;
    assert!(is_emulator(&device), "{device} would not survive this");
    let text = format!("__kernel void planted(__global int* x) {{ {statement}; }}");
    let kernel =
        device.compile(&Source::new("broken", Language::OpenCl, text))?.kernel("planted")?;
    // SAFETY: Oclgrind interprets the kernel, and carries out no bad access.
    unsafe {
        device.queue().launch(
            &kernel,
            Grid::linear(1, 2),
            &[Arg::write(&mut device.zeros::<i32>(2)?)],
        )?
    };
    device.queue().finish()
}

#[test]
#[ignore = "for Oclgrind to report"]
fn planted_race() -> xpu::Result<()> {
    plant("x[0] = get_local_id(0)")
}

#[test]
#[ignore = "for Oclgrind to report"]
fn planted_overrun() -> xpu::Result<()> {
    plant("x[get_local_id(0) + 1] = 1")
}
