//! Depth as an OpenEXR file: one float32 channel, in ZIP blocks that libdeflate packs.

use libdeflater::{CompressionLvl, Compressor};

/// Fixed by the format, for this compression.
const BLOCK_ROWS: usize = 16;

/// The file of a map with at least one pixel. NaN is written as 0.
pub fn encode(z: &[f32], width: usize) -> Vec<u8> {
    let mut file = header(width as i32, (z.len() / width) as i32);
    let blocks = z.chunks(BLOCK_ROWS * width);
    let offsets = file.len();
    file.resize(offsets + 8 * blocks.len(), 0);
    let mut deflater = Compressor::new(CompressionLvl::new(1).expect("a level"));
    let (mut words, mut split, mut steps, mut packed) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (number, block) in blocks.enumerate() {
        words.clear();
        words.extend(block.iter().map(|&z| if z.is_nan() { 0.0 } else { z }.to_le_bytes()));
        let raw = words.as_flattened();
        for buffer in [&mut split, &mut steps, &mut packed] {
            buffer.resize(raw.len(), 0);
        }
        predict(raw, &mut split, &mut steps);
        // A block that would not shrink is stored as it is.
        let stored = deflater.zlib_compress(&steps, &mut packed[1..]).map_or(raw, |len| &packed[1..][..len]);
        let offset = file.len() as u64;
        file[offsets + 8 * number..][..8].copy_from_slice(&offset.to_le_bytes());
        file.extend(integers(&[(number * BLOCK_ROWS) as i32, stored.len() as i32]));
        file.extend(stored);
    }
    file
}

fn integers(values: &[i32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn header(width: i32, height: i32) -> Vec<u8> {
    const MAGIC_AND_VERSION: [i32; 2] = [20_000_630, 2];
    const FLOAT: i32 = 2;
    const ZIP: u8 = 3;
    let (window, one) = (integers(&[0, 0, width - 1, height - 1]), 1f32.to_le_bytes());
    // Every release of OpenCV reads a lone channel as grey if its name is Y.
    let channels = [b"Y\0", &integers(&[FLOAT, 0, 1, 1])[..], &[0]].concat();
    let attributes: [(&str, &str, &[u8]); 8] = [
        ("channels", "chlist", &channels),
        ("compression", "compression", &[ZIP]),
        ("dataWindow", "box2i", &window),
        ("displayWindow", "box2i", &window),
        ("lineOrder", "lineOrder", &[0]),
        ("pixelAspectRatio", "float", &one),
        ("screenWindowCenter", "v2f", &[0; 8]),
        ("screenWindowWidth", "float", &one),
    ];
    let mut file = integers(&MAGIC_AND_VERSION);
    for (name, kind, value) in attributes {
        file.extend([name.as_bytes(), &[0], kind.as_bytes(), &[0], &integers(&[value.len() as i32]), value].concat());
    }
    file.push(0);
    file
}

vectorised! {
    /// The even bytes, then the odd ones, each as the difference from the one before plus 128.
    fn predict(raw: &[u8], split: &mut [u8], steps: &mut [u8]) {
        let (even, odd) = split.split_at_mut(raw.len() / 2);
        for (&pair, (even, odd)) in raw.as_chunks::<2>().0.iter().zip(even.iter_mut().zip(odd)) {
            [*even, *odd] = pair;
        }
        steps[0] = split[0];
        for (step, (&byte, &before)) in steps[1..].iter_mut().zip(split[1..].iter().zip(&*split)) {
            *step = byte.wrapping_sub(before) ^ 128;
        }
    }
}
