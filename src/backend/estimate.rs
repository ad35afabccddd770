//! The CPU's rough estimate of a search's cost, in cycles of one core.

use fearless_simd::Level;

pub(crate) use super::plan::can_screen;
use super::plan::{FEW_DIMS, building_cycles, foreseen_share, pair_cycles};
use super::screen::cycles_a_word;
use super::{Question, Search};
use crate::runtime::Result;

/// A pessimistic estimate from the sizes alone, which assumes that the data does not prune well.
pub(crate) fn at_most(search: Search, level: Level) -> f64 {
    let (space, queries) = (search.indexed.space, search.queries().space.len() as f64);
    let (pairs, dims) = (space.len() as f64 * queries, space.dims());
    if dims <= FEW_DIMS {
        // A fit takes about 150 cycles a point in 2-D and 280 in 3-D on the benchmark workloads.
        let effort = match search.question {
            Question::SomeWithin { .. } => 1.0,
            Question::AllWithin { .. } => 3.0,
            Question::Nearest { k } => 2.0 + k as f64 / 3.0,
        };
        queries * effort * 40.0 * (dims * dims).max(4) as f64
    } else if can_screen(space) {
        pairs * (dims / 4 + 2) as f64 * cycles_a_word(level)
    } else {
        pairs * pair_cycles(dims, level)
    }
}

/// Like [`at_most`], but lower where a tree over a sample prunes well.
pub(crate) fn likely(search: Search, level: Level) -> Result<f64> {
    let (len, dims) = (search.indexed.space.len() as f64, search.indexed.space.dims());
    if dims <= FEW_DIMS {
        return Ok(at_most(search, level));
    }
    let tested =
        len * search.queries().space.len() as f64 * foreseen_share(search.indexed, level, search.question)?;
    Ok(at_most(search, level).min(len * building_cycles(dims) + tested * pair_cycles(dims, level)))
}
