//! Run-time parameters, the cascade, packet routes and tracing in designs of our own.

use xpu_npu::builder::{Access, Design, Fifo, Kernel};
use xpu_npu::harness::{Options, Test, Tolerance};
use xpu_npu::{Binary, Generation, Tile};

use crate::kernels::{adding, streams, sums, words};
use crate::support::{passes, run_with, says};

fn design_for(generation: Generation) -> Design {
    let mut design = Design::new();
    design.target(generation);
    design
}

fn kernel(source: &str) -> Kernel {
    Kernel::assembly(format!(".include \"fifo.s\"\n{source}"))
}

#[test]
fn one_xclbin_serves_every_value_of_a_parameter() {
    const SOURCE: &str = "
        open input, r8
        open output, r9
    word:
        acquire input, r8, p0
        acquire output, r9, p1
        movxm p2, #AMOUNT
        lda r2, [p2, #0]
        lda r1, [p0, #0]
        add r1, r1, r2
        st r1, [p1, #0]
        release input, r8
        release output, r9
        j #word";
    for generation in Generation::ALL {
        let [first, second] = [5, 0xdead_beef].map(|amount| {
            let (mut design, shim, core) =
                (design_for(generation), Tile::shim(0), Tile::core(0, 1));
            let input = design.fifo(Fifo::new("input", 4, shim, [core]));
            let output = design.fifo(Fifo::new("output", 4, core, [shim]));
            let kernel = kernel(SOURCE).parameter("AMOUNT", amount);
            design.kernel(core, kernel.port("input", input).port("output", output));
            streams(&mut design, input, output, 9);
            design.build().unwrap()
        });
        passes(&sums(9, |_| 5), &first, 2);
        passes(&sums(9, |_| 0xdead_beef), &Binary { image: first.image, ..second }, 2);
    }
}

#[test]
fn the_cascade_goes_down_and_to_the_right() {
    const FIRST: &str = "
        open input, r8
    next:
        acquire input, r8, p0
        vlda wl0, [p0, #0]
        vlda wh0, [p0, #32]
        vmov mcd, x0
        release input, r8
        j #next";
    const MIDDLE: &str = "
        mova r0, #7
        vbcst.32 x1, r0
    next:
        vmov x0, scd
        vadd.32 x0, x0, x1
        vmov mcd, x0
        j #next";
    const LAST: &str = "
        open output, r8
    next:
        acquire output, r8, p0
        vmov x0, scd
        vst wl0, [p0, #0]
        vst wh0, [p0, #32]
        release output, r8
        j #next";
    for generation in Generation::ALL {
        let mut design = design_for(generation);
        let [first, middle, last] = [Tile::core(0, 3), Tile::core(0, 2), Tile::core(1, 2)];
        let input = design.fifo(Fifo::new("input", 64, Tile::shim(0), [first]));
        let output = design.fifo(Fifo::new("output", 64, last, [Tile::shim(1)]));
        design.kernel(first, kernel(FIRST).port("input", input));
        design.kernel(middle, kernel(MIDDLE));
        design.kernel(last, kernel(LAST).port("output", output));
        streams(&mut design, input, output, 320);
        design.cascade(first, middle);
        design.cascade(middle, last);
        passes(&sums(320, |_| 7), &design.build().unwrap(), 2);

        for (from, to, message) in [
            (middle, first, "one core down or to the right"),
            (first, middle, "shares an end"),
            (last, Tile::core(1, 1), "has no kernel"),
        ] {
            let mut wrong = design.clone();
            wrong.cascade(from, to);
            says(wrong.build(), message);
        }
    }
}

/// Eight cores that one shim feeds, and that send their results to four.
fn fanned_out(generation: Generation, packets: bool) -> Design {
    let mut design = design_for(generation);
    let [from, to] = [(); 2].map(|()| design.host_buffer(8 * 512));
    for index in 0..8 {
        let core = Tile::core(index / 4, index % 4);
        let [input, output] = [
            Fifo::new(format!("input{index}"), 256, Tile::shim(0), [core]),
            Fifo::new(format!("output{index}"), 256, core, [Tile::shim(index / 2)]),
        ]
        .map(|fifo| design.fifo(if packets { fifo.packets() } else { fifo }));
        design.kernel(core, adding(index.into(), input, output));
        let share = Access::bytes(512).at(512 * usize::from(index));
        design.send(input, from, share.clone());
        design.receive(output, to, share);
    }
    design
}

#[test]
fn packets_share_channels_and_wires() {
    for generation in Generation::ALL {
        says(fanned_out(generation, false).build(), "DMA channels");
        let binary = fanned_out(generation, true).build().unwrap();
        passes(&sums(1024, |at| at as u32 / 128), &binary, 3);
    }
    let mut design = Design::new();
    design
        .fifo(Fifo::new("wide", 4, Tile::shim(0), [Tile::core(0, 0), Tile::core(0, 1)]).packets());
    says(design.build(), "takes one consumer");
}

#[test]
fn a_trace_reports_the_events_of_every_core() {
    for generation in Generation::ALL {
        let (mut design, columns) = (design_for(generation), generation.usable_columns());
        let count = 256 * usize::from(columns);
        let [from, to] = [(); 2].map(|()| design.host_buffer(4 * count));
        for column in 0..columns {
            let (shim, core) = (Tile::shim(column), Tile::core(column, column % 4));
            let input = design.fifo(Fifo::new(format!("input{column}"), 256, shim, [core]));
            let output = design.fifo(Fifo::new(format!("output{column}"), 256, core, [shim]));
            design.kernel(core, adding(0, input, output));
            let share = Access::bytes(1024).at(1024 * usize::from(column));
            design.send(input, from, share.clone());
            design.receive(output, to, share);
        }
        design.trace(design.cores(), 100);
        says(design.build(), "whole packets");
        design.trace(design.cores(), 8192);
        let binary = design.build().unwrap();
        let test = Test::new().input(&words(count)).expect(&words(count), Tolerance::EXACT);
        let outcome =
            run_with(&test, &binary, Options { trace_bytes: 8192, ..Options::default() }).unwrap();
        assert!(outcome.passed());
        assert_eq!(outcome.warnings, [""; 0]);
        let totals = outcome.trace.unwrap().timeline(Some(&binary)).totals();
        let starts = totals.iter().filter(|total| total.name == "INSTR_EVENT_0");
        assert_eq!(starts.map(|total| total.count).collect::<Vec<_>>(), vec![4; columns.into()]);
    }
}
