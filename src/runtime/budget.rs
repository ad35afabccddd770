//! Refusing work for which there is too little memory, where the process would otherwise abort or be killed.
//!
//! A call checks its estimated need before it starts. The estimates err on the low side, so that work
//! which fits is not refused, and each large array is checked again when it is made.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Error, Result};

/// Below this, asking the system how much is free would cost more than it is worth.
const WORTH_ASKING: usize = 16 << 20;
/// Left free for the small allocations that Rust cannot fail without ending the process.
const HEADROOM: usize = 1 << 20;

/// What was free when the system was last asked, less the arrays made since.
static KNOWN_FREE: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The bytes that this process can still use, swap included, within its container's limits.
///
/// Only Linux is asked, since it grants more memory than it has and then kills the process that uses it.
pub fn available_memory() -> Option<usize> {
    #[cfg(target_os = "linux")]
    return linux::available_memory();
    #[cfg(not(target_os = "linux"))]
    None
}

/// Returns [`Error::OutOfMemory`] unless this many more bytes, and a little to spare, can be allocated
/// and used.
pub fn check_memory(bytes: usize) -> Result<()> {
    if bytes >= WORTH_ASKING {
        ask_the_system(bytes)?;
    }
    check_headroom(bytes).map_err(|_| Error::OutOfMemory(bytes.max(HEADROOM)))
}

/// Checks for room for this many items of this many bytes, before any of them is allocated.
pub(crate) fn afford(count: usize, each: usize) -> Result<()> {
    let bytes = count.saturating_mul(each);
    if bytes < HEADROOM / 16 { Ok(()) } else { check_memory(bytes) }
}

/// Checks that the system has memory for one array. The system is asked only when little is known to be free.
pub(super) fn admit_array(bytes: usize) -> Result<()> {
    let less_array = |free: usize| free.checked_sub(bytes).filter(|&left| left >= bytes);
    if bytes < HEADROOM || KNOWN_FREE.fetch_update(Relaxed, Relaxed, less_array).is_ok() {
        return Ok(());
    }
    ask_the_system(bytes)?;
    _ = KNOWN_FREE.fetch_update(Relaxed, Relaxed, |free| Some(free.saturating_sub(bytes)));
    Ok(())
}

/// Checks that the allocator would grant this many bytes and the headroom. This detects a cap on the address
/// space without touching a page.
pub(super) fn check_headroom(bytes: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes.saturating_add(HEADROOM));
    std::hint::black_box(&probe);
    granted.map_err(|_| Error::OutOfMemory(bytes.saturating_add(HEADROOM)))
}

fn ask_the_system(bytes: usize) -> Result<()> {
    let available = available_memory().unwrap_or(usize::MAX);
    KNOWN_FREE.store(available, Relaxed);
    if bytes <= available { Ok(()) } else { Err(Error::OutOfMemory(bytes)) }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::path::Path;

    use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

    pub fn available_memory() -> Option<usize> {
        let (mut system, pid) = (System::new(), Pid::from_u32(std::process::id()));
        system.refresh_memory();
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        let container =
            system.process(pid).and_then(|own| own.cgroup_limits()).or_else(|| system.cgroup_limits());
        // A container's own figure of free memory leaves out its file cache, which it would give up.
        let unused = container.map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
        let mut swap = system.free_swap();
        if swap > 0 {
            let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
            swap = swap.min(swap_allowed(Path::new("/sys/fs/cgroup"), &groups));
        }
        let available = system.available_memory().min(unused) + swap;
        (system.total_memory() > 0).then(|| available.try_into().unwrap_or(usize::MAX))
    }

    /// The swap that a process's control groups and their ancestors still allow it. `groups` is the
    /// text of /proc/self/cgroup. sysinfo reads no limit on swap, and reports the host's.
    fn swap_allowed(root: &Path, groups: &str) -> u64 {
        let allowed_by = |folder: &Path| {
            let read =
                |name: &str| std::fs::read_to_string(folder.join(name)).ok()?.trim().parse::<u64>().ok();
            let left = |limit, used| Some(read(limit)?.saturating_sub(read(used)?));
            // Version 1 limits memory and swap together.
            left("memory.swap.max", "memory.swap.current").or_else(|| {
                let both = left("memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes")?;
                Some(both.saturating_sub(left("memory.limit_in_bytes", "memory.usage_in_bytes")?))
            })
        };
        let allowed_in = |line: &str| {
            let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
            let has_memory = controllers.is_empty() || controllers.split(',').any(|name| name == "memory");
            let mount = has_memory.then(|| root.join(controllers))?;
            let group = Path::new(group.trim_start_matches('/'));
            group.ancestors().filter_map(|group| allowed_by(&mount.join(group))).min()
        };
        groups.lines().filter_map(allowed_in).min().unwrap_or(u64::MAX)
    }

    #[test]
    fn only_a_containers_own_swap_counts() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        };
        for (group, limit, used) in [("pod", "900", "200"), ("pod/app", "max", "100"), ("pod/none", "0", "0")]
        {
            write(&format!("{group}/memory.swap.max"), limit);
            write(&format!("{group}/memory.swap.current"), used);
        }
        for (name, bytes) in [("memsw.limit", "100"), ("memsw.usage", "15"), ("limit", "60"), ("usage", "10")]
        {
            write(&format!("memory/memory.{name}_in_bytes"), bytes);
        }
        assert_eq!(swap_allowed(root.path(), "0::/pod/app\n"), 700);
        assert_eq!(swap_allowed(root.path(), "0::/pod/none\n"), 0);
        assert_eq!(swap_allowed(root.path(), "0::/\n"), u64::MAX);
        // Docker mounts a version 1 group at the root, but names it by its path on the host.
        assert_eq!(swap_allowed(root.path(), "5:cpu,cpuacct:/pod/none\n4:memory:/docker/abc\n"), 35);
    }
}
