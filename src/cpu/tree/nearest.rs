//! Finding nearest neighbours: each lane's reach shrinks as its shortlist fills.

use super::TreeSearch;
use super::walk::{Visitor, Walker};
use crate::Result;
use crate::bits::ones;
use crate::cpu::shortlist::{Ranker, Reach, Shortlist};
use crate::index::LEAF;
use crate::nearest::Neighbourhoods;
use crate::run::Phase;
use crate::simd::Lane;

impl<T: Lane> TreeSearch<'_, T> {
    pub(super) fn find_nearest(&self, found: &Neighbourhoods) -> Result<()> {
        let leaves = self.tree.shape.leaves();
        self.referee.job.run.begin(Phase::Nearest, leaves)?;
        self.each_leaf_with(
            &mut vec![(); leaves],
            || Nearest::new(self, found.k()),
            |walker, nearest, leaf, ()| {
                found.prefetch(
                    self.referee.job.space,
                    &self.order[self.tree.shape.positions(self.tree.shape.node(0, leaf))],
                );
                nearest.search(walker, leaf)?;
                let mut lists = nearest.lists.iter_mut().take(self.order.len() - leaf * LEAF);
                lists.try_for_each(|list| list.finish(&mut nearest.ranker, found, &mut walker.pairs))
            },
        )?;
        Ok(())
    }
}

pub(super) struct Nearest<'a, T> {
    ranker: Ranker<'a>,
    lists: [Shortlist; LEAF],
    sums: [[T; LEAF]; LEAF],
    near: [u32; LEAF],
}

impl<'a, T: Lane> Nearest<'a, T> {
    pub fn new(search: &'a TreeSearch<T>, k: usize) -> Self {
        let ranker =
            Ranker { space: search.referee.job.space, frame: &search.tree.frame, k, exact: Vec::new() };
        Self { ranker, lists: Default::default(), sums: [[T::zeroed(); LEAF]; LEAF], near: [0; LEAF] }
    }

    pub fn search(&mut self, walker: &mut Walker<T>, leaf: usize) -> Result<()> {
        for (list, &row) in self.lists.iter_mut().zip(&walker.search.order[leaf * LEAF..]) {
            list.start(row);
        }
        walker.start(leaf, walker.search.tree.shape.lanes(leaf));
        walker.probe.reach =
            std::array::from_fn(|lane| if walker.alive >> lane & 1 == 0 { T::zeroed() } else { T::LARGEST });
        walker.probe.widest = T::LARGEST;
        if self.ranker.k < LEAF && walker.alive == u32::MAX {
            walker.search.kernel.seed_reach(&mut walker.probe, self.ranker.k);
            walker.probe.reach =
                walker.probe.reach.map(|sum| T::at_least(self.ranker.frame.widen(sum.into())));
        }
        walker.search_all(self)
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
