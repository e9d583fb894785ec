//! What one cell is.

/// The mark before a number's fraction. The other mark may group its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl Decimal {
    /// The cell's value, if that is finite.
    #[inline]
    pub(super) fn parse(self, cell: &str) -> Option<f64> {
        let plain = (self == Self::Point).then(|| cell.parse().ok()).flatten();
        let value: f64 = plain.or_else(|| self.to_plain(cell)?.parse().ok())?;
        let is_lost =
            value == 0.0 && cell.bytes().take_while(|it| !b"eE".contains(it)).any(|it| it > b'0');
        (value.is_finite() && !is_lost).then_some(value)
    }

    fn to_plain(self, cell: &str) -> Option<String> {
        let [mark, other] = if self == Self::Point { ['.', ','] } else { [',', '.'] };
        let cell = &cell.replace('−', "-");
        let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
        let groups: Vec<_> = whole.split([other, '\'', '’', '\u{a0}', '\u{202f}']).collect();
        let first = groups[0].trim_start_matches(['+', '-']);
        let is_group =
            |group: &&str| group.len() == 3 && group.bytes().all(|it| it.is_ascii_digit());
        let can_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
        let is_well_grouped = groups.len() == 1 || can_lead && groups[1..].iter().all(is_group);
        let point = if fraction.is_empty() { "" } else { "." };
        (is_well_grouped && !cell.ends_with(mark))
            .then(|| [&groups.concat(), point, fraction].concat())
    }
}

/// Whether it is a number with either mark.
pub(super) fn is_number(cell: &str) -> bool {
    Decimal::Point.parse(cell).or_else(|| Decimal::Comma.parse(cell)).is_some()
}

/// Whether it is a number or stands in the place of one, as `NA`, `$12`, `5 kg` and `1 200` do.
/// Such a cell is never passed over as a title or a label.
pub fn is_datum(cell: &str) -> bool {
    let marks = ["NA", "N/A", "#N/A", "null", "None", "?", "-", "."];
    let is_fault = cell.len() > 2 && cell.starts_with('#') && cell.ends_with(['!', '?']);
    let from_digit = cell.trim_start_matches(|it: char| !it.is_alphanumeric());
    let digits = from_digit.trim_end_matches(|it: char| !it.is_ascii_digit());
    marks.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
        || is_fault
        || cell.starts_with(|it: char| it.is_numeric() && !it.is_ascii())
        || cell.parse::<f64>().is_ok()
        || !digits.is_empty() && digits.split_whitespace().all(is_number)
}
