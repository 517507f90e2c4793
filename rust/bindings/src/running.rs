//! Long passes that show progress and answer Ctrl-C, and the core's errors as Python's.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use pyspatial_core::threads::{Progress, pool};
use pyspatial_core::{Error, Result};

/// Bad bytes become `ValueError` and I/O failures `OSError`; `pyspatial.errors.reading` adds the file.
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Invalid(cause) | Error::Unsupported(cause) => PyValueError::new_err(cause),
        Error::Io(error) => error.into(),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
    }
}

/// Runs `pass` in the pool without the GIL, while this thread reports to `advance(steps)` and hears signals.
pub fn run_watched<T: Send>(
    py: Python<'_>,
    advance: &Py<PyAny>,
    pass: impl FnOnce(&Progress) -> Result<T> + Send,
) -> PyResult<T> {
    let progress = &Progress::default();
    let report =
        || Python::attach(|py| py.check_signals().and_then(|()| advance.call1(py, (progress.take_steps(),)).map(drop)));
    py.detach(|| {
        pool().in_place_scope(|scope| {
            let (sender, outcome) = channel();
            scope.spawn(move |_| drop(sender.send(pass(progress))));
            loop {
                match outcome.recv_timeout(Duration::from_millis(100)) {
                    Ok(result) => return report().and(result.map_err(raise)),
                    Err(RecvTimeoutError::Timeout) => report().inspect_err(|_| progress.cancel())?,
                    // The pass panicked, which the scope passes on as it ends.
                    Err(RecvTimeoutError::Disconnected) => return Err(raise(Error::Cancelled)),
                }
            }
        })
    })
}
