//! Grey pictures held against each other.

mod corners;
mod features;
mod flow;
mod plane;
mod shrink;
mod two_view;
mod warp;
pub mod yuv;

pub use corners::corners;
pub use features::Features;
pub use flow::follow;
pub use plane::Pyramid;
pub use shrink::shrink_luma;
pub use two_view::{epipolar_errors, fit_motion};
pub use warp::{TILE, compare, drape, drop_changed};
