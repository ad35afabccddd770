//! The search of all pairs on inputs for which the tree might be chosen instead.

use ndarray::Array2;

use super::{DenseSearch, Plan};
use crate::backend::cpu::Question;
use crate::backend::cpu::referee::Referee;
use crate::geometry::density::Density;
use crate::algo::dbscan::driver::Geometry;
use crate::runtime::forest::Forest;
use crate::index::{Frame, Layout};
use crate::backend::reference::Reference;
use crate::runtime::run::{Monitor, Run};
use crate::backend::{Job, Search};
use crate::geometry::space::Space;
use crate::runtime::{InstructionSet};
use crate::algo::dbscan::{Kind, driver};
use crate::geometry::{Metric};

/// Checks the labels with each instruction set, and returns the best one's words a row, and
/// whether it kept all the pairs that had to wait.
fn check(points: Array2<f64>, eps: f64, min_samples: usize) -> (usize, bool) {
    let (space, monitor) = (Space::new(points.into(), Metric::Euclidean).unwrap(), Monitor::default());
    let job = Job { space: &space, layout: &Layout::default(), run: &Run::new(&monitor) };
    let (frame, limit, density) =
        (Frame::narrow(&space), space.limit(eps), Density { min_samples, weights: None });
    let expected = Reference.cluster(job, eps, density).unwrap();
    assert!(expected.count(Kind::Core) > 0 && expected.count(Kind::Border) > 0);
    let costs = InstructionSet::ALL.iter().map(|set| {
        let plan = Plan::new(job, &frame, set.level(), Question::Cluster { limit }).unwrap();
        let referee = Referee::new(job, false);
        let mut search = DenseSearch::new(&referee, &frame, &plan, set.level(), limit).unwrap();
        let found = driver::cluster(&mut search, density, job.run).unwrap();
        assert!(found.labels == expected.labels && found.kinds == expected.kinds, "{set}");
        search.link_cores(density, &Forest::new(space.len()).unwrap()).unwrap();
        (plan.encoding.words(), search.border_pairs.is_some())
    });
    costs.collect::<Vec<_>>()[0]
}

#[test]
fn more_waiting_pairs_than_are_kept() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (_, kept_all) = check(Array2::from_shape_simple_fn((1_500, 12), || rng.f64()), 1.2, 400);
    assert!(!kept_all);
}

#[test]
fn a_screen_on_principal_axes_with_clamped_rows() {
    let mut rng = fastrand::Rng::with_seed(2);
    let axes = Array2::from_shape_simple_fn((3, 48), || rng.f64() - 0.5);
    // Heavy tails put some rows beyond the codes' range.
    let points = Array2::from_shape_simple_fn((9_000, 3), || (2.6 * (rng.f64() - 0.5)).tan());
    let (words, _) = check(points.dot(&axes), 0.4, 6);
    assert!(words < 48 / 4, "no axes were dropped");
}
