//! A whole text of rows, counted and then parsed on all cores.

use super::fields::{Separator, has_content, is_prose};
use super::{Fault, stamp};
use crate::threads::fill_chunks;

const BLOCK_BYTES: usize = 1 << 18;

/// A fault and its line, counted from 1.
pub type Placed = (usize, Fault);

/// The rows of a text, located but not yet parsed.
pub struct Rows<'a> {
    /// The title, comments and header above the first row.
    pub preamble: &'a [u8],
    /// How many numbers successive rows hold. The pattern repeats.
    pub widths: Vec<usize>,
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

impl<'a> Rows<'a> {
    /// With no `widths`, every row must be as wide as the first.
    pub fn locate(text: &'a [u8], mut widths: Vec<usize>) -> Result<Self, Placed> {
        let above = lines(text).take_while(|line| !has_content(line) || is_prose(line));
        let (skipped, start) = above.fold((0, 0), |(count, bytes), line| (count + 1, bytes + line.len() + 1));
        let (preamble, mut body) = text.split_at(start.min(text.len()));
        let first = lines(body).next().unwrap_or_default();
        let separator = Separator::of(first).map_err(|fault| (skipped + 1, fault))?;
        if widths.is_empty() {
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
        let rows = Self { preamble, widths, separator, blocks };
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
            let found = self.separator.read(text, &mut |column, field, value| {
                if column >= expected {
                    return Ok(());
                }
                take(Number { text: field, value, line, column, row, slot: start + column })
            });
            match found {
                Ok(found) if found == expected => start += expected,
                Ok(found) => return Err((line, Fault::Ragged { found, expected })),
                Err(fault) => return Err((line, fault)),
            }
        }
        Ok(())
    }
}
