//! Small steps written so that the loops around them vectorise.

/// For a magnitude below 2²². Adding 1.5 · 2²³ leaves the integer in the low bits, where `as` would saturate.
#[inline(always)]
pub fn nearest_integer(value: f32) -> i32 {
    const ROUNDER: f32 = 12_582_912.0;
    (value + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32
}

/// 64 bytes of 0 or 1 as bits. The product gathers the low bit of eight bytes in its top byte.
#[inline(always)]
pub fn pack_flags(flags: &[u8; 64]) -> u64 {
    let words = flags.as_chunks::<8>().0;
    u64::from_le_bytes(std::array::from_fn(|i| {
        (u64::from_le_bytes(words[i]).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    }))
}

#[inline(always)]
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    (0..mask.count_ones()).map(move |_| {
        let bit = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        bit
    })
}

/// Of two slices whose length is a multiple of 16. The order of the sum is fixed, and so are its bits.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        for i in 0..16 {
            sums[i] += a[i] * b[i];
        }
    }
    sums.iter().sum()
}
