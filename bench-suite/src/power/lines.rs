//! Finds watts in what an external meter writes.

use super::{Reading, Void};

const LONGEST_LINE: usize = 4096;

/// Takes a meter's bytes as they come. A line is one reading, such as `12.5` or `power: 830 mW`,
/// or a row of a table whose header names the column of power.
#[derive(Default)]
pub(super) struct Lines {
    partial: Vec<u8>,
    /// The header, and the place and watts per unit of its column of power.
    header: Option<(String, usize, f64)>,
    has_begun: bool,
    /// Whether a title has said that bare numbers are volts or the like.
    is_other_quantity: bool,
    /// The last line that was passed over as a title.
    pub title: Option<String>,
    sum: f64,
    count: u32,
    fault: Option<Void>,
}

impl Lines {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if matches!(byte, b'\n' | b'\r') {
                let line = String::from_utf8_lossy(&self.partial).into_owned();
                self.partial.clear();
                self.accept(line.trim_start_matches('\u{feff}').trim());
            } else if self.partial.len() < LONGEST_LINE {
                self.partial.push(byte);
            } else {
                return self.fail(format!("the meter wrote a line of over {LONGEST_LINE} bytes"));
            }
        }
    }

    pub fn fail(&mut self, fault: Void) {
        self.fault.get_or_insert(fault);
    }

    /// The mean of the readings since the last call.
    pub fn take(&mut self) -> Result<Reading, Void> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let (sum, count) = (std::mem::take(&mut self.sum), std::mem::take(&mut self.count));
        Ok(if count == 0 { Reading::Pending } else { Reading::Watts(sum / f64::from(count)) })
    }

    fn accept(&mut self, line: &str) {
        let is_header = self.header.as_ref().is_some_and(|(header, ..)| header == line);
        let is_blank = line.trim_matches([',', ';', '\t', ' ']).is_empty();
        if is_blank || line.starts_with('#') || is_header {
            return;
        }
        let quoted = || line.chars().take(80).flat_map(char::escape_debug).collect::<String>();
        match self.watts(line) {
            Some(watts) => {
                (self.sum, self.count) = (self.sum + watts, self.count.saturating_add(1));
                (self.has_begun, self.title) = (true, None);
            }
            None if self.has_begun => {
                self.fail(format!("the meter wrote `{}`, not watts", quoted()))
            }
            None => {
                self.title = Some(quoted());
                let others = [
                    "voltage", "volts", "mv", "current", "amps", "ma", "energy", "joules", "wh",
                    "kwh", "dbm",
                ];
                self.is_other_quantity |= words(line).any(|word| others.contains(&&*word));
                self.header = power_column(line).or(self.header.take());
            }
        }
    }

    fn watts(&self, line: &str) -> Option<f64> {
        match &self.header {
            Some((header, column, scale)) if separator(header).is_some() => {
                let cells: Vec<_> = cells(line, header).collect();
                let is_whole = cells.len() == self::cells(header, header).count();
                let is_total = self.has_begun
                    && cells.first().is_some_and(|it| it.eq_ignore_ascii_case("total"));
                let cell = cells.get(*column).filter(|_| is_whole && !is_total)?;
                // Semicolons come from where a comma marks decimals and a point groups thousands.
                let group = if separator(header) == Some(';') { '.' } else { ',' };
                let may_be_grouped = cell.split_once(group).is_some_and(|(before, after)| {
                    before.len() <= 3
                        && !before.starts_with('0')
                        && after.bytes().take_while(u8::is_ascii_digit).count() == 3
                });
                quantity(&cell.replace(',', "."), *scale)
                    .filter(|_| !(may_be_grouped && (*scale < 1.0 || group == ',')))
            }
            header => {
                let labelled = line.split_once([':', '=']).filter(|(label, _)| names_power(label));
                let scale = labelled.map(|(label, _)| scale_of(label));
                let scale = scale.or(header.as_ref().map(|(.., scale)| *scale));
                let is_bare = scale.is_none() && !line.ends_with(char::is_alphabetic);
                let watts =
                    quantity(labelled.map_or(line, |(_, value)| value), scale.unwrap_or(1.0));
                watts.filter(|_| !(is_bare && self.is_other_quantity))
            }
        }
    }
}

fn separator(header: &str) -> Option<char> {
    ['\t', ';', ','].into_iter().find(|&it| header.contains(it))
}

fn cells<'a>(line: &'a str, header: &str) -> impl Iterator<Item = &'a str> {
    line.split(separator(header).unwrap_or('\n')).map(|cell| cell.trim().trim_matches('"'))
}

/// The one column that names power. With several, none is guessed.
fn power_column(header: &str) -> Option<(String, usize, f64)> {
    let mut columns = cells(header, header).enumerate().filter(|(_, name)| names_power(name));
    let ((column, name), None) = (columns.next()?, columns.next()) else { return None };
    Some((header.to_owned(), column, scale_of(name)))
}

fn words(name: &str) -> impl Iterator<Item = String> {
    let name = name.to_lowercase().replace("power", " power ");
    Vec::from_iter(name.split(|it: char| !it.is_alphabetic()).map(String::from)).into_iter()
}

fn names_power(name: &str) -> bool {
    let is_other = |word: &str| ["dbm", "factor", "limit", "hours", "wh", "kwh"].contains(&word);
    words(name).any(|word| word == "power" || unit(&word).is_some())
        && !words(name).any(|word| is_other(&word))
}

fn scale_of(name: &str) -> f64 {
    // A prefix may stand apart, as in `milli-watts`.
    let pairs = words(name).zip(words(name).skip(1)).map(|(prefix, word)| prefix + &word);
    pairs.chain(words(name)).find_map(|word| unit(&word)).unwrap_or(1.0)
}

fn unit(word: &str) -> Option<f64> {
    match word {
        "w" | "watt" | "watts" => Some(1.0),
        "mw" | "milliwatt" | "milliwatts" => Some(1e-3),
        "uw" | "µw" | "μw" | "microwatt" | "microwatts" => Some(1e-6),
        "kw" | "kilowatt" | "kilowatts" => Some(1e3),
        _ => None,
    }
}

/// A number of watts, where a bare number counts in units of `scale`.
fn quantity(text: &str, scale: f64) -> Option<f64> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let suffix = text.trim()[number.len()..].to_lowercase();
    let scale = if suffix.is_empty() { scale } else { unit(&suffix)? };
    Some(number.trim().parse::<f64>().ok()? * scale).filter(|watts| (0.0..1e6).contains(watts))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Reading, Void> {
        let mut lines = Lines::default();
        lines.feed(text.as_bytes());
        lines.take()
    }

    #[test]
    fn the_forms_that_meters_write_give_the_same_watts() {
        for text in [
            "12.5\n",
            "Meter v2 ready\r\n12 W\r\n13W\r\n",
            "power: 12500 mW\n",
            "power.draw [W]\n12.5 W\npower.draw [W]\n12.5 W\n",
            "\u{feff}time,volts,\"Power (mW)\",power factor\n10:00:01,230,12500,0.9\n10:00:02,23",
            "t,PowerMW\n1,12500\n,\n",
            "t,power in milli-watts\n1,12500\n",
            "Zeit;Watt\n1;12,5\n",
        ] {
            assert_eq!(read(text), Ok(Reading::Watts(12.5)), "{text}");
        }
    }

    #[test]
    fn any_bytes_give_a_plausible_reading_or_none() {
        let pieces = ["12", ".", ",", ";", "\t", "\n", "\r", " ", "W", "µW", "kw", "power", ":"];
        let odd = ["=", "\"", "-", "e9", "inf", "İ", "\u{feff}", "#"];
        let (mut random, mut readings) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mut lines = Lines::default();
            for _ in 0..random.usize(..12) {
                let piece = if random.u8(..5) == 0 { &odd[..] } else { &pieces[..] };
                let piece = random.choice(piece).unwrap().as_bytes();
                lines.feed(if random.u8(..20) == 0 { &piece[..1] } else { piece });
            }
            if let Ok(Reading::Watts(watts)) = lines.take() {
                assert!((0.0..1e6).contains(&watts), "{watts}");
                readings += 1;
            }
        }
        assert!(readings > 100, "{readings}");
    }

    #[test]
    fn doubtful_lines_are_never_readings() {
        for text in [
            "1,12.5\n",
            "12 V\n",
            "error: 5\n",
            "cpu W,gpu W\n1,2\n",
            "t,W\n1,12,5\n",
            "current (mA)\n830\n",
            "t\tmW\n1\t1,200\n",
            "t;mW\n1;1.200\n",
        ] {
            assert_eq!(read(text), Ok(Reading::Pending), "{text}");
        }
        for text in
            ["12\nnan\n", "t,W\n1,2\nTotal,2\n", "12\n-3\n", "12\nERROR\n13\n", &"1".repeat(5000)]
        {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
