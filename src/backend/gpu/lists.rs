//! Lists of each point's best others, found on the device, and made longer until the host is content.

use super::index::Visit;
use super::lanes::{Bounds, whole};
use super::searcher::{Searcher, members};
use super::session::{Download, Setback};
use super::shaders::Task;
use super::span::Round;
use super::walk::{Queries, Walk};
use crate::runtime::Result;
use crate::runtime::parallel::{self, STRIDE, ranges};

/// As the name in an entry: it only marks how far its query reached.
const NOBODY: usize = u32::MAX as usize;

pub(super) struct Request<'a> {
    /// The positions that want a list, unless all do. Each is a step of progress.
    pub set: Option<&'a [u32]>,
    /// The length of the first lists.
    pub capacity: usize,
    /// Whether a longer list is needed only because of sums that finer lanes might tell apart.
    pub grows_for_ties: bool,
    /// Ranks the edges out of a point's component, instead of its nearest others.
    pub round: Option<Round<'a>>,
}

/// The others that the device found best for one point.
#[derive(Default)]
pub(super) struct List {
    /// Each one's row, under the bits of its sum, least first.
    pub entries: Vec<(u64, u32)>,
    /// Whether more may be within reach.
    pub is_full: bool,
}

impl Searcher<'_, '_> {
    /// Gives `take` each position's list. Where it returns false, it gets a longer one later.
    pub fn each_list<Scratch: Default>(
        &mut self,
        mut request: Request,
        take: impl Fn(usize, &List, &mut Scratch) -> Result<bool> + Sync,
    ) -> Result<()> {
        let (index, run) = (self.index, self.session.run);
        let (entry, others) = (2 * index.lanes.sum_words(), (index.order.len() - 1).max(1));
        for slab in 0..index.slabs() {
            let positions = index.slab(slab);
            let mut pending = request.set.map(|set| members(positions.clone(), |word| set[word]));
            let mut capacity = request.capacity.min(others);
            loop {
                let queries = pending.as_deref().map_or(Queries::Range(0..positions.len()), Queries::Listed);
                let long = 16 * request.capacity;
                let is_crowded = capacity > long && queries.len() * capacity > long * positions.len();
                if is_crowded && request.grows_for_ties && !index.lanes.is_exact() {
                    return Err(self.session.give_up(Setback::TooUnsure));
                }
                let batch = (self.session.buffer_limit.min(1 << 28) / (4 * entry * capacity)).max(64);
                let batch = batch.min(self.session.context.largest_binding / (4 * entry * capacity)).max(1);
                let mut again = Vec::new();
                for queries in ranges(queries.len(), batch).map(|slots| queries.part(slots)) {
                    let heaps = &*self.fill_heaps(slab, &queries, capacity, request.round.as_mut())?;
                    let parts =
                        parallel::try_map(ranges(queries.len(), STRIDE.div_ceil(capacity)), |slots| {
                            let (mut list, mut scratch, mut again) =
                                (List::default(), Scratch::default(), Vec::new());
                            for slot in slots.clone() {
                                let heap = (0..capacity)
                                    .map(|at| &heaps[(at * queries.len() + slot) * entry..][..entry]);
                                let found = heap.filter_map(read_entry).filter(|entry| entry.1 != NOBODY);
                                list.entries.clear();
                                list.entries.extend(found.map(|(sum, other)| (sum, index.order[other])));
                                list.entries.sort_unstable();
                                list.is_full = list.entries.len() == capacity && capacity < others;
                                if !take(positions.start + queries.get(slot), &list, &mut scratch)? {
                                    again.push(queries.get(slot) as u32);
                                }
                            }
                            run.advance(slots.len() - again.len()).map(|()| again)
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

    /// The heaps of `shaders/jobs/heap.wgsl`, after a search of every slab within their reach.
    fn fill_heaps(
        &mut self,
        from: usize,
        queries: &Queries,
        capacity: usize,
        mut round: Option<&mut Round>,
    ) -> Result<Download> {
        let (index, entry) = (self.index, 2 * self.index.lanes.sum_words());
        let state = self.session.zeroed(queries.len() * capacity * entry);
        let reaches = round.as_ref().map(|round| round.upload_reaches(self, from, queries)).transpose()?;
        let task = if round.is_some() { Task::Span } else { Task::Nearest };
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
            let own = &window.heap_params(capacity, &index.lanes);
            let mut buffers = vec![("state", &state)];
            if let (Some(round), Some(reaches)) = (&mut round, &reaches) {
                buffers
                    .extend(round.members(self, window)?.buffers().into_iter().chain([("reaches", reaches)]));
            }
            let (bounds, buffers) = (Bounds { inside: 0, ..self.bounds }, &buffers);
            Walk { task, window, visit, queries, bounds, own, buffers, steps: 0 }.run(self.session)?;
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
