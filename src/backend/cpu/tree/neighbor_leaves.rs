//! Where counting found the neighbours of points that are not core, so that the border search can
//! go straight there.

use crate::runtime::Result;
use crate::runtime::memory::make_room;

/// The most visits kept for a leaf, which is 16 bytes a point.
const LONGEST: usize = 64;

/// Some lanes that have neighbours in a leaf.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub leaf: u32,
    pub lanes: u32,
}

/// The visits of one task's leaves, in order.
#[derive(Default)]
pub(super) struct NeighborLeaves {
    visits: Vec<Visit>,
    /// By leaf: the lanes that might be border points, and where their visits end.
    leaves: Vec<(u32, u32)>,
}

/// By task.
pub(super) struct AllNeighborLeaves(pub Vec<NeighborLeaves>);

impl NeighborLeaves {
    fn start_of(&self, leaf: usize) -> usize {
        leaf.checked_sub(1).map_or(0, |previous| self.leaves[previous].1 as usize)
    }

    #[inline]
    pub fn note(&mut self, leaf: usize, lanes: u32) {
        if lanes != 0 {
            self.visits.push(Visit { leaf: leaf as u32, lanes });
        }
    }

    /// Ends a leaf. The visits of `lanes` are kept if they are few and `is_whole` says that all were noted.
    pub fn close(&mut self, lanes: u32, is_whole: bool) -> Result<()> {
        let start = self.start_of(self.leaves.len());
        let mut end = start;
        for at in start..self.visits.len() {
            self.visits[end] = Visit { lanes: self.visits[at].lanes & lanes, ..self.visits[at] };
            end += usize::from(self.visits[end].lanes != 0);
        }
        self.visits.truncate(if is_whole && end - start <= LONGEST { end } else { start });
        self.leaves.push((lanes, self.visits.len() as u32));
        make_room(&mut self.visits, LONGEST)
    }

    /// A leaf's possible border points, and their visits if those were kept.
    pub fn of(&self, leaf: usize) -> (u32, Option<&[Visit]>) {
        let (lanes, end) = self.leaves[leaf];
        (lanes, Some(&self.visits[self.start_of(leaf)..end as usize]).filter(|visits| !visits.is_empty()))
    }
}
