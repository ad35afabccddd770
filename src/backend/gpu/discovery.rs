//! Finding adapters, and opening the one that was chosen.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use wgpu::{Adapter, DeviceType, Features};

use super::context::Context;
use super::shaders::MOST_BUFFERS;
use super::visibility::{Card, hidden_by};
use crate::runtime::{Device, DeviceChoice, Error, RefusedDevice, Result};

/// The process that first loaded a driver, or 0. Drivers hang or crash in a child forked after that.
static DRIVER_PROCESS: AtomicU32 = AtomicU32::new(0);

fn claim_driver() -> Result<()> {
    let process = std::process::id();
    match DRIVER_PROCESS.compare_exchange(0, process, Relaxed, Relaxed) {
        Err(first) if first != process => Err(Error::GpuAfterFork),
        _ => Ok(()),
    }
}

/// What an adapter lacks to run the shaders.
fn shortcoming(adapter: &Adapter) -> Option<String> {
    let limits = adapter.limits();
    let buffers = limits.max_storage_buffers_per_shader_stage;
    let invocations = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
    if !adapter.features().contains(Features::IMMEDIATES) {
        Some("it has no push constants".into())
    } else if buffers < MOST_BUFFERS {
        Some(format!("a shader can bind {buffers} storage buffers there, and needs {MOST_BUFFERS}"))
    } else {
        (invocations < 256)
            .then(|| format!("a workgroup can have {invocations} invocations there, and needs 256"))
    }
}

/// Every adapter, best first, each with the reason why it cannot be used if there is one.
fn survey() -> Result<Vec<(Adapter, Option<String>)>> {
    claim_driver()?;
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // Indirect dispatches are sized by our own shaders, so they need no checking pass.
    descriptor.flags = wgpu::InstanceFlags::empty();
    let mut descriptor = descriptor.with_env();
    // Running out of memory leads to paging by whole slabs, which beats a driver that swaps. `with_env`
    // resets this, so it is set afterwards.
    descriptor.memory_budget_thresholds.for_resource_creation = Some(95);
    let backends = descriptor.backends;
    let mut adapters = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    // The address keeps the numbers the same in every process, whatever order the loader gives.
    adapters.sort_by_cached_key(|adapter| {
        let info = adapter.get_info();
        (rank(info.device_type), info.backend as u8, info.device_pci_bus_id)
    });
    let card =
        |adapter: &Adapter| Some(adapter.get_info()).filter(|info| info.device_type != DeviceType::Cpu);
    let cards = Vec::from_iter(adapters.iter().map(|adapter| card(adapter).as_ref().map(Card::new)));
    let all = Vec::from_iter(cards.iter().flatten().cloned());
    let judged = |(adapter, card): (Adapter, Option<Card>)| {
        let hidden = card.and_then(|card| hidden_by(&card, &all, |name| std::env::var(name).ok()));
        let refusal = hidden.or_else(|| shortcoming(&adapter));
        (adapter, refusal)
    };
    Ok(adapters.into_iter().zip(cards).map(judged).collect())
}

fn rank(kind: DeviceType) -> u8 {
    match kind {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    }
}

/// The adapters that can be used, best first.
pub(super) fn adapters() -> Result<Vec<Adapter>> {
    Ok(survey()?.into_iter().filter(|(_, refusal)| refusal.is_none()).map(|(adapter, _)| adapter).collect())
}

pub(super) fn describe(adapter: &Adapter) -> Device {
    let info = adapter.get_info();
    Device {
        name: info.name,
        api: info.backend.to_string(),
        driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
        address: info.device_pci_bus_id,
        is_software: info.device_type == DeviceType::Cpu,
        is_integrated: info.device_type == DeviceType::IntegratedGpu,
    }
}

/// The adapters that can be used, best first, and the others.
pub(crate) fn devices() -> Result<(Vec<Device>, Vec<RefusedDevice>)> {
    let (mut usable, mut refused) = (Vec::new(), Vec::new());
    for (adapter, refusal) in survey()? {
        match refusal {
            None => usable.push(describe(&adapter)),
            Some(reason) => refused.push(RefusedDevice { device: describe(&adapter), reason }),
        }
    }
    Ok((usable, refused))
}

impl Context {
    /// The chosen device, which engines that live at the same time share.
    pub fn shared(choice: &DeviceChoice, accepts_software: bool) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<(DeviceChoice, Weak<Context>)>> = Mutex::new(Vec::new());
        // This comes first, since a forked child may have inherited the lock while it was held.
        claim_driver()?;
        let is_acceptable = |device: &Device| accepts_software || !device.is_software;
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|(_, context)| context.upgrade().is_some_and(|context| context.is_usable()));
        if let Some(context) =
            open.iter().find(|entry| entry.0 == *choice).and_then(|entry| entry.1.upgrade())
        {
            return if is_acceptable(&context.description) { Ok(context) } else { Err(Error::NoAdapter) };
        }
        let adapters = adapters()?;
        let devices = Vec::from_iter(adapters.iter().map(describe));
        let chosen = Some(choice.place_among(&devices)?).filter(|&at| is_acceptable(&devices[at]));
        let context = Arc::new(Self::open(&adapters[chosen.ok_or(Error::NoAdapter)?])?);
        open.push((choice.clone(), Arc::downgrade(&context)));
        Ok(context)
    }
}
