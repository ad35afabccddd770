//! The engines that calls share, and running a call on one.

use std::sync::{Mutex, PoisonError};

use corescan::{Backend, DeviceChoice, Engine, Stats};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::errors::Result;
use crate::watch::Watch;

/// A call on up to this many values ends within milliseconds, so no thread is started to watch it.
const FEW_VALUES: usize = 1 << 13;

/// Where a call runs: the back end, the device, the thread count and the progress callback.
#[derive(FromPyObject)]
pub struct Execution(PyBackedStr, Option<String>, usize, Option<Py<PyAny>>);

/// What makes one engine differ from another. No device means the library's default.
#[derive(Clone, PartialEq)]
struct Hardware {
    backend: Backend,
    device: Option<String>,
    /// 0 means one thread for each core.
    threads: usize,
}

/// Every engine, with the process that made it. A forked child can neither use nor drop its parent's threads
/// and device, so none is ever removed.
///
/// `os.fork` needs the GIL, so a lock that is only held with the GIL is never inherited locked.
static ENGINES: Mutex<Vec<(u32, Hardware, Engine)>> = Mutex::new(Vec::new());

impl Execution {
    /// Runs `work`, which takes about as long as a fit of this many values, without the GIL.
    pub fn run<R: Send>(
        self,
        py: Python,
        values: usize,
        work: impl FnOnce(&Engine) -> corescan::Result<R> + Send,
    ) -> Result<R> {
        let Self(backend, device, threads, callback) = self;
        run(py, Hardware { backend: backend.parse()?, device, threads }, Watch::new(callback), values, work)
    }
}

/// Like [`Execution::run`], for work that only the CPU does.
pub fn run_on_cpu<R: Send>(
    py: Python,
    threads: usize,
    values: usize,
    work: impl FnOnce(&Engine) -> corescan::Result<R> + Send,
) -> Result<R> {
    run(py, Hardware { backend: Backend::Cpu, device: None, threads }, Watch::new(None), values, work)
}

fn run<R: Send>(
    py: Python,
    hardware: Hardware,
    watch: Watch,
    values: usize,
    work: impl FnOnce(&Engine) -> corescan::Result<R> + Send,
) -> Result<R> {
    let mut engine = shared_engine(py, &hardware).with_cancel(watch.cancel.clone());
    if let Some(listener) = watch.listener() {
        engine = engine.with_progress(listener);
    }
    let work = || Ok(work(&engine)?);
    let is_brief = values <= FEW_VALUES && matches!(hardware.backend, Backend::Auto | Backend::Cpu);
    if is_brief { watch.run_here(py, work) } else { watch.run_beside(py, work) }
}

fn shared_engine(_: Python, hardware: &Hardware) -> Engine {
    let (mut engines, process) = (ENGINES.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    if let Some((.., engine)) = engines.iter().find(|entry| (entry.0, &entry.1) == (process, hardware)) {
        return engine.clone();
    }
    let engine = Engine::new(hardware.backend).with_threads(hardware.threads);
    let engine = engine.with_device(device_choice(hardware.device.as_deref()));
    engines.push((process, hardware.clone(), engine.clone()));
    engine
}

fn device_choice(device: Option<&str>) -> DeviceChoice {
    device.and_then(|text| text.parse().ok()).unwrap_or_default()
}

#[pyfunction]
pub fn release_gpu_memory(py: Python) {
    let engines = ENGINES.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let own = engines.iter().filter(|entry| entry.0 == std::process::id());
    py.detach(|| own.for_each(|(.., engine)| engine.release_gpu_memory()));
}

/// Warns if the `auto` back end began on the GPU and finished on the CPU.
pub fn tell_gpu_failure(py: Python, stats: &Stats) -> Result<()> {
    if let Some(cause) = &stats.gpu_failure {
        let message = format!("the GPU failed ({cause}), so the work was finished on the CPU");
        py.import("corescan._parameters")?.call_method1("warn", (message,))?;
    }
    Ok(())
}

/// An adapter's name, API, driver, and whether it is software.
type Described = (String, String, String, bool);

/// An adapter, and why it cannot be used.
type Refused = (Described, String);

fn described(device: corescan::Device) -> Described {
    (device.name, device.api, device.driver, device.is_software)
}

/// The usable adapters, and the others.
#[pyfunction]
pub fn devices(py: Python) -> Result<(Vec<Described>, Vec<Refused>)> {
    let (usable, refused) = py.detach(corescan::all_devices)?;
    let refused = refused.into_iter().map(|refused| (described(refused.device), refused.reason));
    Ok((usable.into_iter().map(described).collect(), refused.collect()))
}

/// The adapter that the GPU back end would use.
#[pyfunction]
pub fn chosen_device(py: Python, device: Option<&str>) -> Result<Described> {
    let mut usable = py.detach(corescan::all_devices)?.0;
    Ok(described(usable.swap_remove(device_choice(device).place_among(&usable)?)))
}
