//! OpenEXR depth. The `exr` crate parses every file; ZIP blocks, which are most of a check's time, are
//! inflated here with libdeflate.

use std::io::Cursor;
use std::iter::zip;
use std::ops::Range;

use exr::block::UncompressedBlock;
use exr::block::chunk::{Chunk, CompressedBlock};
use exr::block::reader::ChunksReader;
use exr::compression::Compression;
use exr::meta::MetaData;
use exr::meta::attribute::SampleType;
use exr::meta::header::Header;
use rayon::prelude::*;

use super::{Decoder, DepthMap};
use crate::threads::pool;
use crate::{Error, Result};

/// The bytes that one step of the running sum covers.
const LANES: usize = 64;
const PARALLEL_PIXELS: usize = 1 << 16;

impl From<exr::error::Error> for Error {
    fn from(error: exr::error::Error) -> Self {
        match error {
            exr::error::Error::NotSupported(what) => Self::Unsupported(format!("not supported: {what}")),
            exr::error::Error::Io(_) => Self::invalid("it ends too soon"),
            other => Self::invalid(other),
        }
    }
}

/// Where a file keeps its depth.
struct Channel {
    layer: usize,
    sample_type: SampleType,
    /// The bytes that the channels before it take, for each pixel of a line.
    bytes_before: usize,
}

/// A full-resolution block, and the columns that it covers.
struct Block {
    chunk: Chunk,
    columns: Range<usize>,
}

/// The blocks that share some rows, and those rows of the map.
struct Band<'a> {
    blocks: Vec<Block>,
    values: &'a mut [f32],
}

pub(super) fn decode(bytes: &[u8], name: Option<&str>, decoder: &mut Decoder, map: &mut DepthMap) -> Result<()> {
    let reader = exr::block::read(Cursor::new(bytes), false)?;
    let channel = find_channel(reader.headers(), name)?;
    let size = reader.headers()[channel.layer].layer_size;
    map.reshape(size.width(), size.height())?;

    let mut chunks = reader.all_chunks(false)?;
    let meta = chunks.meta_data().clone();
    let bands = into_bands(&mut chunks, &meta.headers[channel.layer], channel.layer, map)?;
    let fill = |decoder: &mut Decoder, band: Band<'_>| {
        let place = |block| place_block(block, &meta, &channel, decoder, band.values);
        band.blocks.into_iter().try_for_each(place)
    };
    // A pass over many maps has a thread for each already. A map read alone shares its bands out.
    if rayon::current_thread_index().is_some() || size.area() < PARALLEL_PIXELS {
        bands.into_iter().try_for_each(|band| fill(decoder, band))
    } else {
        pool().install(|| bands.into_par_iter().try_for_each_init(Decoder::default, fill))
    }
}

/// Sorts the chunks into bands, which must cover the map exactly.
fn into_bands<'a>(
    chunks: impl Iterator<Item = exr::error::Result<Chunk>>,
    header: &Header,
    layer: usize,
    map: &'a mut DepthMap,
) -> Result<Vec<Band<'a>>> {
    let band_len = map.width.saturating_mul(header.max_block_pixel_size().height()).max(1);
    let mut bands: Vec<_> = map.z.chunks_mut(band_len).map(|values| Band { blocks: Vec::new(), values }).collect();
    for chunk in chunks {
        let chunk = chunk?;
        if chunk.layer_index != layer {
            continue;
        }
        let tile = header.get_block_data_indices(&chunk.compressed_block)?;
        if tile.is_largest_resolution_level() {
            let bounds = header.get_absolute_block_pixel_coordinates(tile)?;
            let left = bounds.position.to_usize("block position")?.x();
            let band = bands.get_mut(tile.tile_index.y()).ok_or_else(|| Error::invalid("a block is out of place"))?;
            band.blocks.push(Block { chunk, columns: left..left + bounds.size.width() });
        }
    }
    for band in &mut bands {
        band.blocks.sort_unstable_by_key(|block| block.columns.start);
        let end =
            band.blocks.iter().try_fold(0, |end, block| (block.columns.start == end).then_some(block.columns.end));
        if end != Some(map.width) {
            return Err(Error::invalid("some of its blocks are missing"));
        }
    }
    Ok(bands)
}

/// The channel asked for; else one named Z or depth; else the only one.
fn find_channel(headers: &[Header], wanted: Option<&str>) -> Result<Channel> {
    let mut channels = Vec::new();
    for (layer, header) in headers.iter().enumerate() {
        for (bytes_before, channel) in header.channels.channels_with_byte_offset() {
            channels
                .push((channel.name.to_string(), Channel { layer, sample_type: channel.sample_type, bytes_before }));
        }
    }
    let position = |matches: &dyn Fn(&str) -> bool| channels.iter().position(|(name, _)| matches(name));
    let found = match wanted {
        Some(wanted) => position(&|name| name == wanted),
        None => position(&|name| name == "Z")
            .or_else(|| position(&|name| matches!(&*name.to_lowercase(), "z" | "depth") || name.ends_with("Depth.Z")))
            .or((channels.len() == 1).then_some(0)),
    };
    found.map(|index| channels.swap_remove(index).1).ok_or_else(|| {
        let names: Vec<_> = channels.iter().map(|(name, _)| name.as_str()).collect();
        Error::Unsupported(format!(
            "it has no channel {}, only {}; if one of those holds depth, name it as `channel`",
            wanted.unwrap_or("Z"),
            names.join(", ")
        ))
    })
}

fn place_block(
    Block { chunk, columns }: Block,
    meta: &MetaData,
    channel: &Channel,
    decoder: &mut Decoder,
    band: &mut [f32],
) -> Result<()> {
    let header = &meta.headers[channel.layer];
    let rows = band.chunks_exact_mut(header.layer_size.width());
    let line_len = columns.len() * header.channels.bytes_per_pixel;
    let block_len = line_len * rows.len();
    if !(1..=super::MAX_FILE_BYTES as usize).contains(&block_len) {
        return Err(Error::Unsupported(format!("a block of {block_len} bytes is past the 1 GiB limit")));
    }
    let packed = match &chunk.compressed_block {
        CompressedBlock::ScanLine(block) => &block.compressed_pixels_le,
        CompressedBlock::Tile(block) => &block.compressed_pixels_le,
        _ => return Err(Error::Unsupported("it holds deep data".into())),
    };
    // A block that would not shrink is stored as it is.
    if matches!(header.compression, Compression::ZIP1 | Compression::ZIP16) && packed.len() < block_len {
        unzip(packed, block_len, decoder)?;
    } else {
        decoder.front = UncompressedBlock::decompress_chunk(chunk, meta, false)?.data;
    }
    let block = decoder.front.get(..block_len).ok_or_else(|| Error::invalid("a block is too short"))?;
    for (row, line) in rows.zip(block.chunks_exact(line_len)) {
        widen(&line[columns.len() * channel.bytes_before..], channel.sample_type, &mut row[columns.clone()]);
    }
    Ok(())
}

vectorised! {
    fn widen(bytes: &[u8], sample_type: SampleType, values: &mut [f32]) {
        let (halves, words) = (bytes.as_chunks::<2>().0, bytes.as_chunks::<4>().0);
        match sample_type {
            SampleType::F16 => zip(values, halves).for_each(|(v, &half)| *v = half_to_f32(u16::from_le_bytes(half))),
            SampleType::F32 => zip(values, words).for_each(|(v, &word)| *v = f32::from_le_bytes(word)),
            SampleType::U32 => zip(values, words).for_each(|(v, &word)| *v = u32::from_le_bytes(word) as f32),
        }
    }
}

/// Exact, and without branches, so that it fills whole registers where `half` converts eight at a call.
#[inline(always)]
fn half_to_f32(half: u16) -> f32 {
    let (sign, magnitude) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff) << 13);
    // The product moves the exponent from a bias of 15 to one of 127, and normalises a subnormal.
    let finite = (f32::from_bits(magnitude) * f32::from_bits((127 + 112) << 23)).to_bits();
    f32::from_bits(sign | if magnitude >= 0x7c00 << 13 { magnitude | 0x7f80_0000 } else { finite })
}

/// Leaves a ZIP block's `len` bytes at the start of `decoder.front`.
fn unzip(packed: &[u8], len: usize, decoder: &mut Decoder) -> Result<()> {
    let Decoder { inflater, front, back } = decoder;
    for buffer in [&mut *front, &mut *back] {
        buffer.resize(LANES + len.next_multiple_of(LANES), 0);
        buffer[..LANES].fill(0);
    }
    if inflater.zlib_decompress(packed, &mut front[LANES..][..len]) != Ok(len) {
        return Err(Error::invalid("a compressed block is damaged"));
    }
    undo_prediction(front, back, len);
    Ok(())
}

vectorised! {
    /// A block holds its even bytes, then its odd ones, each as the difference from the one before plus 128.
    ///
    /// A running sum is serial, but sums over a window of 64 are not, and the sum up to a byte is its window
    /// plus the sum up to the byte 64 earlier. Both buffers start with 64 zeros.
    fn undo_prediction(front: &mut [u8], back: &mut [u8], len: usize) {
        add_four::<1>(front, back);
        add_four::<4>(back, front);
        add_four::<16>(front, back);
        let mut sums: [u8; LANES] = std::array::from_fn(|i| (i % 2 * 128) as u8);
        for windows in back[LANES..].as_chunks_mut::<LANES>().0 {
            for i in 0..LANES {
                sums[i] = sums[i].wrapping_add(windows[i]);
            }
            *windows = sums;
        }
        let (even, odd) = back[LANES..][..len].split_at(len / 2);
        for (pair, (&low, &high)) in front.as_chunks_mut::<2>().0.iter_mut().zip(even.iter().zip(odd)) {
            *pair = (u16::from(low) | u16::from(high) << 8).to_le_bytes();
        }
    }
}

/// `to[i]` becomes the sum of `from[i]` and the three bytes at every `STRIDE` before it.
#[inline(always)]
fn add_four<const STRIDE: usize>(from: &[u8], to: &mut [u8]) {
    let to = &mut to[LANES..];
    let earlier = |steps: usize| &from[LANES - steps * STRIDE..][..to.len()];
    let (a, b, c, d) = (earlier(0), earlier(1), earlier(2), earlier(3));
    for i in 0..to.len() {
        to[i] = a[i].wrapping_add(b[i]).wrapping_add(c[i].wrapping_add(d[i]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_widens_as_the_half_crate_widens_it() {
        for bits in 0..=u16::MAX {
            let (found, expected) = (half_to_f32(bits), half::f16::from_bits(bits).to_f32());
            assert!(found.to_bits() == expected.to_bits() || (found.is_nan() && expected.is_nan()));
        }
    }
}
