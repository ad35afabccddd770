//! Counting, linking and borders over all pairs, in one pass over the lower triangle where it can be.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::kernel::PANEL;
use super::{DenseSearch, Sweep};
use crate::runtime::bits::{self, ones};
use crate::geometry::density::{Density, Tally};
use crate::algo::dbscan::driver::{Clusters, Geometry};
use crate::runtime::forest::Forest;
use crate::runtime::memory::zeroed;
use crate::runtime::run::Phase;
use crate::runtime::{Result, parallel};

impl Geometry for DenseSearch<'_> {
    fn order(&self) -> &[u32] {
        &self.order
    }

    fn link_cores(&mut self, density: Density, forest: &Forest) -> Result<Vec<u32>> {
        let (cores, waiting) = match density.weights {
            None => self.count_and_link(density.count(), forest)?,
            Some(_) => (self.weigh(density)?, None),
        };
        let is_core = |row: u32| bits::contains(&cores, row as usize);
        let Some(waiting) = waiting else {
            let rows: Vec<u32> = self.order.iter().copied().filter(|&row| is_core(row)).collect();
            self.sweep(Phase::Link, &rows, |sweep, _| {
                sweep.unjoined_pairs(forest, is_core, is_core, |a, b| _ = forest.unite(a, b))
            })?;
            return Ok(cores);
        };
        self.referee.job.run.begin(Phase::Link, 1)?;
        self.border_pairs = Some(parallel::map(waiting, |mut pairs| {
            pairs
                .iter()
                .filter(|pair| pair.map(is_core) == [true; 2])
                .for_each(|&[a, b]| _ = forest.unite(a, b));
            pairs.retain(|&[a, b]| is_core(a) != is_core(b));
            pairs
        }));
        Ok(cores)
    }

    fn reach_borders(&mut self, cores: &[u32], clusters: &Clusters) -> Result<()> {
        if let Some(pairs) = self.border_pairs.take() {
            self.referee.job.run.begin(Phase::Border, 1)?;
            parallel::for_each(pairs, |pairs| {
                for [a, b] in pairs.into_iter().map(|pair| pair.map(|row| row as usize)) {
                    let (core, border) = if bits::contains(cores, a) { (a, b) } else { (b, a) };
                    clusters.offer(border, clusters.get(core));
                }
            });
            return Ok(());
        }
        let rows: Vec<u32> =
            self.order.iter().copied().filter(|&row| !bits::contains(cores, row as usize)).collect();
        let has_cores =
            |panel: &usize| cores.iter().skip(panel * PANEL / 32).take(PANEL / 32).any(|&word| word != 0);
        self.sweep(Phase::Border, &rows, |sweep, _| {
            sweep.run((0..self.screen.panels()).filter(has_cores), |sweep, query, start, hits| {
                let row = sweep.queries[query].row;
                for core in ones(hits).map(|at| start + at).filter(|&other| bits::contains(cores, other)) {
                    if clusters.get(core) < clusters.get(row as usize) && sweep.is_within(row, core as u32) {
                        clusters.offer(row as usize, clusters.get(core));
                    }
                }
                clusters.get(row as usize) != 0
            })
        })?;
        Ok(())
    }
}

/// Neighbouring pairs that were found before both ends were known to be core.
type Waiting = Vec<Vec<[u32; 2]>>;

impl DenseSearch<'_> {
    /// Counts neighbours, uniting at once those already known to be core. Returns the core points
    /// and the other pairs, unless keeping those would have taken too much memory.
    fn count_and_link(&self, needed: u32, forest: &Forest) -> Result<(Vec<u32>, Option<Waiting>)> {
        let len = self.order.len();
        // Other neighbours; a point is its own as well. Counts only grow, so a stale read is safe:
        // it makes a pair wait that need not have.
        let others: Vec<AtomicU32> = zeroed(len)?;
        let is_core = |row: u32| others[row as usize].load(Relaxed) >= needed - 1;
        let (kept, most_kept) = (AtomicUsize::new(0), (2 * len + (1 << 21)).min(64 * len));
        let waiting = self.sweep(Phase::Count, &self.order, |sweep, _| {
            let mut waiting = Vec::new();
            sweep.unjoined_pairs(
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
                        waiting.push([a, b]);
                        if waiting.len() % 64 == 0 {
                            kept.fetch_add(64, Relaxed);
                        }
                    }
                },
            )?;
            waiting.shrink_to_fit();
            Ok(waiting)
        })?;
        Ok((
            bits::collect(len, |row| is_core(row as u32)),
            (kept.into_inner() <= most_kept).then_some(waiting),
        ))
    }

    fn weigh(&self, density: Density) -> Result<Vec<u32>> {
        let verdicts = self.sweep(Phase::Count, &self.order, |sweep, rows| {
            let mut tallies = vec![Tally::default(); rows.len()];
            sweep.each_neighbor(|row, other| {
                let tally = &mut tallies[(row - rows[0]) as usize];
                *tally = *tally + Tally::of(density.weight(other));
                !density.is_reached(*tally)
            })?;
            let verdict = |(&row, tally)| {
                let Some(verdict) = density.verdict(tally) else {
                    let mut neighbors = Vec::new();
                    Sweep::new(self, &[row]).each_neighbor(|_, other| {
                        neighbors.push(other);
                        true
                    })?;
                    return Ok(density.settle(&mut neighbors));
                };
                Ok(verdict)
            };
            rows.iter().zip(tallies).map(verdict).collect::<Result<Vec<bool>>>()
        })?;
        let verdicts = verdicts.concat();
        Ok(bits::collect(verdicts.len(), |row| verdicts[row]))
    }
}

impl Sweep<'_> {
    /// Gives `visit` each row with each lower neighbour that is `wanted`, but may skip those that are
    /// already in its component. Only core points are ever united, so these need no counting either.
    fn unjoined_pairs(
        &mut self,
        forest: &Forest,
        wanted: impl Fn(u32) -> bool,
        is_core: impl Fn(u32) -> bool,
        mut visit: impl FnMut(u32, u32),
    ) -> Result<()> {
        let last = self.queries.last().map_or(0, |query| query.row as usize);
        let len = self.search.order.len();
        // A panel's first row, a root, and the panel's columns under that root.
        let mut joined = (usize::MAX, 0, 0u64);
        self.run((0..=last / PANEL).rev(), |sweep, query, start, hits| {
            let row = sweep.queries[query].row;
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
            for other in ones(hits).map(|at| (start + at) as u32).filter(|&other| wanted(other)) {
                let is_joined = is_core(row) && is_core(other) && forest.find(row) == forest.find(other);
                if !is_joined && sweep.is_within(row, other) {
                    visit(row, other);
                }
            }
            true
        })
    }
}
