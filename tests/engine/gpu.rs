//! What only the GPU back end does: its traffic, its own error bounds, and its search for the tree.

use std::sync::LazyLock;

use corescan::parts::NeighborSums;
use corescan::{Backend, DeviceWork, Engine, Metric, NOISE, Params, Phase, Points, Stats};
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
        let stats = &found.stats;
        assert_eq!(stats.method, method);
        assert!(total(stats, |work| work.bytes_down) <= 5 * rows as u64, "{stats:?}");
        assert!(total(stats, |work| work.round_trips) <= 3, "{stats:?}");
        assert!(stats.pair_tests <= 3 * expected.stats.pair_tests, "{stats:?}");
    }
}

fn total(stats: &Stats, part: fn(&DeviceWork) -> u64) -> u64 {
    stats.device_work.iter().map(part).sum()
}

fn in_f32(points: Array2<f64>) -> Array2<f32> {
    points.mapv(|value| value as f32)
}

/// The statistics of a fit whose labels and kinds are the CPU's.
fn fit(case: &Case, engine: &Engine) -> Stats {
    let (found, expected) = (case.run(engine), case.run(cpu()));
    assert_same(&found.labels, &expected.labels, found.stats.method);
    assert_same(&found.kinds, &expected.kinds, found.stats.method);
    found.stats
}

#[test]
fn a_fit_in_few_dimensions_sends_the_input_and_fetches_a_word_a_row_in_three_round_trips() {
    const ROWS: u64 = 50_000;
    let rng = &mut Rng::with_seed(7);
    // At rank 1, most rows are clusters of their own.
    for (dims, rank, min_samples) in
        [(1, 10, 10), (2, 10, 10), (2, 1, 1), (2, 300, 5), (3, 10, 10), (3, 2, 2)]
    {
        let points = in_f32(blobs(rng, ROWS as usize, dims));
        let stats = fit(&Case::at_typical_eps(points.into(), Metric::Euclidean, rank, min_samples), &GPU);
        assert!(total(&stats, |work| work.bytes_up) <= (4 * dims as u64 + 1) * ROWS, "{stats:?}");
        assert!(total(&stats, |work| work.bytes_down) <= 5 * ROWS, "{stats:?}");
        assert!(total(&stats, |work| work.round_trips) <= 3, "{stats:?}");
    }
}

#[test]
fn input_of_four_bindings_is_sent_once_and_sorted_on_the_device() {
    let rng = &mut Rng::with_seed(8);
    for (rows, dims, method) in
        [(60_000, 2, "grid"), (40_000, 3, "grid"), (12_000, 8, "k-d tree"), (4_000, 48, "int8 screen")]
    {
        let case = Case::at_typical_eps(in_f32(blobs(rng, rows, dims)).into(), Metric::Euclidean, 8, 8);
        let (whole, cut) =
            (fit(&case, &GPU), fit(&case, &Engine::new(Backend::Gpu).with_gpu_buffer_limit(rows * dims)));
        let bytes = |stats| total(stats, |work| work.bytes_up + work.bytes_down);
        assert_eq!(cut.method, method);
        assert!(2 * bytes(&cut) <= 3 * bytes(&whole), "{cut:?} against {whole:?}");
        assert!(2 * cut.pair_tests <= 3 * whole.pair_tests, "{cut:?} against {whole:?}");
    }
}

#[test]
fn the_screen_multiplies_little_more_than_the_cpu_and_does_not_wait_for_each_block() {
    let rng = &mut Rng::with_seed(9);
    let cramped = Engine::new(Backend::Gpu).with_gpu_buffer_limit(1 << 17);
    for (rank, dims) in [(24, 200), (50, 50)] {
        let axes = Array2::from_shape_simple_fn((rank, dims), || normal(rng));
        let points = in_f32(uniform(rng, 6_000, rank).dot(&axes));
        let case = Case::at_typical_eps(points.into(), Metric::Euclidean, 2, 4);
        let (on_cpu, on_gpu, in_blocks) = (case.run(cpu()).stats, fit(&case, &GPU), fit(&case, &cramped));
        assert_eq!([on_cpu.method, on_gpu.method], ["int8 screen"; 2]);
        assert!(
            (1..=on_cpu.multiply_adds * 5 / 4).contains(&on_gpu.multiply_adds),
            "{on_gpu:?} against {on_cpu:?}"
        );
        assert!(
            20 * total(&in_blocks, |work| work.round_trips) < total(&in_blocks, |work| work.dispatches),
            "{in_blocks:?}"
        );
    }
}

#[test]
fn a_screen_picks_up_again_at_a_block_that_took_longer_than_the_host_allowed() {
    // Nearly every pair passes, so that measuring one block's hits takes many dispatches.
    let points = in_f32(uniform(&mut Rng::with_seed(14), 2_200, 80));
    let count = |engine: &Engine| {
        engine.index(&points, Metric::Euclidean).unwrap().count_within(engine, &points, 4.0).unwrap()
    };
    let (found, stats) = count(&Engine::new(Backend::Gpu).with_gpu_buffer_limit(1 << 19));
    assert_same(&found, &count(cpu()).0, stats.method);
    assert!(stats.method == "int8 screen" && total(&stats, |work| work.round_trips) > 2, "{stats:?}");
}

#[test]
fn outside_queries_are_weighed_as_the_reference_weighs_them() {
    let rng = &mut Rng::with_seed(15);
    for dims in [2, 6, 24] {
        for _ in 0..3 {
            let points = varied(rng, 900, dims);
            let (rows, queries) =
                (points.select(&Vec::from_iter(0..600)), points.select(&Vec::from_iter(500..900)));
            let params = Case::at_typical_eps(rows.clone(), Metric::Euclidean, 8, 3).params;
            // Tenths often add up to within a rounding error of min_samples.
            let weights = Vec::from_iter((0..600).map(|_| f64::from(rng.u8(..8)) / 10.0));
            let sums = |engine| {
                let (adder, mut sums) = (
                    NeighborSums { engine, metric: Metric::Euclidean, params, may_stop_early: true },
                    [0.0; 400],
                );
                adder.add(queries.view(), rows.view(), &weights, &mut sums).map(|()| sums).unwrap()
            };
            for (name, engine) in gpu_engines_for(&queries) {
                assert_same(&sums(engine), &sums(reference()), name);
            }
        }
    }
}

#[test]
fn a_kept_index_is_not_sent_again() {
    let rng = &mut Rng::with_seed(10);
    for dims in [2, 6, 24] {
        let dataset = GPU.dataset(in_f32(blobs(rng, 4_000, dims)), Metric::Euclidean).unwrap();
        let sent =
            |eps| total(&dataset.cluster(Params::new(eps, 5).unwrap()).unwrap().stats, |work| work.bytes_up);
        assert!(sent(0.02) > 4_000 * 4 * dims as u64 && sent(0.03) < 4_000, "{dims} dimensions");
    }
}

#[test]
fn a_crowded_grid_is_made_finer_or_left_to_the_cpu() {
    let rng = &mut Rng::with_seed(11);
    for (outlier, method) in [(1e5, "grid"), (1e12, "grid, sorted on the CPU")] {
        let mut points = in_f32(uniform(rng, 20_000, 2));
        points[(0, 0)] = outlier;
        let stats = fit(&Case::new(points, Metric::Euclidean, 0.01, 5), &GPU);
        assert!(stats.method == method && stats.pair_tests < 20_000 * 500, "{stats:?}");
    }
}

#[test]
fn denormals_survive_scaling_on_the_device() {
    // Pairs of rows one step apart, with ten steps between the pairs, beside a row that sets the scale.
    let step = f32::MIN_POSITIVE / 1024.0;
    let mut points =
        Array2::from_shape_fn((201, 1), |(row, _)| (row / 2 * 10 + row % 2) as f32 * step - 500.0 * step);
    points[(200, 0)] = 1e-17;
    let found = Case::new(points, Metric::Manhattan, step.into(), 2).run(&GPU);
    assert_eq!((found.stats.method, found.cluster_count), ("grid", 100));
}

#[test]
fn rows_that_the_device_scales_to_unit_length_are_judged_exactly() {
    // Twins of very different lengths, at an angle so small that rounding their coordinates changes it.
    let rng = &mut Rng::with_seed(12);
    let mut points = in_f32(uniform(rng, 400, 17) - 0.5);
    for row in (0..400).step_by(2) {
        let (length, first) = (10f32.powi(rng.i32(-9..9)) * (1.0 + rng.f32()), points.row(row).to_owned());
        points.row_mut(row + 1).assign(&first.mapv(|value| (value + 1e-4 * (rng.f32() - 0.5)) * length));
    }
    let (exact, on_gpu) = (
        reference().dataset(&points, Metric::Cosine).unwrap(),
        GPU.dataset(&points, Metric::Cosine).unwrap(),
    );
    let radii = Vec::from_iter(
        (0..24).map(|pair| exact.distance(2 * pair, 2 * pair + 1)).flat_map(|at| [at.next_down(), at]),
    );
    assert_eq!(on_gpu.neighbor_counts(&radii).unwrap(), exact.neighbor_counts(&radii).unwrap());
}

/// A lattice, shaken by less than the device's narrow numbers can resolve.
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
fn distances_that_round_differently_in_f32_are_judged_alike() {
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
fn zero_rows_are_exactly_1_from_the_rest_in_f64() {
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
    // Beside a 1, the squares of these differences underflow, and the exact function measures them apart.
    for (scale, min_samples) in [(1e-290, 2), (3e-297, 3)] {
        let mut tiny = blobs(rng, 200, 2) * scale;
        tiny[(0, 0)] = 1.0;
        check_tree(tiny.into(), Metric::Euclidean, min_samples);
    }
    check_tree(lattice(rng, 400, 2, 0.1).into(), Metric::Manhattan, 3);
    let heaps = Array2::from_shape_fn((900, 1), |(row, _)| [0.2, 0.3, 0.4][row % 3]);
    check_tree(heaps.into(), Metric::Euclidean, 3);
    for (dims, step, min_samples) in [(2, 9, 1), (30, 2, 3), (30, 100, 5)] {
        let mut points = uniform(rng, 300, dims) - 0.3;
        points.rows_mut().into_iter().step_by(step).for_each(|mut row| row.fill(0.0));
        check_tree(points.into(), Metric::Cosine, min_samples);
    }
}
