//! Timestamps as exact decimals. `unit_digits` is the power of ten from the unit to nanoseconds: 9 for seconds.

use super::{Fault, excerpt};

/// 1973 in nanoseconds. A later time is taken to be a date rather than a duration.
const EPOCH_LIKE_NS: u64 = 100_000_000_000_000_000;
/// Spreadsheets turn to exponents for numbers this large.
const SPREADSHEET_LIMIT: u64 = 100_000_000_000;

/// The nanoseconds that `field` spells, rounded to the nearest.
pub fn parse_ns(field: &[u8], unit_digits: u32) -> Result<i64, Fault> {
    let decimal = Decimal::split(field).ok_or_else(|| Fault::NotAStamp(excerpt(field)))?;
    let ns = decimal.scaled(unit_digits).ok_or_else(|| Fault::HugeStamp(excerpt(field)))?;
    let leaves_digits_out = decimal.exponent > decimal.fraction.len() as i64;
    let magnitude = ns.unsigned_abs();
    if leaves_digits_out && (magnitude >= EPOCH_LIKE_NS || magnitude / 10_u64.pow(unit_digits) >= SPREADSHEET_LIMIT) {
        return Err(Fault::RoundedStamp(excerpt(field)));
    }
    Ok(ns)
}

/// Appends `ns` in the unit, with all its `unit_digits` decimals.
pub fn write_ns(out: &mut Vec<u8>, ns: i64, unit_digits: u32) {
    let (magnitude, unit) = (ns.unsigned_abs(), 10_u64.pow(unit_digits));
    let mut digits = itoa::Buffer::new();
    if ns < 0 {
        out.push(b'-');
    }
    out.extend_from_slice(digits.format(magnitude / unit).as_bytes());
    if unit_digits > 0 {
        out.push(b'.');
        // The added unit keeps the fraction's leading zeros.
        out.extend_from_slice(&digits.format(magnitude % unit + unit).as_bytes()[1..]);
    }
}

struct Decimal<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

impl<'a> Decimal<'a> {
    fn split(field: &'a [u8]) -> Option<Self> {
        let digits = |text: &'a [u8]| text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
        let (whole, rest) = digits(field.strip_prefix(b"-").or(field.strip_prefix(b"+")).unwrap_or(field));
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), digits);
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => std::str::from_utf8(exponent).ok()?.parse::<i16>().ok()?.into(),
            _ => return None,
        };
        let negative = field.starts_with(b"-");
        (whole.len() + fraction.len() > 0).then_some(Self { negative, whole, fraction, exponent })
    }

    /// The value times ten to the `power`, or None if that does not fit.
    fn scaled(&self, power: u32) -> Option<i64> {
        let Ok(kept) = usize::try_from(self.whole.len() as i64 + self.exponent + i64::from(power)) else {
            return Some(0);
        };
        let (whole, whole_rest) = self.whole.split_at(kept.min(self.whole.len()));
        let (fraction, fraction_rest) = self.fraction.split_at((kept - whole.len()).min(self.fraction.len()));
        let written = append_digits(append_digits(0, whole)?, fraction)?;
        let zeros = (kept - whole.len() - fraction.len()) as u32;
        let cut = if written == 0 { 0 } else { written.checked_mul(10_u64.checked_pow(zeros)?)? };
        let rounds_up = whole_rest.first().or(fraction_rest.first()).is_some_and(|&digit| digit >= b'5');
        let nearest = i128::from(cut) + i128::from(rounds_up);
        (if self.negative { -nearest } else { nearest }).try_into().ok()
    }
}

fn append_digits(start: u64, digits: &[u8]) -> Option<u64> {
    let has_room = |sum: u64| sum < u64::MAX / 10;
    digits.iter().try_fold(start, |sum, digit| has_room(sum).then(|| sum * 10 + u64::from(digit - b'0')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_digit_survives() {
        assert_eq!(parse_ns(b"1403715273.262142976", 9), Ok(1_403_715_273_262_142_976));
        assert_eq!(parse_ns(b"1403715524907143168.0000000000", 0), Ok(1_403_715_524_907_143_168));
        assert_eq!(parse_ns(b"1.403715529112143517e+09", 9), Ok(1_403_715_529_112_143_517));
        assert_eq!(parse_ns(b"-.0000000015", 9), Ok(-2));
    }

    #[test]
    fn what_is_written_reads_back() {
        for (ns, unit_digits) in [(0, 9), (-1, 9), (i64::MIN, 0), (i64::MAX, 9), (1_000_000_007, 3)] {
            let mut text = Vec::new();
            write_ns(&mut text, ns, unit_digits);
            assert_eq!(parse_ns(&text, unit_digits), Ok(ns));
        }
    }
}
