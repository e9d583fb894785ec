//! Integer expressions, with C's operators and precedence.

use std::collections::HashMap;

pub(super) type Constants = HashMap<String, i64>;

const MAX_NESTING: usize = 64;

/// From the loosest binding to the tightest; an operator comes before its own prefix.
const OPERATORS: [&[&str]; 8] = [
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

fn in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.' | '$')
}

pub(super) fn is_name(text: &str) -> bool {
    text.chars().all(in_name) && text.starts_with(|first: char| !first.is_ascii_digit())
}

pub(super) fn evaluate(text: &str, constants: &Constants) -> Result<i64, String> {
    let mut reader = Reader { rest: text, constants };
    let value = reader.binary(0, 0)?;
    match reader.rest.trim() {
        "" => Ok(value),
        rest => Err(format!("unexpected `{rest}` in the expression `{}`", text.trim())),
    }
}

struct Reader<'a> {
    rest: &'a str,
    constants: &'a Constants,
}

impl Reader<'_> {
    fn take(&mut self, symbols: &[&'static str]) -> Option<&'static str> {
        self.rest = self.rest.trim_start();
        let symbol = symbols.iter().find(|symbol| self.rest.starts_with(**symbol))?;
        self.rest = &self.rest[symbol.len()..];
        Some(symbol)
    }

    fn binary(&mut self, level: usize, nesting: usize) -> Result<i64, String> {
        let Some(operators) = OPERATORS.get(level) else { return self.term(nesting) };
        let mut left = self.binary(level + 1, nesting)?;
        while let Some(operator) = self.take(operators) {
            let right = self.binary(level + 1, nesting)?;
            let count = u32::try_from(right).ok();
            let value = match operator {
                "|" => Some(left | right),
                "^" => Some(left ^ right),
                "&" => Some(left & right),
                "==" => Some((left == right).into()),
                "!=" => Some((left != right).into()),
                "<=" => Some((left <= right).into()),
                ">=" => Some((left >= right).into()),
                "<" => Some((left < right).into()),
                ">" => Some((left > right).into()),
                "<<" => count.and_then(|count| left.checked_shl(count)),
                ">>" => count.and_then(|count| left.checked_shr(count)),
                "+" => left.checked_add(right),
                "-" => left.checked_sub(right),
                "*" => left.checked_mul(right),
                "/" => left.checked_div(right),
                _ => left.checked_rem(right),
            };
            left = value.ok_or_else(|| format!("{left} {operator} {right} has no 64-bit value"))?;
        }
        Ok(left)
    }

    fn term(&mut self, nesting: usize) -> Result<i64, String> {
        if nesting > MAX_NESTING {
            return Err(format!("an expression nests more than {MAX_NESTING} deep"));
        }
        match self.take(&["-", "~", "+", "("]) {
            Some("-") => return Ok(self.term(nesting + 1)?.wrapping_neg()),
            Some("~") => return Ok(!self.term(nesting + 1)?),
            Some("+") => return self.term(nesting + 1),
            Some(_) => {
                let value = self.binary(0, nesting + 1)?;
                return self.take(&[")"]).map(|_| value).ok_or_else(|| "a `)` is missing".into());
            }
            None => {}
        }
        let word;
        (word, self.rest) = self
            .rest
            .split_at(self.rest.find(|letter| !in_name(letter)).unwrap_or(self.rest.len()));
        if is_name(word) {
            let value = self.constants.get(word).copied();
            return value
                .ok_or_else(|| format!("`{word}` is not defined; define it with `.equ` first"));
        }
        let digits = word.to_ascii_lowercase().replace('_', "");
        let value = match digits.split_at_checked(2) {
            Some(("0x", digits)) => i64::from_str_radix(digits, 16),
            Some(("0b", digits)) => i64::from_str_radix(digits, 2),
            _ => digits.parse(),
        };
        value.map_err(|_| format!("expected an integer, found `{word}{}`", self.rest))
    }
}
