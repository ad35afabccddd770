//! Lists of each point's nearest others, ranked on the device until f64 decides among the last few.

use super::index::Visit;
use super::lanes::{Bounds, whole};
use super::searcher::{Searcher, members};
use super::session::{Download, Setback};
use super::shaders::Task;
use super::walk::{Queries, Walk};
use crate::nearest::{Neighbour, Neighbourhoods};
use crate::parallel::{self, STRIDE, ranges};
use crate::run::Phase;
use crate::{Error, Result};

/// The others that the device found nearest to one point.
#[derive(Default)]
pub(super) struct List {
    /// Each one's row, under the bits of its sum, nearest first.
    pub entries: Vec<(u64, u32)>,
    /// Whether more may be within reach.
    pub is_full: bool,
}

impl Searcher<'_, '_> {
    pub fn find_nearest(&mut self, found: &Neighbourhoods) -> Result<()> {
        let (space, index, run, k) = (self.space, self.index, self.session.run, found.k());
        self.session.begin(Phase::Nearest, index.order.len())?;
        let unsure = std::sync::atomic::AtomicU64::new(0);
        // One entry beyond the k-th shows that nothing ties with it.
        self.each_list(None, k + 2 + k / 16, 1, |position, list, exact: &mut Vec<Neighbour>| {
            let row = index.order[position] as usize;
            // Only a sum that overflowed can have been left out.
            let kth = list.entries.get(k - 1).ok_or(Error::RangeTooWide)?.0;
            let beyond = index.lanes.above(index.lanes.frame.widen(index.lanes.sum_of(kth)));
            let within = list.entries.partition_point(|entry| entry.0 < beyond);
            let rows = list.entries[..within].iter().map(|entry| entry.1);
            if list.is_full && within == list.entries.len() {
                let copies = rows.filter(|&other| kth == 0 && space.sum(row, other as usize) == 0.0).take(k);
                let has_k_copies = copies.clone().count() == k;
                return if has_k_copies {
                    found.settle(space, row, copies, exact).map(|()| true)
                } else {
                    Ok(false)
                };
            }
            if within > k {
                unsure.fetch_add((within - k) as u64, std::sync::atomic::Ordering::Relaxed);
            }
            found.settle(space, row, rows, exact).map(|()| true)
        })?;
        run.count_pairs(0, unsure.into_inner());
        Ok(())
    }

    /// Gives `take` the list of each position in a set, or of all. Where it returns false, it gets a
    /// longer list later. Each position counts as `steps` of progress.
    pub fn each_list<Scratch: Default>(
        &mut self,
        set: Option<Vec<u32>>,
        first_capacity: usize,
        steps: usize,
        take: impl Fn(usize, &List, &mut Scratch) -> Result<bool> + Sync,
    ) -> Result<()> {
        let index = self.index;
        let entry = if index.lanes.is_exact() { 4 } else { 2 };
        for slab in 0..index.slabs() {
            let (positions, others) = (index.slab(slab), (index.order.len() - 1).max(1));
            let mut pending = set.as_ref().map(|set| members(positions.clone(), |word| set[word]));
            let mut capacity = first_capacity.min(others);
            loop {
                let queries = pending.as_deref().map_or(Queries::Range(0..positions.len()), Queries::Listed);
                // So many ties are the lanes' doing.
                let is_crowded = capacity > 16 * first_capacity
                    && queries.len() * capacity > 16 * first_capacity * positions.len();
                if is_crowded && set.is_none() && !index.lanes.is_exact() {
                    return Err(self.session.give_up(Setback::TooUnsure));
                }
                let batch = (self.session.buffer_limit.min(1 << 28) / (4 * entry * capacity)).max(64);
                let batch = batch.min(self.session.context.largest_binding / (4 * entry * capacity)).max(1);
                let mut again = Vec::new();
                for queries in ranges(queries.len(), batch).map(|slots| queries.part(slots)) {
                    let heaps = self.fill_heaps(slab, &queries, capacity, entry)?;
                    let (heaps, run) = (&*heaps, self.session.run);
                    let parts =
                        parallel::try_map(ranges(queries.len(), STRIDE.div_ceil(capacity)), |slots| {
                            let (mut list, mut scratch, mut again) =
                                (List::default(), Scratch::default(), Vec::new());
                            for slot in slots.clone() {
                                let heap = (0..capacity)
                                    .map(|at| &heaps[(at * queries.len() + slot) * entry..][..entry]);
                                list.entries.clear();
                                list.entries.extend(
                                    heap.filter_map(read_entry).map(|(sum, other)| (sum, index.order[other])),
                                );
                                list.entries.sort_unstable();
                                list.is_full = list.entries.len() == capacity && capacity < others;
                                if !take(positions.start + queries.get(slot), &list, &mut scratch)? {
                                    again.push(queries.get(slot) as u32);
                                }
                            }
                            run.advance(steps * (slots.len() - again.len())).map(|()| again)
                        })?;
                    again.extend(parts.into_iter().flatten());
                }
                if again.is_empty() {
                    break;
                }
                (pending, capacity) = (Some(again), others.min(4 * capacity));
            }
        }
        Ok(())
    }

    /// The heaps of `shaders/jobs/nearest.wgsl`, after a search of every slab within their reach.
    fn fill_heaps(
        &mut self,
        from: usize,
        queries: &Queries,
        capacity: usize,
        entry: usize,
    ) -> Result<Download> {
        let index = self.index;
        let state = self.session.zeroed(queries.len() * capacity * entry);
        let others = (0..index.slabs()).filter(|&to| to != from).map(|to| Visit { from, to });
        let mut others: Vec<_> = others.map(|visit| (index.gap(self.space, visit), visit)).collect();
        others.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut widest = self.bounds.outside;
        for (at, (gap, visit)) in [(0.0, Visit { from, to: from })].into_iter().chain(others).enumerate() {
            // After the first few slabs, and then ever more rarely, see how far the queries still reach.
            if at.is_power_of_two() {
                let (_, [tops]) = self.session.read([(&state, queries.len() * entry)])?;
                widest = tops
                    .chunks(entry)
                    .map(|top| read_entry(top).map_or(widest, |top| top.0))
                    .max()
                    .unwrap_or(0);
            }
            // A sum below `widest` would then be surely nearer than the slab is.
            if widest == 0 || (gap > 0.0 && widest <= index.lanes.bounds(gap.next_down()).inside) {
                break;
            }
            let window = &*self.window(visit)?;
            let [first, second] = &window.slabs;
            let own =
                [capacity, first.len(), first.start, second.start - first.len()].map(|value| value as u32);
            let (bounds, buffers) = (Bounds { inside: 0, ..self.bounds }, &[("state", &state)]);
            Walk { task: Task::Nearest, window, visit, queries, bounds, own, buffers, steps: 0 }
                .run(self.session)?;
        }
        let (_, [heaps]) = self.session.read([(&state, queries.len() * capacity * entry)])?;
        Ok(heaps)
    }
}

/// The bits of a sum and a position, unless the entry is empty.
#[inline]
fn read_entry(words: &[u32]) -> Option<(u64, usize)> {
    match *words {
        [0, _] | [0, 0, _, _] => None,
        [sum, other] => Some(((!sum).into(), other as usize)),
        _ => Some((!whole(words[0], words[1]), words[2] as usize)),
    }
}
