//! The spanning tree's rounds: the device ranks the edges out of each component, and f64 weighs the best.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::index::Window;
use super::lanes::{Lanes, halves};
use super::lists::Request;
use super::pool::Buffer;
use super::searcher::{Searcher, set_of};
use super::shaders::Summary;
use super::walk::Queries;
use crate::runtime::Result;
use crate::runtime::memory::zeroed;
use crate::runtime::parallel::{self, STRIDE, ranges};
use crate::geometry::space::Space;
use crate::backend::components::Spanning;

/// What the walks of one round are given.
pub(super) struct Round<'a> {
    spanning: &'a Spanning<'a>,
    /// Scratch space: by component, one of its queries.
    keepers: &'a [AtomicU32],
    latest: Option<Members>,
}

/// `shaders/members.wgsl` for one window.
pub(super) struct Members {
    slabs: [Range<usize>; 2],
    components: Buffer,
    reduced_cores: Buffer,
    marks: Buffer,
}

impl Members {
    pub fn buffers(&self) -> [(&'static str, &Buffer); 3] {
        [("components", &self.components), ("reduced_cores", &self.reduced_cores), ("marks", &self.marks)]
    }
}

/// From these bits up, an edge is surely no lighter than the best out of a row's component.
fn reach(lanes: &Lanes, spanning: &Spanning, row: u32) -> u64 {
    lanes.bounds(spanning.bound(row).next_down().max(0.0)).outside
}

impl Searcher<'_, '_> {
    pub fn span(&mut self, spanning: &mut Spanning) -> Result<()> {
        let keepers = zeroed(self.space.len())?;
        spanning.complete(self.session.run, |spanning| self.offer_edges(spanning, &keepers))
    }

    fn offer_edges(&mut self, spanning: &Spanning, keepers: &[AtomicU32]) -> Result<()> {
        let (space, index, run) = (self.space, self.index, self.session.run);
        self.session.follow_phase();
        if space.has_zero_rows() {
            offer_edges_of_zero_rows(space, spanning);
        }
        let searching =
            set_of(&index.order, |row| spanning.is_searching(row) && !space.is_zero_row(row as usize));
        run.advance(
            index.order.len() - searching.iter().map(|word| word.count_ones() as usize).sum::<usize>(),
        )?;
        let round = Some(Round { spanning, keepers, latest: None });
        // The second entry shows that nothing ties with the first.
        let request = Request { set: Some(&searching), capacity: 2, grows_for_ties: true, round };
        self.each_list(request, |position, list, ()| {
            let row = index.order[position];
            for (at, &(weight, other)) in list.entries.iter().enumerate() {
                if !spanning.is_searching(row) || weight >= reach(&index.lanes, spanning, row) {
                    return Ok(true);
                }
                if !spanning.offer(row, other) && at > 0 {
                    run.count_pairs(0, 1);
                }
            }
            Ok(!list.is_full || !spanning.is_searching(row))
        })
    }
}

/// Under cosine a zero row is equally far from all the others, so every list that held one would be all
/// ties. The device leaves them out: among such edges, that to the least core sum is the lightest.
fn offer_edges_of_zero_rows(space: &Space, spanning: &Spanning) {
    let (rows, is_zero) = (0..space.len() as u32, |row: u32| space.is_zero_row(row as usize));
    for to_zero in [true, false] {
        let lightest_outside = |component: Option<u32>| {
            let others = rows
                .clone()
                .filter(|&row| is_zero(row) == to_zero && Some(spanning.component(row)) != component);
            others.min_by_key(|&row| spanning.reduced_core(row).to_bits())
        };
        let Some(first) = lightest_outside(None) else { continue };
        let second = lightest_outside(Some(spanning.component(first)));
        for row in rows.clone().filter(|&row| (to_zero || is_zero(row)) && spanning.is_searching(row)) {
            if let Some(other) =
                if spanning.component(row) == spanning.component(first) { second } else { Some(first) }
            {
                spanning.offer(row, other);
            }
        }
    }
}

impl Round<'_> {
    /// `reaches` in `shaders/jobs/span.wgsl`, for some queries of a slab.
    pub fn upload_reaches(&self, searcher: &mut Searcher, slab: usize, queries: &Queries) -> Result<Buffer> {
        let (index, spanning, count) = (searcher.index, self.spanning, queries.len());
        let rows = &index.order[index.slab(slab)];
        let keeper = |slot| &self.keepers[spanning.component(rows[queries.get(slot)]) as usize];
        parallel::for_each(ranges(count, STRIDE), |slots| {
            slots.for_each(|slot| keeper(slot).store(slot as u32, Relaxed));
        });
        let leading_word = |slot| {
            let bits = reach(&index.lanes, spanning, rows[queries.get(slot)]);
            if index.lanes.is_exact() { bits.div_ceil(1 << 32) as u32 } else { bits as u32 }
        };
        searcher.session.upload(2 * count, 1, |part, out| {
            for (at, out) in part.zip(out) {
                *out = at.checked_sub(count).map_or_else(|| keeper(at).load(Relaxed), leading_word);
            }
        })
    }

    pub fn members(&mut self, searcher: &mut Searcher, window: &Window) -> Result<&Members> {
        if let Some(members) = self.latest.take().filter(|members| members.slabs == window.slabs) {
            return Ok(self.latest.insert(members));
        }
        let (space, index, spanning) = (searcher.space, searcher.index, self.spanning);
        let session = &mut *searcher.session;
        let words = index.lanes.sum_words();
        let members = Members {
            slabs: window.slabs.clone(),
            components: window.upload_each(session, |position| spanning.component(index.order[position]))?,
            reduced_cores: session.upload(window.len(), words, |part, out| {
                for (local, out) in part.zip(out.chunks_mut(words)) {
                    let row = index.order[window.global(local)];
                    let is_left_out = space.is_zero_row(row as usize);
                    let bits =
                        if is_left_out { u64::MAX } else { index.lanes.bits_of(spanning.reduced_core(row)) };
                    out.copy_from_slice(&halves(bits)[..words]);
                }
            })?,
            marks: session.buffer(4 * window.leaves()),
        };
        if window.codes.is_none() {
            window.summarise(session, Summary::Members, searcher.bounds, &members.buffers())?;
        }
        Ok(self.latest.insert(members))
    }
}
