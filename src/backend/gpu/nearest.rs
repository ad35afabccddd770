//! Each query's nearest rows, ranked on the device until f64 decides among the last few.

use super::heaps::{JobBuffers, Ranking, Shortlist};
use super::searcher::{Scene, Visit};
use super::session::Session;
use super::shaders::params::NearestParams;
use super::slabs::PointSet;
use super::walk::Queries;
use crate::backend::neighborhoods::{Neighbor, Neighborhoods};
use crate::runtime::{Error, Phase, Result};

/// Rows lie all over memory, so they are fetched into the cache this many queries before their turn.
const AHEAD: usize = 32;

struct ByDistance<'s>(&'s PointSet);

impl Ranking for ByDistance<'_> {
    type Job = NearestParams;

    fn job(&mut self, _: &mut Session, visit: Visit, capacity: usize) -> Result<(NearestParams, JobBuffers)> {
        Ok((
            NearestParams { capacity: capacity as u32, first_position: self.0.slabs[visit.to].first as u32 },
            Vec::new(),
        ))
    }
}

impl Scene<'_> {
    pub fn nearest(&self, session: &mut Session, found: &Neighborhoods) -> Result<()> {
        let (search, placement, run, k) = (&self.search, self.placement, session.run, found.k());
        run.begin(Phase::Nearest, self.queries.len())?;
        let order = self.queries.order(session)?;
        // From these bits up, a pair is surely further apart than one with the given bits.
        let past_ties = |bits| placement.above(placement.frame.widen(placement.reduced_of(bits)));
        let settle = |at: usize, list: &Shortlist, (nearest, exact): &mut (Vec<u32>, Vec<Neighbor>)| {
            found.prefetch(search, order.get(at + AHEAD).map_or(&[], std::slice::from_ref));
            // Only a distance that overflowed can have been left out.
            let (query, kth) = (order[at], list.entries.get(k - 1).ok_or(Error::RangeTooWide)?.0);
            let beyond = past_ties(kth);
            let within = list.entries.partition_point(|entry| entry.0 < beyond);
            let rows = list.entries[..within].iter().map(|entry| entry.1);
            if list.is_full && within == list.entries.len() {
                let copies = (kth == 0).then(|| found.enough_copies(search, query, rows)).flatten();
                return copies.map_or(Ok(false), |copies| {
                    found.settle(search, query, copies.into_iter(), exact).map(|()| true)
                });
            }
            if within > k {
                run.count_pairs(0, (within - k) as u64);
                return found.settle(search, query, rows, exact).map(|()| true);
            }
            nearest.clear();
            nearest.extend(rows);
            let is_last_furthest = k == 1 || kth >= past_ties(list.entries[k - 2].0);
            found.settle_known(search, query, nearest, is_last_furthest, exact).map(|()| true)
        };
        for (from, slab) in self.queries.slabs.iter().enumerate() {
            // One entry beyond the k-th shows that nothing ties with it.
            let (queries, capacity) = ((from, Queries::Range(0..slab.len)), k + 2 + k / 16);
            self.each_shortlist(session, queries, capacity, &mut ByDistance(self.indexed()), settle)?;
        }
        Ok(())
    }
}
