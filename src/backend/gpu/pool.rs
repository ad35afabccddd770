//! Device memory that is kept between calls, since making and first touching it is slow.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wgpu::BufferUsages;

use super::context::{Context, Scopes};

/// Idle memory is freed once this many calls have had no use for it.
const IDLE_CALLS: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Storage,
    /// Mapped for writing while it is idle.
    Upload,
    Download,
}

#[derive(Default)]
pub(super) struct Pool(Mutex<Vec<Idle>>);

struct Idle {
    raw: wgpu::Buffer,
    purpose: Purpose,
    /// Calls that have ended since it was used.
    age: u32,
}

/// Memory on loan from the pool. Whatever it held before is still in it.
pub(super) struct Loan {
    pub raw: wgpu::Buffer,
    /// What was asked for, rounded up. `raw` may be larger.
    pub bytes: u64,
    purpose: Purpose,
    pool: Arc<Pool>,
    is_discarded: AtomicBool,
    #[cfg(test)]
    faults: Arc<super::tests::Faults>,
}

impl Loan {
    /// Keeps the memory out of the pool, because it is not known whether it is mapped.
    pub fn discard(&self) {
        self.is_discarded.store(true, Relaxed);
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        #[cfg(test)]
        self.faults.end_loan(self.purpose, self.bytes);
        if !*self.is_discarded.get_mut() {
            self.pool.idle().push(Idle { raw: self.raw.clone(), purpose: self.purpose, age: 0 });
        }
    }
}

impl Pool {
    /// Sizes are rounded up to this, and the binding limit down. It is also enough for one item of any
    /// array in the shaders, which is the least that may be bound.
    pub const GRAIN: usize = 64;

    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing, if there is no memory for it. Memory that is used again keeps its first label.
    pub fn lend(
        self: &Arc<Self>,
        context: &Context,
        label: &str,
        purpose: Purpose,
        bytes: usize,
    ) -> Option<Arc<Loan>> {
        let bytes = bytes.max(1).next_multiple_of(Self::GRAIN) as u64;
        #[cfg(test)]
        context.faults.allow_loan(purpose, bytes)?;
        let mut idle = self.idle();
        let suits =
            |idle: &Idle| idle.purpose == purpose && (bytes..=2 * bytes + 4096).contains(&idle.raw.size());
        let best = (0..idle.len()).filter(|&at| suits(&idle[at])).min_by_key(|&at| idle[at].raw.size());
        let reused = best.map(|at| idle.swap_remove(at).raw);
        drop(idle);
        Some(Arc::new(Loan {
            raw: reused.or_else(|| create(context, label, purpose, bytes))?,
            bytes,
            purpose,
            pool: self.clone(),
            is_discarded: AtomicBool::new(false),
            #[cfg(test)]
            faults: context.faults.clone(),
        }))
    }

    pub fn clear(&self) {
        self.idle().clear();
    }

    /// Frees the memory that the last few calls had no use for.
    pub fn end_call(&self) {
        self.idle().retain_mut(|idle| {
            idle.age += 1;
            idle.age <= IDLE_CALLS
        });
    }
}

fn create(context: &Context, label: &str, purpose: Purpose, size: u64) -> Option<wgpu::Buffer> {
    let (from, to) = (BufferUsages::COPY_SRC, BufferUsages::COPY_DST);
    let usage = match purpose {
        Purpose::Storage => {
            BufferUsages::STORAGE | BufferUsages::INDIRECT | BufferUsages::QUERY_RESOLVE | from | to
        }
        Purpose::Upload if context.is_unified => BufferUsages::MAP_WRITE | BufferUsages::STORAGE | from,
        Purpose::Upload => BufferUsages::MAP_WRITE | from,
        Purpose::Download => BufferUsages::MAP_READ | to,
    };
    let (scopes, mapped_at_creation) = (Scopes::open(&context.device), purpose == Purpose::Upload);
    let descriptor = wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation };
    let raw = context.device.create_buffer(&descriptor);
    scopes.close().is_none().then_some(raw)
}
