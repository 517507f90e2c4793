//! PNG depth: 16-bit grey, or a float32 packed into a pixel's B, G, R and A bytes.

use std::io::Cursor;

use png::{BitDepth, ColorType, Decoder};

use super::{DepthMap, widen_big_endian};
use crate::{Error, Result};

type Widen = fn(&[u8], &mut [f32]);

pub(super) fn decode(bytes: &[u8], pixels: &mut Vec<u8>, map: &mut DepthMap) -> Result<()> {
    let mut decoder = Decoder::new(Cursor::new(bytes));
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info().map_err(Error::invalid)?;
    let (bytes_per_pixel, widen): (usize, Widen) = match reader.output_color_type() {
        (ColorType::Grayscale, BitDepth::Sixteen) => (2, widen_big_endian),
        (ColorType::Rgba, BitDepth::Eight) => (4, unpack_floats),
        (colour, bits) => {
            return Err(Error::Unsupported(format!(
                "it is a picture ({}-bit {colour:?}), where depth is 16-bit grey or a float packed in RGBA",
                bits as u8
            )));
        }
    };
    map.reshape(reader.info().width as usize, reader.info().height as usize)?;
    pixels.resize(map.z.len() * bytes_per_pixel, 0);
    reader.next_frame(pixels).map_err(Error::invalid)?;
    widen(pixels, &mut map.z);
    Ok(())
}

fn unpack_floats(pixels: &[u8], values: &mut [f32]) {
    for (value, &[r, g, b, a]) in values.iter_mut().zip(pixels.as_chunks::<4>().0) {
        *value = f32::from_le_bytes([b, g, r, a]);
    }
}
