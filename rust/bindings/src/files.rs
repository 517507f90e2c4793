//! The one file operation that Python's standard library lacks.

use std::path::PathBuf;

use pyo3::prelude::*;

/// Swaps two paths in one step. False where the system or the file system cannot.
#[pyfunction]
fn exchange_paths(first: PathBuf, second: PathBuf) -> bool {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE).is_ok()
    }
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    {
        drop((first, second));
        false
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(exchange_paths, module)?)
}
