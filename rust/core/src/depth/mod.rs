//! Depth maps, from a file's bytes to view-space Z.

mod archive;
mod exr;
mod maps;
mod meaning;
mod pgm;
mod png;

pub use archive::Archive;
pub use maps::{DepthMaps, Loader, Store};
pub use meaning::{Kind, Meaning, Quality};

use crate::{Error, Result};

/// Four times an 8K frame.
pub const MAX_PIXELS: usize = 1 << 27;
pub const MAX_FILE_BYTES: u64 = 1 << 30;

/// A row-major raster: the stored numbers once decoded, and Z once a [`Meaning`] is applied.
#[derive(Clone, Debug, Default)]
pub struct DepthMap {
    pub width: usize,
    pub height: usize,
    pub z: Vec<f32>,
}

impl DepthMap {
    /// Makes room for a raster, keeping the allocation. The values are left as they were.
    pub fn reshape(&mut self, width: usize, height: usize) -> Result<()> {
        if !(1..=MAX_PIXELS).contains(&width.saturating_mul(height)) {
            return Err(Error::Unsupported(format!("it is {width}×{height}, and the limit is 1 to 2^27 pixels")));
        }
        (self.width, self.height) = (width, height);
        self.z.resize(width * height, 0.0);
        Ok(())
    }
}

/// One thread's buffers, reused from map to map.
#[derive(Default)]
pub struct Scratch {
    file: Vec<u8>,
    decoder: Decoder,
}

#[derive(Default)]
pub struct Decoder {
    inflater: libdeflater::Decompressor,
    front: Vec<u8>,
    back: Vec<u8>,
}

impl Decoder {
    /// Decodes an EXR, PNG or PGM. `channel` picks an EXR's channel, in place of the one named for depth.
    pub fn decode(&mut self, bytes: &[u8], channel: Option<&str>, map: &mut DepthMap) -> Result<()> {
        match bytes {
            [0x76, 0x2f, 0x31, 0x01, ..] => exr::decode(bytes, channel, self, map),
            [0x89, b'P', b'N', b'G', ..] => png::decode(bytes, &mut self.front, map),
            [b'P', b'5' | b'2', ..] => pgm::decode(bytes, map),
            _ => Err(Error::invalid("it does not begin as an EXR, a PNG or a PGM does")),
        }
    }
}

vectorised! {
    /// Widens big-endian 16-bit samples, which is how PNG and PGM hold them.
    fn widen_big_endian(bytes: &[u8], values: &mut [f32]) {
        for (value, &sample) in values.iter_mut().zip(bytes.as_chunks::<2>().0) {
            *value = u16::from_be_bytes(sample).into();
        }
    }
}
