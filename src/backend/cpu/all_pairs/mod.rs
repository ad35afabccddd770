//! Searches of all pairs, for data with too many dimensions to prune: an int8 screen, then f32 for
//! what it lets through, then f64 for what that leaves unsure. Positions are rows.

mod cluster;
mod kernel;
mod nearest;
mod plan;
mod principal;
mod screen;
mod span;
#[cfg(test)]
mod tests;

use std::ops::Range;

use fearless_simd::{Level, Simd, SimdBase, SimdFloat, dispatch, f32x16};
pub(super) use kernel::cycles_a_word;
use kernel::{PANEL, Query};
use ndarray::ArrayView2;
pub(super) use plan::Plan;
use screen::Screen;

use super::Method;
use super::referee::{Pairs, Referee};
use crate::runtime::bits::ones;
use crate::index::{Band, Frame, row_order};
use crate::runtime::memory::Aligned;
use crate::backend::neighborhoods::Neighborhoods;
use crate::runtime::run::Phase;
use crate::geometry::space::Space;
use crate::backend::components::Spanning;
use crate::runtime::{Result, parallel};

pub(super) struct DenseSearch<'a> {
    referee: &'a Referee<'a>,
    frame: &'a Frame,
    level: Level,
    order: Vec<u32>,
    lanes: Lanes,
    screen: Screen,
    /// The largest exact sum between neighbours.
    limit: f64,
    band: Band<f32>,
    /// The neighbouring pairs with one end core and the other not, if they were all kept.
    border_pairs: Option<Vec<Vec<[u32; 2]>>>,
}

const VECTOR: usize = 16;

#[cfg(feature = "gpu")]
pub(super) fn code_range(space: &Space, frame: &Frame, level: Level) -> Result<(Vec<f32>, f32)> {
    let rows: Vec<u32> = crate::index::sample(space.len(), 128).map(|row| row as u32).collect();
    Ok(screen::Encoding::fit(Lanes::new(space, frame, level, &rows)?.matrix(), None, level).into_range())
}

/// Some rows' lanes, each filled up with zeros to a whole number of vectors.
struct Lanes {
    values: Aligned<f32>,
    stride: usize,
    dims: usize,
}

impl Lanes {
    fn new(space: &Space, frame: &Frame, level: Level, rows: &[u32]) -> Result<Self> {
        let (dims, stride) = (space.dims(), space.dims().next_multiple_of(VECTOR));
        let mut values = Aligned::zeroed(rows.len() * stride)?;
        let task = (4 * parallel::STRIDE).div_ceil(stride);
        parallel::for_each(rows.chunks(task).zip(values.chunks_mut(task * stride)), |(rows, out)| {
            let mut point = vec![0.0; dims];
            dispatch!(level, _ => for (&row, out) in rows.iter().zip(out.chunks_mut(stride)) {
                space.coordinates(row as usize, &mut point);
                frame.place_point(&point, out);
            });
        });
        Ok(Self { values, stride, dims })
    }

    fn matrix(&self) -> ArrayView2<'_, f32> {
        let padded = ArrayView2::from_shape((self.values.len() / self.stride, self.stride), &self.values);
        padded.expect("one stride a row").slice_move(ndarray::s![.., ..self.dims])
    }

    /// The kernel sum of two rows.
    #[inline]
    fn sum(&self, level: Level, a: u32, b: u32) -> f32 {
        let row = |row: u32| self.values[row as usize * self.stride..][..self.stride].as_chunks().0;
        dispatch!(level, simd => squared_distance(simd, row(a), row(b)))
    }
}

#[inline(always)]
fn squared_distance<S: Simd>(simd: S, a: &[[f32; VECTOR]], b: &[[f32; VECTOR]]) -> f32 {
    // Two sums in turn, so that each addition need not wait for the last.
    let mut sums = [f32x16::splat(simd, 0.0); 2];
    for (a, b) in a.iter().zip(b) {
        let difference = f32x16::load_array_ref(simd, a) - f32x16::load_array_ref(simd, b);
        sums = [sums[1], difference.mul_add(difference, sums[0])];
    }
    (sums[0] + sums[1]).reduce_sum()
}

/// One task's rows against the panels.
struct Sweep<'s> {
    search: &'s DenseSearch<'s>,
    /// The rows still searching.
    queries: Vec<Query>,
    pairs: Pairs,
}

impl<'s> Sweep<'s> {
    fn new(search: &'s DenseSearch<'s>, rows: &[u32]) -> Self {
        let length = search.frame.longest(f64::from(search.band.outside).sqrt());
        let queries = rows.iter().map(|&row| search.screen.query(row, length)).collect();
        Self { search, queries, pairs: Pairs::default() }
    }

    /// Gives `visit` each query's index, a panel's first row and the hits there. It returns whether
    /// the query is to go on.
    fn run(
        &mut self,
        panels: impl Iterator<Item = usize>,
        mut visit: impl FnMut(&mut Self, usize, usize, u64) -> bool,
    ) -> Result<()> {
        let (mut hits, mut finished) = (Vec::new(), Vec::new());
        for panel in panels {
            self.search.screen.hits(&self.queries, panel, &mut hits);
            self.pairs.tested += (self.queries.len() * PANEL) as u64;
            for &(query, mask) in &hits {
                if !visit(self, query as usize, panel * PANEL, mask) {
                    finished.push(self.queries[query as usize].row);
                }
            }
            if !finished.is_empty() {
                finished.sort_unstable();
                self.queries.retain(|query| finished.binary_search(&query.row).is_err());
                finished.clear();
            }
            if self.queries.is_empty() {
                break;
            }
            if self.pairs.is_due() {
                self.search.referee.report(&mut self.pairs, 0)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn is_within(&mut self, a: u32, b: u32) -> bool {
        let search = self.search;
        let sum = search.lanes.sum(search.level, a, b);
        sum <= search.band.inside
            || (sum <= search.band.outside && search.referee.is_within(a, b, search.limit, &mut self.pairs))
    }

    /// Gives `visit` each row with each of its neighbours, until it returns false for that row.
    fn each_neighbor(&mut self, mut visit: impl FnMut(u32, u32) -> bool) -> Result<()> {
        let first = self.queries.first().map_or(0, |query| query.row);
        self.run(self.search.panels_from(first), |sweep, query, start, hits| {
            let row = sweep.queries[query].row;
            let mut others = ones(hits).map(|at| (start + at) as u32);
            others.all(|other| !sweep.is_within(row, other) || visit(row, other))
        })
    }
}

impl<'a> DenseSearch<'a> {
    pub fn new(
        referee: &'a Referee<'a>,
        frame: &'a Frame,
        plan: &Plan,
        level: Level,
        limit: f64,
    ) -> Result<Self> {
        let (order, band) = (row_order(referee.job.space.len())?, frame.band(limit));
        let lanes = Lanes::new(referee.job.space, frame, level, &order)?;
        let screen = Screen::new(lanes.matrix(), &plan.encoding, referee.job.run)?;
        Ok(Self { referee, frame, level, order, lanes, screen, limit, band, border_pairs: None })
    }

    /// All panels, starting with that of `row`: rows near in order are often near in space.
    fn panels_from(&self, row: u32) -> std::iter::Chain<Range<usize>, Range<usize>> {
        let own = row as usize / PANEL;
        (own..self.screen.panels()).chain(0..own)
    }

    /// Runs `work` on blocks of `rows` in parallel, and collects the results in order.
    fn sweep<R: Send>(
        &self,
        phase: Phase,
        rows: &[u32],
        work: impl Fn(&mut Sweep, &[u32]) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.referee.job.run.begin(phase, rows.len())?;
        // Long enough to use a panel many times, short enough that its rows' lanes stay cached.
        let block =
            (rows.len() / (8 * parallel::threads())).min((1 << 17) / self.lanes.stride).clamp(48, 384) / 48
                * 48;
        parallel::try_map(rows.chunks(block), |rows| {
            let mut sweep = Sweep::new(self, rows);
            let result = work(&mut sweep, rows)?;
            self.referee.report(&mut sweep.pairs, rows.len()).map(|()| result)
        })
    }
}

impl Method for DenseSearch<'_> {
    fn counts(&self) -> Result<Vec<u32>> {
        let counts = self.sweep(Phase::Count, &self.order, |sweep, rows| {
            let mut counts = vec![0; rows.len()];
            sweep.each_neighbor(|row, _| {
                counts[(row - rows[0]) as usize] += 1;
                true
            })?;
            Ok(counts)
        })?;
        Ok(counts.concat())
    }

    fn nearest(&self, found: &Neighborhoods) -> Result<()> {
        self.find_nearest(found)
    }

    fn span(&self, spanning: &mut Spanning) -> Result<()> {
        spanning.complete(self.referee.job.run, |round| self.offer_edges(round))
    }
}
