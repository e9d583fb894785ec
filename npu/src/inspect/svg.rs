//! The array and its flows as a drawing. It holds only numbers and our own words.

use super::{Flow, Inspection};
use crate::hardware::{Endpoint, Port, ROWS, Side, Tile, TileKind};

const TILE_WIDTH: i32 = 190;
const TILE_HEIGHT: i32 = 110;
const GAP: i32 = 36;
const LANE: i32 = 8;
const LEGEND_WIDTH: i32 = 420;
const LEGEND_LINE: i32 = 16;
const COLOURS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a4fa3", "#555555"];

fn corner(tile: Tile) -> (i32, i32) {
    let rows_above = i32::from(ROWS) - 1 - i32::from(tile.row);
    (GAP + i32::from(tile.column) * (TILE_WIDTH + GAP), GAP + rows_above * (TILE_HEIGHT + GAP))
}

/// Where a master port leaves its tile. Each wire between two tiles has its own lane.
fn exit(port: Port) -> Option<(i32, i32)> {
    let ((x, y), lane) = (corner(port.tile), i32::from(port.index) * LANE);
    match port.side {
        Side::North => Some((x + 96 + lane, y)),
        Side::South if port.tile.row > 0 => Some((x + 152 + lane, y + TILE_HEIGHT)),
        Side::East => Some((x + TILE_WIDTH, y + 42 + lane)),
        Side::West => Some((x, y + 78 + lane)),
        _ => None,
    }
}

/// The corners of a flow's line, which starts and ends a little inside its tiles.
fn points(flow: &Flow) -> Vec<(i32, i32)> {
    let mut points: Vec<(i32, i32)> = Vec::new();
    let mut heading = (0, 0);
    for (port, (x, y)) in flow.route.hops.iter().filter_map(|&port| Some((port, exit(port)?))) {
        heading = match port.side {
            Side::North => (0, -1),
            Side::South => (0, 1),
            Side::East => (1, 0),
            _ => (-1, 0),
        };
        if points.is_empty() {
            points.push((x - 18 * heading.0, y - 18 * heading.1));
        }
        points.extend([(x, y), (x + GAP * heading.0, y + GAP * heading.1)]);
    }
    let end = points.last().map(|&(x, y)| (x + 18 * heading.0, y + 18 * heading.1));
    points.into_iter().chain(end).collect()
}

impl Inspection {
    /// The array as SVG, with a colour for each source of a stream and a legend.
    pub fn svg(&self) -> String {
        let array_width = GAP + i32::from(self.columns) * (TILE_WIDTH + GAP);
        let array_height = GAP + i32::from(ROWS) * (TILE_HEIGHT + GAP);
        let width = array_width + LEGEND_WIDTH;
        let height = array_height.max(2 * GAP + LEGEND_LINE * self.flows.len() as i32);
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
             font-family='sans-serif' font-size='11'>\n<rect width='100%' height='100%' fill='white'/>\n"
        );
        for (index, colour) in COLOURS.iter().enumerate() {
            svg += &format!(
                "<marker id='head{index}' markerWidth='4' markerHeight='4' refX='3' refY='2' \
                 orient='auto'><path d='M0 0L4 2L0 4z' fill='{colour}'/></marker>\n"
            );
        }
        svg.extend(Tile::all(self.columns).map(|tile| self.draw_tile(tile)));
        let by_source =
            self.flows.chunk_by(|a, b| a.source == b.source).zip((0..COLOURS.len()).cycle());
        let flows =
            by_source.flat_map(|(flows, colour)| flows.iter().map(move |flow| (flow, colour)));
        for ((flow, index), line) in flows.zip(1..) {
            let (colour, points) = (COLOURS[index], points(flow));
            let label = format!("{} → {}", flow.source, flow.route.destination);
            let dashes = match (flow.route.destination, flow.route.by_packet) {
                (Endpoint::Open(_), _) => "2 3",
                (_, true) => "7 3",
                _ => "none",
            };
            if let Some((x, y)) = points.first() {
                let points: Vec<_> = points.iter().map(|(x, y)| format!("{x},{y}")).collect();
                svg += &format!(
                    "<circle cx='{x}' cy='{y}' r='3' fill='{colour}'/><polyline points='{}' \
                     fill='none' stroke='{colour}' stroke-width='2' stroke-dasharray='{dashes}' \
                     marker-end='url(#head{index})'><title>{label}</title></polyline>\n",
                    points.join(" ")
                );
            }
            let y = GAP + line * LEGEND_LINE;
            svg += &format!("<text x='{array_width}' y='{y}' fill='{colour}'>{label}</text>\n");
        }
        svg + "</svg>\n"
    }

    fn draw_tile(&self, tile: Tile) -> String {
        let (x, y) = corner(tile);
        let used = self.tiles.iter().find(|used| used.tile == tile);
        let ends_here =
            |flow: &Flow| [flow.source, flow.route.destination].map(Endpoint::tile).contains(&tile);
        let (name, fill) = match tile.kind() {
            TileKind::Shim => ("shim", "#fdeecb"),
            TileKind::Memory => ("memory", "#dff0df"),
            TileKind::Core => ("core", "#dde9f7"),
        };
        let fill =
            if used.is_some() || self.flows.iter().any(ends_here) { fill } else { "#f7f7f7" };
        let code = used.map(|used| used.program_bytes).filter(|&bytes| bytes > 0);
        format!(
            "<rect x='{x}' y='{y}' width='{TILE_WIDTH}' height='{TILE_HEIGHT}' rx='6' fill='{fill}' \
             stroke='#999'/><text x='{left}' y='{}' font-weight='bold'>{name} ({},{})</text>\
             <text x='{left}' y='{}'>{}</text>\n",
            y + 16,
            tile.column,
            tile.row,
            y + 31,
            code.map_or(String::new(), |bytes| format!("{bytes} B code")),
            left = x + 6,
        )
    }
}
