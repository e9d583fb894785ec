//! Hopper's code: a thread that feeds [rings](super::rings), and warps that multiply from them.

use super::memory::Window;
use super::plan::Product;
use super::rings::{self, ALIGNMENT, LINE_BYTES, OUTBOX_BYTES, Ring, Rings};
use super::{Printer, tile_of};
use crate::{DType, Expr, VariableId};

/// The warps that issue one `wgmma`, and the bytes of depth that it takes.
pub const WARPGROUP: usize = 4;
const STEP_BYTES: usize = 32;

/// Where `wgmma` finds a factor.
struct Staged {
    ring: String,
    slab_bytes: usize,
    /// Whether its lines run across the depth, and not along it.
    is_turned: bool,
}

impl Staged {
    /// The descriptor of step `xpu_k`, from the row or column `first` on.
    fn descriptor(&self, first: &str) -> String {
        let Self { ring, slab_bytes, .. } = self;
        let steps = LINE_BYTES / STEP_BYTES;
        let (start, offset, leading) = if self.is_turned {
            (
                format!("{first} / 64 * {slab_bytes}"),
                format!("xpu_k * {}", 16 * LINE_BYTES),
                *slab_bytes,
            )
        } else {
            let offset = format!("xpu_k / {steps} * {slab_bytes} + xpu_k % {steps} * {STEP_BYTES}");
            (format!("{first} * {LINE_BYTES}"), offset, 16)
        };
        format!("xpu_describe({ring}.stage() + {start}, {offset}, {leading})")
    }
}

impl Printer<'_> {
    fn ring(&self, load: VariableId) -> Option<(usize, Ring)> {
        self.tiles.rings.as_ref()?.all.iter().cloned().enumerate().find(|(_, it)| it.load == load)
    }

    pub(super) fn run_with_rings(&mut self, rings: &Rings) {
        let (ring_type, warps) =
            (self.define("xpu_ring", "_t", include_str!("hopper.h")), rings.warps);
        self.line("extern __shared__ u8 xpu_memory[];");
        let start = "(u32)__cvta_generic_to_shared(xpu_memory)";
        self.line(format!("const u32 xpu_base = ({start} + {0}) & ~{0}u;", ALIGNMENT - 1));
        let (mut offset, mut barriers) = (ALIGNMENT, 0);
        for (number, ring @ Ring { stages, slabs, slab_bytes, .. }) in rings.all.iter().enumerate()
        {
            self.line(format!(
                "{ring_type}<{stages}, {slabs}, {slab_bytes}> xpu_ring_{number} = \
                 {{xpu_base + {offset}, xpu_base + {barriers}}};"
            ));
            self.line(format!("if (xpu_item_x() == 0) xpu_ring_{number}.open({warps});"));
            offset += stages * ring.stage_bytes();
            barriers += stages * 16;
        }
        self.line("xpu_barrier();");
        // A shuffle shows the compiler that a value is the same for a whole warp.
        self.line("const u32 xpu_warp = __shfl_sync(~0u, xpu_item_x() / 32, 0);");
        self.line(format!(
            "const u32 xpu_outbox = xpu_base + {offset} + xpu_warp * {OUTBOX_BYTES};"
        ));
        let [few, many] = match warps / WARPGROUP {
            1 => [None, None],
            2 => [Some(("dec", 40)), Some(("inc", 232))],
            _ => [Some(("dec", 32)), Some(("inc", 160))],
        };
        let entry = &self.kernel.entry;
        let [mut feeding, mut multiplying] = [entry.body.clone(), entry.body.clone()];
        rings::keep_loads(&mut feeding, entry);
        rings::add_discards(&mut multiplying, entry, &self.tiles);
        self.open_nest(&format!("if (xpu_warp >= {warps})"), |it| {
            it.set_registers(few);
            it.line(format!("if (xpu_item_x() != {}) return;", 32 * warps));
            it.tiles.is_feeding = true;
            it.each_tile_in_turn(&feeding);
            it.tiles.is_feeding = false;
        });
        self.nest("} else", |it| {
            it.set_registers(many);
            if !rings.turns.is_empty() {
                it.line(format!("if (xpu_warp >= {WARPGROUP}) xpu_pass_turn(xpu_warp);"));
            }
            it.each_tile_in_turn(&multiplying);
        });
    }

    fn set_registers(&mut self, change: Option<(&str, usize)>) {
        if let Some((direction, count)) = change {
            self.line(format!(
                "asm volatile(\"setmaxnreg.{direction}.sync.aligned.u32 {count};\");"
            ));
        }
    }

    /// Every other round is dealt backwards, which evens out tiles whose cost grows along a side.
    fn each_tile_in_turn(&mut self, body: &crate::Block) {
        self.line("const u32 xpu_count = xpu_shape.across * xpu_shape.down * xpu_shape.depth;");
        self.line("u32 xpu_seat = xpu_group_x();");
        let each = "for (u32 xpu_dealt = 0; xpu_dealt + xpu_seat < xpu_count; xpu_dealt += xpu_groups_x())";
        self.nest(each, |it| {
            // In a function of its own, a `return` ends only this tile.
            it.open_nest("[&]()", |it| it.one_tile("xpu_dealt + xpu_seat", body));
            it.line("}();");
            it.line("xpu_seat = xpu_groups_x() - 1 - xpu_seat;");
        });
    }

    /// Starts a load, or waits for it.
    pub(super) fn take_stage(&mut self, load: VariableId) {
        let Some((number, ring)) = self.ring(load) else { return };
        if !self.tiles.is_feeding {
            return self.line(format!("xpu_ring_{number}.take();"));
        }
        let indices = self.tiles.sources[&load].operands[2..].to_vec();
        let mut indices: Vec<_> = indices.iter().rev().map(|it| self.expr(it).text).collect();
        indices.swap(0, 1 - ring.contiguous);
        indices.resize(3, "0".to_owned());
        let (step, indices) = (ring.fetch.tile[0], indices.join(", "));
        self.line(format!("xpu_ring_{number}.fill(&xpu_map_{number}, {step}, {indices});"));
    }

    pub(super) fn release_stage(&mut self, tile: &Expr) {
        if let Some((number, _)) = tile.root().and_then(|load| self.ring(load)) {
            self.line(format!("xpu_ring_{number}.release();"));
        }
    }

    fn staged(&self, product: &Product, side: usize) -> Option<Staged> {
        let source = self.tiles.sources.get(&product.factors[side])?;
        let (number, ring) = self.ring(source.load)?;
        let is_turned = ring.contiguous ^ usize::from(source.is_transposed) == side;
        Some(Staged { ring: format!("xpu_ring_{number}"), slab_bytes: ring.slab_bytes, is_turned })
    }

    pub(super) fn multiply_from_rings(&mut self, sums: &Expr, factors: &[Expr], adds: bool) {
        let Some(product) = Product::of(factors) else { return };
        let (left, Some(right)) = (self.staged(&product, 0), self.staged(&product, 1)) else {
            return;
        };
        let turns = self.tiles.rings.as_ref().map_or(&[][..], |it| &it.turns);
        let takes_turn = !adds && sums.root().is_some_and(|id| turns.contains(&id));
        let (sums, span) = (self.expr(sums).text, self.axis(0).span);
        let (blocks, steps) =
            (product.rows / span, product.depth * product.factor.size() / STEP_BYTES);
        let each_step = |it: &mut Self, body: &dyn Fn(&mut Self)| {
            it.unrolled("xpu_k", steps, 1, |it| it.unrolled("xpu_i", blocks, 1, body));
        };
        self.nest("", |it| {
            let rows = match &left {
                Some(left) => {
                    left.descriptor(&format!("(xpu_i * {span} + xpu_warp / {WARPGROUP} * 64)"))
                }
                None => {
                    let left = it.expr(&factors[0]).text;
                    let [upper, lower] =
                        [0, 1].map(|row| format!("{left}.at[2 * xpu_i + {row}] + 4 * xpu_k"));
                    it.line(format!("u32 xpu_a[{blocks}][{steps}][4];"));
                    each_step(it, &|it| {
                        it.line(format!("xpu_pack_block({upper}, {lower}, xpu_a[xpu_i][xpu_k]);"))
                    });
                    it.line("xpu_pin(xpu_a);");
                    "xpu_a[xpu_i][xpu_k]".to_owned()
                }
            };
            if adds {
                it.line(format!("xpu_pin({sums}.at);"));
            }
            if std::mem::take(&mut it.tiles.has_turn) {
                it.line("xpu_pass_turn(xpu_warp);");
            }
            it.line("asm volatile(\"wgmma.fence.sync.aligned;\" ::: \"memory\");");
            let arguments = format!(
                "({sums}.at[2 * xpu_i], {sums}.at[2 * xpu_i + 1], {rows}, {});",
                right.descriptor("0")
            );
            each_step(it, &|it| {
                let mut call = |adds| {
                    it.define("xpu_wgmma", "", &wgmma(&product, left.as_ref(), &right, adds))
                        + &arguments
                };
                let line = match adds {
                    true => call(true),
                    false => format!("if (xpu_k == 0) {} else {}", call(false), call(true)),
                };
                it.line(line);
            });
            it.line("asm volatile(\"wgmma.commit_group.sync.aligned;\" ::: \"memory\");");
            it.line("asm volatile(\"wgmma.wait_group.sync.aligned 0;\" ::: \"memory\");");
            if takes_turn {
                it.line("xpu_take_turn(xpu_warp);");
                it.tiles.has_turn = true;
            }
            it.line(format!("xpu_pin({sums}.at);"));
        });
    }

    /// A lane holds only 4 bytes of a row together, so a warp gathers whole lines before it stores.
    pub(super) fn store_through_shared_memory(&mut self, window: &Window, tile: &Expr) -> bool {
        let (dtype, sides) = tile_of(tile);
        let span = self.axis(0).span;
        let fits = self.tiles.rings.is_some()
            && matches!(dtype, DType::F16 | DType::Bf16)
            && window.width == 8
            && sides[0].is_multiple_of(span)
            && sides[1].is_multiple_of(64);
        if !fits {
            return false;
        }
        let name = self.expr(tile).text;
        let (tests, address) = window.locate(&[
            format!("(xpu_i * {span} + xpu_warp * 16 + xpu_e + xpu_item_x() % 32 / 8)"),
            "(xpu_j + xpu_item_x() % 8 * 8)".to_owned(),
        ]);
        self.unrolled("xpu_i", sides[0] / span, 1, |it| {
            it.unrolled("xpu_j", sides[1], 64, |it| {
                let [upper, lower] =
                    [0, 1].map(|row| format!("{name}.at[2 * xpu_i + {row}] + xpu_j / 4"));
                it.line(format!("xpu_post(xpu_outbox, {upper}, {lower});"));
                it.unrolled("xpu_e", 16, 4, |it| {
                    it.line("const uint4 xpu_piece = xpu_collect(xpu_outbox, xpu_e);");
                    it.only_if(&tests, |it| it.line(format!("*(uint4*)({address}) = xpu_piece;")));
                });
            });
        });
        true
    }
}

/// The function around the instruction, which names each of a lane's sums.
fn wgmma(product: &Product, left: Option<&Staged>, right: &Staged, adds: bool) -> String {
    let (columns, count) = (product.columns, product.columns / 2);
    let list = |count: usize, each: &dyn Fn(usize) -> String| {
        (0..count).map(each).collect::<Vec<_>>().join(", ")
    };
    let is_integer = product.factor == DType::I8;
    let (sum, letter, types) = match is_integer {
        true => ("i32", 'r', "k32.s32.s8.s8".to_owned()),
        false => ("f32", 'f', format!("k16.f32.{0}.{0}", product.factor)),
    };
    let sums = list(count, &|at| {
        let (access, row) = (if adds { '+' } else { '=' }, ["top", "bottom"][at / 2 % 2]);
        format!("\"{access}{letter}\"({row}[{}])", at / 4 * 2 + at % 2)
    });
    let (parameter, rows, inputs) = match left {
        Some(_) => ("u64", format!("%{}", count + 1), "\"l\"(rows)".to_owned()),
        None => {
            let registers = list(4, &|at| format!("%{}", count + 1 + at));
            ("const u32*", format!("{{{registers}}}"), list(4, &|at| format!("\"r\"(rows[{at}])")))
        }
    };
    let turns = left.into_iter().chain([right]).map(|it| format!(", {}", u8::from(it.is_turned)));
    let options =
        if is_integer { String::new() } else { ", 1, 1".to_owned() + &turns.collect::<String>() };
    format!(
        "XPU_FN void $NAME({sum}* top, {sum}* bottom, {parameter} rows, u64 columns) {{
    asm volatile(\"wgmma.mma_async.sync.aligned.m64n{columns}{types} \"
        \"{{{}}}, {rows}, %{count}, {}{options};\"
        : {sums}
        : \"l\"(columns), {inputs});\n}}",
        list(count, &|at| format!("%{at}")),
        u8::from(adds),
    )
}
