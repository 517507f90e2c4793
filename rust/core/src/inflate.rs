//! Deflated differences, which is how both EXR and PNG pack their pixels.

use libdeflater::{DecompressionError, Decompressor};

/// The bytes that one step of a running sum covers.
const LANES: usize = 64;
type Lanes = [u8; LANES];
/// Near the end of either buffer, libdeflate copies byte by byte. A few packed bytes of flat depth are thousands.
const SLACK: usize = 1024;

/// A decompressor with its buffers, reused from block to block.
#[derive(Default)]
pub struct Inflater {
    decompressor: Decompressor,
    packed: Vec<u8>,
    /// After a vector of zeros.
    inflated: Vec<u8>,
    len: usize,
    sums: Vec<u8>,
}

impl Inflater {
    /// Inflates a zlib stream that comes in parts. None unless it is whole and gives `len` bytes.
    pub fn inflate<'a>(&mut self, parts: impl IntoIterator<Item = &'a [u8]>, len: usize) -> Option<&[u8]> {
        self.packed.clear();
        parts.into_iter().chain([&[0; SLACK][..]]).for_each(|part| self.packed.extend_from_slice(part));
        self.inflated.resize(LANES + len + SLACK, 0);
        self.len = len;
        let found = self.decompressor.zlib_decompress(&self.packed, &mut self.inflated[LANES..]).ok()?;
        (found == len).then(|| &self.inflated[LANES..][..len])
    }

    /// Inflates a bare deflate stream, as a zip holds.
    pub fn inflate_raw(&mut self, packed: &[u8], bytes: &mut [u8]) -> Result<usize, DecompressionError> {
        self.decompressor.deflate_decompress(packed, bytes)
    }

    /// Of what was last inflated: each byte plus those at every `STRIDE` before it, and plus its lane's offset.
    pub fn running_sums<const STRIDE: usize>(&mut self, offsets: Lanes) -> &[u8] {
        assert!(4 % STRIDE == 0);
        self.sums.resize(self.len + 2 * LANES, 0);
        let skip = self.sums.as_ptr().align_offset(LANES);
        let sums = &mut self.sums[skip..][..self.len.next_multiple_of(LANES)];
        accumulate::<STRIDE>(&self.inflated, offsets, sums.as_chunks_mut().0);
        &sums[..self.len]
    }

    pub fn capacity(&self) -> usize {
        self.inflated.capacity()
    }
}

vectorised! {
    /// A running sum is serial, but sums over a window are not: each is two of half its length. And the sum up to a
    /// byte is its window of 64 plus the sum up to the byte 64 earlier.
    fn accumulate<const STRIDE: usize>(steps: &[u8], offsets: Lanes, sums: &mut [Lanes]) {
        let (mut running, mut last) = (offsets, [[0; LANES]; 4]);
        for (n, sum) in sums.iter_mut().enumerate() {
            let steps = &steps[n * LANES..][..2 * LANES];
            let mut windows = [0; LANES];
            for earlier in 0..4 / STRIDE {
                windows = add(windows, *steps[LANES - earlier * STRIDE..].first_chunk().expect("a whole vector"));
            }
            let windows = doubled::<1>(windows, &mut last[0]);
            let windows = doubled::<2>(windows, &mut last[1]);
            let windows = doubled::<4>(windows, &mut last[2]);
            running = add(running, doubled::<8>(windows, &mut last[3]));
            *sum = running;
        }
    }
}

/// Windows of `8 * WORDS` bytes from those of half that length, here and in the `last` vector.
#[inline(always)]
fn doubled<const WORDS: usize>(windows: Lanes, last: &mut Lanes) -> Lanes {
    let [before, now]: [[u32; 16]; 2] = bytemuck::cast([std::mem::replace(last, windows), windows]);
    let mut shifted = [0u32; 16];
    for i in 0..16 {
        shifted[i] = if i < WORDS { before[16 - WORDS + i] } else { now[i - WORDS] };
    }
    add(bytemuck::cast(shifted), windows)
}

#[inline(always)]
fn add(mut a: Lanes, b: Lanes) -> Lanes {
    for i in 0..LANES {
        a[i] = a[i].wrapping_add(b[i]);
    }
    a
}
