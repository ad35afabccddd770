//! The choice between searching a tree and screening all pairs, from trials on samples.

use std::sync::Arc;

use fearless_simd::Level;

use super::cpu::tested_share;
use super::dispatch::Kernels;
use super::screen::{Encoding, ScreenTrial, cycles_a_word};
use super::{Question, Search};
use crate::geometry::metric::Norm;
use crate::geometry::space::Space;
use crate::index::{Frame, Indexed, LEAF, Layout, sample};
use crate::runtime::Result;

/// Up to this many dimensions, a tree always prunes well enough.
pub(super) const FEW_DIMS: usize = 6;
/// The rows of the small tree from which a large one's cost is guessed.
const SAMPLE_TREE: usize = 32 * LEAF;

/// The choice of the tree or a screen, with the kind of search that it was made for.
struct ScreenChoice {
    question: Question,
    is_own: bool,
    screen: Option<Arc<Encoding>>,
}

pub(crate) fn can_screen(space: &Space) -> bool {
    match space.norm() {
        Norm::Squared => space.dims() > FEW_DIMS,
        Norm::Absolute | Norm::Largest => false,
    }
}

/// The cycles that building a k-d tree takes for each row.
pub(super) fn building_cycles(dims: usize) -> f64 {
    300.0 + 16.0 * dims as f64
}

/// The cycles that a tree's search takes for each pair that it tests.
pub(super) fn pair_cycles(dims: usize, level: Level) -> f64 {
    (dims + 4) as f64 * cycles_a_word(level).sqrt() / 2.0
}

/// The best screen, if it promises to beat the tree or is `wanted`. `frame` is the narrow frame.
pub(super) fn screen_for(
    search: Search,
    frame: &Frame,
    kernels: &dyn Kernels,
) -> Result<Option<Arc<Encoding>>> {
    let (space, question, is_own) = (search.indexed.space, search.question, search.outside.is_none());
    let (level, wanted) = (kernels.level(), kernels.wants_screen(search));
    if !can_screen(space) || wanted == Some(false) {
        return Ok(None);
    }
    // For a few queries any kept plan will do, since making a new one would take longer than the search.
    let are_few = 64 * search.queries().space.len() < space.len();
    let suits = |plan: &ScreenChoice| {
        (are_few || (plan.question, plan.is_own) == (question, is_own))
            && (wanted.is_none() || plan.screen.is_some())
    };
    let plan = search.indexed.layout.screen_choice.get_or_make(suits, || {
        let trial = ScreenTrial::best(search, frame, level)?;
        let screens = wanted.is_some() || beats_tree(search, kernels, &trial)?;
        if screens {
            search.indexed.layout.drop_narrow_tree();
        }
        Ok(ScreenChoice { question, is_own, screen: screens.then(|| Arc::new(trial.encoding)) })
    })?;
    Ok(plan.screen.clone())
}

/// The costs here are in cycles of one core. They were read off profiles of the benchmark workloads, and
/// need only be right within a factor of two.
fn beats_tree(search: Search, kernels: &dyn Kernels, screen: &ScreenTrial) -> Result<bool> {
    let (indexed, question, level) = (search.indexed, search.question, kernels.level());
    let (len, dims) = (indexed.space.len() as f64, indexed.space.dims());
    let building = if indexed.has_spatial_order() { 0.0 } else { len * building_cycles(dims) };
    // The share of all pairs that a tree could test in the screen's time.
    let affordable = (screen.cycles - building) / pair_cycles(dims, level) / (len * screen.queries);
    // The trial on the whole tree runs on the host, so a guess comes first unless that would go unnoticed.
    let is_noticeable = building > screen.cycles / kernels.speedup() / 32.0;
    Ok(building > screen.cycles / 2.0
        || (is_noticeable && foreseen_share(indexed, level, question)? > affordable)
        || tested_share(indexed, level, question, affordable)? > affordable)
}

/// An optimistic guess at the share of all pairs that a tree would test, made without building it. It assumes
/// that each further level of splits prunes as well as those of a small tree over a sample.
pub(super) fn foreseen_share(indexed: Indexed, level: Level, question: Question) -> Result<f64> {
    let rows: Vec<u32> = sample(indexed.space.len(), SAMPLE_TREE).map(|row| row as u32).collect();
    let levels = |rows: usize| ((rows / LEAF).max(2) as f64).log2();
    let sampled =
        Indexed { space: &indexed.space.select(&rows)?, layout: &Layout::default(), run: indexed.run };
    let question =
        if let Question::Nearest { .. } = question { Question::Nearest { k: 1 } } else { question };
    Ok(tested_share(sampled, level, question, 0.2)?.powf(levels(indexed.space.len()) / levels(rows.len())))
}
