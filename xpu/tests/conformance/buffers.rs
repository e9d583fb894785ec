use xpu::{Error, Pod};

use crate::support::{on_each_device, random_words};

#[test]
fn buffers_start_as_zeros_or_as_their_values() {
    on_each_device(|device| {
        for length in [0, 1, 63, 1000, 70_001] {
            let values = random_words(1, length);
            assert_eq!(device.upload(&values)?.to_vec()?, values);
            assert_eq!(device.zeros::<u32>(length)?.to_vec()?, vec![0; length]);
        }
        Ok(())
    });
}

#[test]
fn a_fill_of_any_width_touches_only_its_view() {
    fn check<T: Pod + PartialEq + std::fmt::Debug>(value: T) {
        on_each_device(|device| {
            for (start, end) in [(0, 300), (1, 2), (3, 3), (7, 290), (16, 272)] {
                let mut buffer = device.zeros::<T>(300)?;
                device.queue().fill(buffer.slice_mut(start..end)?, value)?;
                let mut expected = vec![T::zeroed(); 300];
                expected[start..end].fill(value);
                assert_eq!(buffer.to_vec()?, expected);
            }
            Ok(())
        });
    }
    check(0xa5_u8);
    check(0x1234_u16);
    check(1.5_f32);
    check(std::f64::consts::PI);
    check([1_u8, 2, 3]);
    check([1_u32, 2, 3, 4, 5]);
}

#[test]
fn a_size_past_the_memory_is_refused_and_the_device_goes_on() {
    on_each_device(|device| {
        let error = device.zeros::<u64>(usize::MAX / 4).unwrap_err();
        assert!(matches!(error, Error::TooLarge { .. }), "{error}");
        assert_eq!(device.upload(&[7])?.to_vec()?, [7]);
        Ok(())
    });
}

#[test]
fn bad_ranges_and_lengths_are_errors() {
    on_each_device(|device| {
        let mut buffer = device.zeros::<u32>(4)?;
        assert!(matches!(buffer.slice(2..5), Err(Error::Range { end: 5, length: 4, .. })));
        let error = device.queue().copy(&[1, 2, 3], &mut buffer).unwrap_err();
        assert!(matches!(error, Error::Length { expected: 3, actual: 4, .. }), "{error}");
        Ok(())
    });
}

#[test]
fn a_buffer_of_another_device_is_an_error() {
    let other = xpu::backends::cpu::open(Default::default()).unwrap();
    on_each_device(|device| {
        let error = device.queue().fill(&mut other.zeros(4)?, 1_u32).unwrap_err();
        assert!(matches!(error, Error::WrongDevice { .. }), "{error}");
        Ok(())
    });
}

#[test]
fn an_unknown_device_lists_the_known_ones() {
    for selector in ["tpu:0", "opencl:99", "cuda:99", "hip:99"] {
        let message = xpu::open(selector).unwrap_err().to_string();
        assert!(message.contains(selector) && message.contains("are cpu"), "{message}");
    }
}
