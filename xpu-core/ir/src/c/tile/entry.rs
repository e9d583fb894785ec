//! A tile kernel's entry point, and which tile each group takes.

use super::hopper::WARPGROUP;
use super::{Launch, Printer};
use crate::c::code::Code;
use crate::c::function::definition;
use crate::c::{Program, Sizes, entry, names};
use crate::{Block, Passing};

const SHAPE: &str = "typedef struct { u32 width, height, depth, across, down, number; } $NAME;";
const CORNER: &str = "typedef struct { u32 x, y, z, index; } $NAME;";

/// Tiles that multiply go down bands of 16 rows, so that those which run together share factors in
/// the cache. They start at the bottom, where a triangle of work has its longest rows.
const IN_BANDS: &str = "\
    const u32 z = turn / (shape.across * shape.down), rest = turn % (shape.across * shape.down);
    const u32 tall = shape.down < 16 ? shape.down : 16, above = rest / (tall * shape.across) * tall;
    const u32 rows = shape.down - above < tall ? shape.down - above : tall;
    const u32 within = rest - above * shape.across;
    const u32 x = within / rows, y = shape.down - 1 - above - within % rows;";

/// Others go along rows. A division would delay the first load, so it is left out where it can be.
const IN_ROWS: &str = "\
    u32 x = 0, y = turn, z = 0;
    if (shape.across > 1) y = turn / shape.across, x = turn - y * shape.across;
    if (shape.depth > 1) z = y / shape.down, y -= z * shape.down;";

impl Printer<'_> {
    pub(in crate::c) fn tile_entry_point(&mut self) -> Program {
        let (kernel, id) = (self.kernel, self.scope.id.0);
        let (mut parameters, mut lines, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        for &parameter in &kernel.entry.parameters {
            sizes.push(self.tile_parameter(parameter, &mut parameters, &mut lines));
        }
        let rings = self.tiles.rings.clone();
        let copies: Vec<_> = rings.iter().flat_map(|it| &it.all).map(|it| it.fetch).collect();
        let map = |number| format!("const __grid_constant__ xpu_tile_map xpu_map_{number}");
        parameters.extend((0..copies.len()).map(map));
        parameters.push(format!("const {} xpu_shape", self.define("xpu_shape", "_t", SHAPE)));
        let may_report = self.needs_fault[id] || self.needs_log[id];
        if may_report {
            parameters.push("XPU_ALIASED_BUFFER(u32, xpu_record)".to_owned());
            lines.push("    XPU_BIND(u32, xpu_record);".to_owned());
        }
        for axis in self.tiles.layout.clone() {
            self.line(format!("const u32 {} = {};", axis.name, axis.first()));
        }
        let mut group_size = self.tiles.items;
        let head = match &rings {
            Some(rings) => {
                group_size += 32 * WARPGROUP;
                self.run_with_rings(rings);
                format!("extern \"C\" __global__ void __launch_bounds__({group_size}, 1)")
            }
            None => {
                self.one_tile("xpu_group_x()", &kernel.entry.body);
                format!("XPU_KERNEL({group_size})")
            }
        };
        if self.tiles.scratch_bytes > 0 {
            self.declare_shared(
                "xpu_tile_scratch",
                &crate::DType::U8.into(),
                self.tiles.scratch_bytes,
            );
        }
        lines.append(&mut self.output.shared);
        lines.append(&mut self.scope.lines);
        let entry = format!("{}_kernel", names::plain(kernel.entry.name));
        self.output
            .definitions
            .push(definition(&format!("{head} {entry}"), &parameters, &lines) + "\n");
        let on_units = self.tiles.products.iter().filter(|it| self.tiles.unit_for(it).is_some());
        Program {
            text: self.output.definitions.join("\n"),
            entry,
            sizes,
            may_report,
            batch: 1,
            uses_f64: self.output.uses_f64,
            shared_bytes: self.output.shared_bytes,
            tiles: Some(Launch {
                group_size,
                dynamic_shared_bytes: rings.map_or(0, |it| it.bytes()),
                copies,
                factors: on_units.map(|it| it.factor).collect(),
            }),
        }
    }

    fn tile_parameter(
        &mut self,
        id: crate::VariableId,
        parameters: &mut Vec<String>,
        lines: &mut Vec<String>,
    ) -> Sizes {
        let function = self.scope.function;
        let variable = &function[id];
        if let Passing::Value { .. } = variable.passing {
            parameters.push(self.bind(id));
            return Sizes::default();
        }
        let name = self.name(variable.name);
        self.scope.variables.insert(id, Code::primary(&name, function.read(id).ty));
        let (kind, element) = match variable.ty.tile() {
            Some((dtype, _)) => ("ALIASED_BUFFER", self.type_name(&dtype.into())),
            None => ("BUFFER", self.element_type(id)),
        };
        parameters.push(format!("XPU_{kind}({element}, {name})"));
        lines.push(format!("    XPU_BIND({element}, {name});"));
        let length = variable.passing.is_slice() && entry::uses_length(function, id);
        if length {
            parameters.push(format!("const u32 {}", self.bind_length(id)));
        }
        Sizes { length, width: false }
    }

    /// Runs `body` for the tile whose `turn` it is.
    pub(super) fn one_tile(&mut self, turn: &str, body: &Block) {
        let [shape, corner] = [("xpu_shape", SHAPE), ("xpu_corner", CORNER)]
            .map(|(name, text)| self.define(name, "_t", text));
        let [rows, columns] = self.kernel.tile().unwrap_or([1, 1]);
        let order = if self.tiles.products.is_empty() { IN_ROWS } else { IN_BANDS };
        let text = format!(
            "XPU_FN {corner} $NAME(u32 turn, {shape} shape) {{
    {order}
    const {corner} corner = {{x * {columns}, y * {rows}, z, (z * shape.down + y) * shape.across + x}};
    return corner;\n}}"
        );
        let find = self.define("xpu_find_corner", "", &text);
        self.line(format!("const {corner} xpu_corner = {find}({turn}, xpu_shape);"));
        let id = self.scope.id.0;
        if self.needs_fault[id] {
            self.line("u32 xpu_fault[1] = {0}, xpu_element_fault[1] = {0};");
        }
        if self.needs_log[id] {
            self.declare_log("xpu_log", "xpu_corner.index", "xpu_item_x() == 0");
            self.declare_log("xpu_item_log", "xpu_corner.index", "true");
        }
        self.block(&body.0);
        self.end_row();
    }
}
