//! A grey picture as floats, and its pyramid.

/// The edge pixels repeat this far, so that filters and windows need no case for the border.
pub const PAD: usize = 10;

#[derive(Clone)]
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

    #[inline(always)]
    pub fn contains(&self, [x, y]: [f32; 2], margin: f32) -> bool {
        x >= margin && y >= margin && x <= self.width as f32 - 1.0 - margin && y <= self.height as f32 - 1.0 - margin
    }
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
