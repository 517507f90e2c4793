//! The thousands of files of a sequence, copied.

use std::fs;
use std::io;
use std::path::PathBuf;

use rayon::prelude::*;

use crate::Result;
use crate::threads::Progress;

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
