//! One line of text: whether it is a row at all, and the numbers in it.

use super::{Fault, excerpt};

/// What a spreadsheet writes after `#` in a cell whose formula failed. Such a row is damaged, and no comment.
const SPREADSHEET_ERRORS: [&str; 7] = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];

/// A line with this many numbers is a row, however many words stand beside them.
const POSE_NUMBERS: usize = 7;

/// What stands between two fields. Spaces, tabs and quotes around a field never count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Separator {
    Blanks,
    Mark(u8),
}

fn is_padding(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'"' | b'\'')
}

fn is_gap(byte: u8) -> bool {
    is_padding(byte) || matches!(byte, b',' | b';')
}

fn skip(text: &[u8], skipped: impl Fn(u8) -> bool) -> &[u8] {
    &text[text.iter().take_while(|&&byte| skipped(byte)).count()..]
}

/// Whether there is more to `text` than separators and a comment.
pub fn has_content(text: &[u8]) -> bool {
    match skip(text, is_gap) {
        [b'#', rest @ ..] => SPREADSHEET_ERRORS.iter().any(|error| rest.starts_with(error.as_bytes())),
        rest => !matches!(rest, [] | [b'%', ..] | [b'/', b'/', ..]),
    }
}

fn without_remark(line: &[u8]) -> &[u8] {
    &line[..memchr::memmem::find(line, b" #").unwrap_or(line.len())]
}

/// Whether a line above the rows is a title or a header. A damaged row is neither, so it gets reported.
pub fn is_prose(line: &[u8]) -> bool {
    let line = without_remark(line);
    let tokens = || line.split(|&byte| is_gap(byte)).filter(|token| !token.is_empty());
    let is_number = |token: &&[u8]| fast_float2::parse::<f64, _>(token).is_ok();
    let is_word = |token: &&[u8]| !is_number(token) && (token[0].is_ascii_alphabetic() || !token.is_ascii());
    let (words, numbers) = (tokens().filter(is_word).count(), tokens().filter(is_number).count());
    let starts_with_number = tokens().next().as_ref().is_some_and(is_number);
    !starts_with_number && numbers < POSE_NUMBERS && (words >= numbers.max(1) || !line.iter().any(u8::is_ascii_digit))
}

/// The number that fills a cell. A comma that is left in it is a decimal one.
pub fn number(cell: &[u8]) -> Option<f64> {
    let with_point = || cell.iter().map(|&byte| if byte == b',' { b'.' } else { byte }).collect::<Vec<_>>();
    fast_float2::parse(cell).ok().or_else(|| fast_float2::parse(cell.contains(&b',').then(with_point)?).ok())
}

impl Separator {
    /// The separator under which `line` reads, or else the one to report its fault under.
    pub fn of(line: &[u8]) -> Result<Self, Fault> {
        let reads = |separator: &Self| separator.read(line, &mut |_, _, _| Ok(())).is_ok();
        let row = without_remark(line);
        let likely = b";,".iter().find(|mark| row.contains(mark)).map_or(Self::Blanks, |&m| Self::Mark(m));
        let quoted_with_comma = row.split(|&byte| byte == b'"').skip(1).step_by(2).find(|cell| cell.contains(&b','));
        // A whole row may stand in one pair of quotes.
        if let Some(cell) = quoted_with_comma.filter(|cell| cell.len() + 2 < row.trim_ascii().len())
            && likely == Self::Mark(b',')
        {
            return Err(Fault::CommaInNumber(excerpt(cell)));
        }
        Ok([likely, Self::Blanks].into_iter().find(reads).unwrap_or(likely))
    }

    /// Calls `take(column, text, value)` on each number of `line`, and counts them.
    #[inline(always)]
    pub fn read(
        self,
        line: &[u8],
        take: &mut impl FnMut(usize, &[u8], f64) -> Result<(), Fault>,
    ) -> Result<usize, Fault> {
        self.read_with_points(line, take).or_else(|fault| {
            // Where commas do not separate and no point stands beside them, they are decimal commas.
            if self == Self::Mark(b',') || line.contains(&b'.') || !line.contains(&b',') {
                return Err(fault);
            }
            let with_points: Vec<u8> = line.iter().map(|&b| if b == b',' { b'.' } else { b }).collect();
            self.read_with_points(&with_points, take)
        })
    }

    #[inline(always)]
    fn read_with_points(
        self,
        line: &[u8],
        take: &mut impl FnMut(usize, &[u8], f64) -> Result<(), Fault>,
    ) -> Result<usize, Fault> {
        let (mut rest, mut count) = (skip(line, is_padding), 0);
        let usual_gap = if let Self::Mark(mark) = self { mark } else { b' ' };
        loop {
            let Ok((value, length)) = fast_float2::parse_partial(rest) else {
                return if has_content(rest) || rest.starts_with(b"%") { Err(self.fault(rest)) } else { Ok(count) };
            };
            // Nearly always, one byte separates this number from the next.
            if let [gap, b'-'..=b'9', ..] = rest[length..]
                && gap == usual_gap
            {
                take(count, &rest[..length], value)?;
                (rest, count) = (&rest[length + 1..], count + 1);
                continue;
            }
            let after = skip(&rest[length..], is_padding);
            let spaced = after.len() + length < rest.len();
            let next = match (self, after) {
                (Self::Mark(mark), [first, next @ ..]) if *first == mark => skip(next, is_padding),
                (Self::Blanks, _) if spaced => after,
                (_, []) => after,
                (_, [b'#', ..]) if spaced => after,
                // A spreadsheet pads a row that it holds in one cell.
                (Self::Blanks, _) if after.iter().all(|&byte| is_gap(byte)) => &[],
                _ => return Err(self.fault(rest)),
            };
            take(count, &rest[..length], value)?;
            (rest, count) = (next, count + 1);
        }
    }

    /// The cells of `line` without their padding. A separator between double quotes does not count.
    pub fn cells(self, line: &[u8]) -> impl Iterator<Item = &[u8]> {
        let (line, mut is_quoted) = (if self == Self::Blanks { without_remark(line) } else { line }, false);
        let cells = line.split(move |&byte| {
            is_quoted ^= byte == b'"';
            !is_quoted && if let Self::Mark(mark) = self { byte == mark } else { byte.is_ascii_whitespace() }
        });
        cells.filter(move |cell| self != Self::Blanks || !cell.is_empty()).map(|cell| {
            let cell = skip(cell, is_padding);
            &cell[..cell.iter().rposition(|&byte| !is_padding(byte)).map_or(0, |last| last + 1)]
        })
    }

    /// `read` for a table with columns of text, whose cells are NaN unless they are numbers.
    pub fn read_beside_text(
        self,
        line: &[u8],
        is_text: &[bool],
        take: &mut impl FnMut(usize, &[u8], f64) -> Result<(), Fault>,
    ) -> Result<usize, Fault> {
        let mut count = 0;
        for (column, cell) in self.cells(line).enumerate() {
            match (number(cell), is_text.get(column)) {
                (None, None) if cell.is_empty() => continue,
                (None, None) if !has_content(cell) => break,
                (None, Some(false)) => return Err(Fault::NotANumber(excerpt(cell))),
                (value, _) => take(column, cell, value.unwrap_or(f64::NAN))?,
            }
            count = column + 1;
        }
        Ok(count)
    }

    #[cold]
    fn fault(self, rest: &[u8]) -> Fault {
        let ends_field = |byte: &u8| match self {
            Self::Blanks => is_padding(*byte),
            Self::Mark(mark) => *byte == mark,
        };
        Fault::NotANumber(excerpt(rest.split(ends_field).next().unwrap_or(rest).trim_ascii()))
    }
}
