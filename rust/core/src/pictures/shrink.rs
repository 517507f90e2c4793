//! A video's luma, made smaller by a whole factor.

vectorised! {
    /// The mean of each square of `factor` pixels a side, at most 16. `luma` has rows of `stride` bytes.
    ///
    /// `levels` are those of black and white, which become 0 and 255.
    pub fn shrink_luma(luma: &[u8], stride: usize, factor: usize, levels: [f32; 2], out: &mut [u8], out_width: usize) {
        let gain = 255.0 / (levels[1] - levels[0]);
        let (per_sum, offset) = (gain / (factor * factor) as f32, -gain * levels[0]);
        let (mut columns, mut sums) = (vec![0u16; out_width * factor], vec![0u16; out_width]);
        for (lines, out) in luma.chunks_exact(stride * factor).zip(out.chunks_exact_mut(out_width)) {
            columns.fill(0);
            for line in lines.chunks_exact(stride) {
                columns.iter_mut().zip(line).for_each(|(sum, &value)| *sum += u16::from(value));
            }
            match factor {
                2 => add_across(&columns, 2, &mut sums),
                3 => add_across(&columns, 3, &mut sums),
                _ => add_across(&columns, factor, &mut sums),
            }
            for (out, &sum) in out.iter_mut().zip(&sums) {
                *out = crate::lanes::nearest_integer(f32::from(sum) * per_sum + offset).clamp(0, 255) as u8;
            }
        }
    }
}

/// It vectorises where `factor` is a constant, which matters where that is small.
#[inline(always)]
fn add_across(columns: &[u16], factor: usize, sums: &mut [u16]) {
    sums.iter_mut().zip(columns.chunks_exact(factor)).for_each(|(sum, square)| *sum = square.iter().sum());
}
