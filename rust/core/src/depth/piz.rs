//! OpenEXR's PIZ blocks: the 16-bit words in use are numbered, put through a Haar wavelet and Huffman-coded.
//!
//! The `exr` crate builds tables for all 65,536 words in each block, and takes several times as long.

use std::ops::Range;

/// Codes up to this long are decoded by one look-up.
const SHORT_BITS: usize = 12;
/// One read holds such a code and a run's count. No block within the size limit can have a longer one.
const MAX_BITS: usize = 48;

#[derive(Default)]
pub(super) struct Piz {
    words: Vec<u16>,
    word_of_number: Vec<u16>,
    /// Each symbol that has a code, and the code's length.
    coded: Vec<(u32, usize)>,
    /// The same symbols, by length.
    symbols: Vec<u32>,
}

/// One channel of a block.
pub(super) struct Plane {
    /// Its place among the block's words.
    pub words: Range<usize>,
    pub words_per_sample: usize,
    pub width: usize,
}

impl Piz {
    /// The plane's samples as little-endian bytes, from a block of `len` words. None if it is damaged.
    pub fn decode(&mut self, packed: &[u8], len: usize, plane: &Plane) -> Option<&[u8]> {
        let (&[a, b, c, d], rest) = packed.split_first_chunk()?;
        let (first, last) = (usize::from(u16::from_le_bytes([a, b])), usize::from(u16::from_le_bytes([c, d])));
        let (in_use, rest) = rest.split_at_checked((last + 1).saturating_sub(first)).filter(|_| last < 1 << 13)?;
        self.word_of_number.clear();
        self.word_of_number.push(0);
        for (&flags, byte) in in_use.iter().zip(first..) {
            let words = crate::lanes::set_bits(flags.into()).map(|bit| (8 * byte + bit) as u16);
            self.word_of_number.extend(words.filter(|&word| word != 0));
        }
        self.words.resize(len, 0);
        self.read_codes(rest.get(4..)?)?;

        let words = &mut self.words[plane.words.clone()];
        if self.word_of_number.len() <= 1 << 14 {
            undo_wavelet(words, plane, |mean, difference| {
                let first = mean.wrapping_add(difference & 1).wrapping_add((difference as i16 >> 1) as u16);
                (first, first.wrapping_sub(difference))
            });
        } else {
            undo_wavelet(words, plane, |mean, difference| {
                let second = mean.wrapping_sub(difference >> 1);
                (difference.wrapping_add(second) ^ 0x8000, second)
            });
        }
        for word in words.iter_mut() {
            *word = self.word_of_number.get(usize::from(*word))?.to_le();
        }
        Some(bytemuck::cast_slice(words))
    }

    /// Fills `words`. The last symbol stands for a run of the word before it.
    fn read_codes(&mut self, packed: &[u8]) -> Option<()> {
        let (header, packed) = packed.split_first_chunk::<20>()?;
        let [first, run, _, bit_count, _] = bytemuck::cast::<_, [u32; 5]>(*header).map(u32::from_le);
        let packed = packed.get(self.read_lengths(packed, first, run)?..)?;
        let (short, long) = self.build_tables()?;
        let (words, mut filled, mut at) = (&mut self.words[..], 0, 0);
        while filled < words.len() {
            let mut bits = peek(packed, at);
            let (symbol, length) = match short[(bits >> (64 - SHORT_BITS)) as usize] {
                (_, 0) => {
                    let (length, codes) =
                        (0..).zip(&long).skip(SHORT_BITS + 1).find(|(_, codes)| bits >= codes.least)?;
                    let rank = ((bits - codes.least) >> (64 - length)) as usize;
                    (*self.symbols[codes.symbols.clone()].get(rank)?, length)
                }
                (symbol, length) => (symbol, length as usize),
            };
            (bits, at) = (bits << length, at + length);
            if symbol == run {
                let (repeated, count) = (words[filled.checked_sub(1)?], (bits >> 56) as usize);
                words.get_mut(filled..filled + count)?.fill(repeated);
                (filled, at) = (filled + count, at + 8);
                if at > 8 * packed.len() {
                    return None;
                }
                continue;
            }
            words[filled] = symbol as u16;
            filled += 1;
            // The rest of this read holds more codes, as long as they are short.
            for word in words[filled..].iter_mut().take(if length <= 20 { 3 } else { 0 }) {
                let (symbol, length) = short[(bits >> (64 - SHORT_BITS)) as usize];
                if length == 0 || symbol == run {
                    break;
                }
                (*word, bits, at, filled) = (symbol as u16, bits << length, at + length as usize, filled + 1);
            }
        }
        (at == bit_count as usize && at <= 8 * packed.len()).then_some(())
    }

    /// Fills `coded`, and gives the bytes that its table took. Lengths from 59 on stand for symbols with no code.
    fn read_lengths(&mut self, packed: &[u8], mut symbol: u32, last: u32) -> Option<usize> {
        self.coded.clear();
        let mut at = 0;
        while symbol <= last.min(1 << 16) {
            let bits = peek(packed, at);
            let (symbols, width) = match (bits >> 58) as usize {
                0 => (1, 6),
                length @ 1..=MAX_BITS => {
                    self.coded.push((symbol, length));
                    (1, 6)
                }
                gap @ 59..=62 => (gap as u32 - 57, 6),
                63 => ((bits >> 50) as u8 as u32 + 6, 14),
                _ => return None,
            };
            (symbol, at) = (symbol + symbols, at + width);
        }
        Some(at.div_ceil(8))
    }

    /// A symbol and a length for each start of a short code, and the codes of each length.
    fn build_tables(&mut self) -> Option<(ShortCodes, [Codes; MAX_BITS + 1])> {
        let mut counts = [0; MAX_BITS + 1];
        self.coded.iter().for_each(|&(_, length)| counts[length] += 1);
        // Codes are given out from the longest to the shortest, counting up from zero.
        let mut long = std::array::from_fn(|_| Codes::default());
        let (mut code, mut start) = (0, 0);
        for length in (1..=MAX_BITS).rev() {
            if code + counts[length] > 1 << length {
                return None;
            }
            let least = if counts[length] > 0 { code << (64 - length) } else { u64::MAX };
            long[length] = Codes { least, symbols: start..start };
            (code, start) = ((code + counts[length]) >> 1, start + counts[length] as usize);
        }
        self.symbols.resize(self.coded.len(), 0);
        let mut short = [(0, 0); 1 << SHORT_BITS];
        for &(symbol, length) in &self.coded {
            let Codes { least, symbols } = &mut long[length];
            if let Some(spare) = SHORT_BITS.checked_sub(length) {
                let start = (*least >> (64 - SHORT_BITS)) as usize + (symbols.len() << spare);
                short[start..][..1 << spare].fill((symbol, length as u32));
            }
            self.symbols[symbols.end] = symbol;
            symbols.end += 1;
        }
        Some((short, long))
    }
}

type ShortCodes = [(u32, u32); 1 << SHORT_BITS];

/// The codes of one length, which count up from `least`, aligned to the left.
#[derive(Default)]
struct Codes {
    least: u64,
    symbols: Range<usize>,
}

/// At least 57 bits from bit `at` on, with zeros past the end.
#[inline(always)]
fn peek(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at / 8..).unwrap_or_default();
    let padded = || std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0));
    u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded)) << (at % 8)
}

/// From the coarsest squares to the finest. `split` takes a mean and a difference back to their pair.
fn undo_wavelet(words: &mut [u16], plane: &Plane, split: impl Fn(u16, u16) -> (u16, u16)) {
    let (width, line) = (plane.width, plane.width * plane.words_per_sample);
    let height = words.len() / line;
    for level in (0..width.min(height).ilog2()).rev() {
        let (half, right) = (1 << level, plane.words_per_sample << level);
        // A last column or row that has no partner is split one way only.
        let paired = width / (2 * half) * 2 * right;
        for (y, part) in (0..height).step_by(2 * half).flat_map(|y| (0..plane.words_per_sample).map(move |p| (y, p))) {
            let lefts = (part..paired).step_by(2 * right);
            if y + 2 * half <= height {
                let (top, bottom) = words[y * line..].split_at_mut(half * line);
                for x in lefts {
                    let ((a, c), (b, d)) = (split(top[x], bottom[x]), split(top[x + right], bottom[x + right]));
                    ((top[x], top[x + right]), (bottom[x], bottom[x + right])) = (split(a, b), split(c, d));
                }
                if width & half != 0 {
                    (top[paired + part], bottom[paired + part]) = split(top[paired + part], bottom[paired + part]);
                }
            } else if height & half != 0 {
                let top = &mut words[y * line..];
                lefts.for_each(|x| (top[x], top[x + right]) = split(top[x], top[x + right]));
            }
        }
    }
}
