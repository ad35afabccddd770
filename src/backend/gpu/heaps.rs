//! Each query's best few points, found on the device, and more of them until the host is content.

use std::ops::Range;

use super::format::whole;
use super::placement::Bounds;
use super::searcher::{NOTHING, Scene, Visit};
use super::session::{Buffer, Download, Session, Setback};
use super::shaders::WalkJob;
use super::walk::{Queries, Walk};
use crate::runtime::Result;
use crate::runtime::memory::{collected, make_room};
use crate::runtime::parallel::{self, TASK_SIZE, ranges};

/// As the point in an entry: it only marks how far its query reached.
const NOBODY: usize = u32::MAX as usize;
/// The most words of heaps that come back at once.
const BATCH_WORDS: usize = 1 << 26;

pub(super) type JobBuffers = Vec<(&'static str, Buffer)>;

/// What the heaps rank points by: a job in `shaders/jobs/` that includes `heap.wgsl`.
pub(super) trait Ranking {
    type Job: WalkJob;

    /// Gets ready for some queries of one slab.
    fn start(&mut self, _session: &mut Session, _from: usize, _queries: &Queries) -> Result<()> {
        Ok(())
    }

    /// The job for a visit, and its buffers beside the heaps.
    fn job(
        &mut self,
        session: &mut Session,
        visit: Visit,
        capacity: usize,
    ) -> Result<(Self::Job, JobBuffers)>;
}

/// The points that the device found best for one query.
#[derive(Default)]
pub(super) struct Shortlist {
    /// Each one's row, under the bits that it was ranked by, least first.
    pub entries: Vec<(u64, u32)>,
    /// Whether more may be within reach.
    pub is_full: bool,
}

impl Scene<'_> {
    /// Gives `take` the shortlist of some queries of one slab, each with its place in the queries' order.
    /// Where it returns false, it gets a longer one later. Each query is a step of progress.
    pub fn each_shortlist<Scratch: Default>(
        &self,
        session: &mut Session,
        (from, queries): (usize, Queries),
        first_capacity: usize,
        ranking: &mut impl Ranking,
        take: impl Fn(usize, &Shortlist, &mut Scratch) -> Result<bool> + Sync,
    ) -> Result<()> {
        let (slab, order, run) = (&self.queries.slabs[from], self.indexed().order(session)?, session.run);
        let (format, others) =
            (self.placement.format, (order.len() - usize::from(self.search.outside.is_none())).max(1));
        let (entry, mut capacity, mut pending) =
            (2 * format.number_words(), first_capacity.min(others), None);
        loop {
            let queries = pending.as_deref().map_or(queries.clone(), Queries::Listed);
            // Lists grow for ties, which finer numbers might tell apart.
            let long = 16 * first_capacity;
            if capacity > long && queries.len() * capacity > long * slab.len && !format.is_exact() {
                return Err(session.give_up(Setback::TooUnsure));
            }
            let words = entry * capacity.max(2);
            let batch = (session.buffer_words().min(BATCH_WORDS) / words).max(64);
            let batch = batch.min(session.context.largest_binding / 4 / words).max(1);
            let mut again = Vec::new();
            for queries in ranges(queries.len(), batch).map(|slots| queries.part(slots)) {
                let heaps = &*self.fill_heaps(session, from, &queries, capacity, ranking)?;
                let decide = |slots: Range<usize>| {
                    let (mut list, mut scratch, mut again) =
                        (Shortlist::default(), Scratch::default(), Vec::new());
                    make_room(&mut list.entries, capacity)?;
                    for slot in slots.clone() {
                        let heap =
                            (0..capacity).map(|at| &heaps[(at * queries.len() + slot) * entry..][..entry]);
                        let found = heap.filter_map(read_entry).filter(|entry| entry.1 != NOBODY);
                        list.entries.clear();
                        list.entries.extend(found.map(|(bits, other)| (bits, order[other])));
                        list.entries.sort_unstable();
                        list.is_full = list.entries.len() == capacity && capacity < others;
                        if !take(slab.first + queries.get(slot), &list, &mut scratch)? {
                            again.push(queries.get(slot) as u32);
                        }
                    }
                    run.advance(slots.len() - again.len()).map(|()| again)
                };
                again.extend(parallel::try_map(ranges(queries.len(), TASK_SIZE.div_ceil(capacity)), decide)?);
            }
            let again: Vec<u32> = collected(again.into_iter().flatten())?;
            if again.is_empty() {
                return Ok(());
            }
            (pending, capacity) = (Some(again), others.min(4 * capacity));
        }
    }

    /// The heaps of `shaders/jobs/heap.wgsl`, after a search of every slab within their reach.
    fn fill_heaps(
        &self,
        session: &mut Session,
        from: usize,
        queries: &Queries,
        capacity: usize,
        ranking: &mut impl Ranking,
    ) -> Result<Download> {
        let entry = 2 * self.placement.format.number_words();
        let heaps = session.zeroed("heaps", queries.len() * capacity * entry)?;
        ranking.start(session, from, queries)?;
        let (visits, mut widest) = (self.visits_from(from), self.bounds.outside);
        for (at, &visit) in visits.iter().enumerate() {
            // After the first few slabs, and then ever more rarely, see how far the queries still reach.
            if at.is_power_of_two() && visit.gap > 0 {
                let (_, [tops]) = session.read([(&heaps, 0..queries.len() * entry)])?;
                widest = tops
                    .chunks(entry)
                    .map(|top| read_entry(top).map_or(widest, |top| top.0))
                    .max()
                    .unwrap_or(0);
            }
            if visit.gap >= widest {
                break;
            }
            let (job, own) = ranking.job(session, visit, capacity)?;
            let buffers =
                Vec::from_iter(own.iter().map(|(name, buffer)| (*name, buffer)).chain([("heaps", &heaps)]));
            let bounds = Bounds { inside: 0, ..self.bounds };
            let walk = Walk { queries: queries.clone(), bounds, steps: 0, ..self.walk(visit, job, &buffers) };
            // Heaps are large, and their walks too uneven to fetch them on the chance that they have ended.
            walk.run(session, NOTHING, &[])?;
        }
        session.read([(&heaps, 0..heaps.words())]).map(|(_, [heaps])| heaps)
    }
}

/// The bits of a rank and a place in the indexed order, unless the entry is empty.
#[inline]
fn read_entry(words: &[u32]) -> Option<(u64, usize)> {
    match *words {
        [0, _] | [0, 0, _, _] => None,
        [inverted, other] => Some(((!inverted).into(), other as usize)),
        _ => Some((!whole(words[0], words[1]), words[2] as usize)),
    }
}
