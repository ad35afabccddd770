//! An open device, and the errors that it raises.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use wgpu::{Adapter, DeviceType, Features};

use super::clocks::Clocks;
use super::discovery::describe;
use super::pace::Pace;
use super::pipelines::Pipelines;
use super::pool::Pool;
use crate::runtime::{Device, Error, Result};

/// An open device, with its compiled shaders and idle buffers. Engines that live at the same time share one.
pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub description: Device,
    pub pipelines: Pipelines,
    pub pool: Arc<Pool>,
    pub clocks: Clocks,
    /// The most bytes that a shader can see in one buffer.
    pub largest_binding: usize,
    /// Whether the host and the device share their memory, so that shaders can read a mapped buffer.
    pub is_unified: bool,
    pub pace: Arc<Pace>,
    adapter: Adapter,
    is_lost: Arc<AtomicBool>,
    is_retired: AtomicBool,
    /// The device that took over after this one was lost.
    successor: OnceLock<Result<Arc<Context>>>,
    #[cfg(test)]
    pub faults: Arc<super::tests::Faults>,
}

impl Context {
    pub fn open(adapter: &Adapter) -> Result<Self> {
        let (limits, kind) = (adapter.limits(), adapter.get_info().device_type);
        let mut wanted = Features::IMMEDIATES | Features::TIMESTAMP_QUERY;
        wanted.set(
            Features::MAPPABLE_PRIMARY_BUFFERS,
            matches!(kind, DeviceType::IntegratedGpu | DeviceType::Cpu),
        );
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("corescan"),
            required_features: adapter.features() & wanted,
            required_limits: limits.clone(),
            // Small blocks suit a small host-visible heap, and go back to the system sooner.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).map_err(failure)?;
        // Sessions catch their errors in scopes; wgpu's default for any other is to panic.
        device.on_uncaptured_error(Arc::new(|_| {}));
        let is_lost = Arc::<AtomicBool>::default();
        let flag = is_lost.clone();
        device.set_device_lost_callback(move |_, _| flag.store(true, Relaxed));
        // Byte offsets stay within an i32.
        let largest = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(i32::MAX as u64);
        Ok(Self {
            is_unified: device.features().contains(Features::MAPPABLE_PRIMARY_BUFFERS),
            device,
            queue,
            description: describe(adapter),
            pipelines: Pipelines::default(),
            pool: Arc::default(),
            clocks: Clocks::default(),
            largest_binding: largest as usize / Pool::GRAIN * Pool::GRAIN,
            pace: Arc::new(Pace::new(kind)),
            adapter: adapter.clone(),
            is_lost,
            is_retired: AtomicBool::new(false),
            successor: OnceLock::new(),
            #[cfg(test)]
            faults: Arc::default(),
        })
    }

    /// A new device on the same adapter, which keeps to this one's pace.
    pub fn successor(&self) -> Result<Arc<Self>> {
        let open = |context| Self {
            pace: self.pace.clone(),
            #[cfg(test)]
            faults: self.faults.clone(),
            ..context
        };
        self.successor.get_or_init(|| Self::open(&self.adapter).map(open).map(Arc::new)).clone()
    }

    /// This device, or the last of those that have taken over from it.
    pub fn latest(self: &Arc<Self>) -> Arc<Self> {
        match self.successor.get() {
            Some(Ok(successor)) => successor.latest(),
            None | Some(Err(_)) => self.clone(),
        }
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }

    pub fn mark_lost(&self) {
        self.is_lost.store(true, Relaxed);
    }

    pub fn is_usable(&self) -> bool {
        !self.is_lost() && !self.is_retired.load(Relaxed)
    }

    /// Whether the next call is to open a new device.
    pub fn set_retired(&self, is_retired: bool) {
        self.is_retired.store(is_retired, Relaxed);
    }

    /// Gives the idle buffers back to the system.
    pub fn release_memory(&self) {
        self.pool.clear();
        // A call that gave up may have left commands behind, and they keep their buffers.
        super::session::finish_all(self);
    }
}

/// A wgpu error as one line.
pub(super) fn failure(error: impl std::fmt::Display) -> Error {
    Error::Gpu(error.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Catches every wgpu error on this thread, from its making until [`Self::close`].
pub(super) struct Scopes([wgpu::ErrorScopeGuard; 3]);

impl Scopes {
    pub fn open(device: &wgpu::Device) -> Self {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let mut guards = [Validation, Internal, OutOfMemory].map(|filter| device.push_error_scope(filter));
        // Scopes close in the opposite order, also when they are dropped.
        guards.reverse();
        Self(guards)
    }

    /// A lack of memory comes first, since it leads to validation errors.
    pub fn close(self) -> Option<wgpu::Error> {
        self.0.map(|guard| pollster::block_on(guard.pop())).into_iter().flatten().next()
    }
}
