//! Stereo rigs: their lenses, and the PNG files of their frames.

pub mod frames;
pub mod lens;
