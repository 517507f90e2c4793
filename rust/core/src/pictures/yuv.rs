//! A video frame as smaller RGB, by area. FFmpeg's scaler takes three times as long, and darkens by two levels.

use std::array::from_fn;
use std::iter::zip;

use crate::lanes::nearest_integer;

/// The rows that are made together. They lie side by side in a vector, so that summing along them needs no gather.
const BAND: usize = 8;
type Column = [u16; BAND];

/// One plane of a frame, whose lines may be padded.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    pub bytes: &'a [u8],
    pub stride: usize,
    pub width: usize,
}

/// For each new pixel along one axis: the first stored pixel that it covers, and the share that each has in it.
struct Shares {
    firsts: Vec<usize>,
    taps: usize,
    weights: Vec<u16>,
}

impl Shares {
    /// A pixel's weights add up to `total`.
    fn new(stored: usize, count: usize, total: usize) -> Self {
        let first = |pixel: usize| pixel * stored / count;
        let taps = (0..count).map(|pixel| ((pixel + 1) * stored).div_ceil(count) - first(pixel)).max().unwrap_or(1);
        let firsts: Vec<_> = (0..count).map(|pixel| first(pixel).min(stored - taps)).collect();
        let mut weights = Vec::with_capacity(count * taps);
        for (pixel, &first) in firsts.iter().enumerate() {
            let up_to = |edge: usize| {
                let covered = (edge * count).saturating_sub(pixel * stored).min(stored);
                (covered * total + stored / 2) / stored
            };
            weights.extend((first..first + taps).map(|at| (up_to(at + 1) - up_to(at)) as u16));
        }
        Self { firsts, taps, weights }
    }

    #[inline(always)]
    fn of(&self, pixel: usize) -> (usize, &[u16]) {
        (self.firsts[pixel], &self.weights[pixel * self.taps..][..self.taps])
    }
}

struct Shrinker<'a> {
    plane: Plane<'a>,
    down: Shares,
    across: Shares,
    lines: Vec<u16>,
    columns: Vec<Column>,
    /// In 256ths of a level.
    shrunk: Vec<Column>,
}

impl<'a> Shrinker<'a> {
    fn new(plane: Plane<'a>, (width, height): (usize, usize)) -> Self {
        Self {
            plane,
            down: Shares::new(plane.bytes.len() / plane.stride, height, 256),
            across: Shares::new(plane.width, width, u16::MAX.into()),
            lines: vec![0; BAND * plane.width],
            columns: vec![[0; BAND]; plane.width],
            shrunk: vec![[0; BAND]; width],
        }
    }

    fn shrink_band(&mut self, first_row: usize) {
        let Plane { bytes, stride, width } = self.plane;
        for (row, sums) in zip(first_row..self.down.firsts.len(), self.lines.chunks_exact_mut(width)) {
            let (first, weights) = self.down.of(row);
            sum_down(&bytes[first * stride..], stride, weights, sums);
        }
        interleave(&self.lines, &mut self.columns);
        sum_across(&self.columns, &self.across, &mut self.shrunk);
    }
}

/// `rgb_from_yuv` takes the stored levels and a 1. `rgb` has rows of `width` pixels.
pub fn shrink_to_rgb(planes: [Plane<'_>; 3], rgb_from_yuv: [[f32; 4]; 3], rgb: &mut [[u8; 3]], width: usize) {
    let mut shrinkers = planes.map(|plane| Shrinker::new(plane, (width, rgb.len() / width)));
    let mut colours = vec![[0u32; BAND]; width];
    for (band, rows) in rgb.chunks_mut(BAND * width).enumerate() {
        shrinkers.iter_mut().for_each(|shrinker| shrinker.shrink_band(BAND * band));
        convert(shrinkers.each_ref().map(|each| each.shrunk.as_flattened()), rgb_from_yuv, colours.as_flattened_mut());
        for (r, row) in rows.chunks_exact_mut(width).enumerate().take(BAND) {
            zip(row, &colours).for_each(|(pixel, column)| *pixel = from_fn(|i| column[r].to_le_bytes()[i]));
        }
    }
}

vectorised! {
    fn sum_down(lines: &[u8], stride: usize, weights: &[u16], sums: &mut [u16]) {
        sums.fill(0);
        for (line, &weight) in zip(lines.chunks(stride), weights) {
            zip(&mut *sums, line).for_each(|(sum, &level)| *sum += weight * u16::from(level));
        }
    }
}

vectorised! {
    fn interleave(lines: &[u16], columns: &mut [Column]) {
        let width = columns.len();
        let lines: [&[u16]; BAND] = from_fn(|row| &lines[row * width..][..width]);
        for x in 0..width {
            for row in 0..BAND {
                columns[x][row] = lines[row][x];
            }
        }
    }
}

vectorised! {
    fn sum_across(columns: &[Column], shares: &Shares, sums: &mut [Column]) {
        sums.fill([0; BAND]);
        for tap in 0..shares.taps {
            for ((sum, &first), weights) in zip(zip(&mut *sums, &shares.firsts), shares.weights.chunks_exact(shares.taps)) {
                let (column, weight) = (columns[first + tap], u32::from(weights[tap]));
                for row in 0..BAND {
                    sum[row] += ((u32::from(column[row]) * weight) >> 16) as u16;
                }
            }
        }
    }
}

vectorised! {
    /// Red comes in the low byte.
    fn convert(yuv: [&[u16]; 3], rgb_from_yuv: [[f32; 4]; 3], colours: &mut [u32]) {
        let [y, u, v] = yuv.map(|plane| &plane[..colours.len()]);
        for i in 0..colours.len() {
            let (y, u, v) = (f32::from(y[i]) / 256.0, f32::from(u[i]) / 256.0, f32::from(v[i]) / 256.0);
            let level = |[a, b, c, d]: [f32; 4]| nearest_integer(a * y + b * u + c * v + d).clamp(0, 255) as u32;
            colours[i] = level(rgb_from_yuv[0]) | level(rgb_from_yuv[1]) << 8 | level(rgb_from_yuv[2]) << 16;
        }
    }
}
