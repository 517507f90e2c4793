//! PNG depth: 16-bit grey, or a float32 packed into a pixel's B, G, R and A bytes.
//!
//! The `png` crate reads the header, and any odd or damaged file. The usual one is inflated by libdeflate
//! and unfiltered here, many rows at a time.

use std::array::from_fn;
use std::io::Cursor;
use std::iter::zip;

use png::{BitDepth, ColorType};

use super::{Decoder, DepthMap};
use crate::{Error, Result};

/// The bytes that one step of the wavefront unfilters.
const FRONT: usize = 64;
const MAX_SHEARED_WIDTH: usize = 1 << 16;
const SUB: u8 = 1;

pub(super) fn decode(bytes: &[u8], decoder: &mut Decoder, map: &mut DepthMap) -> Result<()> {
    let mut header = png::Decoder::new(Cursor::new(bytes));
    header.set_ignore_text_chunk(true);
    header.set_ignore_iccp_chunk(true);
    let reader = header.read_info().map_err(Error::invalid)?;
    match reader.output_color_type() {
        (ColorType::Grayscale, BitDepth::Sixteen) => {
            read(bytes, reader, decoder, map, |s| u16::from_be_bytes(s).into())
        }
        (ColorType::Rgba, BitDepth::Eight) => {
            read(bytes, reader, decoder, map, |[r, g, b, a]| f32::from_le_bytes([b, g, r, a]))
        }
        (color, bits) => Err(Error::Unsupported(format!(
            "it is a picture ({}-bit {color:?}), where depth is 16-bit grey or a float packed in RGBA",
            bits as u8
        ))),
    }
}

/// `N` is the bytes of a pixel.
fn read<const N: usize>(
    bytes: &[u8],
    mut reader: png::Reader<Cursor<&[u8]>>,
    Decoder { inflater, front, back, .. }: &mut Decoder,
    map: &mut DepthMap,
    widen: impl Fn([u8; N]) -> f32,
) -> Result<()> {
    map.reshape(reader.info().width as usize, reader.info().height as usize)?;
    let line_len = 1 + N * map.width;
    front.resize(line_len * map.height, 0);
    let is_plain = !reader.info().interlaced
        && map.width <= MAX_SHEARED_WIDTH
        && join_data(bytes, back).is_some()
        && inflater.zlib_decompress(back, front) == Ok(front.len())
        && front.iter().step_by(line_len).all(|&filter| filter <= 4);
    if !is_plain {
        reader.next_frame(front).map_err(Error::invalid)?;
        zip(&mut map.z, front.as_chunks().0).for_each(|(value, &pixel)| *value = widen(pixel));
        return Ok(());
    }
    // OpenCV writes no other filter, and with this one no row depends on another.
    if front.iter().step_by(line_len).all(|&filter| filter == SUB) {
        add_left(front, map, widen);
    } else {
        unfilter(front, map, widen);
    }
    Ok(())
}

/// Joins the IDAT chunks.
fn join_data(file: &[u8], data: &mut Vec<u8>) -> Option<()> {
    data.clear();
    let mut rest = file.get(8..)?;
    loop {
        let (&len, after) = rest.split_first_chunk()?;
        if !data.is_empty() && !after.starts_with(b"IDAT") {
            return Some(());
        }
        let (chunk, after) = after.split_at_checked(4 + u32::from_be_bytes(len) as usize)?;
        let (&crc, after) = after.split_first_chunk()?;
        if let Some(content) = chunk.strip_prefix(b"IDAT") {
            data.extend_from_slice((libdeflater::crc32(chunk) == u32::from_be_bytes(crc)).then_some(content)?);
        }
        rest = after;
    }
}

vectorised! {
    fn add_left<const N: usize, F: Fn([u8; N]) -> f32>(lines: &mut [u8], map: &mut DepthMap, widen: F) {
        for (line, row) in zip(lines.chunks_exact_mut(1 + N * map.width), map.z.chunks_exact_mut(map.width)) {
            let (pixels, mut sum) = (line[1..].as_chunks_mut::<N>().0, [0u8; N]);
            for pixel in pixels.iter_mut() {
                sum = from_fn(|i| sum[i].wrapping_add(pixel[i]));
                *pixel = sum;
            }
            zip(row, &*pixels).for_each(|(value, &pixel)| *value = widen(pixel));
        }
    }
}

vectorised! {
    /// A pixel depends on those to its left and above, so a row is serial but a diagonal is not. Each band of rows is
    /// sheared so that a diagonal lies in one vector, after a pixel of the row above the band.
    fn unfilter<const N: usize, F: Fn([u8; N]) -> f32>(lines: &[u8], map: &mut DepthMap, widen: F) {
        let (width, band_rows, line_len) = (map.width, FRONT / N, 1 + N * map.width);
        // Row `r` has its pixel `x` in diagonal `x + r + 2`, and all that lies before a row's start stays zero.
        let mut diagonals = vec![[0u8; FRONT + 4]; width + band_rows + 2];
        for (band, values) in zip(lines.chunks(band_rows * line_len), map.z.chunks_mut(band_rows * width)) {
            let mut filters = [0u8; FRONT];
            for (r, line) in band.chunks_exact(line_len).enumerate().take(band_rows) {
                filters[r * N..][..N].fill(line[0]);
                for (diagonal, pixel) in zip(&mut diagonals[r + 2..], line[1..].as_chunks::<N>().0) {
                    diagonal[N + r * N..][..N].copy_from_slice(pixel);
                }
            }
            for at in 2..diagonals.len() {
                let [corner, last, next] = &mut diagonals[at - 2..=at] else { continue };
                for i in 0..FRONT {
                    next[N + i] = next[N + i].wrapping_add(predict(filters[i], last[N + i], last[i], corner[i]));
                }
            }
            for (r, row) in values.chunks_exact_mut(width).enumerate().take(band_rows) {
                for (value, diagonal) in zip(row, &diagonals[r + 2..]) {
                    *value = widen(from_fn(|i| diagonal[N + r * N + i]));
                }
            }
            for x in 0..width {
                let lowest: [u8; N] = from_fn(|i| diagonals[x + band_rows + 1][FRONT + i]);
                diagonals[x + 1][..N].copy_from_slice(&lowest);
            }
        }
    }
}

#[inline(always)]
fn predict(filter: u8, left: u8, above: u8, corner: u8) -> u8 {
    let (a, b, c) = (i16::from(left), i16::from(above), i16::from(corner));
    let (to_left, to_above, to_corner) = ((b - c).abs(), (a - c).abs(), (a + b - 2 * c).abs());
    let nearer = if to_above <= to_corner { above } else { corner };
    let paeth = if to_left <= to_above.min(to_corner) { left } else { nearer };
    let only = |kind: u8, value: u8| value & 0u8.wrapping_sub((filter == kind).into());
    only(SUB, left) | only(2, above) | only(3, ((a + b) >> 1) as u8) | only(4, paeth)
}
