//! Depth maps, from a file's bytes to view-space Z.

mod archive;
mod exr;
mod maps;
mod meaning;
mod pgm;
mod piz;
mod png;
mod tiff;

pub use archive::Archive;
pub use maps::{DepthMaps, Loader, Store};
pub use meaning::{Kind, Meaning, Quality};

use std::cell::Cell;

use crate::inflate::Inflater;
use crate::{Error, MAX_PIXELS, Result};

pub const MAX_FILE_BYTES: u64 = 1 << 30;
/// Enough for a 4K picture.
const MAX_KEPT_BYTES: usize = 1 << 25;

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

impl Scratch {
    /// Lends the calling thread's own. Fresh pages would take a third of the time of reading one map.
    pub fn lend<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static KEPT: Cell<Scratch> = Cell::default());
        let mut scratch = KEPT.take();
        let result = work(&mut scratch);
        if scratch.file.capacity().max(scratch.decoder.inflater.capacity()) <= MAX_KEPT_BYTES {
            KEPT.set(scratch);
        }
        result
    }

    pub fn inflater(&mut self) -> &mut Inflater {
        &mut self.decoder.inflater
    }
}

#[derive(Default)]
pub struct Decoder {
    inflater: Inflater,
    zipped: Vec<u8>,
    piz: piz::Piz,
}

impl Decoder {
    /// Decodes an EXR, PNG, PGM or TIFF. `channel` picks an EXR's channel, in place of the one named for depth.
    pub fn decode(&mut self, bytes: &[u8], channel: Option<&str>, map: &mut DepthMap) -> Result<()> {
        match bytes {
            [0x76, 0x2f, 0x31, 0x01, ..] => exr::decode(bytes, channel, self, map),
            [0x89, b'P', b'N', b'G', ..] => png::decode(bytes, &mut self.inflater, map),
            [b'P', b'5' | b'2', ..] => pgm::decode(bytes, map),
            [b'I', b'I', ..] | [b'M', b'M', ..] => tiff::decode(bytes, map),
            _ => Err(Error::invalid("it does not begin as an EXR, a PNG, a PGM or a TIFF does")),
        }
    }
}

vectorised! {
    /// Widens big-endian 16-bit samples, which is how PGM holds them.
    fn widen_big_endian(bytes: &[u8], values: &mut [f32]) {
        for (value, &sample) in values.iter_mut().zip(bytes.as_chunks::<2>().0) {
            *value = u16::from_be_bytes(sample).into();
        }
    }
}
