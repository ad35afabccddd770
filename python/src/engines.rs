//! The engines that calls share, and what becomes of them in a forked child.

use std::sync::{Mutex, MutexGuard, PoisonError};

use corescan::{Backend, Engine, Stats};
use pyo3::prelude::*;

use crate::errors::{Failure, Result};

struct Registry {
    process: u32,
    /// Leaked, because a forked child can neither use nor drop its parent's threads and device.
    engines: Vec<((Backend, usize), &'static Engine)>,
    may_have_loaded_driver: bool,
    /// GPU drivers hang or crash in the child of a process that loaded them.
    has_inherited_driver: bool,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    process: 0,
    engines: Vec::new(),
    may_have_loaded_driver: false,
    has_inherited_driver: false,
});

/// `os.fork` needs the GIL, so a lock that is only held with the GIL is never inherited locked.
fn registry(_: Python) -> MutexGuard<'static, Registry> {
    let mut registry = REGISTRY.lock().unwrap_or_else(PoisonError::into_inner);
    if registry.process != std::process::id() {
        registry.process = std::process::id();
        registry.engines.clear();
        registry.has_inherited_driver = registry.may_have_loaded_driver;
    }
    registry
}

impl Registry {
    fn claim_driver(&mut self) -> Result<()> {
        if self.has_inherited_driver {
            return Err(Failure::value(
                "the GPU cannot be used in a process forked from one that may have used it; start \
                 processes with multiprocessing's 'spawn' method, or use backend='auto' or 'cpu'",
            ));
        }
        self.may_have_loaded_driver = true;
        Ok(())
    }
}

/// This process's engine for a back end and a thread count, where 0 is one a core.
pub fn engine(py: Python, backend: Backend, threads: usize) -> Result<&'static Engine> {
    let mut registry = registry(py);
    let backend = match backend {
        Backend::Gpu => registry.claim_driver().map(|()| backend)?,
        Backend::Auto => registry.claim_driver().map_or(Backend::Cpu, |()| backend),
        _ => backend,
    };
    if let Some(&(_, engine)) = registry.engines.iter().find(|(key, _)| *key == (backend, threads)) {
        return Ok(engine);
    }
    let engine = Box::leak(Box::new(Engine::new(backend).with_threads(threads)));
    registry.engines.push(((backend, threads), engine));
    Ok(engine)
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
    registry(py).claim_driver()?;
    let devices = py.detach(corescan::devices).into_iter();
    Ok(devices.map(|device| (device.name, device.api, device.driver, device.is_software)).collect())
}
