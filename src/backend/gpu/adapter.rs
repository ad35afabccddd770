//! Finding adapters, and opening the best one.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use wgpu::{Adapter, DeviceType, Features};

use super::cooperative::Shape;
use super::pipelines::Pipelines;
use crate::runtime::{Device, Error, Result};

/// An open device and its compiled shaders. Engines that live at the same time share one.
pub(super) struct Context {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub description: Device,
    pub pipelines: Pipelines,
    /// The most bytes that a shader can see in one buffer.
    pub largest_binding: usize,
    pub pace: Pace,
    /// The cooperative matrices that the adapter lists, and those of them that passed the self-check.
    pub listed_shape: Option<Shape>,
    pub checked_shape: OnceLock<Option<Shape>>,
    pub is_retired: Arc<AtomicBool>,
    #[cfg(test)]
    pub faults: super::tests::Faults,
}

/// How much one submission may hold, so that the slowest adapter of a kind ends it before the system's
/// watchdog does: Windows allows 2 s.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// Workgroups of a walk.
    pub groups: usize,
    /// Dot products of four codes, in the screen.
    pub products: u64,
    /// Submissions that may be unfinished at once. A cancelled call leaves no more than these behind.
    pub in_flight: usize,
}

impl Pace {
    fn of(kind: DeviceType, has_matrices: bool) -> Self {
        match kind {
            DeviceType::DiscreteGpu => Self { groups: 1 << 15, products: 1 << 35, in_flight: 3 },
            // Mesa would block in a second submission, where nothing could cancel it. Its cooperative
            // matrices are slower than plain code.
            DeviceType::Cpu => {
                Self { groups: 1 << 12, products: 1 << if has_matrices { 26 } else { 31 }, in_flight: 1 }
            }
            _ => Self { groups: 1 << 12, products: 1 << 32, in_flight: 3 },
        }
    }
}

fn can_run_shaders(adapter: &Adapter) -> bool {
    let limits = adapter.limits();
    adapter.features().contains(Features::IMMEDIATES)
        && limits.max_storage_buffers_per_shader_stage >= super::shaders::MOST_BUFFERS
        && limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x) >= 256
}

/// The adapters that can run the shaders, best first.
pub(super) fn adapters() -> Vec<Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // Indirect dispatches are sized by our own shaders, so they need no checking pass.
    descriptor.flags = wgpu::InstanceFlags::empty();
    // Running out of memory leads to smaller slabs, which beats a driver that swaps.
    descriptor.memory_budget_thresholds.for_resource_creation = Some(95);
    let descriptor = descriptor.with_env();
    let backends = descriptor.backends;
    let mut adapters = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    adapters.retain(can_run_shaders);
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    adapters
}

fn describe(adapter: &Adapter) -> Device {
    let info = adapter.get_info();
    Device {
        name: info.name,
        api: info.backend.to_string(),
        driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
        is_software: info.device_type == DeviceType::Cpu,
    }
}

pub(crate) fn devices() -> Vec<Device> {
    adapters().iter().map(describe).collect()
}

impl Context {
    pub fn shared(accepts_software: bool) -> Result<Arc<Self>> {
        // A forked child must not use its parent's device.
        static LATEST: Mutex<(u32, Weak<Context>)> = Mutex::new((0, Weak::new()));
        let is_acceptable = |device: &Device| accepts_software || !device.is_software;
        let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        let open = latest.1.upgrade().filter(|open| latest.0 == std::process::id() && open.is_usable());
        if let Some(open) = open {
            return if is_acceptable(&open.description) { Ok(open) } else { Err(Error::NoAdapter) };
        }
        let best = adapters().into_iter().next().filter(|adapter| is_acceptable(&describe(adapter)));
        let context = Arc::new(Self::open(&best.ok_or(Error::NoAdapter)?)?);
        *latest = (std::process::id(), Arc::downgrade(&context));
        Ok(context)
    }

    pub fn open(adapter: &Adapter) -> Result<Self> {
        let shape = Shape::listed_by(adapter);
        Self::open_with(adapter, shape)
            .or_else(|error| shape.map_or(Err(error), |_| Self::open_with(adapter, None)))
    }

    fn open_with(adapter: &Adapter, listed_shape: Option<Shape>) -> Result<Self> {
        let limits = adapter.limits();
        let mut descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & (Features::IMMEDIATES | Features::TIMESTAMP_QUERY),
            required_limits: limits.clone(),
            ..Default::default()
        };
        if listed_shape.is_some() {
            descriptor.required_features |= Shape::FEATURES;
            // SAFETY: one shader uses the feature: with a shape that the adapter lists, in uniform
            // control flow, and on workgroup arrays whose size it fixes.
            descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        }
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).map_err(failure)?;
        // Sessions catch their errors in scopes; wgpu's default for any other is to panic.
        device.on_uncaptured_error(Arc::new(|_| {}));
        let is_retired = Arc::<AtomicBool>::default();
        let flag = is_retired.clone();
        device.set_device_lost_callback(move |_, _| flag.store(true, Relaxed));
        // Byte offsets stay within an i32.
        let largest = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(i32::MAX as u64);
        Ok(Self {
            device,
            queue,
            description: describe(adapter),
            pipelines: Pipelines::default(),
            largest_binding: largest as usize / 16 * 16,
            pace: Pace::of(adapter.get_info().device_type, listed_shape.is_some()),
            listed_shape,
            checked_shape: OnceLock::new(),
            is_retired,
            #[cfg(test)]
            faults: Default::default(),
        })
    }

    pub fn is_usable(&self) -> bool {
        !self.is_retired.load(Relaxed)
    }

    /// Makes the next call open a new device.
    pub fn retire(&self) {
        self.is_retired.store(true, Relaxed);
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
