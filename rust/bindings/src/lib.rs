//! `pyspatial._native`. Each function checks its arrays, releases the GIL and calls the core.
//!
//! Python allocates the results, which lets numpy ask for huge pages and callers bring their own arrays.

use pyo3::prelude::*;

mod arrays;
mod consistency;
mod controls;
mod depth;
mod files;
mod fusion;
mod geometry;
mod pictures;
mod png;
mod running;
mod stereo;
mod text;
mod training;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // A panic reaches Python as an exception with its message, or a codec's becomes a finding. Neither is printed.
    std::panic::set_hook(Box::new(|_| {}));
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    consistency::register(module)?;
    controls::register(module)?;
    depth::register(module)?;
    files::register(module)?;
    fusion::register(module)?;
    geometry::register(module)?;
    pictures::register(module)?;
    png::register(module)?;
    stereo::register(module)?;
    training::register(module)?;
    text::register(module)
}
