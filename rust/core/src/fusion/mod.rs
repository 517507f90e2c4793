//! Posed depth maps fused into one cloud, cleared of what moved, and drawn.
//!
//! Every pixel is binned into a sparse voxel grid, which gives one point a voxel. A second pass then asks
//! frames whether they see each point, or see through it.

mod carve;
mod cloud;
mod grid;
mod render;
mod sample;
mod volume;

pub use cloud::{Cloud, Point};
pub use render::View;
pub use sample::Picture;
pub use volume::{Unreadable, Volume};
