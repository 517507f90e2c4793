//! The per-pixel and per-pose loops of pyspatial. Nothing here knows of Python.
//!
//! Cameras are OpenCV (x right, y down, z forward), pixel (0, 0) is the centre of the top left pixel, a
//! transform is named `target_from_source`, and depth is view-space Z with NaN where it is invalid.

/// Compiles a function once for each instruction set, and picks the best at run time.
///
/// What it calls must be `#[inline(always)]` to share in that. Avoid `mul_add`: plain arithmetic gives the
/// same bits on every processor.
macro_rules! vectorised {
    ($function:item) => {
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+f16c+bmi2",
            "x86_64+avx2+f16c+bmi2"
        ))]
        $function
    };
}

pub mod consistency;
pub mod controls;
pub mod covisibility;
pub mod depth;
pub mod error;
pub mod exr_writer;
pub mod fusion;
mod inflate;
pub mod interpolate;
mod lanes;
pub mod pictures;
pub mod pinhole;
pub mod png;
pub mod pose;
pub mod resample;
pub mod stereo;
pub mod text;
pub mod threads;

pub use error::{Error, Result};

/// Of a depth map or a picture: four times an 8K frame.
pub const MAX_PIXELS: usize = 1 << 27;
