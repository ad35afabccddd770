//! Finding nearest neighbours. All of a leaf's lanes rank points at once. A lane whose k-th may tie with
//! the next, or whose k is large, then fills a shortlist of its own.

use super::TreeSearch;
use super::kernel::Rank;
use super::walk::{Visitor, Walker};
use crate::backend::cpu::shortlist::{Ranker, Reach, Shortlist};
use crate::backend::neighborhoods::Neighborhoods;
use crate::index::LEAF;
use crate::runtime::bits::{self, ones};
use crate::runtime::simd::Scalar;
use crate::runtime::{Phase, Result};

/// Ranking takes time in proportion to k for each point, and above this shortlists are quicker.
const MOST_RANKED: usize = 63;

impl<T: Scalar> TreeSearch<'_, T> {
    pub(super) fn find_nearest(&self, found: &Neighborhoods) -> Result<()> {
        let (shape, task) = (&self.queries.shape, self.leaves_a_task());
        self.run().begin(Phase::Nearest, shape.leaves())?;
        self.each_leaf_with(
            &mut vec![(); shape.leaves()],
            || None,
            |walker, state, leaf, ()| {
                let nearest = state.get_or_insert_with(|| Box::new(Nearest::new(self, found)));
                // In a search of the indexed rows, the next few leaves also hold most of the neighbours.
                if let Some(ahead) =
                    self.query_order.chunks(LEAF).nth(leaf + if self.is_own() { 4 } else { 1 })
                {
                    found.prefetch(&self.fallback.search, ahead);
                }
                let mut waiting = shape.lanes(leaf);
                while waiting != 0 {
                    let (searched, ranked) = nearest.search(walker, leaf, waiting)?;
                    nearest.settle_ranked(walker, ranked)?;
                    for lane in ones(searched & !ranked) {
                        nearest.lists[lane].finish(&mut nearest.ranker, &mut walker.pairs)?;
                    }
                    waiting &= !searched;
                }
                // A task's state lives until all tasks have ended, and shortlists can be long.
                if (leaf + 1) % task == 0 {
                    *state = None;
                }
                Ok(())
            },
        )?;
        Ok(())
    }
}

pub(super) struct Nearest<'a, T> {
    ranker: Ranker<'a>,
    /// Where the k-th nearest is among the ranks. An indexed row ranks itself too.
    kth: usize,
    ranks: Ranks<T>,
    lists: [Shortlist; LEAF],
    reduced: [[T; LEAF]; LEAF],
    near: [u32; LEAF],
    /// Scratch space for the rows that the ranks name.
    rows: Vec<u32>,
}

/// Each lane's nearest points up to the k-th, and one more to show that none ties with that.
struct Ranks<T>(Vec<Rank<T>>);

impl<'a, T: Scalar> Nearest<'a, T> {
    pub fn new(search: &'a TreeSearch<T>, found: &'a Neighborhoods) -> Self {
        Self {
            ranker: Ranker { search: &search.fallback.search, frame: search.frame, found, exact: Vec::new() },
            kth: found.k() - usize::from(!search.is_own()),
            ranks: Ranks(Vec::new()),
            lists: Default::default(),
            reduced: [[T::zeroed(); LEAF]; LEAF],
            near: [0; LEAF],
            rows: Vec::new(),
        }
    }

    /// Searches from some of these lanes. Returns those, and the ones among them whose ranks hold their k
    /// nearest. The others have shortlists.
    pub fn search(&mut self, walker: &mut Walker<T>, leaf: usize, lanes: u32) -> Result<(u32, u32)> {
        walker.start(leaf, lanes);
        let ((home, lanes), k) = (walker.choose_home(lanes), self.ranker.found.k());
        let (mut reach, mut ranked) = ([T::LARGEST; LEAF], 0);
        if k <= MOST_RANKED {
            let ranks = &mut self.ranks.0;
            ranks.clear();
            ranks.resize(self.kth + 2, Rank { reduced: [T::INFINITE; LEAF], positions: [T::zeroed(); LEAF] });
            Self::start(walker, home, lanes, reach);
            walker.search_from_home(&mut self.ranks)?;
            let [kth, next] = [0, 1].map(|after| &self.ranks.0[self.kth + after].reduced);
            reach = kth.map(|reduced| T::at_least(self.ranker.frame.widen(reduced.into())));
            ranked = bits::filter(lanes, |lane| reach[lane] < next[lane] && reach[lane] < T::LARGEST);
        }
        if ranked != lanes {
            ones(lanes & !ranked).try_for_each(|lane| self.lists[lane].start(walker.query(lane), k))?;
            Self::start(walker, home, lanes & !ranked, reach);
            walker.search_from_home(self)?;
        }
        Ok((lanes, ranked))
    }

    fn start(walker: &mut Walker<T>, home: usize, lanes: u32, reach: [T; LEAF]) {
        (walker.probe.home, walker.alive) = (home, lanes);
        walker.probe.reach =
            std::array::from_fn(|lane| if lanes >> lane & 1 == 0 { T::zeroed() } else { reach[lane] });
        walker.probe.widest = T::largest_of(&walker.probe.reach);
    }

    fn settle_ranked(&mut self, walker: &Walker<T>, lanes: u32) -> Result<()> {
        let (search, ranker, ranks) = (walker.search, &mut self.ranker, &self.ranks.0);
        self.rows.clear();
        for lane in ones(lanes) {
            let own = if search.is_own() { (walker.probe.leaf * LEAF + lane) as u32 } else { u32::MAX };
            let positions = ranks[..=self.kth].iter().map(|rank| rank.positions[lane].to_position());
            self.rows
                .extend(positions.filter(|&position| position != own).map(|at| search.order[at as usize]));
        }
        if !search.is_own() {
            ranker.search.indexed.space.prefetch(&self.rows);
        }
        for (lane, rows) in ones(lanes).zip(self.rows.chunks(ranker.found.k())) {
            let [before, kth] =
                [self.kth.saturating_sub(1), self.kth].map(|at| ranks[at].reduced[lane].into());
            let is_last_furthest = ranker.frame.widen(before) < kth;
            ranker.found.settle_known(
                ranker.search,
                walker.query(lane),
                rows,
                is_last_furthest,
                &mut ranker.exact,
            )?;
        }
        Ok(())
    }
}

impl<T: Scalar> Visitor<T> for Ranks<T> {
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let (search, among) = (walker.search, walker.search.tree.shape.lanes(other));
        walker.alive &= !search.kernel.rank(&mut walker.probe, lanes, other, among, &mut self.0);
        walker.pairs.tested += u64::from(lanes.count_ones()) * LEAF as u64;
    }
}

impl<T: Scalar> Visitor<T> for Nearest<'_, T> {
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let (search, k) = (walker.search, self.ranker.found.k());
        let reaching = search.kernel.measure(&walker.probe, lanes, other, &mut self.reduced, &mut self.near);
        walker.pairs.tested += u64::from(lanes.count_ones()) * LEAF as u64;
        let (rows, present) = (&search.order[other * LEAF..], search.tree.shape.lanes(other));
        let is_own_leaf = search.is_own() && other == walker.probe.leaf;
        for lane in ones(reaching) {
            if let Err(error) = self.lists[lane].reserve(LEAF) {
                return walker.fail(error);
            }
            for at in ones(self.near[lane] & present & !(u32::from(is_own_leaf) << lane)) {
                self.lists[lane].push(self.reduced[lane][at].into(), rows[at], k);
            }
            match self.lists[lane].tighten(&self.ranker, &mut walker.pairs) {
                Reach::Unchanged => {}
                Reach::Within(reduced) => walker.probe.reach[lane] = T::at_least(reduced),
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
