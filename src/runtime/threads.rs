//! An engine's pool of threads, which is started when a call first needs it.

use std::sync::OnceLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::budget::check_memory;
use super::{Error, Result};

/// Up to this many values, waking other threads costs more than they save.
const FEW_VALUES: usize = 1 << 13;

#[derive(Default)]
pub(crate) struct Threads {
    /// 0 means one thread for each core.
    count: usize,
    pool: OnceLock<ThreadPool>,
}

impl Threads {
    pub fn new(count: usize) -> Self {
        Self { count, pool: OnceLock::new() }
    }

    /// Runs `work` in the pool, where the loops of [`super::parallel`] use every thread. Work on few
    /// values stays on the calling thread.
    pub fn install<R: Send>(&self, values: usize, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        if values <= FEW_VALUES { work() } else { self.pool()?.install(work) }
    }

    /// A failure is not kept, since there may be memory for the stacks next time.
    fn pool(&self) -> Result<&ThreadPool> {
        if let Some(pool) = self.pool.get() {
            return Ok(pool);
        }
        let start = |thread: rayon::ThreadBuilder| {
            // A thread that has a stack but no room for its first allocations ends the process.
            check_memory(4 << 20).map_err(std::io::Error::other)?;
            let builder = std::thread::Builder::new().name(format!("corescan-{}", thread.index()));
            builder.spawn(|| thread.run()).map(drop)
        };
        let pool = ThreadPoolBuilder::new().num_threads(self.count).spawn_handler(start).build();
        let pool = pool.map_err(|error| Error::Threads(error.to_string()))?;
        Ok(self.pool.get_or_init(|| pool))
    }
}
