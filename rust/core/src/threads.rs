//! The thread pool, and the line between a long pass and whoever waits for it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// This process's pool, sized by `RAYON_NUM_THREADS` or else by the cores.
///
/// Rayon's global pool would hang in a forked data loader, whose copy of it has no threads. So all parallel
/// work runs inside `pool().install(..)`.
pub fn pool() -> &'static ThreadPool {
    static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
    let mut slot = POOL.lock().expect("nothing panics under this lock");
    match *slot {
        Some((owner, pool)) if owner == std::process::id() => pool,
        _ => {
            let pool = Box::leak(Box::new(ThreadPoolBuilder::new().build().expect("threads can start")));
            *slot = Some((std::process::id(), pool));
            pool
        }
    }
}

/// Calls `fill(offset, chunk)` on each chunk of `out`. A single chunk is not worth waking a thread for.
pub fn fill_chunks<T: Send>(out: &mut [T], chunk_len: usize, fill: impl Fn(usize, &mut [T]) + Sync) {
    if out.len() <= chunk_len {
        return fill(0, out);
    }
    pool().install(|| {
        out.par_chunks_mut(chunk_len).enumerate().for_each(|(index, chunk)| fill(index * chunk_len, chunk));
    });
}

/// Sets `out[i] = row(i)` on all cores, for rows that cost a few nanoseconds each.
pub fn fill_rows<T: Send>(out: &mut [T], row: impl Fn(usize) -> T + Sync) {
    fill_chunks(out, 1 << 14, |offset, chunk| {
        chunk.iter_mut().zip(offset..).for_each(|(slot, index)| *slot = row(index));
    });
}

/// Counts a pass's finished steps, and lets another thread stop it.
#[derive(Debug, Default)]
pub struct Progress {
    steps: AtomicUsize,
    cancelled: AtomicBool,
}

impl Progress {
    /// Records a finished step. Fails once the pass is cancelled, so `?` ends it.
    pub fn step(&self) -> Result<()> {
        self.steps.fetch_add(1, Relaxed);
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// The steps finished since this was last called.
    pub fn take_steps(&self) -> usize {
        self.steps.swap(0, Relaxed)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }
}
