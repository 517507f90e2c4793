//! A grey picture as floats, and its pyramid.

use crate::lanes::nearest_integer;

/// The edge pixels repeat this far, so that filters and windows need no case for the border.
pub const PAD: usize = 10;

pub struct Plane {
    pub width: usize,
    pub height: usize,
    padded: Vec<f32>,
}

impl Plane {
    /// `fill(y, row)` writes each row. Neither side may be 0.
    #[inline(always)]
    pub fn from_rows(width: usize, height: usize, mut fill: impl FnMut(usize, &mut [f32])) -> Self {
        let stride = width + 2 * PAD;
        let mut padded = vec![0.0; stride * (height + 2 * PAD)];
        for (y, row) in padded.chunks_exact_mut(stride).skip(PAD).take(height).enumerate() {
            fill(y, &mut row[PAD..PAD + width]);
            let (first, last) = (row[PAD], row[PAD + width - 1]);
            row[..PAD].fill(first);
            row[PAD + width..].fill(last);
        }
        for y in 0..PAD {
            padded.copy_within(PAD * stride..(PAD + 1) * stride, y * stride);
            padded.copy_within((PAD + height - 1) * stride..(PAD + height) * stride, (PAD + height + y) * stride);
        }
        Self { width, height, padded }
    }

    /// `len` values to the right of a pixel that may lie up to `PAD` outside.
    #[inline(always)]
    pub fn run(&self, x: isize, y: isize, len: usize) -> &[f32] {
        let start = (y + PAD as isize) * (self.width + 2 * PAD) as isize + x + PAD as isize;
        &self.padded[start as usize..][..len]
    }

    /// Bilinear. A point outside takes the nearest edge's value.
    #[inline(always)]
    pub fn at(&self, point: [f32; 2]) -> f32 {
        let (index, right, down) = self.locate(point);
        let (index, stride) = (index as usize, self.width + 2 * PAD);
        blend([0, 1, stride, stride + 1].map(|step| self.padded[index + step]), right, down)
    }

    /// Bilinear, and NaN outside. The stages are apart so that all but the fetching vectorise.
    #[inline(always)]
    pub fn sample(&self, xs: &[f32], ys: &[f32], out: &mut [f32]) {
        const BLOCK: usize = 64;
        let stride = self.width + 2 * PAD;
        let (mut index, mut right, mut down) = ([0; BLOCK], [0.0; BLOCK], [0.0; BLOCK]);
        let (mut upper, mut lower) = ([[0.0; 2]; BLOCK], [[0.0; 2]; BLOCK]);
        for ((xs, ys), out) in xs.chunks(BLOCK).zip(ys.chunks(BLOCK)).zip(out.chunks_mut(BLOCK)) {
            let len = out.len().min(xs.len()).min(ys.len()).min(BLOCK);
            for i in 0..len {
                (index[i], right[i], down[i]) = self.locate([xs[i], ys[i]]);
            }
            for i in 0..len {
                let near = &self.padded[index[i] as usize..][..stride + 2];
                upper[i].copy_from_slice(&near[..2]);
                lower[i].copy_from_slice(&near[stride..]);
            }
            for i in 0..len {
                let value = blend([upper[i][0], upper[i][1], lower[i][0], lower[i][1]], right[i], down[i]);
                out[i] = if self.contains([xs[i], ys[i]], 0.0) { value } else { f32::NAN };
            }
        }
    }

    /// The pixel above and left of a point, and the point's offsets from it.
    #[inline(always)]
    fn locate(&self, [x, y]: [f32; 2]) -> (u32, f32, f32) {
        let (x, y) = (x.max(0.0).min(self.width as f32), y.max(0.0).min(self.height as f32));
        let (column, row) = (nearest_integer(x - 0.5), nearest_integer(y - 0.5));
        let index = (row + PAD as i32) * (self.width + 2 * PAD) as i32 + column + PAD as i32;
        (index as u32, x - column as f32, y - row as f32)
    }

    #[inline(always)]
    pub fn contains(&self, [x, y]: [f32; 2], margin: f32) -> bool {
        let (right, bottom) = (self.width as f32 - 1.0 - margin, self.height as f32 - 1.0 - margin);
        (x >= margin) & (y >= margin) & (x <= right) & (y <= bottom)
    }
}

#[inline(always)]
fn blend([upper_left, upper_right, lower_left, lower_right]: [f32; 4], right: f32, down: f32) -> f32 {
    let (upper, lower) =
        (upper_left + right * (upper_right - upper_left), lower_left + right * (lower_right - lower_left));
    upper + down * (lower - upper)
}

vectorised! {
    fn to_floats(gray: &[u8], width: usize) -> Plane {
        Plane::from_rows(width, gray.len() / width, |y, row| {
            row.iter_mut().zip(&gray[y * width..]).for_each(|(value, &byte)| *value = byte.into());
        })
    }
}

vectorised! {
    /// Each new pixel covers four old ones, and is filtered with 1 3 3 1.
    pub fn halve(plane: &Plane) -> Plane {
        let (width, height) = (plane.width.div_ceil(2), plane.height.div_ceil(2));
        let mut sums = vec![0.0; 2 * width + 2];
        Plane::from_rows(width, height, |y, row| {
            let [a, b, c, d] = [-1, 0, 1, 2].map(|dy| plane.run(-1, 2 * y as isize + dy, sums.len()));
            for i in 0..sums.len() {
                sums[i] = a[i] + d[i] + 3.0 * (b[i] + c[i]);
            }
            let pairs = sums.as_chunks::<2>().0;
            for ((value, left), right) in row.iter_mut().zip(pairs).zip(&pairs[1..]) {
                *value = (left[0] + right[1] + 3.0 * (left[1] + right[0])) / 64.0;
            }
        })
    }
}

vectorised! {
    /// Filters along both axes with an odd number of taps, at most `2 PAD + 1`.
    pub fn blur(plane: &Plane, taps: &[f32]) -> Plane {
        let reach = taps.len() as isize / 2;
        let mut sums = vec![0.0; plane.width + taps.len() - 1];
        Plane::from_rows(plane.width, plane.height, |y, row| {
            sums.fill(0.0);
            for (dy, tap) in (-reach..).zip(taps) {
                let source = plane.run(-reach, y as isize + dy, sums.len());
                sums.iter_mut().zip(source).for_each(|(sum, value)| *sum += tap * value);
            }
            for (dx, tap) in taps.iter().enumerate() {
                row.iter_mut().zip(&sums[dx..]).for_each(|(sum, value)| *sum += tap * value);
            }
        })
    }
}

/// A picture, halved again and again.
pub struct Pyramid {
    pub levels: Vec<Plane>,
}

impl Pyramid {
    /// The last level is the smallest that still holds a tracking window.
    pub fn new(gray: &[u8], width: usize) -> Self {
        let mut levels = vec![to_floats(gray, width)];
        while let Some(last) = levels.last().filter(|last| last.width.min(last.height) >= 32) {
            levels.push(halve(last));
        }
        Self { levels }
    }
}

/// A place in the picture, on a raster that is `factor` times as fine.
#[inline(always)]
pub fn rescaled(point: [f32; 2], factor: f32) -> [f32; 2] {
    point.map(|value| (value + 0.5) * factor - 0.5)
}
