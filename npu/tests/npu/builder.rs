//! Built designs compute what they describe, and those that cannot be built say why.

use xpu_npu::builder::{Access, Design, Fifo, FifoId, Kernel};
use xpu_npu::harness::{Options, Test, Tolerance};
use xpu_npu::inspect::Inspection;
use xpu_npu::{Error, Tile};

use crate::kernels::{adding, streams, sums, words};
use crate::support::{data, passes, run_with, says};
use crate::third_party::exponentials;

const SHIM: Tile = Tile::shim(0);
const MEMORY: Tile = Tile::memory(0);
const CORE: Tile = Tile::core(0, 0);

/// A split over `cores`, and the join of what they make.
fn spread(
    design: &mut Design,
    cores: &[Tile],
    bytes: usize,
    kernel: impl Fn(usize, FifoId, FifoId) -> Kernel,
) -> [FifoId; 2] {
    let input = design.fifo(Fifo::new("in", cores.len() * bytes, SHIM, [MEMORY]));
    let output = design.fifo(Fifo::new("out", cores.len() * bytes, MEMORY, [SHIM]));
    let parts: Vec<_> =
        cores.iter().map(|&core| design.fifo(Fifo::new("part", bytes, MEMORY, [core]))).collect();
    let results: Vec<_> =
        cores.iter().map(|&core| design.fifo(Fifo::new("result", bytes, core, [MEMORY]))).collect();
    design.split(input, &parts);
    design.join(&results, output);
    for (index, &core) in cores.iter().enumerate() {
        design.kernel(core, kernel(index, parts[index], results[index]));
    }
    [input, output]
}

fn shuffled_cores(random: &mut fastrand::Rng) -> Vec<Tile> {
    let mut cores: Vec<_> = (0..16).map(|index| Tile::core(index / 4, index % 4)).collect();
    random.shuffle(&mut cores);
    cores
}

#[test]
fn a_split_and_a_join_reach_cores_anywhere() {
    let random = &mut fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let cores = &shuffled_cores(random)[..random.usize(1..=4)];
        let mut design = Design::new();
        let [input, output] =
            spread(&mut design, cores, 48, |index, from, to| adding(index as u32, from, to));
        streams(&mut design, input, output, 5 * 12 * cores.len());
        passes(
            &sums(5 * 12 * cores.len(), |at| (at / 12 % cores.len()) as u32),
            &design.build().unwrap(),
            2,
        );
    }
}

#[test]
fn a_pipeline_works_in_any_placement_and_neighbours_share_memory() {
    let random = &mut fastrand::Rng::with_seed(2);
    let mut streams_seen = Vec::new();
    for _ in 0..20 {
        let tiles = [&[Tile::shim(random.u8(..4))], &shuffled_cores(random)[..], &[SHIM]].concat();
        let mut design = Design::new();
        let fifos: Vec<_> = (tiles.windows(2))
            .map(|ends| {
                design.fifo(Fifo::new("step", 32, ends[0], [ends[1]]).depth(random.usize(1..=2)))
            })
            .collect();
        for (&core, ends) in tiles[1..].iter().zip(fifos.windows(2)) {
            design.kernel(core, adding(3, ends[0], ends[1]));
        }
        streams(&mut design, fifos[0], fifos[16], 56);
        let binary = design.build().unwrap();
        let outcome = passes(&sums(56, |_| 48), &binary, 2);
        let apart = |ends: &&[Tile]| {
            ends[0].column.abs_diff(ends[1].column) + ends[0].row.abs_diff(ends[1].row) > 1
        };
        streams_seen.push((
            outcome.statistics.unwrap().channels.len() / 2,
            tiles.windows(2).filter(apart).count(),
        ));
    }
    assert!(streams_seen.iter().all(|(streams, apart)| streams == apart), "{streams_seen:?}");
}

#[test]
fn a_broadcast_gives_each_consumer_every_object() {
    let mut design = Design::new();
    let cores = [CORE, Tile::core(1, 3), Tile::core(3, 1)];
    let input = design.fifo(Fifo::new("in", 64, Tile::shim(2), cores));
    let from = design.host_buffer(1024);
    design.send(input, from, Access::bytes(1024));
    let mut test = Test::new().input(&words(256));
    for (amount, core) in (1..).zip(cores) {
        let output = design.fifo(Fifo::new("out", 64, core, [Tile::shim(core.column)]));
        design.kernel(core, adding(amount, input, output));
        let to = design.host_buffer(1024);
        design.receive(output, to, Access::bytes(1024));
        let expected: Vec<_> = words(256).iter().map(|word| word.wrapping_add(amount)).collect();
        test = test.expect(&expected, Tolerance::EXACT);
    }
    passes(&test, &design.build().unwrap(), 2);
}

/// The host sends `access` of a buffer, and gets it back in a row through a memory tile.
fn through_memory(up: Fifo, down: Fifo, size: usize, access: Access, expected: &[u32]) {
    let mut design = Design::new();
    let (from, to) = (design.host_buffer(4 * size), design.host_buffer(4 * expected.len()));
    let (up, down) = (design.fifo(up), design.fifo(down));
    design.forward(up, down);
    design.send(up, from, access);
    design.receive(down, to, Access::bytes(4 * expected.len()));
    let test = Test::new().input(&words(size)).expect(expected, Tolerance::EXACT);
    // An access need not reach all of its buffer.
    let twice = Options { iterations: 2, partial_buffers: true, ..Options::default() };
    let outcome = run_with(&test, &design.build().unwrap(), twice).unwrap();
    assert!(outcome.passed(), "{:#?}", outcome.verdict);
    assert_eq!(outcome.warnings, [""; 0]);
}

#[test]
fn a_host_access_of_any_shape_equals_its_nested_loops() {
    let random = &mut fastrand::Rng::with_seed(3);
    for _ in 0..150 {
        let (start, run) = (random.usize(..9), random.choice([1, 2, 5, 1031, 2048]).unwrap());
        let (mut access, mut places) =
            (Access::bytes(4 * run).at(4 * start), Vec::from_iter(start..start + run));
        for _ in 0..random.usize(..6) {
            let count =
                random.choice([1, 2, 3, 70, 300, 1100]).unwrap().min(20_000 / places.len()).max(1);
            let stride = random.choice([0, 1, 7, places.len(), 40]).unwrap();
            access = access.repeat(count, 4 * stride);
            places = (0..count)
                .flat_map(|step| places.iter().map(move |at| at + step * stride))
                .collect();
        }
        let values = words(places.iter().max().unwrap() + 1);
        let expected: Vec<_> = places.iter().map(|&at| values[at]).collect();
        let (up, down) =
            (Fifo::new("up", 4 * run, SHIM, [MEMORY]), Fifo::new("down", 4 * run, MEMORY, [SHIM]));
        through_memory(up, down, values.len(), access, &expected);
    }
}

#[test]
fn gathering_and_scattering_each_transpose() {
    let (rows, columns) = (6, 10);
    let values = words(rows * columns);
    let transposed: Vec<_> =
        (0..rows * columns).map(|at| values[at % rows * columns + at / rows]).collect();
    let (up, down) = (Fifo::new("up", 240, SHIM, [MEMORY]), Fifo::new("down", 240, MEMORY, [SHIM]));
    let by_column = |rows, columns| Access::bytes(4).repeat(rows, 4 * columns).repeat(columns, 4);
    through_memory(
        up.clone(),
        down.clone().gather(by_column(rows, columns)),
        60,
        Access::bytes(240),
        &transposed,
    );
    through_memory(up.scatter(by_column(columns, rows)), down, 60, Access::bytes(240), &transposed);
}

#[test]
fn a_compiled_elf_runs_in_a_design_of_ours() {
    let Some(path) = data("E/core_0_2.elf") else { return };
    let mut design = Design::new();
    let cores = [0, 1, 2, 3].map(|column| Tile::core(column, 1));
    let elf = Kernel::elf(path).unwrap();
    let kernel = |_, from, to| elf.clone().port("memA0_cons", from).port("memC0", to);
    let [input, output] = spread(&mut design, &cores, 2048, kernel);
    streams(&mut design, input, output, 32_768);
    passes(&exponentials(), &design.build().unwrap(), 1);

    let mut design = Design::new();
    spread(&mut design, &[CORE], 2048, |_, from, _| elf.clone().port("input", from));
    says(design.build(), "memA0_cons");
}

#[track_caller]
fn runs_out(design: &Design, tile: Tile, resource: &str) {
    match design.build() {
        Err(Error::Exhausted { tile: at, resource: what, .. }) => {
            assert_eq!((at, what), (tile, resource))
        }
        other => panic!("{other:?}"),
    }
}

/// A design in which the kernel on `CORE` has these FIFOs as ports.
fn with_ports(fifos: Vec<Fifo>) -> Design {
    let mut design = Design::new();
    let ports = fifos.into_iter().enumerate();
    let kernel = ports.fold(Kernel::assembly("done"), |kernel, (at, it)| {
        kernel.port(format!("f{at}"), design.fifo(it))
    });
    design.kernel(CORE, kernel);
    design
}

#[test]
fn a_design_that_does_not_fit_names_the_resource_and_the_tile() {
    let input = |bytes| Fifo::new("in", bytes, SHIM, [CORE]);
    runs_out(&with_ports(vec![input(32 * 1024)]), CORE, "memory");
    runs_out(&with_ports(vec![input(64); 3]), CORE, "DMA channels");
    runs_out(&with_ports(vec![input(64).depth(9); 2]), CORE, "descriptors");

    let mut design = with_ports(vec![Fifo::new("shared", 64, CORE, [Tile::core(0, 1)]); 9]);
    design.kernel(Tile::core(0, 1), Kernel::assembly("done"));
    runs_out(&design, CORE, "locks");

    // Only four streams lead down into the memory tile of a single column.
    let mut design = Design::new();
    let mut parts = Vec::new();
    for core in [0, 1, 2].map(|index| Tile::core(0, index)) {
        let [a, b] = [(); 2].map(|()| design.fifo(Fifo::new("part", 64, core, [MEMORY])));
        design.kernel(core, Kernel::assembly("done").port("a", a).port("b", b));
        parts.extend([a, b]);
    }
    let whole = design.fifo(Fifo::new("whole", 6 * 64, MEMORY, [SHIM]));
    design.join(&parts, whole);
    runs_out(&design, MEMORY, "switch ports");
}

#[test]
fn a_design_that_makes_no_sense_says_what_to_change() {
    let input = || Fifo::new("in", 64, SHIM, [CORE]);
    says(with_ports(vec![input()]).build(), "FIFO `in` has a loose end in shim (0,0)");
    says(with_ports(vec![Fifo::new("in", 64, MEMORY, [CORE])]).build(), "forward, split or join");
    says(with_ports(vec![Fifo::new("in", 6, SHIM, [CORE])]).build(), "whole words");
    says(with_ports(vec![Fifo::new("in", 64, Tile::shim(4), [CORE])]).build(), "no shim (4,0)");
    says(
        with_ports(vec![input().scatter(Access::bytes(32))]).build(),
        "visits 32 bytes of a buffer of 64",
    );
    says(
        with_ports(vec![input().scatter(Access::bytes(32).repeat(2, 0))]).build(),
        "does not fit a descriptor",
    );

    let mut design = Design::new();
    let (fifo, buffer) = (design.fifo(input()), design.host_buffer(100));
    design.send(fifo, buffer, Access::bytes(64).repeat(2, 64));
    let build_with = |source| {
        let mut design = design.clone();
        design.kernel(CORE, Kernel::assembly(source).port("in", fifo));
        design.build()
    };
    says(build_with("done"), "reaches byte 128 of 100");
    says(build_with("nop\nfrobnicate"), "the kernel on tile (0,2): line 2");
}

#[test]
fn inspection_shows_what_was_built() {
    let mut design = Design::new();
    let [input, output] =
        spread(&mut design, &[CORE, Tile::core(1, 2)], 64, |_, from, to| adding(1, from, to));
    streams(&mut design, input, output, 320);
    let binary = design.build().unwrap();
    let found = Inspection::new(Some(&binary.image), "MLIR", Some(&binary.instructions)).unwrap();
    let text = found.to_string();
    for line in [
        "columns: 2",
        "kernel MLIR_AIE(uint64_t opcode, char * instr, uint32_t ninstr, void* bo0,",
        "descriptor 1: 64 bytes at 0x440, acquires lock 0 (-1), releases lock 1 (1), then 0",
        "-> tile (1,4) S2MM 0, by North",
        "buffer 0: input, 1280 bytes",
        "buffer 1: output, 1280 bytes",
    ] {
        assert!(text.contains(line), "{line}\n{text}");
    }
    let svg = found.svg();
    let drawing = roxmltree::Document::parse(&svg).unwrap();
    assert_eq!(drawing.descendants().filter(|node| node.has_tag_name("polyline")).count(), 6);
}
