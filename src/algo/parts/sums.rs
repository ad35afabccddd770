//! Weighing the neighbours of some points among rows that arrive in batches.

use crate::algo::dbscan::Params;
use crate::algo::neighbors::{Radius, within};
use crate::algo::{Input, Pairing};
use crate::backend::Question;
use crate::geometry::space::Space;
use crate::runtime::Result;
use crate::runtime::memory::collected;

/// The most neighbours that are listed at once.
const MOST_PAIRS: usize = 1 << 22;

/// Adds to each query's sum the weights of its neighbours in `batch`, in row order. If `may_stop_early`, a
/// sum that reaches min_samples may stay there.
pub(crate) fn add(
    batch: Input,
    queries: Space,
    params: Params,
    may_stop_early: bool,
    sums: &mut [f64],
) -> Result<()> {
    let (density, needed) = (batch.density(params.min_samples()), params.min_samples() as f64);
    let all = Pairing::new(batch, Some(queries), Some(params.eps()))?;
    let is_open = |sum: f64| !(may_stop_early && sum >= needed);
    let mut open = collected((0..sums.len() as u32).filter(|&query| is_open(sums[query as usize])))?;
    if may_stop_early && !open.is_empty() && batch.rows() > 0 {
        // Rounding is monotonic, so a sum that this batch alone brings far enough gets there from any start.
        let question = Question::SomeWithin { limit: all.space().limit(params.eps()) };
        let mut is_enough =
            all.with_queries(&open)?.ask(question, |searcher| searcher.weigh(density))?.into_iter();
        open.extract_if(.., |_| is_enough.next() == Some(true))
            .for_each(|query| sums[query as usize] = needed);
    }
    let pairing = all.with_queries(&open)?;
    let counts = within::count(&pairing, params.eps())?;
    // Adding weights of 1 to a whole number is exact, so a count will do in place of a list.
    let is_whole = |&query: &u32| f64::from(sums[query as usize] as i32) == sums[query as usize];
    if (0..batch.rows() as u32).all(|row| density.weight(row) == 1.0) && open.iter().all(is_whole) {
        open.iter().zip(counts).for_each(|(&query, count)| sums[query as usize] += f64::from(count));
        return Ok(());
    }
    let census = within::Census::of_counts(counts);
    for queries in within::batches(&census.counts, MOST_PAIRS) {
        let found =
            within::list(&pairing, Radius::new(params.eps()).with_distances(false), &census, queries)?;
        for (at, rows, _) in found.iter() {
            let sum = &mut sums[open[at] as usize];
            rows.iter().for_each(|&row| *sum += density.weight(row as u32));
        }
    }
    Ok(())
}
