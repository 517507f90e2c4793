//! The thousands of PNG files of a sequence: copied and written.

use std::fs;
use std::io;
use std::path::PathBuf;

use png::{BitDepth, ColorType, Compression, Filter};
use rayon::prelude::*;

use crate::threads::Progress;
use crate::{Error, Result};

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
