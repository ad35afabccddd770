//! Buffers that are kept between calls, since making and first touching them is slow.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wgpu::BufferUsages;

use super::adapter::{Context, Scopes};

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

/// A buffer on loan. Whatever it held before is still in it.
#[derive(Clone)]
pub(super) struct Buffer(Arc<Loan>);

pub(super) struct Loan {
    pub raw: wgpu::Buffer,
    /// What was asked for, rounded up so that a binding is never empty. `raw` may be larger.
    pub bytes: u64,
    /// False if there was no memory for it. Commands that use it must not be submitted.
    pub exists: bool,
    purpose: Purpose,
    pool: Mutex<Option<Arc<Pool>>>,
}

impl Deref for Buffer {
    type Target = Loan;

    fn deref(&self) -> &Loan {
        &self.0
    }
}

impl Loan {
    /// Keeps a buffer out of the pool, because its state is in doubt.
    pub fn discard(&self) {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.get_mut().unwrap_or_else(PoisonError::into_inner) {
            pool.idle().push(Idle { raw: self.raw.clone(), purpose: self.purpose, age: 0 });
        }
    }
}

impl Pool {
    fn idle(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lend(self: &Arc<Self>, context: &Context, purpose: Purpose, bytes: usize) -> Buffer {
        let bytes = bytes.next_multiple_of(64).max(64) as u64;
        let mut idle = self.idle();
        let suits =
            |idle: &Idle| idle.purpose == purpose && (bytes..=2 * bytes + 4096).contains(&idle.raw.size());
        let best = (0..idle.len()).filter(|&at| suits(&idle[at])).min_by_key(|&at| idle[at].raw.size());
        let reused = best.map(|at| idle.swap_remove(at).raw);
        drop(idle);
        let (raw, exists) = reused.map_or_else(|| create(context, purpose, bytes), |raw| (raw, true));
        Buffer(Arc::new(Loan { raw, bytes, exists, purpose, pool: Mutex::new(exists.then(|| self.clone())) }))
    }

    pub fn clear(&self) {
        self.idle().clear();
    }

    /// Frees the buffers that the last few calls had no use for.
    pub fn end_call(&self) {
        self.idle().retain_mut(|idle| {
            idle.age += 1;
            idle.age <= 3
        });
    }
}

/// A new buffer, and whether it could be made.
fn create(context: &Context, purpose: Purpose, size: u64) -> (wgpu::Buffer, bool) {
    let usage = match purpose {
        Purpose::Storage => {
            let copied = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
            BufferUsages::STORAGE | BufferUsages::INDIRECT | BufferUsages::QUERY_RESOLVE | copied
        }
        Purpose::Upload => BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC,
        Purpose::Download => BufferUsages::MAP_READ | BufferUsages::COPY_DST,
    };
    #[cfg(test)]
    let usage = if context.faults.refuse(size) { BufferUsages::empty() } else { usage };
    let (scopes, mapped_at_creation) = (Scopes::open(&context.device), purpose == Purpose::Upload);
    let raw = context.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation,
    });
    (raw, scopes.close().is_none())
}
