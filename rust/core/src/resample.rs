//! Pictures and depth maps on another raster.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use rayon::prelude::*;

use crate::depth::{DepthMap, DepthMaps, Scratch};
use crate::fusion::{Picture, Unreadable};
use crate::threads::Progress;
use crate::{Error, Result};

/// Fills `out` from a window of the picture: its left, top, width and height, counted from the corner.
pub fn scale(picture: Picture, [left, top, width, height]: [f64; 4], out: &mut [u8], size: (u32, u32)) -> Result<()> {
    let (columns, rows) = (picture.size.0 as u32, picture.size.1 as u32);
    let from = TypedImageRef::<U8x3>::from_buffer(columns, rows, picture.rgb.as_flattened()).map_err(Error::invalid)?;
    let mut to = TypedImage::<U8x3>::from_buffer(size.0, size.1, out).map_err(Error::invalid)?;
    let filter = ResizeAlg::Convolution(FilterType::CatmullRom);
    let options = ResizeOptions::new().resize_alg(filter).crop(left, top, width, height);
    Resizer::new().resize_typed(&from, &mut to, &options).map_err(Error::invalid)
}

/// The bilinear colour at each place. One that is NaN or outside the picture is black.
pub fn sample(picture: Picture, places: &[[f32; 2]], out: &mut [[u8; 3]]) {
    let (width, height) = picture.size;
    // The pixels on either side, and the second one's weight in 256ths.
    let between = |at: f32, count: usize| {
        let fixed = (at * 256.0 + 0.5) as usize;
        (at >= -0.5 && at <= count as f32 - 0.5)
            .then(|| ((fixed >> 8).min(count - 1), ((fixed >> 8) + 1).min(count - 1), fixed as u64 & 255))
    };
    // With 21 bits between them, the three channels are blended in one product.
    let spread = |[r, g, b]: [u8; 3]| u64::from(r) | u64::from(g) << 21 | u64::from(b) << 42;
    const EACH: u64 = 1 | 1 << 21 | 1 << 42;
    let blend = |a: u64, b: u64, weight: u64| (a * (256 - weight) + b * weight + 128 * EACH) >> 8 & (255 * EACH);
    for (out, &[u, v]) in out.iter_mut().zip(places) {
        *out = between(u, width).zip(between(v, height)).map_or([0; 3], |((left, right, s), (top, bottom, t))| {
            let at = |row: usize, column: usize| spread(picture.rgb[row * width + column]);
            let mixed =
                blend(blend(at(top, left), at(top, right), s), blend(at(bottom, left), at(bottom, right), s), t);
            [mixed as u8, (mixed >> 21) as u8, (mixed >> 42) as u8]
        });
    }
}

/// Sets `out[i] = values[pixels[i]]`, or `outside` where there is no such pixel.
pub fn pick<T: Copy>(values: &[T], pixels: &[u32], outside: T, out: &mut [T]) {
    for (out, &pixel) in out.iter_mut().zip(pixels) {
        *out = values.get(pixel as usize).copied().unwrap_or(outside);
    }
}

/// Decodes maps on all cores, and keeps the same pixels of each. One that cannot be read is all NaN.
pub fn pick_from_maps(
    maps: &DepthMaps,
    indices: &[usize],
    pixels: &[u32],
    out: &mut [f32],
    progress: &Progress,
) -> Result<Vec<Unreadable>> {
    let read = |(scratch, map): &mut (Scratch, DepthMap), (out, &index): (&mut [f32], &usize)| {
        let fault = maps.read(index, scratch, map).err();
        pick(if fault.is_none() { &map.z } else { &[] }, pixels, f32::NAN, out);
        progress.step().map(|()| fault.map(|error| (index, error.to_string()))).transpose()
    };
    out.par_chunks_mut(pixels.len()).zip(indices).map_init(Default::default, read).flatten().collect()
}
