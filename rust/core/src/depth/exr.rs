//! OpenEXR depth. The `exr` crate parses every file; ZIP and PIZ blocks, which are most of a check's time, are
//! unpacked here.

use std::array::from_fn;
use std::io::Cursor;
use std::iter::zip;
use std::ops::Range;

use exr::block::UncompressedBlock;
use exr::block::chunk::{Chunk, CompressedBlock};
use exr::block::reader::ChunksReader;
use exr::compression::Compression;
use exr::meta::MetaData;
use exr::meta::attribute::{IntegerBounds, SampleType};
use exr::meta::header::Header;
use rayon::prelude::*;

use super::piz::Plane;
use super::{Decoder, DepthMap};
use crate::inflate::Inflater;
use crate::threads::pool;
use crate::{Error, Result};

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
        bands.into_iter().try_for_each(|band| fill(decoder, band))?;
    } else {
        pool().install(|| bands.into_par_iter().try_for_each_init(Decoder::default, fill))?;
    }
    let header = &meta.headers[channel.layer];
    show_window(map, header.data_window(), header.shared_attributes.display_window)
}

/// The picture is the display window. Overscan is cut off, and where a render was cropped there is no depth.
fn show_window(map: &mut DepthMap, data: IntegerBounds, display: IntegerBounds) -> Result<()> {
    if data == display {
        return Ok(());
    }
    let stored = std::mem::take(map);
    map.reshape(display.size.width(), display.size.height())?;
    let left = i64::from(display.position.x()) - i64::from(data.position.x());
    let top = i64::from(display.position.y()) - i64::from(data.position.y());
    for (y, row) in zip(top.., map.z.chunks_exact_mut(map.width)) {
        let line = usize::try_from(y).ok().and_then(|y| stored.z.chunks_exact(stored.width).nth(y)).unwrap_or_default();
        for (x, value) in zip(left.., row) {
            *value = usize::try_from(x).ok().and_then(|x| line.get(x).copied()).unwrap_or(f32::NAN);
        }
    }
    Ok(())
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

/// The channel asked for, with or without its part's name; else the one that is most plainly depth.
fn find_channel(headers: &[Header], wanted: Option<&str>) -> Result<Channel> {
    let mut channels = Vec::new();
    for (layer, header) in headers.iter().enumerate() {
        let part = header.own_attributes.layer_name.as_ref().filter(|_| headers.len() > 1);
        for (bytes_before, channel) in header.channels.channels_with_byte_offset() {
            let name = channel.name.to_string();
            let full_name = part.map_or(name.clone(), |part| format!("{part}.{name}"));
            channels.push((full_name, name, Channel { layer, sample_type: channel.sample_type, bytes_before }));
        }
    }
    let names: Vec<_> = channels.iter().map(|(full_name, ..)| full_name.clone()).collect();
    let found = channels
        .into_iter()
        .map(|(full_name, name, channel)| (depth_rank(&full_name, &name, &names), [full_name, name], channel))
        .filter(|(rank, spellings, _)| wanted.map_or(rank.is_some(), |wanted| spellings.iter().any(|s| s == wanted)))
        .min_by_key(|(rank, ..)| rank.unwrap_or(usize::MAX));
    found.map(|(.., channel)| channel).ok_or_else(|| {
        Error::Unsupported(format!(
            "it has no channel {}, only {}; if one of those holds depth, name it as `channel`",
            wanted.unwrap_or("Z"),
            names.join(", ")
        ))
    })
}

/// How plainly a channel is depth, from 0. A Z beside an X is a normal's or a position's.
fn depth_rank(full_name: &str, name: &str, all: &[String]) -> Option<usize> {
    let (layer, last) = full_name.split_at(full_name.rfind('.').map_or(0, |dot| dot + 1));
    let siblings: Vec<_> = all.iter().filter_map(|other| other.strip_prefix(layer)).collect();
    let is_z = last.eq_ignore_ascii_case("z") && !siblings.iter().any(|other| other.eq_ignore_ascii_case("x"));
    let in_depth_layer = layer.to_lowercase().ends_with("depth.");
    let signs = [
        is_z && name == "Z",
        is_z && name == "z" || name.eq_ignore_ascii_case("depth"),
        in_depth_layer && (last.eq_ignore_ascii_case("z") || siblings.len() == 1),
        all.len() == 1,
    ];
    signs.iter().position(|&holds| holds)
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
    let (lines, before) = (rows.len(), columns.len() * channel.bytes_before);
    let rows = rows.map(|row| &mut row[columns.clone()]);
    let damaged = || Error::invalid("a compressed block is damaged");
    // A block that would not shrink is stored as it is.
    match if packed.len() < block_len { header.compression } else { Compression::Uncompressed } {
        Compression::ZIP1 | Compression::ZIP16 => {
            let (even, odd) =
                unzip(packed, block_len, &mut decoder.inflater).ok_or_else(damaged)?.split_at(block_len / 2);
            for (row, start) in zip(rows, (before / 2..).step_by(line_len / 2)) {
                widen_split(&even[start..], &odd[start..], channel.sample_type, row);
            }
        }
        Compression::PIZ => {
            let words_per_sample = channel.sample_type.bytes_per_sample() / 2;
            let (start, line_words) = (lines * before / 2, columns.len() * words_per_sample);
            let plane = Plane { words: start..start + lines * line_words, words_per_sample, width: columns.len() };
            let samples = decoder.piz.decode(packed, block_len / 2, &plane).ok_or_else(damaged)?;
            zip(rows, samples.chunks_exact(2 * line_words))
                .for_each(|(row, line)| widen(line, channel.sample_type, row));
        }
        _ => {
            let block = UncompressedBlock::decompress_chunk(chunk, meta, false)?.data;
            let lines = block.get(..block_len).ok_or_else(damaged)?.chunks_exact(line_len);
            zip(rows, lines).for_each(|(row, line)| widen(&line[before..], channel.sample_type, row));
        }
    }
    Ok(())
}

vectorised! {
    fn widen(bytes: &[u8], sample_type: SampleType, values: &mut [f32]) {
        let halves = bytes.as_chunks().0.iter().map(|&half| u16::from_le_bytes(half));
        widen_from(halves, bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)), sample_type, values);
    }
}

vectorised! {
    /// `widen` of samples whose even and odd bytes lie apart.
    fn widen_split(even: &[u8], odd: &[u8], sample_type: SampleType, values: &mut [f32]) {
        let halves = zip(even, odd).map(|(&low, &high)| u16::from_le_bytes([low, high]));
        let words = zip(even.as_chunks().0, odd.as_chunks().0).map(|(&[a, c], &[b, d])| u32::from_le_bytes([a, b, c, d]));
        widen_from(halves, words, sample_type, values);
    }
}

#[inline(always)]
fn widen_from(
    halves: impl Iterator<Item = u16>,
    words: impl Iterator<Item = u32>,
    sample_type: SampleType,
    values: &mut [f32],
) {
    match sample_type {
        SampleType::F16 => zip(values, halves).for_each(|(value, half)| *value = half_to_f32(half)),
        SampleType::F32 => zip(values, words).for_each(|(value, word)| *value = f32::from_bits(word)),
        SampleType::U32 => zip(values, words).for_each(|(value, word)| *value = word as f32),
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

/// A ZIP block's `len` bytes: the even ones, then the odd ones.
fn unzip<'a>(packed: &[u8], len: usize, inflater: &'a mut Inflater) -> Option<&'a [u8]> {
    inflater.inflate([packed], len)?;
    // Each byte is the difference from the one before plus 128.
    Some(inflater.running_sums::<1>(from_fn(|i| (i % 2 * 128) as u8)))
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
