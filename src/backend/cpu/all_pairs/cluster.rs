//! Counting, linking and borders over all pairs, in one pass over the lower triangle where it can be.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::AllPairs;
use super::scan::Scan;
use crate::backend::core_graph::{Clusters, CoreGraph};
use crate::backend::screen::PANEL;
use crate::backend::waiting::WaitingPairs;
use crate::geometry::density::Density;
use crate::runtime::bits::{self, ones};
use crate::runtime::forest::Forest;
use crate::runtime::memory::{collected, push, zeroed};
use crate::runtime::{Phase, Result};

impl CoreGraph for AllPairs<'_> {
    fn order(&self) -> &[u32] {
        &self.indexed.rows
    }

    fn link_cores(&mut self, density: Density, forest: &Forest) -> Result<Vec<u32>> {
        let (cores, waiting) = match density.weights {
            None => self.count_and_link(density.count(), forest)?,
            Some(_) => {
                let verdicts = self.weigh_all(density)?;
                (bits::collect(verdicts.len(), |row| verdicts[row])?, None)
            }
        };
        if let Some(mut waiting) = waiting {
            self.run().begin(Phase::Link, 1)?;
            waiting.link(&cores, forest);
            self.border_pairs = Some(waiting);
        } else {
            let is_core = |row: u32| bits::contains(&cores, row as usize);
            let rows = collected(self.order().iter().copied().filter(|&row| is_core(row)))?;
            self.scan(Phase::Link, &rows, |scan, _| {
                scan.unjoined_pairs(forest, is_core, is_core, |a, b| {
                    forest.unite(a, b);
                    Ok(())
                })
            })?;
        }
        Ok(cores)
    }

    fn reach_borders(&mut self, cores: &[u32], clusters: &Clusters) -> Result<()> {
        if let Some(pairs) = self.border_pairs.take() {
            self.run().begin(Phase::Border, 1)?;
            pairs.reach_borders(cores, clusters);
            return Ok(());
        }
        let rows =
            collected(self.order().iter().copied().filter(|&row| !bits::contains(cores, row as usize)))?;
        let has_cores =
            |panel: &usize| cores.iter().skip(panel * PANEL / 32).take(PANEL / 32).any(|&word| word != 0);
        // Only core points have a cluster until these are offered.
        let lowest = self.lowest_labels_of(&rows, has_cores, |row| clusters.get(row as usize))?;
        rows.iter().zip(lowest).for_each(|(&row, cluster)| clusters.offer(row as usize, cluster));
        Ok(())
    }
}

impl AllPairs<'_> {
    /// Counts neighbours, uniting at once those already known to be core. Returns the core points
    /// and the other pairs, unless keeping those would have taken too much memory.
    fn count_and_link(&self, needed: u32, forest: &Forest) -> Result<(Vec<u32>, Option<WaitingPairs>)> {
        let len = self.order().len();
        // Each point's neighbours other than itself. Counts only grow, so a stale read is safe:
        // it makes a pair wait that need not have.
        let others: Vec<AtomicU32> = zeroed(len)?;
        let is_core = |row: u32| others[row as usize].load(Relaxed) >= needed - 1;
        let (kept, most_kept) = (AtomicUsize::new(0), (2 * len + (1 << 21)).min(64 * len));
        let waiting = self.scan(Phase::Count, self.order(), |scan, _| {
            let mut waiting = Vec::new();
            scan.unjoined_pairs(
                forest,
                |_| true,
                is_core,
                |a, b| {
                    for row in [a, b].into_iter().filter(|&row| !is_core(row)) {
                        others[row as usize].fetch_add(1, Relaxed);
                    }
                    if is_core(a) && is_core(b) {
                        forest.unite(a, b);
                    } else if kept.load(Relaxed) <= most_kept {
                        push(&mut waiting, [a, b])?;
                        if waiting.len() % 64 == 0 {
                            kept.fetch_add(64, Relaxed);
                        }
                    }
                    Ok(())
                },
            )?;
            waiting.shrink_to_fit();
            Ok(waiting)
        })?;
        Ok((
            bits::collect(len, |row| is_core(row as u32))?,
            (kept.into_inner() <= most_kept).then_some(WaitingPairs(waiting)),
        ))
    }
}

impl Scan<'_> {
    /// Gives `visit` each row with each lower neighbour that is `wanted`, but may skip those that are
    /// already in its component. Only core points are ever united, so these need no counting either.
    fn unjoined_pairs(
        &mut self,
        forest: &Forest,
        wanted: impl Fn(u32) -> bool,
        is_core: impl Fn(u32) -> bool,
        mut visit: impl FnMut(u32, u32) -> Result<()>,
    ) -> Result<()> {
        let last = self.queries.last().map_or(0, |query| query.row as usize);
        let len = self.search.order().len();
        // A cache for panels with many hits: the panel's first row, a root, and the columns that have that
        // root. The next query usually has the same root, and can skip them all at once.
        let mut joined = (usize::MAX, 0, 0u64);
        self.run((0..=last / PANEL).rev(), |scan, at, start, hits| {
            let row = scan.queries[at].row;
            let lower = (row as usize).saturating_sub(start);
            let mut hits = if lower < PANEL { hits & ((1 << lower) - 1) } else { hits };
            if hits.count_ones() > 8 && is_core(row) {
                let root = forest.find(row);
                if (joined.0, joined.1) != (start, root) && hits.count_ones() > 16 {
                    let columns =
                        (start..len.min(start + PANEL)).filter(|&other| forest.find(other as u32) == root);
                    joined = (start, root, columns.fold(0, |mask, other| mask | 1 << (other - start)));
                }
                if (joined.0, joined.1) == (start, root) {
                    hits &= !joined.2;
                }
            }
            for other in ones(hits).map(|column| (start + column) as u32).filter(|&other| wanted(other)) {
                let is_joined = is_core(row) && is_core(other) && forest.find(row) == forest.find(other);
                if !is_joined && scan.is_within(row, other) {
                    visit(row, other)?;
                }
            }
            Ok(true)
        })
    }
}
