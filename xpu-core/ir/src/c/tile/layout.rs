//! How the elements of tiles are spread over the items of a group.
//!
//! One layout serves all the tiles of a kernel. An item holds some rows and some columns, and of
//! each tile the elements where those cross. A side of 1 is held by every item, so a broadcast
//! moves nothing.

/// A digit of the item's number, which adds `item / divisor % count * weight` to a coordinate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Digit {
    pub divisor: usize,
    pub count: usize,
    pub weight: usize,
}

impl Digit {
    pub const fn new(divisor: usize, count: usize, weight: usize) -> Self {
        Self { divisor, count, weight }
    }

    /// Its value for the running item, without the weight.
    pub fn value(self) -> String {
        format!("xpu_item_x() / {} % {}", self.divisor, self.count)
    }
}

/// The rows, or the columns, that each item holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Axis {
    /// The variable that holds the item's first one.
    pub name: &'static str,
    pub digits: Vec<Digit>,
    /// In each `span` an item holds `run` of them, `step` apart.
    pub run: usize,
    pub step: usize,
    pub span: usize,
}

impl Axis {
    /// How many each item holds. Some may lie past the `side`, and then mean nothing.
    pub fn held(&self, side: usize) -> usize {
        if side == 1 { 1 } else { side.div_ceil(self.span) * self.run }
    }

    pub fn is_ragged(&self, side: usize) -> bool {
        side != 1 && !side.is_multiple_of(self.span)
    }

    /// Whether several items hold the same elements.
    pub fn is_repeated(&self, side: usize) -> bool {
        side == 1 && self.digits.iter().any(|it| it.count > 1)
    }

    /// The value of the variable [`name`](Self::name).
    pub fn first(&self) -> String {
        let terms = self.digits.iter().map(|it| format!("{} * {}", it.value(), it.weight));
        terms.collect::<Vec<_>>().join(" + ")
    }

    /// The coordinate of the item's own number `index`.
    pub fn coordinate(&self, side: usize, index: &str) -> String {
        let Self { name, run, step, span, .. } = self;
        match (side, run) {
            (1, _) => "0u".to_owned(),
            (_, 1) => format!("({name} + {index} * {span})"),
            _ => format!("({name} + {index} / {run} * {span} + {index} % {run} * {step})"),
        }
    }
}

/// The rows, and then the columns.
pub type Layout = [Axis; 2];

/// The counters of loops over an item's own rows and columns.
pub const COUNTERS: [&str; 2] = ["xpu_i", "xpu_j"];

pub fn rows(digits: &[Digit], run: usize, step: usize, span: usize) -> Axis {
    Axis { name: "xpu_top", digits: digits.into(), run, step, span }
}

pub fn columns(digits: &[Digit], run: usize, step: usize, span: usize) -> Axis {
    Axis { name: "xpu_left", ..rows(digits, run, step, span) }
}

/// Items in `lanes[0]` rows of `lanes[1]`, each with `run` neighbouring columns.
pub fn grid(lanes: [usize; 2], run: usize) -> Layout {
    [
        rows(&[Digit::new(lanes[1], lanes[0], 1)], 1, 1, lanes[0]),
        columns(&[Digit::new(1, lanes[1], run)], run, 1, lanes[1] * run),
    ]
}
