//! The built-in designs.

use xpu_npu::designs::{ALL, find};
use xpu_npu::format::Image;
use xpu_npu::harness::Test;
use xpu_npu::{Binary, Generation, aie2};

use crate::support::{compiled, passes, run, says};

fn sizes(pairs: &[(&str, u64)]) -> Vec<(String, u64)> {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value)).collect()
}

fn built(name: &str, pairs: &[(&str, u64)]) -> (Test, Binary) {
    built_for(Generation::Npu1, name, pairs)
}

fn built_for(generation: Generation, name: &str, pairs: &[(&str, u64)]) -> (Test, Binary) {
    let (design, sizes) = (find(name).unwrap(), sizes(pairs));
    (
        design.test(&sizes, 11).unwrap(),
        design.design_for(generation, &sizes).unwrap().build().unwrap(),
    )
}

/// The bundles of a first run, start-up included.
fn bundles(test: &Test, binary: &Binary) -> u64 {
    run(test, binary).unwrap().statistics.unwrap().bundles()
}

#[test]
fn each_passes_twice_from_its_two_files() {
    for (design, generation) in ALL.iter().flat_map(|it| Generation::ALL.map(|own| (it, own))) {
        println!("{} on {generation}", design.name);
        let (test, binary) = built_for(generation, design.name, &[]);
        let folder = tempfile::tempdir().unwrap();
        binary.write(folder.path()).unwrap();
        let [image, instructions] =
            ["final.xclbin", "insts.bin"].map(|name| folder.path().join(name));
        passes(&test, &Binary::read(image, instructions).unwrap(), 2);
    }
}

#[test]
fn sizes_are_parameters() {
    for name in ["vector-exp", "passthrough", "vector-add", "vector-scalar-mul", "relu"] {
        for (elements, cores) in [(32, 1), (32 * 131 * 3, 3), (32 * 77 * 2, 2), (1 << 20, 4)] {
            let (test, binary) = built(name, &[("elements", elements), ("cores", cores)]);
            passes(&test, &binary, 2);
        }
    }
    let others: [(&str, &[(&str, u64)]); 9] = [
        ("reduce-add", &[("elements", 16)]),
        ("reduce-add", &[("elements", 16 * 67 * 50)]),
        ("softmax", &[("rows", 201), ("length", 32), ("cores", 3)]),
        ("softmax", &[("rows", 8), ("length", 4096), ("cores", 1)]),
        ("matmul", &[("m", 128), ("k", 64), ("n", 32), ("columns", 1)]),
        ("matmul", &[("m", 640), ("k", 192), ("n", 288), ("columns", 3)]),
        ("matmul", &[("m", 128), ("k", 64), ("n", 4096), ("columns", 1)]),
        ("matmul-bf16", &[("m", 128), ("k", 4096), ("n", 64), ("columns", 2)]),
        ("matmul-bf16", &[("m", 1024), ("k", 64), ("n", 128)]),
    ];
    for (name, pairs) in others {
        let (test, binary) = built(name, pairs);
        passes(&test, &binary, 2);
    }
}

#[test]
fn npu2_has_eight_columns() {
    for design in ALL.iter().filter(|design| design.name != "reduce-add") {
        let pairs: &[_] = match design.name {
            "matmul" | "matmul-bf16" => &[("m", 256), ("k", 192), ("n", 256), ("columns", 8)],
            _ => &[("cores", 8)],
        };
        says(design.design(&sizes(pairs)), "from 1 to 4");
        let (test, binary) = built_for(Generation::Npu2, design.name, pairs);
        assert_eq!(binary.image.columns(), 8);
        passes(&test, &binary, 2);
    }
}

#[test]
fn sizes_that_cannot_be_are_refused() {
    says(find("gelu"), "there are vector-exp, passthrough");
    let matmul = find("MatMul").unwrap();
    says(matmul.design(&sizes(&[("size", 1)])), "it has m, k, n, columns");
    says(matmul.test(&sizes(&[("n", 100)]), 0), "a multiple of 128 from 128 to 4096");
    for design in ALL {
        for (key, _) in design.parameters {
            for value in [0, u64::MAX] {
                says(design.test(&sizes(&[(key, value)]), 0), "cannot have");
            }
        }
    }
}

#[test]
fn each_check_catches_a_kernel_that_computes_something_else() {
    for (name, right, wrong) in [
        ("vector-exp", "vmsc cm", "vmac cm"),
        ("passthrough", "vst wl", "vst wh"),
        ("vector-add", "vadd.f", "vsub.f"),
        ("vector-scalar-mul", "vmul cm", "vnegmul cm"),
        ("reduce-add", "vadd.32", "vsub.32"),
        ("relu", "vmax_lt", "vmin_ge"),
        ("softmax", "vmsc cm3", "vmac cm3"),
        ("matmul", "vmac cm7", "vmsc cm7"),
        ("matmul-bf16", "vmac.f bml7", "vmsc.f bml7"),
    ] {
        let (test, binary) = built(name, &[]);
        let (_, program) = &binary.image.core_programs()[0];
        let changed = aie2::assemble(&aie2::disassemble(program).replace(right, wrong)).unwrap();
        let mut bytes = binary.image.bytes().to_vec();
        let at = bytes.windows(program.len()).position(|window| window == program).unwrap();
        bytes[at..at + program.len()].copy_from_slice(&changed);
        let broken = Binary { image: Image::parse(bytes).unwrap(), ..binary };
        assert!(run(&test, &broken).unwrap().verdict.errors > 0, "{name}");
    }
}

#[test]
fn vector_exp_checks_every_input_in_half_the_bundles_of_mlir_aies() {
    let (test, binary) = built("vector-exp", &[]);
    assert_eq!(passes(&test, &binary, 1).verdict.checked, 65_536);
    assert!(bundles(&test, &binary) <= 156_408 / 2);
}

#[test]
fn matmul_takes_fewer_bundles_than_design_j() {
    // J takes 3,238,864 for 512 cubed, which is 16 times this.
    let (test, binary) = built("matmul", &[("m", 128), ("n", 128)]);
    assert!(16 * bundles(&test, &binary) < 3_238_864);
}

#[test]
fn matmul_takes_no_more_bundles_than_a_compiled_one() {
    let Some(theirs) = compiled("I") else { return };
    let (test, ours) = built("matmul", &[("m", 256), ("k", 256), ("n", 256), ("columns", 1)]);
    assert!(bundles(&test, &ours) <= bundles(&test, &theirs));
}

#[test]
fn the_checks_suit_compiled_designs_of_the_same_kind() {
    for (name, twin) in
        [("reduce-add", "C"), ("vector-scalar-mul", "D"), ("vector-add", "F"), ("matmul", "J")]
    {
        let Some(binary) = compiled(twin) else { return };
        passes(&find(name).unwrap().test(&[], 5).unwrap(), &binary, 1);
    }
    let test = find("vector-exp").unwrap().test(&[], 5).unwrap();
    assert!(run(&test, &compiled("E").unwrap()).unwrap().verdict.errors >= 15_267);
}
