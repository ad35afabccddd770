//! Buffers that stay on the device while its memory allows, and otherwise wait on the host.
//!
//! So a search is written once, as if everything fitted. What it needs at one moment must really fit,
//! or the attempt starts again with smaller slabs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::{Session, Setback};
use crate::backend::gpu::pool::{Loan, Purpose};
use crate::runtime::Result;
use crate::runtime::memory::reserved;
use crate::runtime::parallel::ranges;

/// A buffer leaves the device in pieces of this many words, since memory is short just then.
const EVICTION_PIECE: usize = 1 << 22;

/// Words for the shaders. It gets its memory when first used, and then holds anything.
///
/// Calls may share a buffer once a round trip has followed the last write to it.
#[derive(Clone)]
pub(in crate::backend::gpu) struct Buffer(Arc<Contents>);

struct Contents {
    label: &'static str,
    words: usize,
    copies: Mutex<Copies>,
}

#[derive(Default)]
struct Copies {
    on_device: Option<Arc<Loan>>,
    /// Kept until the next write, so that a buffer that is only read leaves the device for free.
    on_host: Option<Arc<Vec<u32>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Buffer {
    pub fn new(label: &'static str, words: usize) -> Self {
        Self(Arc::new(Contents { label, words, copies: Mutex::default() }))
    }

    /// For a binding that a shader declares but will not use this time.
    pub fn unused() -> Self {
        Self::new("unused", 0)
    }

    pub(super) fn on_loan(loan: Arc<Loan>, words: usize) -> Self {
        let buffer = Self::new("upload", words);
        buffer.copies().on_device = Some(loan);
        buffer
    }

    pub fn words(&self) -> usize {
        self.0.words
    }

    fn copies(&self) -> MutexGuard<'_, Copies> {
        self.0.copies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// When a session last used each buffer, by its address.
#[derive(Default)]
pub(super) struct Recency {
    used: HashMap<usize, (u64, Weak<Contents>)>,
    now: u64,
}

impl Recency {
    fn touch(&mut self, buffer: &Buffer) {
        self.now += 1;
        self.used.insert(Arc::as_ptr(&buffer.0).addr(), (self.now, Arc::downgrade(&buffer.0)));
        if self.now.is_multiple_of(1 << 12) {
            self.used.retain(|_, used| used.1.strong_count() > 0);
        }
    }

    /// The buffer unused for longest, among those on the device that no command or binding holds.
    fn stalest(&self) -> Option<Buffer> {
        let living =
            self.used.values().filter_map(|(when, contents)| Some((when, Buffer(contents.upgrade()?))));
        let is_idle = |buffer: &Buffer| {
            buffer.copies().on_device.as_ref().is_some_and(|loan| Arc::strong_count(loan) == 1)
        };
        living.filter(|used| is_idle(&used.1)).min_by_key(|used| used.0).map(|used| used.1)
    }
}

impl Session<'_> {
    /// A buffer's memory on the device. The buffer stays there while that is held.
    pub(super) fn resident(&mut self, buffer: &Buffer, access: Access) -> Result<Arc<Loan>> {
        self.recency.touch(buffer);
        let on_device = buffer.copies().on_device.clone();
        let loan = on_device.map_or_else(|| self.bring_in(buffer), Ok)?;
        if access == Access::Write {
            buffer.copies().on_host = None;
        }
        Ok(loan)
    }

    fn bring_in(&mut self, buffer: &Buffer) -> Result<Arc<Loan>> {
        let loan = self.borrow(buffer.0.label, Purpose::Storage, buffer.words())?;
        let on_host = buffer.copies().on_host.clone();
        if let Some(words) = on_host {
            self.write_words(&Buffer::on_loan(loan.clone(), words.len()), 0, &words)?;
            // Another call may use it from now on, so it must be known to have arrived.
            self.read([])?;
        }
        Ok(buffer.copies().on_device.insert(loan).clone())
    }

    /// Memory from the pool. If there is none, other buffers make way.
    pub(super) fn borrow(&mut self, label: &str, purpose: Purpose, words: usize) -> Result<Arc<Loan>> {
        let context = self.context;
        let lend = || context.pool.lend(context, label, purpose, 4 * words);
        if let Some(loan) = lend() {
            return Ok(loan);
        }
        // Commands hold on to memory until they have run.
        self.submit()?;
        self.wait_until_at_most(0)?;
        loop {
            context.release_memory();
            if let Some(loan) = lend() {
                return Ok(loan);
            }
            // Leaving the device takes download memory itself.
            match self.recency.stalest().filter(|_| purpose != Purpose::Download) {
                Some(buffer) => self.evict(&buffer)?,
                None => return Err(self.give_up(Setback::OutOfMemory)),
            }
        }
    }

    fn evict(&mut self, buffer: &Buffer) -> Result<()> {
        if buffer.copies().on_host.is_none() {
            let mut words = reserved(buffer.words())?;
            for piece in ranges(buffer.words(), EVICTION_PIECE) {
                let (_, [piece]) = self.read([(buffer, piece)])?;
                words.extend_from_slice(&piece);
            }
            buffer.copies().on_host = Some(Arc::new(words));
        }
        buffer.copies().on_device = None;
        Ok(())
    }
}
