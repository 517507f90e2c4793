//! Any bytes, as an EXR, PNG, PGM or TIFF depth map.
#![no_main]

use pyspatial_core::depth::{Decoder, DepthMap};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut map = DepthMap::default();
    if Decoder::default().decode(bytes, None, &mut map).is_ok() {
        assert_eq!(map.z.len(), map.width * map.height);
    }
});
