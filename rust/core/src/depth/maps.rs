//! A dataset's depth maps, read on demand from any thread.

use std::fs::File;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use super::{Archive, DepthMap, MAX_FILE_BYTES, Meaning, Quality, Scratch};
use crate::pinhole::Pinhole;
use crate::{Error, Result};

/// Fills a map with the stored numbers at an index.
pub type Loader = Box<dyn Fn(usize, &mut DepthMap) -> Result<()> + Send + Sync>;

pub enum Store {
    Files {
        paths: Vec<PathBuf>,
        channel: Option<String>,
    },
    Zip {
        archive: Arc<Archive>,
        members: Vec<usize>,
        channel: Option<String>,
    },
    /// Formats that the caller decodes.
    Foreign(Loader),
}

impl Store {
    /// Reads the numbers as they are stored.
    pub fn read(&self, index: usize, scratch: &mut Scratch, map: &mut DepthMap) -> Result<()> {
        let absent = || Error::Invalid(format!("there is no depth map {index}"));
        let Scratch { file: bytes, decoder } = scratch;
        let channel = match self {
            Self::Foreign(load) => return load(index, map),
            Self::Zip { archive, members, channel } => {
                archive.read(*members.get(index).ok_or_else(absent)?, decoder, bytes)?;
                channel
            }
            Self::Files { paths, channel } => {
                let mut file = File::open(paths.get(index).ok_or_else(absent)?)?;
                let len = file.metadata()?.len();
                if len > MAX_FILE_BYTES {
                    return Err(Error::Unsupported(format!("{len} bytes is past the 1 GiB limit for a map")));
                }
                bytes.resize(len as usize, 0);
                file.read_exact(bytes)?;
                channel
            }
        };
        // One damaged map must not end a pass over thousands, even if it trips a codec.
        catch_unwind(AssertUnwindSafe(|| decoder.decode(bytes, channel.as_deref(), map)))
            .unwrap_or_else(|_| Err(Error::invalid("its compressed data is damaged")))
    }
}

/// Stored maps, with what it takes to read them as Z.
pub struct DepthMaps {
    pub store: Arc<Store>,
    pub meaning: Meaning,
    /// One for each map, in its pixels.
    pub cameras: Vec<Pinhole>,
    /// The width and height that the cameras describe.
    pub size: (usize, usize),
}

impl DepthMaps {
    pub fn read(&self, index: usize, scratch: &mut Scratch, map: &mut DepthMap) -> Result<Quality> {
        self.store.read(index, scratch, map)?;
        let (found, expected) = ((map.width, map.height), self.size);
        if found != expected {
            let message = format!("it is {}×{}, where the others are {}×{}", found.0, found.1, expected.0, expected.1);
            return Err(Error::Invalid(message));
        }
        Ok(self.meaning.apply(self.cameras[index], map))
    }
}
