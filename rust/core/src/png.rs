//! PNG files, of depth or of pictures.
//!
//! The `png` crate reads the header, and any odd or damaged file. The usual one is inflated by libdeflate
//! and unfiltered here, many rows at a time.

use std::array::from_fn;
use std::io::Cursor;
use std::iter::zip;

use png::{BitDepth, ColorType, Compression, Filter};

use crate::inflate::Inflater;
use crate::{Error, MAX_PIXELS, Result};

/// The bytes that one step of the wavefront unfilters.
const FRONT: usize = 64;
const MAX_SHEARED_WIDTH: usize = 1 << 16;
const SUB: u8 = 1;

/// A file whose header has been read.
pub struct Png<'a> {
    file: &'a [u8],
    reader: png::Reader<Cursor<&'a [u8]>>,
}

impl<'a> Png<'a> {
    pub fn open(file: &'a [u8]) -> Result<Self> {
        let mut header = png::Decoder::new(Cursor::new(file));
        header.set_ignore_text_chunk(true);
        header.set_ignore_iccp_chunk(true);
        Ok(Self { file, reader: header.read_info().map_err(Error::invalid)? })
    }

    /// Width and height.
    pub fn size(&self) -> (usize, usize) {
        (self.reader.info().width as usize, self.reader.info().height as usize)
    }

    pub fn format(&self) -> (ColorType, BitDepth) {
        self.reader.output_color_type()
    }

    /// Converts each pixel from its `N` bytes.
    pub fn read<const N: usize, T>(
        mut self,
        inflater: &mut Inflater,
        pixels: &mut [T],
        convert: impl Fn([u8; N]) -> T,
    ) -> Result<()> {
        let (width, height) = self.size();
        let line_len = 1 + N * width;
        let lines = (!self.reader.info().interlaced && width <= MAX_SHEARED_WIDTH)
            .then(|| inflater.inflate(data_chunks(self.file)?, line_len * height))
            .flatten()
            .filter(|lines| lines.iter().step_by(line_len).all(|&filter| filter <= 4));
        match lines {
            // OpenCV writes no other filter, and with this one no row depends on another.
            Some(lines) if N != 3 && lines.iter().step_by(line_len).all(|&filter| filter == SUB) => {
                restart_sums(inflater.running_sums::<N>([0; 64]), width, pixels, convert);
            }
            Some(lines) => unfilter(lines, width, pixels, convert),
            None => {
                let mut bytes = vec![0; N * pixels.len()];
                self.reader.next_frame(&mut bytes).map_err(Error::invalid)?;
                zip(pixels, bytes.as_chunks().0).for_each(|(pixel, &bytes)| *pixel = convert(bytes));
            }
        }
        Ok(())
    }

    /// The stored bytes of a picture in grey, 16-bit grey, RGB or RGBA. None for any other, or if it is damaged.
    pub fn read_picture(self, inflater: &mut Inflater) -> Option<Vec<u8>> {
        let (width, height) = self.size();
        let read = match self.format() {
            _ if width * height > MAX_PIXELS => return None,
            (ColorType::Grayscale, BitDepth::Eight) => Self::read_bytes::<1>,
            (ColorType::Grayscale, BitDepth::Sixteen) => Self::read_bytes::<2>,
            (ColorType::Rgb, BitDepth::Eight) => Self::read_bytes::<3>,
            (ColorType::Rgba, BitDepth::Eight) => Self::read_bytes::<4>,
            _ => return None,
        };
        read(self, inflater, width * height).ok()
    }

    fn read_bytes<const N: usize>(self, inflater: &mut Inflater, pixels: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; N * pixels];
        self.read::<N, _>(inflater, bytes.as_chunks_mut().0, |pixel| pixel).map(|()| bytes)
    }
}

/// What the IDAT chunks hold, if their checksums are right.
fn data_chunks(file: &[u8]) -> Option<Vec<&[u8]>> {
    let (mut rest, mut chunks) = (file.get(8..)?, Vec::new());
    loop {
        let (&len, after) = rest.split_first_chunk()?;
        if !chunks.is_empty() && !after.starts_with(b"IDAT") {
            return Some(chunks);
        }
        let (chunk, after) = after.split_at_checked(4 + u32::from_be_bytes(len) as usize)?;
        let (&crc, after) = after.split_first_chunk()?;
        if let Some(content) = chunk.strip_prefix(b"IDAT") {
            chunks.push((libdeflater::crc32(chunk) == u32::from_be_bytes(crc)).then_some(content)?);
        }
        rest = after;
    }
}

vectorised! {
    /// `sums` run on through all lines, so each line gives back what they had come to at its start.
    fn restart_sums<const N: usize, T, F: Fn([u8; N]) -> T>(sums: &[u8], width: usize, pixels: &mut [T], convert: F) {
        for (start, row) in zip((1usize..).step_by(1 + N * width), pixels.chunks_exact_mut(width)) {
            let before: [u8; N] = from_fn(|i| (start + i).checked_sub(N).map_or(0, |at| sums[at]));
            for (pixel, sum) in zip(row, sums[start..].as_chunks::<N>().0) {
                *pixel = convert(from_fn(|i| sum[i].wrapping_sub(before[i])));
            }
        }
    }
}

vectorised! {
    /// A pixel depends on those to its left and above, so a row is serial but a diagonal is not. Each band of rows is
    /// sheared so that a diagonal lies in one vector, after a pixel of the row above the band.
    fn unfilter<const N: usize, T, F: Fn([u8; N]) -> T>(lines: &[u8], width: usize, pixels: &mut [T], convert: F) {
        let (band_rows, line_len) = (FRONT / N, 1 + N * width);
        // Row `r` has its pixel `x` in diagonal `x + r + 2`, and all that lies before a row's start stays zero.
        let mut diagonals = vec![[0u8; FRONT + 4]; width + band_rows + 2];
        for (band, values) in zip(lines.chunks(band_rows * line_len), pixels.chunks_mut(band_rows * width)) {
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
                    *value = convert(from_fn(|i| diagonal[N + r * N + i]));
                }
            }
            for x in 0..width {
                let lowest: [u8; N] = from_fn(|i| diagonals[x + band_rows + 1][band_rows * N + i]);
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

/// Encodes rows of big-endian samples. `shape` is height, width, channels and bytes in a sample.
pub fn encode(samples: &[u8], [height, width, channels, sample_bytes]: [usize; 4]) -> Result<Vec<u8>> {
    let mut file = Vec::with_capacity(samples.len());
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(match channels {
        1 => ColorType::Grayscale,
        3 => ColorType::Rgb,
        _ => ColorType::Rgba,
    });
    encoder.set_depth(if sample_bytes == 2 { BitDepth::Sixteen } else { BitDepth::Eight });
    // On a sensor's noisy frames, the usual settings take five times as long to save a tenth of the size.
    encoder.set_compression(Compression::Fast);
    encoder.set_filter(Filter::Up);
    let mut writer = encoder.write_header().map_err(Error::invalid)?;
    writer.write_image_data(samples).and_then(|()| writer.finish()).map_err(Error::invalid)?;
    Ok(file)
}
