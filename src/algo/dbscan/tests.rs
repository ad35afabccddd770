//! DBSCAN behind the CPU's screen, on inputs for which the tree might be chosen instead.

use fearless_simd::Level;
use ndarray::Array2;

use super::{Kind, driver, reference};
use crate::backend::cpu::Cpu;
use crate::backend::dispatch::{self, Attempt, Kernels, Outcome, Precision};
use crate::backend::{Question, Search, Work};
use crate::geometry::Metric;
use crate::geometry::density::Density;
use crate::geometry::space::Space;
use crate::index::{Frame, Indexed, Layout};
use crate::runtime::run::{Monitor, Run};
use crate::runtime::{InstructionSet, Result, Stats};

struct AlwaysScreening(Cpu);

impl Kernels for AlwaysScreening {
    fn level(&self) -> Level {
        self.0.level
    }

    fn wants_screen(&self, _: Search) -> Option<bool> {
        Some(true)
    }

    fn precisions(&self, _: Search) -> &'static [Precision] {
        &[Precision::Single]
    }

    fn frame(&self, space: &Space, precision: Precision) -> Frame {
        self.0.frame(space, precision)
    }

    fn attempt(&self, attempt: &Attempt, work: Work) -> Result<Outcome> {
        self.0.attempt(attempt, work)
    }
}

/// Checks the labels with each instruction set, and returns the best one's statistics.
fn check(points: Array2<f64>, eps: f64, min_samples: usize) -> Stats {
    let (space, monitor) = (&Space::new(points.into(), Metric::Euclidean).unwrap(), Monitor::default());
    let density = Density { min_samples, weights: None };
    let expected = reference::cluster(space, eps, density, &Run::new(&monitor)).unwrap();
    assert!(expected.count(Kind::Core) > 0 && expected.count(Kind::Border) > 0);
    let stats = InstructionSet::ALL.iter().map(|set| {
        let (run, layout) = (&Run::new(&monitor), &Layout::default());
        let search =
            Search::own(Indexed { space, layout, run }, Question::SomeWithin { limit: space.limit(eps) });
        dispatch::run(&AlwaysScreening(Cpu { level: set.level() }), search, &mut |searcher| {
            let found = driver::cluster(searcher.core_graph().unwrap(), density, run)?;
            assert!(found.labels == expected.labels && found.kinds == expected.kinds, "{set}");
            Ok(())
        })
        .unwrap();
        run.finish()
    });
    stats.collect::<Vec<_>>().swap_remove(0)
}

#[test]
fn more_waiting_pairs_than_are_kept() {
    let mut rng = fastrand::Rng::with_seed(1);
    let points = Array2::from_shape_simple_fn((1_500, 12), || rng.f64());
    let [few, many] =
        [(0.75, 10), (1.2, 400)].map(|(eps, min_samples)| check(points.clone(), eps, min_samples));
    assert!(many.pair_tests > few.pair_tests, "no second pass was needed");
}

#[test]
fn a_screen_on_principal_axes_with_clamped_rows() {
    let mut rng = fastrand::Rng::with_seed(2);
    let axes = Array2::from_shape_simple_fn((3, 48), || rng.f64() - 0.5);
    // Heavy tails put some rows beyond the codes' range.
    let points = Array2::from_shape_simple_fn((9_000, 3), || (2.6 * (rng.f64() - 0.5)).tan());
    let stats = check(points.dot(&axes), 0.4, 6);
    assert!(stats.multiply_adds < 48 * stats.pair_tests, "no axes were dropped");
}
