//! PNG depth: 16-bit grey, or a float32 packed into a pixel's B, G, R and A bytes.

use png::{BitDepth, ColorType};

use super::DepthMap;
use crate::inflate::Inflater;
use crate::png::Png;
use crate::{Error, Result};

pub(super) fn decode(bytes: &[u8], inflater: &mut Inflater, map: &mut DepthMap) -> Result<()> {
    let png = Png::open(bytes)?;
    let (width, height) = png.size();
    map.reshape(width, height)?;
    match png.format() {
        (ColorType::Grayscale, BitDepth::Sixteen) => png.read(inflater, &mut map.z, |s| u16::from_be_bytes(s).into()),
        (ColorType::Rgba, BitDepth::Eight) => {
            png.read(inflater, &mut map.z, |[r, g, b, a]| f32::from_le_bytes([b, g, r, a]))
        }
        (color, bits) => Err(Error::Unsupported(format!(
            "it is a picture ({}-bit {color:?}), where depth is 16-bit grey or a float packed in RGBA",
            bits as u8
        ))),
    }
}
