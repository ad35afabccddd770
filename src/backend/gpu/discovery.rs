//! Finding adapters, and opening the best one.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use wgpu::{Adapter, DeviceType, Features};

use super::context::Context;
use crate::runtime::{Device, Error, Result};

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
    let mut descriptor = descriptor.with_env();
    // Running out of memory leads to paging by whole slabs, which beats a driver that swaps.
    descriptor.memory_budget_thresholds.for_resource_creation = Some(95);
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

pub(super) fn describe(adapter: &Adapter) -> Device {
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
}
