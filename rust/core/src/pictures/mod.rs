//! Grey pictures held against each other.

mod corners;
mod flow;
mod plane;

pub use corners::corners;
pub use flow::follow;
pub use plane::Pyramid;
