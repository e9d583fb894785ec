//! No name or trait in the user's scope changes what a kernel does.

use xpu::Error;

use super::{is_npu, on_npus_too};

#[allow(dead_code, non_camel_case_types, non_upper_case_globals, unused_macros, clippy::all)]
mod hostile {
    use xpu::kernel::{Group, Item};
    use xpu::{kernel, kernel_struct};

    const fn size_of<T>() -> std::primitive::usize {
        1
    }

    macro_rules! assert {
        ($($anything:tt)*) => {
            ()
        };
    }

    type u32 = u8;
    type usize = u8;
    struct Vec;
    struct Some;
    struct None;
    trait Into {}
    const cx: () = ();
    const t: () = ();
    const first: () = ();
    const work: () = ();
    static lane: () = ();

    /// By-value methods, which rustc prefers to inherent ones that borrow.
    trait Hijack: Sized {
        fn read(self) -> i32 {
            -1
        }
        fn write<T>(self, _: T) {}
        fn into(self) {}
        fn next(self) {}
        fn rev(self) {}
        fn clone(self) {}
        fn slice<T>(self, _: T) {}
        fn outcome(self) -> Result<(), Option<String>> {
            Ok(())
        }
    }
    impl<T> Hijack for T {}

    #[kernel_struct]
    pub struct Pair {
        pub a: i32,
        pub b: i32,
    }

    #[kernel]
    pub fn gather(item: Item, pairs: &[Pair], _: i32, _: i32, out: &mut [i32; 2]) {
        #[unroll]
        for k in 0..2 {
            out[k] += pairs[item.index()].b + k;
        }
        for k in (0..3).rev() {
            out[0] = out[0] * 2 + k;
        }
    }

    #[kernel(group_size = 4)]
    pub fn total(group: Group, out: &mut [i32]) {
        let mut tile = group.shared::<i32>(300);
        for (y, x) in group.tile(0..2, 0..150) {
            tile[y * 150 + x] = 1;
        }
        group.barrier();
        let sum = group.items(0..300).map(|i| tile[i]).sum();
        for i in group.items(0..1) {
            out[i] = sum;
        }
    }
}

#[test]
fn names_in_scope_change_nothing() {
    on_npus_too(|device| {
        let (queue, pairs) =
            (device.new_queue()?, device.upload(&[hostile::Pair { a: 1, b: 10 }; 8])?);
        let mut out = device.zeros(8)?;
        hostile::gather::launch(&queue, 8, &pairs, 0, 0, &mut out)?;
        assert_eq!(out.to_vec()?, [[90, 11]; 8]);

        // One element has as many bytes as eight would, if the user's `size_of` were believed.
        let short = hostile::gather::launch(&queue, 8, &pairs, 0, 0, &mut device.zeros(1)?);
        assert!(matches!(short, Err(Error::Length { expected: 8, actual: 1, .. })), "{short:?}");
        let outside = hostile::gather::launch(&queue, 8, pairs.slice(..7)?, 0, 0, &mut out);
        assert!(matches!(outside.and_then(|()| queue.finish()), Err(Error::KernelFault { .. })));

        if is_npu(device) {
            return Ok(());
        }
        let mut total = device.zeros(1)?;
        // SAFETY: the one group writes the one element.
        unsafe { hostile::total::launch(&queue, 1, &mut total)? };
        assert_eq!(total.to_vec()?, [300]);
        Ok(())
    });
}
