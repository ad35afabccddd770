//! The `auto` rule: the parameters whose clustering agrees best with the clusters that outlive chance.
//! `docs/eps.md` explains it.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::agreement::best_level;
use super::levels::LevelTree;
use super::range::steady_range;
use super::repeats::Repeats;
use super::tree::{EpsTree, TreeSource};
use super::worth::{DOMINANCE, TrueClusters};
use super::{EpsSource, half_gap};
use crate::algo::hierarchy::tree::SpanningTree;
use crate::runtime::memory::collected;
use crate::runtime::{Cancel, Result};

/// The values that an automatic min_samples chooses between. A third gained little for its time.
pub(super) const MIN_SAMPLES: [usize; 2] = [5, 20];
/// What the larger one's merit is multiplied by. `python scripts/auto_rule fit` fitted it.
const LARGER_BONUS: f64 = 1.11;
/// Fewer clusters than this are not taken for scan lines, since spirals and rings look the same close up.
const FEWEST_SCAN_LINES: usize = 20;
/// eps is at least this many times a grid's diagonal, so that the grid stays whole whatever its rounding.
const GRID_MARGIN: f64 = 1.02;
/// Repeats can make an automatic min_samples so large that its tree would take too long, just for the range.
const MOST_FOR_EXACT_RANGE: usize = 256;

pub(super) struct Choice {
    pub eps: f64,
    pub min_samples: usize,
    pub range: RangeInclusive<f64>,
    pub source: EpsSource,
}

/// What one min_samples gives.
struct Candidate<'a> {
    spanning: Cow<'a, SpanningTree>,
    /// There is none if too few rows differ.
    eps: Option<f64>,
    /// The clusters' worth, times how well eps finds them. There is none if no cluster outlives chance.
    merit: Option<f64>,
    clusters: usize,
}

/// Chooses among `tried`, which are in rising order. `all` is the tree of all rows, built for the last of
/// them or for 3, whichever is more.
pub(super) fn choose(
    all: EpsTree,
    tried: &[usize],
    source: &mut dyn TreeSource,
    smallest_gap: impl FnOnce() -> Result<Option<f64>>,
    cancel: &Cancel,
) -> Result<Choice> {
    let repeats = Repeats::find(&all)?;
    // At min_samples 2 every repeat is a cluster, so none can be passed over.
    let common = repeats.as_ref().filter(|repeats| repeats.are_common() || tried == [2]);
    let rows = common.map(|repeats| &repeats.distinct[..]);
    let distinct = rows.map(|rows| source.tree(Some(rows), all.spanning.min_samples)).transpose()?;
    let tree = distinct.as_ref().unwrap_or(&all);

    let diagonal = source.grid_diagonal(rows)?;
    let resolution = diagonal.map_or(0.0, |diagonal| diagonal * GRID_MARGIN);
    let can_have_noise =
        tried.len() > 1 || common.is_none_or(|repeats| 2 * repeats.typical_copies() < tried[0]);
    let mut reading = Reading { tree, resolution, can_have_noise, cancel };
    let mut best = reading.best_candidate(tried)?;
    if best.clusters >= FEWEST_SCAN_LINES
        && let Some(spacing) = source.line_spacing(rows)?.filter(|&spacing| Some(spacing) > best.eps)
    {
        // That spacing reaches the next line, but too few points to make a core at the larger min_samples.
        reading.resolution = spacing;
        best = reading.candidate(tried[0])?;
    }

    let mut min_samples = best.spanning.min_samples;
    let are_heaps =
        || repeats.as_ref().is_some_and(|repeats| repeats.are_clusters(min_samples, diagonal.is_some()));
    let (eps, eps_source) = match best.eps {
        Some(eps) if best.merit.is_some() => (eps, EpsSource::Rule),
        Some(eps) if !are_heaps() => (eps, EpsSource::NoClearStructure),
        _ => half_gap(smallest_gap()?),
    };
    if tried.len() > 1 && matches!(eps_source, EpsSource::Rule | EpsSource::NoClearStructure) {
        // Otherwise a repeated row of noise would be a cluster.
        min_samples *= common.map_or(1, Repeats::typical_copies);
    }
    // With even copies, and min_samples multiplied by them, the distinct rows have the same range as all.
    let is_multiplied = min_samples > best.spanning.min_samples;
    let range = if common
        .is_none_or(|repeats| is_multiplied && (repeats.are_even() || min_samples > MOST_FOR_EXACT_RANGE))
    {
        steady_range(&best.spanning, eps)?
    } else if min_samples <= all.spanning.min_samples {
        steady_range(&*all.lowered(min_samples, cancel)?, eps)?
    } else {
        steady_range(&source.tree(None, min_samples)?.spanning, eps)?
    };
    Ok(Choice { eps, min_samples, range, source: eps_source })
}

/// How a tree is read.
#[derive(Clone, Copy)]
struct Reading<'a> {
    tree: &'a EpsTree,
    /// The least eps that can mean anything.
    resolution: f64,
    /// Whether a row's own copies are too few to make it core.
    can_have_noise: bool,
    cancel: &'a Cancel,
}

impl<'a> Reading<'a> {
    fn best_candidate(self, tried: &[usize]) -> Result<Candidate<'a>> {
        let mut best = self.candidate(tried[0])?;
        for &min_samples in &tried[1..] {
            let larger = self.candidate(min_samples)?;
            if larger.merit.map(|merit| merit * LARGER_BONUS) > best.merit {
                best = larger;
            }
        }
        Ok(best)
    }

    fn candidate(self, min_samples: usize) -> Result<Candidate<'a>> {
        let Self { tree: lists, resolution, can_have_noise, cancel } = self;
        let spanning = lists.lowered(min_samples, cancel)?;
        let positive = spanning.positive_edges();
        // The odd near copy says nothing about the clusters' scale, unless a pair is a cluster.
        let ignored = if min_samples == 2 { 0 } else { positive.len() / 100 };
        let Some(floor) = positive.get(ignored).map(|edge| edge.weight.max(resolution)) else {
            return Ok(Candidate { spanning, eps: None, merit: None, clusters: 0 });
        };
        let mut tree = LevelTree::new(&spanning, lists, floor, cancel)?;
        if floor == resolution {
            // The nearest neighbours lie along one line, but from this eps up the lines make a surface.
            tree.dimension = tree.dimension.max(2.0);
        }
        let Some(truth) = TrueClusters::find(&tree)? else {
            // The margin keeps a lattice whole, whatever its rounding.
            let eps = (bulk_eps(&spanning)?.max(tree.eps(last_split(&tree))) * 1.05).min(f64::MAX);
            return Ok(Candidate { spanning, eps: Some(eps), merit: None, clusters: 1 });
        };
        cancel.check()?;
        let (level, index) = best_level(&tree, &truth, can_have_noise)?;
        let (eps, merit) = (Some(tree.eps(level)), Some(truth.worth * index));
        Ok(Candidate { spanning, eps, merit, clusters: tree.clusters_at(level) })
    }
}

/// An eps at which all but the sparsest rows are core, judged from the denser half so that noise has no say.
fn bulk_eps(tree: &SpanningTree) -> Result<f64> {
    let positive = tree.core_distances.iter().filter(|core| **core > 0.0 && core.is_finite());
    let mut positive = collected(positive.map(|core| core.to_bits()))?;
    if positive.is_empty() {
        return Ok(0.0);
    }
    let middle = positive.len() / 2;
    let (_, &mut median, _) = positive.select_nth_unstable(middle);
    let (_, &mut quartile, _) = positive[..=middle].select_nth_unstable(middle / 2);
    let (median, quartile) = (f64::from_bits(median), f64::from_bits(quartile));
    Ok(median * (median / quartile).powi(4))
}

/// The level at which the last clusters of like size meet.
fn last_split(tree: &LevelTree) -> f64 {
    let branches = &tree.condensed.branches;
    let size = |child: u32| f64::from(branches[child as usize].size);
    let mut families = tree.families().rev();
    let even = families.find(|(_, children)| size(children[0]) <= DOMINANCE * size(children[1]));
    even.map_or(0.0, |(parent, _)| branches[parent].start)
}
