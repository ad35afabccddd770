//! The engines that calls share, and running a call on one.

use std::sync::{Mutex, PoisonError};

use corescan::{Backend, Engine, Stats};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::errors::Result;
use crate::watch::Watch;

/// A call on up to this many values ends within milliseconds, so no thread is started to watch it.
const FEW_VALUES: usize = 1 << 13;

/// Where a call runs: the back end, the thread count and the progress callback.
#[derive(FromPyObject)]
pub struct Execution(pub PyBackedStr, pub usize, pub Option<Py<PyAny>>);

impl Execution {
    /// Runs `work`, which takes about as long as a fit of this many values, without the GIL.
    pub fn run<R: Send>(
        self,
        py: Python,
        values: usize,
        work: impl FnOnce(&Engine) -> corescan::Result<R> + Send,
    ) -> Result<R> {
        let Self(backend, threads, callback) = self;
        run(py, backend.parse()?, threads, Watch::new(callback), values, work)
    }
}

/// Like [`Execution::run`], for work that only the CPU does.
pub fn run_on_cpu<R: Send>(
    py: Python,
    threads: usize,
    values: usize,
    work: impl FnOnce(&Engine) -> corescan::Result<R> + Send,
) -> Result<R> {
    run(py, Backend::Cpu, threads, Watch::new(None), values, work)
}

fn run<R: Send>(
    py: Python,
    backend: Backend,
    threads: usize,
    watch: Watch,
    values: usize,
    work: impl FnOnce(&Engine) -> corescan::Result<R> + Send,
) -> Result<R> {
    let mut engine = shared_engine(py, backend, threads).with_cancel(watch.cancel.clone());
    if let Some(listener) = watch.listener() {
        engine = engine.with_progress(listener);
    }
    let work = || Ok(work(&engine)?);
    let is_brief = values <= FEW_VALUES && matches!(backend, Backend::Auto | Backend::Cpu);
    if is_brief { watch.run_here(py, work) } else { watch.run_beside(py, work) }
}

/// This process's engine for a back end and a thread count, where 0 is one a core.
///
/// `os.fork` needs the GIL, so a lock that is only held with the GIL is never inherited locked.
fn shared_engine(_: Python, backend: Backend, threads: usize) -> Engine {
    // A forked child can neither use nor drop its parent's threads and device, so none is ever removed.
    type Key = (u32, Backend, usize);
    static ENGINES: Mutex<Vec<(Key, Engine)>> = Mutex::new(Vec::new());
    let (mut engines, key) =
        (ENGINES.lock().unwrap_or_else(PoisonError::into_inner), (std::process::id(), backend, threads));
    let at = engines.iter().position(|entry| entry.0 == key).unwrap_or_else(|| {
        engines.push((key, Engine::new(backend).with_threads(threads)));
        engines.len() - 1
    });
    engines[at].1.clone()
}

/// Warns if the `auto` back end began on the GPU and finished on the CPU.
pub fn tell_gpu_failure(py: Python, stats: &Stats) -> Result<()> {
    if let Some(cause) = &stats.gpu_failure {
        let message = format!("the GPU failed ({cause}), so the work was finished on the CPU");
        py.import("corescan._parameters")?.call_method1("warn", (message,))?;
    }
    Ok(())
}

/// Each adapter's name, API, driver, and whether it is software.
#[pyfunction]
pub fn devices(py: Python) -> Result<Vec<(String, String, String, bool)>> {
    let devices = py.detach(corescan::devices).into_iter();
    Ok(devices.map(|device| (device.name, device.api, device.driver, device.is_software)).collect())
}
