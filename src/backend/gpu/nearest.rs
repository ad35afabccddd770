//! Each point's nearest others, ranked on the device until f64 decides among the last few.

use super::lists::Request;
use super::searcher::Searcher;
use crate::backend::neighborhoods::{Neighbor, Neighborhoods};
use crate::runtime::run::Phase;
use crate::runtime::{Error, Result};

const AHEAD: usize = 32;

impl Searcher<'_, '_> {
    pub fn find_nearest(&mut self, found: &Neighborhoods) -> Result<()> {
        let (space, index, run, k) = (self.space, self.index, self.session.run, found.k());
        self.session.begin(Phase::Nearest, index.order.len())?;
        let unsure = std::sync::atomic::AtomicU64::new(0);
        // One entry beyond the k-th shows that nothing ties with it.
        let request = Request { set: None, capacity: k + 2 + k / 16, grows_for_ties: true, round: None };
        self.each_list(request, |position, list, exact: &mut Vec<Neighbor>| {
            // Rows lie all over memory. Those of the next few positions are next in line, and near this one.
            found.prefetch(space, index.order.get(position + AHEAD).map_or(&[], std::slice::from_ref));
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
}
