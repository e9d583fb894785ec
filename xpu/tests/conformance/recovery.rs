//! Going on after exhausted memory and after a kernel that failed.

use xpu::{Backend, Device, Error, Grid, Language, Source};

use crate::support::on_each_device_in_child;

fn is_card(device: &Device) -> bool {
    matches!(device.info().backend, Backend::Cuda | Backend::Hip)
}

#[test]
fn exhausted_memory_is_an_error_and_cached_memory_gives_way() {
    on_each_device_in_child(is_card, |device| {
        let allocate = |fraction| device.zeros::<u8>((device.info().memory / fraction) as usize);
        let mut held = Vec::new();
        let error = loop {
            match allocate(16) {
                Ok(buffer) => held.push(buffer),
                Err(error) => break error,
            }
        };
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
        held.truncate(held.len() - 3);
        assert!(device.statistics().memory_cached > 0);
        assert_eq!(allocate(6)?.slice(..2)?.to_vec()?, [0, 0]);
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_download_with_no_room_on_the_host_is_an_error() {
    if crate::support::runner().is_some() {
        return xpu::testing::skip("a limit on memory", "an emulator ignores it");
    }
    on_each_device_in_child(Device::is_host, |device| {
        let buffer = device.zeros::<u8>(96 << 20)?;
        let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the calls use locals, and this process runs no other test.
        let outcome = unsafe {
            libc::getrlimit(libc::RLIMIT_AS, &mut usual);
            libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: 160 << 20, ..usual });
            let outcome = buffer.to_vec();
            libc::setrlimit(libc::RLIMIT_AS, &usual);
            outcome
        };
        assert!(matches!(outcome, Err(Error::OutOfMemory { .. })));
        Ok(())
    });
}

#[test]
fn a_wild_write_is_an_error_and_other_devices_go_on() {
    on_each_device_in_child(is_card, |device| {
        let text = "__global__ void wild() { *(volatile int*)64 = 1; }";
        let kernel = device.compile(&Source::new("wild", Language::Cuda, text))?.kernel("wild")?;
        // SAFETY: the page is never mapped, so the card stops the kernel and nothing is written.
        unsafe { device.queue().launch(&kernel, Grid::linear(1, 1), &[])? };
        let error = device.queue().finish().unwrap_err();
        assert!(error.to_string().contains("another device"), "{error}");
        assert!(device.upload(&[1]).and_then(|buffer| buffer.to_vec()).is_err());
        drop((kernel, device));
        assert_eq!(xpu::open("cpu")?.upload(&[1])?.to_vec()?, [1]);
        Ok(())
    });
}
