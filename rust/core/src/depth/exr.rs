//! OpenEXR depth. The `exr` crate parses every file; ZIP blocks, which are most of a check's time, are
//! inflated here with libdeflate.

use std::io::Cursor;

use exr::block::UncompressedBlock;
use exr::block::chunk::{Chunk, CompressedBlock};
use exr::block::reader::ChunksReader;
use exr::compression::Compression;
use exr::meta::MetaData;
use exr::meta::attribute::SampleType;
use exr::meta::header::Header;
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::{Decoder, DepthMap};
use crate::{Error, Result};

/// The bytes that one step of the running sum covers.
const LANES: usize = 64;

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

pub(super) fn decode(
    bytes: &[u8],
    name: Option<&str>,
    decoder: &mut Decoder,
    map: &mut DepthMap,
) -> Result<()> {
    let reader = exr::block::read(Cursor::new(bytes), false)?;
    let channel = find_channel(reader.headers(), name)?;
    let size = reader.headers()[channel.layer].layer_size;
    map.reshape(size.width(), size.height())?;

    let mut chunks = reader.all_chunks(false)?;
    let mut placed = Vec::new();
    while let Some(chunk) = chunks.next().transpose()? {
        if chunk.layer_index == channel.layer {
            placed.extend(place_chunk(chunk, chunks.meta_data(), &channel, decoder, map)?);
        }
    }
    placed.sort_unstable();
    placed.dedup();
    if placed.iter().map(|&(_, pixels)| pixels).sum::<usize>() != map.z.len() {
        return Err(Error::invalid("some of its blocks are missing"));
    }
    Ok(())
}

/// The channel asked for; else one named Z or depth; else the only one.
fn find_channel(headers: &[Header], wanted: Option<&str>) -> Result<Channel> {
    let mut channels = Vec::new();
    for (layer, header) in headers.iter().enumerate() {
        for (bytes_before, channel) in header.channels.channels_with_byte_offset() {
            channels.push((
                channel.name.to_string(),
                Channel { layer, sample_type: channel.sample_type, bytes_before },
            ));
        }
    }
    let position = |matches: &dyn Fn(&str) -> bool| channels.iter().position(|(name, _)| matches(name));
    let found = match wanted {
        Some(wanted) => position(&|name| name == wanted),
        None => position(&|name| name == "Z")
            .or_else(|| {
                position(&|name| matches!(&*name.to_lowercase(), "z" | "depth") || name.ends_with("Depth.Z"))
            })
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

/// Writes a block's depth into the map. Gives its corner and its area, or nothing for a reduced level.
fn place_chunk(
    chunk: Chunk,
    meta: &MetaData,
    channel: &Channel,
    decoder: &mut Decoder,
    map: &mut DepthMap,
) -> Result<Option<((usize, usize), usize)>> {
    let header = &meta.headers[channel.layer];
    let tile = header.get_block_data_indices(&chunk.compressed_block)?;
    if !tile.is_largest_resolution_level() {
        return Ok(None);
    }
    let bounds = header.get_absolute_block_pixel_coordinates(tile)?;
    let (corner, width) = (bounds.position.to_usize("block position")?, bounds.size.width());
    let line_len = width * header.channels.bytes_per_pixel;
    let block_len = line_len * bounds.size.height();
    let fits = corner.x() + width <= map.width && corner.y() + bounds.size.height() <= map.height;
    if !fits || !(1..=super::MAX_FILE_BYTES as usize).contains(&block_len) {
        return Err(Error::invalid("a block lies outside the image"));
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
    for (y, line) in (corner.y()..).zip(block.chunks_exact(line_len)) {
        let values = &mut map.z[y * map.width + corner.x()..][..width];
        widen(&line[width * channel.bytes_before..], channel.sample_type, values)?;
    }
    Ok(Some(((corner.x(), corner.y()), bounds.size.area())))
}

fn widen(bytes: &[u8], sample_type: SampleType, values: &mut [f32]) -> Result<()> {
    let words = bytes.as_chunks::<4>().0;
    match sample_type {
        SampleType::F16 => bytemuck::try_cast_slice::<u8, f16>(&bytes[..2 * values.len()])
            .map_err(Error::invalid)?
            .convert_to_f32_slice(values),
        SampleType::F32 => values.iter_mut().zip(words).for_each(|(v, &word)| *v = f32::from_le_bytes(word)),
        SampleType::U32 => {
            values.iter_mut().zip(words).for_each(|(v, &word)| *v = u32::from_le_bytes(word) as f32)
        }
    }
    Ok(())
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
            sums = std::array::from_fn(|i| sums[i].wrapping_add(windows[i]));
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
