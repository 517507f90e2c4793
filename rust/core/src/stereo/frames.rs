//! The thousands of PNG files of a sequence: copied, inspected and written.

use std::fs;
use std::hash::Hasher;
use std::io::{self, Cursor};
use std::path::{Path, PathBuf};

use png::{BitDepth, ColorType, Compression, Filter};
use rayon::prelude::*;
use rustc_hash::FxHasher;

use crate::threads::Progress;
use crate::{Error, Result};

pub const MAX_PIXELS: u64 = 1 << 27;
const MAX_FILE_BYTES: u64 = 1 << 30;

/// Copies or hard-links each source to its target. A failure names the source.
pub fn copy_all(sources: &[PathBuf], targets: &[PathBuf], link: bool, progress: &Progress) -> Result<()> {
    sources.par_iter().zip(targets).try_for_each(|(source, target)| {
        // A hard link to a relative symbolic link would dangle in its new place.
        let outcome = if link {
            fs::canonicalize(source).and_then(|file| fs::hard_link(file, target))
        } else {
            fs::copy(source, target).map(drop)
        };
        outcome.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", source.display())))?;
        progress.step()
    })
}

/// What a frame's pixels come to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub width: u32,
    pub height: u32,
    pub digest: u64,
}

/// Decodes every file to its last pixel. A broken one does not stop the rest.
pub fn summarise_all(paths: &[PathBuf], progress: &Progress) -> Result<Vec<Result<Summary>>> {
    paths
        .par_iter()
        .map_init(Vec::new, |pixels, path| progress.step().map(|()| summarise(&read(path)?, pixels)))
        .collect()
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(Error::Unsupported("not a plain file of at most 1 GiB".into()));
    }
    Ok(fs::read(path)?)
}

fn summarise(file: &[u8], pixels: &mut Vec<u8>) -> Result<Summary> {
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().map_err(Error::invalid)?;
    let (width, height) = reader.info().size();
    let size = reader.output_buffer_size().filter(|_| u64::from(width) * u64::from(height) <= MAX_PIXELS);
    let too_large = || Error::Unsupported(format!("{width}×{height} is past the limit of {MAX_PIXELS} pixels"));
    pixels.resize(size.ok_or_else(too_large)?, 0);
    reader.next_frame(pixels).and_then(|_| reader.finish()).map_err(Error::invalid)?;
    let mut hasher = FxHasher::default();
    hasher.write(pixels);
    Ok(Summary { width, height, digest: hasher.finish() })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_changed_pixel_changes_the_digest_and_a_cut_file_fails() {
        let [first, second] = [6, 7].map(|last| encode(&[1, 2, 3, 4, 5, last], [2, 3, 1, 1]).unwrap());
        let summary = summarise(&first, &mut Vec::new()).unwrap();
        assert_eq!((summary.width, summary.height), (3, 2));
        assert_ne!(summary.digest, summarise(&second, &mut Vec::new()).unwrap().digest);
        assert!(summarise(&first[..first.len() - 14], &mut Vec::new()).is_err());
    }
}
