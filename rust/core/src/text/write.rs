//! Rows of numbers as the shortest text that reads back to the same bits.

use super::stamp::write_ns;
use crate::threads::fill_chunks;

const BLOCK_ROWS: usize = 2048;

/// The text of `values` in blocks, `width` numbers a line, each after its timestamp if there are any.
pub fn format_rows(
    values: &[f64],
    width: usize,
    timestamp_ns: &[i64],
    unit_digits: u32,
    separator: u8,
) -> Vec<Vec<u8>> {
    let mut blocks = vec![Vec::new(); values.len().div_ceil(width * BLOCK_ROWS)];
    fill_chunks(&mut blocks, 1, |index, block| {
        let Some(text) = block.first_mut() else { return };
        let rows = values.chunks(width).enumerate().skip(index * BLOCK_ROWS).take(BLOCK_ROWS);
        text.reserve(rows.len() * (width + 1) * 22);
        let mut digits = zmij::Buffer::new();
        for (row, numbers) in rows {
            if let Some(&ns) = timestamp_ns.get(row) {
                write_ns(text, ns, unit_digits);
                text.push(separator);
            }
            for &number in numbers {
                // Adding zero turns -0.0 into 0.0.
                text.extend_from_slice(digits.format(number + 0.0).as_bytes());
                text.push(separator);
            }
            text.pop();
            text.push(b'\n');
        }
    });
    blocks
}
