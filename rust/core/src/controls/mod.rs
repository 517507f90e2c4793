//! Camera controls: their files, and what video models take from them.

pub mod rays;
pub mod surface;
pub mod transforms;
pub mod warp;
