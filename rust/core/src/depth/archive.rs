//! Members of a zip file, read by position so that threads share one handle.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rawzip::{CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive, ZipArchiveEntryWayfinder};

use super::{Decoder, MAX_FILE_BYTES};
use crate::{Error, Result};

struct Member {
    name: String,
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    packed_len: u64,
    len: u64,
    crc32: u32,
}

pub struct Archive {
    zip: ZipArchive<FileReader>,
    members: Vec<Member>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let zip = ZipArchive::from_file(File::open(path)?, &mut buffer).map_err(Error::invalid)?;
        let mut members = Vec::new();
        let mut entries = zip.entries(&mut buffer);
        while let Some(entry) = entries.next_entry().map_err(Error::invalid)? {
            members.push(Member {
                name: String::from_utf8_lossy(entry.file_path().as_ref()).replace('\\', "/"),
                place: entry.wayfinder(),
                method: entry.compression_method(),
                packed_len: entry.compressed_size_hint(),
                len: entry.uncompressed_size_hint(),
                crc32: entry.crc32(),
            });
        }
        Ok(Self { zip, members })
    }

    /// Every member's name in the archive's order, repeats included.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.iter().map(|member| member.name.as_str())
    }

    pub fn read(&self, index: usize, decoder: &mut Decoder, bytes: &mut Vec<u8>) -> Result<()> {
        let member = self.members.get(index).ok_or_else(|| Error::invalid("the archive has changed"))?;
        if member.len.max(member.packed_len) > MAX_FILE_BYTES {
            return Err(Error::Unsupported(format!("{} bytes is past the 1 GiB limit for a member", member.len)));
        }
        let entry = self.zip.get_entry(member.place).map_err(Error::invalid)?;
        let read_packed = |packed: &mut Vec<u8>| {
            packed.resize(member.packed_len as usize, 0);
            entry.reader().read_exact(packed)
        };
        match member.method {
            CompressionMethod::STORE => read_packed(bytes)?,
            CompressionMethod::DEFLATE => {
                read_packed(&mut decoder.zipped)?;
                bytes.resize(member.len as usize, 0);
                decoder.inflater.inflate_raw(&decoder.zipped, bytes).map_err(Error::invalid)?;
            }
            other => {
                return Err(Error::Unsupported(format!("it is packed with {other:?}, not stored or deflated")));
            }
        }
        if libdeflater::crc32(bytes) != member.crc32 {
            return Err(Error::invalid("its bytes do not match the zip's checksum"));
        }
        Ok(())
    }
}
