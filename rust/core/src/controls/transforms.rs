//! A case's `transforms.json`. Printing its numbers and storing its file is nearly all of a build's time.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::pose::{Pose, PoseRow};

const FRAMES: &[u8] = b"\n  \"frames\": [";
const FRAME: &[u8] = b"\n    {\"source_frame\": ";
const MATRIX: &[u8] = b" \"transform_matrix\": [";
const LAST_ROW: &[u8] = b"[0.0,0.0,0.0,1.0]]}";
const END: &[u8] = b"\n  ]\n}\n";

/// The rows of one case. Every number is finite.
pub struct Transforms<'a> {
    /// The document's opening, up to and including the comma after its last fixed key.
    pub head: &'a [u8],
    pub source_frame: &'a [i64],
    pub world_from_cam: &'a [PoseRow],
    /// `fx fy cx cy` for each frame, or nothing.
    pub intrinsics: &'a [[f64; 4]],
}

impl Transforms<'_> {
    /// Appends the document, one frame a line, with the shortest digits that read back exactly.
    pub fn print(&self, text: &mut Vec<u8>) {
        text.extend_from_slice(self.head);
        let varies = self.intrinsics.windows(2).any(|pair| pair[0] != pair[1]);
        if let (Some(shared), false) = (self.intrinsics.first(), varies) {
            print_intrinsics(text, "\n  ", shared);
        }
        text.extend_from_slice(FRAMES);
        for (index, (&frame, pose)) in self.source_frame.iter().zip(self.world_from_cam).enumerate() {
            if index > 0 {
                text.push(b',');
            }
            text.extend_from_slice(FRAME);
            text.extend_from_slice(itoa::Buffer::new().format(frame).as_bytes());
            text.push(b',');
            if varies {
                print_intrinsics(text, " ", &self.intrinsics[index]);
            }
            text.extend_from_slice(MATRIX);
            for row in &Pose::from_row(pose).to_matrix()[..3] {
                for (&before, &entry) in b"[,,,".iter().zip(row) {
                    text.push(before);
                    print_number(text, entry);
                }
                text.extend_from_slice(b"],");
            }
            text.extend_from_slice(LAST_ROW);
        }
        text.extend_from_slice(END);
    }
}

fn print_intrinsics(text: &mut Vec<u8>, gap: &str, &[fx, fy, cx, cy]: &[f64; 4]) {
    // The file counts pixels from the image's corner.
    for (key, value) in [("fl_x", fx), ("fl_y", fy), ("cx", cx + 0.5), ("cy", cy + 0.5)] {
        for part in [gap, "\"", key, "\": "] {
            text.extend_from_slice(part.as_bytes());
        }
        print_number(text, value);
        text.push(b',');
    }
}

#[inline(always)]
fn print_number(text: &mut Vec<u8>, value: f64) {
    // Adding zero turns -0.0 into 0.0.
    text.extend_from_slice(zmij::Buffer::new().format_finite(value + 0.0).as_bytes());
}

/// Reads back what `print` wrote for shared intrinsics: the length of the text before `"frames"`, and each
/// frame's number and matrix. Any other spelling gives `None`, and is left to a JSON parser.
pub fn read_printed(text: &[u8]) -> Option<(usize, Vec<i64>, Vec<f64>)> {
    let head = memchr::memmem::find(text, FRAMES)?;
    let (mut rest, mut frames, mut matrices) = (&text[head + FRAMES.len()..], Vec::new(), Vec::new());
    loop {
        frames.push(take_number(&mut rest, FRAME).filter(|frame| frame.fract() == 0.0)? as i64);
        rest = rest.strip_prefix(b",")?.strip_prefix(MATRIX)?;
        for _ in 0..3 {
            for before in [b"[", b",", b",", b","] {
                matrices.push(take_number(&mut rest, before)?);
            }
            rest = rest.strip_prefix(b"],")?;
        }
        matrices.extend([0.0, 0.0, 0.0, 1.0]);
        rest = rest.strip_prefix(LAST_ROW)?;
        if rest == END {
            return Some((head, frames, matrices));
        }
        rest = rest.strip_prefix(b",")?;
    }
}

#[inline(always)]
fn take_number(text: &mut &[u8], before: &[u8]) -> Option<f64> {
    let digits = text.strip_prefix(before)?;
    let (number, length) = fast_float2::parse_partial::<f64, _>(digits).ok()?;
    *text = &digits[length..];
    number.is_finite().then_some(number)
}

/// Says of each file whether it holds exactly its case. With `write`, each is first made, in a new folder.
pub fn store(files: &[(&Path, Transforms<'_>)], write: bool) -> io::Result<Vec<bool>> {
    let (mut text, mut stored) = (Vec::new(), Vec::new());
    let store_one = |(path, transforms): &(&Path, Transforms<'_>)| {
        text.clear();
        transforms.print(&mut text);
        if write {
            path.parent().map_or(Ok(()), fs::create_dir)?;
            fs::write(path, &text)?;
        }
        stored.clear();
        stored.reserve(text.len() + 1);
        let read = File::open(path).and_then(|file| file.take(text.len() as u64 + 1).read_to_end(&mut stored));
        Ok(read.is_ok() && stored == text)
    };
    files.iter().map(store_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intrinsics_stand_in_the_frames_only_where_they_vary() {
        let count_focal_lengths = |intrinsics: &[[f64; 4]]| {
            let (mut text, poses) = (Vec::new(), [Pose::IDENTITY.to_row(); 2]);
            Transforms { head: b"{", source_frame: &[0, 3], world_from_cam: &poses, intrinsics }.print(&mut text);
            String::from_utf8(text).unwrap().matches("fl_x").count()
        };
        assert_eq!(count_focal_lengths(&[]), 0);
        assert_eq!(count_focal_lengths(&[[1.0; 4], [1.0; 4]]), 1);
        assert_eq!(count_focal_lengths(&[[1.0; 4], [2.0; 4]]), 2);
    }
}
