//! What only the GPU back end does: its traffic, its own error bounds, and its search for the tree.

use std::sync::LazyLock;

use corescan::{Backend, Engine, Metric, NOISE, Phase, Points};
use fastrand::Rng;
use ndarray::Array2;

use crate::support::*;

static GPU: LazyLock<Engine> = LazyLock::new(|| Engine::new(Backend::Gpu));

#[test]
fn little_comes_back_in_few_round_trips_after_few_pair_tests() {
    let rng = &mut Rng::with_seed(1);
    for (rows, dims, method) in [(150_000, 2, "grid"), (40_000, 3, "grid"), (12_000, 6, "k-d tree")] {
        let case = Case::at_typical_eps(blobs(rng, rows, dims).into(), Metric::Euclidean, 10, 10);
        let (found, expected) = (case.run(&GPU), case.run(cpu()));
        assert_same(&found.labels, &expected.labels, method);
        let (stats, work) = (&found.stats, found.stats.device_work.iter());
        assert_eq!(stats.method, method);
        assert!(work.clone().map(|work| work.bytes_down).sum::<u64>() <= 24 * rows as u64, "{stats:?}");
        assert!(work.map(|work| work.round_trips).sum::<u64>() <= 10, "{stats:?}");
        assert!(stats.pair_tests <= 3 * expected.stats.pair_tests, "{stats:?}");
    }
}

/// A lattice, shaken by less than the device's lanes can resolve.
fn near_ties(rng: &mut Rng, rows: usize, dims: usize) -> Array2<f64> {
    lattice(rng, rows, dims, 0.1) * (uniform(rng, 1, dims) * 1e-8 + 1.0) + uniform(rng, rows, dims) * 3e-9
}

#[test]
fn near_ties_are_left_to_f64() {
    let rng = &mut Rng::with_seed(3);
    for dims in [2, 5, 20] {
        let points = near_ties(rng, 1_500, dims);
        let nearest =
            |engine: &Engine| engine.dataset(&points, Metric::Euclidean).unwrap().nearest(3).unwrap().rows;
        let expected = nearest(cpu());
        for (name, engine) in gpu_engines_for(&points.view().into()) {
            assert_same(nearest(engine).as_slice().unwrap(), expected.as_slice().unwrap(), name);
        }
        Case::at_typical_eps(points.into(), Metric::Euclidean, 3, 4).check(dims);
    }
}

#[test]
fn the_screen_keeps_pairs_whose_codes_round_apart() {
    // Twins a fraction of a code apart along every axis, so that rounding often parts them by more.
    let (rng, dims) = (&mut Rng::with_seed(4), 17);
    for step in [0.1, 0.3, 0.6].map(|codes| codes / 254.0) {
        let firsts = uniform(rng, 600, dims);
        let points = Array2::from_shape_fn((1_200, dims), |(row, axis)| {
            firsts[(row / 2, axis)] + (row % 2) as f64 * step
        });
        let case = Case::new(points, Metric::Euclidean, 1.001 * step * (dims as f64).sqrt(), 2);
        let found = case.run(&GPU);
        assert!(found.stats.method.starts_with("int8 screen"));
        assert_same(&found.labels, &Vec::from_iter((0..1_200).map(|row| row / 2)), "twins");
    }
}

#[test]
fn sums_that_round_differently_in_f32_are_judged_alike() {
    // Each row's twin lies along another order of the same steps, and f32 holds all the values.
    let rng = &mut Rng::with_seed(5);
    for dims in [16, 200] {
        let mut steps = Vec::from_iter((0..dims).map(|_| f64::from(rng.u32(..1 << 17)) / f64::from(1 << 17)));
        let mut points = Array2::zeros((400, dims));
        for twins in points.as_slice_mut().unwrap().chunks_mut(2 * dims) {
            rng.shuffle(&mut steps);
            for (axis, step) in steps.iter().enumerate() {
                twins[axis] = f32::from(rng.u8(..100));
                twins[dims + axis] = twins[axis] + *step as f32;
            }
        }
        let eps = steps.iter().map(|step| step * step).sum::<f64>().sqrt();
        Case::new(points.clone(), Metric::Euclidean, eps, 2)
            .check_labels(&Vec::from_iter((0..400).map(|row| row / 2)));
        Case::new(points, Metric::Euclidean, eps.next_down(), 2).check_labels(&[NOISE; 400]);
    }
}

#[test]
fn a_leaf_a_hair_wider_than_eps_is_not_taken_for_one_component() {
    // Two heaps share a leaf, and only a third joins them. One of these turns puts that one last.
    for (side, axis) in [(0.5, 0), (-0.5, 0), (0.5, 1), (-0.5, 1)] {
        let place =
            |(row, column): (usize, usize)| [[0.0, 0.0], [0.0, 1.0], [side, 0.5]][row / 4][column ^ axis];
        Case::new(Array2::from_shape_fn((12, 2), place), Metric::Euclidean, 1f64.next_down(), 2)
            .check_labels(&[0; 12]);
    }
}

#[test]
fn slabs_exactly_eps_apart_are_joined() {
    let chain = Array2::from_shape_fn((2_000, 1), |(row, _)| row as f64);
    Case::new(chain, Metric::Manhattan, 1.0, 2).check_labels(&[0; 2_000]);
}

#[test]
fn zero_rows_are_exactly_1_from_the_rest_in_f64_lanes() {
    let mut points = uniform(&mut Rng::with_seed(6), 300, 3) - 0.5;
    points.rows_mut().into_iter().step_by(2).for_each(|mut row| row.fill(0.0));
    let counts = |engine: &Engine| {
        engine.dataset(&points, Metric::Cosine).unwrap().neighbor_counts(&[1f64.next_down(), 1.0]).unwrap()
    };
    assert_eq!(counts(&GPU), counts(reference()));
}

fn gpu_engines_for(points: &Points) -> impl Iterator<Item = &'static (String, Engine)> + use<> {
    tuned_engines_for(points).filter(|engine| engine.0.starts_with("gpu"))
}

fn check_tree(points: Points, metric: Metric, min_samples: usize) {
    let build =
        |engine: &Engine| engine.dataset(points.view(), metric).unwrap().hierarchy(min_samples).unwrap();
    let expected = Vec::from_iter(build(reference()).weights());
    for (name, engine) in gpu_engines_for(&points) {
        let found = build(engine);
        let (stats, shape) = (found.stats(), (points.rows(), points.columns()));
        let context = format!("{name} ({}), {metric}, {shape:?}, {min_samples}", stats.method);
        assert_same(&Vec::from_iter(found.weights()), &expected, &context);
        assert!(
            stats.device_work.iter().any(|work| work.phase == Phase::Span && work.round_trips > 0),
            "{context}"
        );
    }
}

#[test]
fn the_spanning_tree_is_searched_on_the_device() {
    let rng = &mut Rng::with_seed(2);
    for (dims, min_samples) in [(2, 1), (3, 2), (5, 1), (5, 4), (20, 1)] {
        check_tree(near_ties(rng, 400, dims).into(), Metric::Euclidean, min_samples);
    }
    let mut with_outlier = near_ties(rng, 400, 2);
    with_outlier[(0, 0)] = 1e12;
    check_tree(with_outlier.into(), Metric::Euclidean, 1);
    check_tree(lattice(rng, 400, 2, 0.1).into(), Metric::Manhattan, 3);
    let heaps = Array2::from_shape_fn((900, 1), |(row, _)| [0.2, 0.3, 0.4][row % 3]);
    check_tree(heaps.into(), Metric::Euclidean, 3);
    for (dims, step, min_samples) in [(2, 9, 1), (30, 2, 3), (30, 100, 5)] {
        let mut points = uniform(rng, 300, dims) - 0.3;
        points.rows_mut().into_iter().step_by(step).for_each(|mut row| row.fill(0.0));
        check_tree(points.into(), Metric::Cosine, min_samples);
    }
}
