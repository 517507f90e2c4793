//! A whole text of rows, counted and then parsed on all cores.

use super::fields::{Separator, has_content, is_prose, number};
use super::{Fault, stamp};
use crate::threads::fill_chunks;

const BLOCK_BYTES: usize = 1 << 18;
/// The rows that tell a column of text from a damaged cell.
const SAMPLED_ROWS: usize = 32;

/// A fault and its line, counted from 1.
pub type Placed = (usize, Fault);

/// The rows of a text, located but not yet parsed.
pub struct Rows<'a> {
    /// How many numbers successive rows hold. The pattern repeats.
    pub widths: Vec<usize>,
    /// For each column, whether it holds text. Empty if none does.
    pub is_text: Vec<bool>,
    separator: Separator,
    blocks: Vec<Block<'a>>,
}

/// Whole lines that one thread takes.
#[derive(Clone, Copy, Default)]
struct Block<'a> {
    text: &'a [u8],
    first_line: usize,
    first_row: usize,
    lines: usize,
    rows: usize,
}

/// One field. `row` and `slot`, its place among all numbers, count within its block.
struct Number<'a> {
    text: &'a [u8],
    value: f64,
    line: usize,
    column: usize,
    row: usize,
    slot: usize,
}

/// Where parsed rows go. `timestamp_ns` is empty unless a column is a time.
pub struct Columns<'a> {
    pub values: &'a mut [f64],
    pub timestamp_ns: &'a mut [i64],
    pub lines: &'a mut [i64],
}

fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', text).or((!text.is_empty()).then_some(text.len()))?;
        let line = &text[..end];
        text = text.get(end + 1..).unwrap_or_default();
        Some(line)
    })
}

/// The lines and the bytes of the title, comments and header above the first row.
pub fn preamble(text: &[u8]) -> (usize, usize) {
    let above = lines(text).take_while(|line| !has_content(line) || is_prose(line));
    above.fold((0, 0), |(count, bytes), line| (count + 1, text.len().min(bytes + line.len() + 1)))
}

/// The columns that mostly hold no number, where a header names as many columns as the first row has.
fn text_columns(body: &[u8], named_widths: &[usize]) -> Option<(Separator, Vec<bool>)> {
    let first = lines(body).next()?;
    let separators = [Separator::Mark(b';'), Separator::Mark(b','), Separator::Mark(b'\t'), Separator::Blanks];
    let (separator, width) = separators.into_iter().find_map(|separator| {
        // Empty cells at the end may be a spreadsheet's padding, or a column's.
        let filled = separator.cells(first).zip(1..).filter(|(cell, _)| !cell.is_empty()).last()?.1;
        let mut widths = filled.max(2)..=separator.cells(first).count();
        Some((separator, widths.rfind(|width| named_widths.contains(width))?))
    })?;
    if separator.cells(first).take(width).all(|cell| number(cell).is_some()) {
        return None;
    }
    let mut excess_of_text = vec![0; width];
    for line in lines(body).filter(|line| has_content(line)).take(SAMPLED_ROWS) {
        for (excess, cell) in excess_of_text.iter_mut().zip(separator.cells(line)) {
            *excess += if number(cell).is_some() { -1 } else { 1 };
        }
    }
    let is_text: Vec<_> = excess_of_text.iter().map(|&excess| excess > 0).collect();
    (is_text.contains(&true) && is_text.contains(&false)).then_some((separator, is_text))
}

impl<'a> Rows<'a> {
    /// With no `widths`, every row must be as wide as the first, and may have columns of text if the preamble has a
    /// line of that many names: `named_widths` counts the names in its lines.
    pub fn locate(text: &'a [u8], mut widths: Vec<usize>, named_widths: &[usize]) -> Result<Self, Placed> {
        let (skipped, start) = preamble(text);
        let mut body = &text[start..];
        let first = lines(body).next().unwrap_or_default();
        let (separator, is_text) = match text_columns(body, named_widths).filter(|_| widths.is_empty()) {
            Some(found) => found,
            None => (Separator::of(first).map_err(|fault| (skipped + 1, fault))?, Vec::new()),
        };
        if !is_text.is_empty() {
            widths.push(is_text.len());
        } else if widths.is_empty() {
            widths.push(separator.read(first, &mut |_, _, _| Ok(())).map_err(|fault| (skipped + 1, fault))?);
        }
        let mut blocks = Vec::new();
        while !body.is_empty() {
            let line_end = body.get(BLOCK_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest));
            let (text, rest) = body.split_at(line_end.map_or(body.len(), |end| BLOCK_BYTES + end + 1));
            blocks.push(Block { text, ..Block::default() });
            body = rest;
        }
        fill_chunks(&mut blocks, 1, |_, blocks| {
            for block in blocks {
                for line in lines(block.text) {
                    block.lines += 1;
                    block.rows += usize::from(has_content(line));
                }
            }
        });
        let (mut line, mut row) = (skipped + 1, 0);
        for block in &mut blocks {
            (block.first_line, block.first_row) = (line, row);
            (line, row) = (line + block.lines, row + block.rows);
        }
        let rows = Self { widths, is_text, separator, blocks };
        // A number takes a byte at least. Without this, one very wide row could ask for any amount of memory.
        if rows.numbers_before(row) > text.len() {
            for block in &rows.blocks {
                rows.visit(block, |_| Ok(()))?;
            }
        }
        Ok(rows)
    }

    pub fn count(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.first_row + block.rows)
    }

    pub fn numbers_before(&self, row: usize) -> usize {
        let (cycles, rest) = (row / self.widths.len(), row % self.widths.len());
        cycles * self.widths.iter().sum::<usize>() + self.widths[..rest].iter().sum::<usize>()
    }

    /// Fills `out`, or gives the first fault. With `unit_digits`, `time_column` is also read exactly.
    pub fn parse(&self, unit_digits: Option<u32>, time_column: usize, mut out: Columns<'_>) -> Result<(), Placed> {
        let mut tasks = Vec::new();
        for block in &self.blocks {
            let numbers = self.numbers_before(block.first_row + block.rows) - self.numbers_before(block.first_row);
            let share = Columns {
                values: out.values.split_off_mut(..numbers).expect("room for every number"),
                timestamp_ns: out.timestamp_ns.split_off_mut(..block.rows).unwrap_or_default(),
                lines: out.lines.split_off_mut(..block.rows).expect("room for every row"),
            };
            tasks.push((block, share, Ok(())));
        }
        fill_chunks(&mut tasks, 1, |_, tasks| {
            for (block, out, outcome) in tasks {
                *outcome = self.visit(block, |number| {
                    out.values[number.slot] = number.value;
                    out.lines[number.row] = number.line as i64;
                    if let Some(digits) = unit_digits.filter(|_| number.column == time_column) {
                        out.timestamp_ns[number.row] = stamp::parse_ns(number.text, digits)?;
                    }
                    Ok(())
                });
            }
        });
        tasks.into_iter().try_for_each(|(_, _, outcome)| outcome)
    }

    #[inline(always)]
    fn visit(&self, block: &Block<'_>, mut take: impl FnMut(Number<'_>) -> Result<(), Fault>) -> Result<(), Placed> {
        let numbered = lines(block.text).zip(block.first_line..).filter(|(text, _)| has_content(text));
        let widths = self.widths.iter().cycle().skip(block.first_row % self.widths.len());
        let mut start = 0;
        for (row, ((text, line), &expected)) in numbered.zip(widths).enumerate() {
            let take = &mut |column, field: &[u8], value| {
                if column >= expected {
                    return Ok(());
                }
                take(Number { text: field, value, line, column, row, slot: start + column })
            };
            let found = if self.is_text.is_empty() {
                self.separator.read(text, take)
            } else {
                self.separator.read_beside_text(text, &self.is_text, take)
            };
            match found {
                Ok(found) if found == expected => start += expected,
                Ok(found) => return Err((line, Fault::Ragged { found, expected })),
                Err(fault) => return Err((line, fault)),
            }
        }
        Ok(())
    }
}
