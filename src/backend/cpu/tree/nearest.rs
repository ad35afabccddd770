//! Finding nearest neighbours. All of a leaf's lanes rank points at once. A lane whose k-th may tie with
//! the next, or whose k is large, then fills a shortlist of its own.

use super::TreeSearch;
use super::kernel::Rank;
use super::walk::{Visitor, Walker};
use crate::runtime::Result;
use crate::runtime::bits::{self, ones};
use crate::backend::cpu::shortlist::{Ranker, Reach, Shortlist};
use crate::index::LEAF;
use crate::backend::neighborhoods::Neighborhoods;
use crate::runtime::run::Phase;
use crate::runtime::simd::Lane;

impl<T: Lane> TreeSearch<'_, T> {
    pub(super) fn find_nearest(&self, found: &Neighborhoods) -> Result<()> {
        let leaves = self.tree.shape.leaves();
        self.referee.job.run.begin(Phase::Nearest, leaves)?;
        self.each_leaf_with(
            &mut vec![(); leaves],
            || Nearest::new(self, found.k()),
            |walker, nearest, leaf, ()| {
                // Neighbours lie mostly in the next few leaves.
                if let Some(ahead) = self.order.chunks(LEAF).nth(leaf + 4) {
                    found.prefetch(self.referee.job.space, ahead);
                }
                let ranked = nearest.search(walker, leaf)?;
                let (ranker, ranks) = (&mut nearest.ranker, &nearest.ranks.0);
                for lane in ones(ranked) {
                    let (own, mut rows) = ((leaf * LEAF + lane) as u32, [0; MOST_RANKED + 1]);
                    let positions = ranks[..=ranker.k].iter().map(|rank| rank.positions[lane].untag());

                    for (row, position) in rows.iter_mut().zip(positions.filter(|&position| position != own))
                    {
                        *row = self.order[position as usize];
                    }
                    let [before, kth] = [ranker.k - 1, ranker.k].map(|at| ranks[at].sums[lane].into());
                    let is_last_furthest = ranker.frame.widen(before) < kth;
                    let (row, rows) = (self.order[own as usize] as usize, &rows[..ranker.k]);
                    found.settle_known(ranker.space, row, rows, is_last_furthest, &mut ranker.exact)?;
                }
                ones(self.tree.shape.lanes(leaf) & !ranked)
                    .try_for_each(|lane| nearest.lists[lane].finish(ranker, found, &mut walker.pairs))
            },
        )?;
        Ok(())
    }
}

/// Ranking takes time in proportion to k for each point, and above this shortlists are quicker.
const MOST_RANKED: usize = 63;

pub(super) struct Nearest<'a, T> {
    ranker: Ranker<'a>,
    ranks: Ranks<T>,
    lists: [Shortlist; LEAF],
    sums: [[T; LEAF]; LEAF],
    near: [u32; LEAF],
}

/// The point itself, its k nearest others, and one more to show that none ties with them.
struct Ranks<T>(Vec<Rank<T>>);

impl<'a, T: Lane> Nearest<'a, T> {
    pub fn new(search: &'a TreeSearch<T>, k: usize) -> Self {
        let ranker =
            Ranker { space: search.referee.job.space, frame: &search.tree.frame, k, exact: Vec::new() };
        let (ranks, lists) = (Ranks(Vec::new()), Default::default());
        Self { ranker, ranks, lists, sums: [[T::zeroed(); LEAF]; LEAF], near: [0; LEAF] }
    }

    /// Returns the lanes whose ranks hold their k nearest. The others have shortlists.
    pub fn search(&mut self, walker: &mut Walker<T>, leaf: usize) -> Result<u32> {
        let (lanes, k) = (walker.search.tree.shape.lanes(leaf), self.ranker.k);
        let mut reach = [T::LARGEST; LEAF];
        let mut ranked = 0;
        if k <= MOST_RANKED {
            self.ranks.0.clear();
            self.ranks.0.resize(k + 2, Rank { sums: [T::INFINITE; LEAF], positions: [T::zeroed(); LEAF] });
            Self::start(walker, leaf, lanes, reach);
            walker.search_all(&mut self.ranks)?;
            reach = self.ranks.0[k].sums.map(|sum| T::at_least(self.ranker.frame.widen(sum.into())));
            let is_clear =
                |lane: usize| reach[lane] < self.ranks.0[k + 1].sums[lane] && reach[lane] < T::LARGEST;
            ranked = bits::filter(lanes, is_clear);
        }
        if ranked != lanes {
            for lane in ones(lanes & !ranked) {
                self.lists[lane].start(walker.search.order[leaf * LEAF + lane]);
            }
            Self::start(walker, leaf, lanes & !ranked, reach);
            walker.search_all(self)?;
        }
        Ok(ranked)
    }

    fn start(walker: &mut Walker<T>, leaf: usize, lanes: u32, reach: [T; LEAF]) {
        walker.start(leaf, lanes);
        walker.probe.reach =
            std::array::from_fn(|lane| if lanes >> lane & 1 == 0 { T::zeroed() } else { reach[lane] });
        walker.probe.widest = T::largest_of(&walker.probe.reach);
    }
}

impl<T: Lane> Visitor<T> for Ranks<T> {
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let (search, among) = (walker.search, walker.search.tree.shape.lanes(other));
        walker.alive &= !search.kernel.rank(&mut walker.probe, lanes, other, among, &mut self.0);
        walker.pairs.tested += u64::from(lanes.count_ones()) * LEAF as u64;
    }
}

impl<T: Lane> Visitor<T> for Nearest<'_, T> {
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let search = walker.search;
        let reaching = search.kernel.measure(&walker.probe, lanes, other, &mut self.sums, &mut self.near);
        walker.pairs.tested += u64::from(lanes.count_ones()) * LEAF as u64;
        let (rows, present) = (&search.order[other * LEAF..], search.tree.shape.lanes(other));
        for lane in ones(reaching) {
            let itself = u32::from(other == walker.probe.leaf) << lane;
            for at in ones(self.near[lane] & present & !itself) {
                self.lists[lane].push(self.sums[lane][at].into(), rows[at], self.ranker.k);
            }
            match self.lists[lane].tighten(&self.ranker, &mut walker.pairs) {
                Reach::Unchanged => {}
                Reach::Within(sum) => walker.probe.reach[lane] = T::at_least(sum),
                Reach::Nowhere => {
                    walker.alive &= !(1 << lane);
                    walker.probe.reach[lane] = T::zeroed();
                }
            }
        }
        if reaching != 0 {
            walker.probe.widest = T::largest_of(&walker.probe.reach);
        }
    }
}
