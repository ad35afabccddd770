//! Refusing work for which there is too little memory, where the process would otherwise abort or be killed.

use crate::runtime::{Error, Result};

/// Below this, asking would cost more than it is worth.
const WORTH_ASKING: usize = 32 << 20;

/// The bytes that this process can still use, within its container's limit and with free swap.
///
/// Only Linux is asked, since it grants more memory than it has and then kills the process that uses it.
pub fn available_memory() -> Option<usize> {
    #[cfg(target_os = "linux")]
    {
        use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate};

        let (mut system, pid) = (sysinfo::System::new(), Pid::from_u32(std::process::id()));
        system.refresh_memory();
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        let container =
            system.process(pid).and_then(|own| own.cgroup_limits()).or_else(|| system.cgroup_limits());
        // A container's own figure of free memory leaves out its file cache, which it would give up.
        let unused = container.map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
        let available = system.available_memory().min(unused) + system.free_swap();
        (system.total_memory() > 0).then(|| available.try_into().unwrap_or(usize::MAX))
    }
    #[cfg(not(target_os = "linux"))]
    None
}

/// Checks, before any of it is allocated, that there is room for this many items of this many bytes.
pub(crate) fn afford(count: usize, each: usize) -> Result<()> {
    let bytes = count.saturating_mul(each);
    // Reserving touches no page, and meets any limit on the address space.
    let can_reserve = || {
        let mut probe = Vec::<u8>::new();
        let is_granted = probe.try_reserve_exact(bytes).is_ok();
        std::hint::black_box(&probe);
        is_granted
    };
    if bytes < WORTH_ASKING
        || (available_memory().is_none_or(|available| bytes <= available) && can_reserve())
    {
        Ok(())
    } else {
        Err(Error::OutOfMemory(bytes))
    }
}

/// Checks for room for a search, and `more` bytes a point. The rare retry in f64 asks again for itself.
pub(crate) fn afford_search(rows: usize, dims: usize, more: usize) -> Result<()> {
    // Coordinates in f32, their boxes or codes, the order, and the driver's arrays.
    let each = 5 * dims + 2 * dims.min(32) + 24;
    // Samples and tiles are copies of rows, which count where rows are few and wide.
    afford(rows + 64 + 2 * rows.min(256), each.saturating_add(more))
}

/// What a search for nearest rows adds for each point: a second layout of its codes, and k-dist.
pub(crate) fn for_nearest(dims: usize) -> usize {
    dims + 16
}

/// What the spanning tree and the passes over it need for each point, beyond the neighbour lists.
pub(crate) const FOR_TREE: usize = 100;
