//! A lock-free union-find.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::runtime::Result;
use crate::runtime::memory::{unshared, zeroed};

/// Each entry holds a node's number minus its parent's, so zeroed memory is a forest of single nodes.
///
/// Relaxed order is enough: a parent is always a lower node of the same set, so a stale read only
/// lengthens a walk, and a root changes by compare-exchange alone.
pub(crate) struct Forest(Vec<AtomicU32>);

impl Forest {
    pub fn new(len: usize) -> Result<Self> {
        zeroed(len).map(Self)
    }

    pub fn into_memory(self) -> Vec<u32> {
        unshared(self.0)
    }

    #[inline(always)]
    pub fn parent(&self, node: u32) -> u32 {
        node - self.0[node as usize].load(Relaxed)
    }

    /// Whether a node is the parent of each of the 31 after it.
    #[inline(always)]
    pub fn is_parent_of_next_31(&self, node: u32) -> bool {
        let next = &self.0[node as usize + 1..][..31];
        (1..).zip(next).fold(0, |differences, (below, entry)| differences | below ^ entry.load(Relaxed)) == 0
    }

    /// Sets the parent of a node that is not a root, or that no other thread is using. The parent is lower,
    /// or the node itself.
    #[inline(always)]
    pub fn attach(&self, node: u32, parent: u32) {
        self.0[node as usize].store(node - parent, Relaxed);
    }

    /// The lowest node of the set, as far as this thread has seen.
    #[inline]
    pub fn find(&self, mut node: u32) -> u32 {
        loop {
            let parent = self.parent(node);
            let grandparent = self.parent(parent);
            if parent == grandparent {
                return parent;
            }
            // `node` is no root and never will be, so any ancestor is a right parent for it.
            self.attach(node, grandparent);
            node = grandparent;
        }
    }

    /// Joins two sets and returns their root.
    #[inline]
    pub fn unite(&self, a: u32, b: u32) -> u32 {
        self.join(a, b).0
    }

    /// Joins two sets, and returns their root and whether they were apart.
    #[inline]
    pub fn join(&self, mut a: u32, mut b: u32) -> (u32, bool) {
        loop {
            (a, b) = (self.find(a), self.find(b));
            let (low, high) = (a.min(b), a.max(b));
            if low == high || self.0[high as usize].compare_exchange(0, high - low, Relaxed, Relaxed).is_ok()
            {
                return (low, low != high);
            }
        }
    }
}
