//! TIFF depth: one page of one channel.

use std::io::Cursor;
use std::iter::zip;

use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;

use super::{DepthMap, MAX_FILE_BYTES};
use crate::{Error, Result};

pub(super) fn decode(bytes: &[u8], map: &mut DepthMap) -> Result<()> {
    let mut limits = Limits::default();
    (limits.decoding_buffer_size, limits.intermediate_buffer_size) = (MAX_FILE_BYTES as usize, MAX_FILE_BYTES as usize);
    let mut file = Decoder::new(Cursor::new(bytes)).map_err(Error::invalid)?.with_limits(limits);
    let (width, height) = file.dimensions().map_err(Error::invalid)?;
    map.reshape(width as usize, height as usize)?;
    let color = file.colortype().map_err(Error::invalid)?;
    if !matches!(color, ColorType::Gray(8 | 16 | 32 | 64)) {
        return Err(Error::Unsupported(format!("it is a picture ({color:?}), where depth is one plane of numbers")));
    }
    // The decoder would turn its numbers upside down, as for showing.
    if file.get_tag_u32(Tag::PhotometricInterpretation).ok() == Some(0) {
        return Err(Error::Unsupported("it is marked min-is-white, as a scan is, where depth is min-is-black".into()));
    }
    let (decoded, z) = (file.read_image().map_err(Error::invalid)?, &mut map.z);
    while file.more_images() {
        file.next_image().map_err(Error::invalid)?;
        if file.dimensions().ok() == Some((width, height)) {
            return Err(Error::Unsupported("it has several pages, where a file holds one map".into()));
        }
    }
    macro_rules! widen {
        ($($kind:ident)*) => {
            match decoded {
                DecodingResult::F16(samples) => zip(z, samples).for_each(|(z, sample)| *z = sample.to_f32()),
                DecodingResult::F32(samples) => *z = samples,
                $(DecodingResult::$kind(samples) => zip(z, samples).for_each(|(z, sample)| *z = sample as f32),)*
            }
        };
    }
    widen!(U8 U16 U32 U64 I8 I16 I32 I64 F64);
    Ok(())
}
