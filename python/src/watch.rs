//! Running library calls without the GIL, while Ctrl-C and the progress bar keep working.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use corescan::{Cancel, Error, Progress, check_memory};
use pyo3::prelude::*;

use crate::errors::{Failure, Result};

const POLL: Duration = Duration::from_millis(50);
/// As large as a main thread's stack, since shader compilers recurse deeply.
const STACK_BYTES: usize = 8 << 20;

/// The link between a running call and the Python thread that made it.
pub struct Watch {
    pub cancel: Cancel,
    /// Takes a phase's name and the fraction done.
    callback: Option<Py<PyAny>>,
    latest: Arc<Mutex<Option<Progress>>>,
}

impl Watch {
    pub fn new(callback: Option<Py<PyAny>>) -> Self {
        Self { cancel: Cancel::new(), callback, latest: Arc::default() }
    }

    /// The library's progress callback, if anybody is listening.
    pub fn listener(&self) -> Option<impl Fn(Progress) + Send + Sync + 'static> {
        let latest = self.callback.as_ref().map(|_| self.latest.clone())?;
        Some(move |progress| *latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(progress))
    }

    /// Runs signal handlers and reports the latest progress.
    pub fn poll(&self, py: Python) -> PyResult<()> {
        py.check_signals()?;
        let latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let (Some(callback), Some(progress)) = (&self.callback, latest) {
            callback.call1(py, (progress.phase.name(), progress.fraction))?;
        }
        Ok(())
    }

    /// Runs `work` on this thread. Signals wait until it ends or polls.
    pub fn run_here<R: Send>(&self, py: Python, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        // The small allocations of any call cannot fail without ending the process.
        check_memory(0)?;
        let result = py.detach(|| catch_unwind(AssertUnwindSafe(work))).map_err(Failure::from_panic)??;
        self.poll(py)?;
        Ok(result)
    }

    /// Runs `work` on another thread while this one polls: only the main thread can handle signals.
    pub fn run_beside<R: Send>(&self, py: Python, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        self.run_here(py, || {
            std::thread::scope(|scope| {
                check_memory(STACK_BYTES)?;
                let (running, ended) = channel::<()>();
                let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || {
                    let _running = running;
                    work()
                });
                let worker = worker.map_err(|error| Error::Threads(error.to_string()))?;
                while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    // A daemon thread cannot attach while the interpreter shuts down.
                    if let Some(Err(interruption)) = Python::try_attach(|py| self.poll(py)) {
                        self.cancel.cancel();
                        drop(worker.join());
                        return Err(interruption.into());
                    }
                }
                worker.join().map_err(Failure::from_panic)?
            })
        })
    }
}
