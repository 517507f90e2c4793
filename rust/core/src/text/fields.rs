//! One line of text: whether it is a row at all, and the numbers in it.

use super::{Fault, excerpt};

/// What a spreadsheet writes after `#` in a cell whose formula failed. Such a row is damaged, and no comment.
const SPREADSHEET_ERRORS: [&str; 7] = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];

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

/// Whether a line above the rows is a title or a header. A damaged row is neither, so it gets reported.
pub fn is_prose(line: &[u8]) -> bool {
    let tokens = || line.split(|&byte| is_gap(byte)).filter(|token| !token.is_empty());
    let is_number = |token: &&[u8]| fast_float2::parse::<f64, _>(token).is_ok();
    let is_word = |token: &&[u8]| !is_number(token) && (token[0].is_ascii_alphabetic() || !token.is_ascii());
    let (words, numbers) = (tokens().filter(is_word).count(), tokens().filter(is_number).count());
    let starts_with_number = tokens().next().as_ref().is_some_and(is_number);
    !starts_with_number && (words >= numbers.max(1) || !line.iter().any(u8::is_ascii_digit))
}

impl Separator {
    /// The separator under which `line` reads, or else the one to report its fault under.
    pub fn of(line: &[u8]) -> Result<Self, Fault> {
        let reads = |separator: &Self| separator.read(line, &mut |_, _, _| Ok(())).is_ok();
        let row = &line[..memchr::memmem::find(line, b" #").unwrap_or(line.len())];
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

    #[cold]
    fn fault(self, rest: &[u8]) -> Fault {
        let ends_field = |byte: &u8| match self {
            Self::Blanks => is_padding(*byte),
            Self::Mark(mark) => *byte == mark,
        };
        Fault::NotANumber(excerpt(rest.split(ends_field).next().unwrap_or(rest).trim_ascii()))
    }
}
