//! Seeded property tests: every tuned engine gives the reference's labels.

use corescan::{Kind, Metric};
use fastrand::Rng;
use ndarray::{Array2, Axis};

use crate::support::*;

#[test]
fn over_metrics_dimensions_and_shapes_of_data() {
    let mut kinds_seen = [0; 3];
    for (seed, dims) in (0..).zip(DIMENSIONS.into_iter().chain([1, 2, 2, 3, 3, 8])) {
        let rng = &mut Rng::with_seed(seed);
        for metric in VECTOR_METRICS {
            let (rows, min_samples) = (some_rows(rng, dims), [1, 2, 3, 5, 5, 12, 70][rng.usize(..7)]);
            let case = Case::at_typical_eps(varied(rng, rows, dims), metric, min_samples, min_samples);
            case.check((seed, rows, dims)).kinds.iter().for_each(|&kind| kinds_seen[kind as usize] += 1);
        }
    }
    assert!(kinds_seen.iter().all(|&count| count > 1000), "the cases are too one-sided: {kinds_seen:?}");
}

#[test]
fn at_every_size_around_a_leaf_and_a_group() {
    let rng = &mut Rng::with_seed(1);
    for rows in [1, 2, 3, 31, 32, 33, 63, 64, 65, 511, 512, 513] {
        for dims in [2, 5, 20] {
            Case::at_typical_eps(blobs(rng, rows, dims).into(), Metric::Euclidean, 3, 4).check((rows, dims));
        }
    }
}

#[test]
fn in_each_regime_at_a_size_that_uses_threads() {
    let rng = &mut Rng::with_seed(2);
    let regimes = [
        ("grid", blobs(rng, 20_000, 2)),
        ("k-d tree", blobs(rng, 9_000, 5)),
        ("int8 screen", blobs(rng, 1_500, 400)),
    ];
    for (method, points) in regimes {
        let case = Case::at_typical_eps(points.into(), Metric::Euclidean, 6, 6);
        assert!(case.check(method).cluster_count > 1);
        assert_eq!(case.run(cpu()).stats.method, method);
    }
}

#[test]
fn on_the_sphere_from_centimetres_to_half_the_globe() {
    let rng = &mut Rng::with_seed(3);
    for spread in [1e-7, 1e-4, 0.1, 20.0] {
        let degrees = places(rng, 700, spread);
        Case::at_typical_eps(degrees.mapv(f64::to_radians).into(), Metric::HaversineRadians, 4, 5)
            .check(spread);
        assert!(
            Case::at_typical_eps(degrees.into(), Metric::Haversine, 4, 5).check(spread).cluster_count > 1
        );
    }
    let everything = Case::new(places(rng, 300, 60.0), Metric::Haversine, 2.1e7, 300).check("all");
    assert_eq!(everything.count(Kind::Core), 300);
}

#[test]
fn with_weights_of_every_kind() {
    let kinds: [fn(&mut Rng) -> f64; 5] = [
        |rng| f64::from(rng.u8(..4)),
        |rng| 2.0 * rng.f64(),
        |rng| f64::from(rng.i8(-2..5)),
        // Sums of these land within rounding of a whole number, so their order decides.
        |rng| [0.1, 0.7, 1.3, 0.9][rng.usize(..4)],
        |rng| [1e17, -1e17, 1.0, 3.0][rng.usize(..4)],
    ];
    for (seed, weight) in (0..).zip(kinds) {
        let rng = &mut Rng::with_seed(seed);
        for (dims, min_samples) in [(1, 1), (2, 2), (2, 90), (3, 6), (6, 5), (40, 4)] {
            let mut case =
                Case::at_typical_eps(varied(rng, 700, dims), Metric::Euclidean, min_samples + 1, min_samples);
            case.weights = Some((0..700).map(|_| weight(rng)).collect());
            case.check((seed, dims));
        }
    }
}

#[test]
fn for_pairs_a_hair_either_side_of_eps() {
    let rng = &mut Rng::with_seed(4);
    for dims in [1, 2, 3, 6, 40, 400] {
        for metric in VECTOR_METRICS.into_iter().filter(|&metric| metric != Metric::Cosine || dims > 2) {
            // Far-flung pairs, each stretched to eps·(1 ± 2^−j) along its own direction.
            let mut points = Array2::zeros((208, dims));
            for (index, mut pair) in points.axis_chunks_iter_mut(Axis(0), 2).enumerate() {
                let target = 1e-3 * (1.0 + [1.0, -1.0][index % 2] * 0.5f64.powi(1 + index as i32 / 2));
                let (start, direction) = (uniform(rng, 1, dims) - 0.5, uniform(rng, 1, dims) - 0.5);
                pair.assign(&start);
                let (mut short, mut long) = (0.0, 1.0);
                for _ in 0..64 {
                    let step = f64::midpoint(short, long);
                    pair.row_mut(1).assign(&(&start + &direction * step).row(0));
                    let is_short = reference().dataset(pair.view(), metric).unwrap().distance(0, 1) < target;
                    *(if is_short { &mut short } else { &mut long }) = step;
                }
            }
            Case::new(points.mapv(|value| value as f32), metric, 1e-3, 2).check((dims, "f32"));
            let noise = Case::new(points, metric, 1e-3, 2).check(dims).count(Kind::Noise);
            assert!((30..=130).contains(&noise), "{metric}, {dims}: {noise} of 208 are noise");
        }
    }
}

#[test]
fn with_zero_rows_under_cosine() {
    let rng = &mut Rng::with_seed(5);
    for dims in [1, 2, 3, 30] {
        for eps in [1e-300, 0.05, 1.0f64.next_down(), 1.0, 2.0] {
            let mut points = uniform(rng, 200, dims);
            points.rows_mut().into_iter().step_by(9).for_each(|mut row| row.fill(0.0));
            let labels = Case::new(points, Metric::Cosine, eps, 4).check(dims).labels;
            assert_eq!((labels[0], labels[9]), (0, 0));
            assert_eq!(labels[1] == 0, eps >= 1.0);
        }
    }
}

#[test]
fn predicting_the_clustered_points_gives_their_labels() {
    for (seed, dims) in (0..).zip([1, 2, 3, 5, 40]) {
        let rng = &mut Rng::with_seed(seed);
        let metric = VECTOR_METRICS[seed as usize % 4];
        let case = Case::at_typical_eps(varied(rng, 600, dims), metric, 5, 6);
        let (fitted, fresh) = (case.run(reference()), blobs(rng, 150, dims));
        let rows: Vec<usize> = fitted.core_rows().collect();
        let (cores, labels) =
            (case.points.select(&rows), Vec::from_iter(rows.iter().map(|&row| fitted.labels[row])));
        let predict =
            |dataset: corescan::Dataset| dataset.predict(cores.view(), &labels, case.params.eps()).unwrap();
        let expected = predict(reference().dataset(&fresh, metric).unwrap());
        for (name, engine) in all_engines() {
            assert_same(&predict(case.dataset(engine)), &fitted.labels, name);
            assert_same(&predict(engine.dataset(&fresh, metric).unwrap()), &expected, name);
        }
    }
}

#[test]
fn few_pairs_of_random_data_are_left_to_f64() {
    let rng = &mut Rng::with_seed(7);
    for dims in [2, 3, 8, 100] {
        let case = Case::at_typical_eps((uniform(rng, 4_000, dims) + 1e6).into(), Metric::Euclidean, 8, 6);
        for (name, engine) in tuned_engines() {
            let stats = case.run(engine).stats;
            assert!(
                stats.pair_tests >= 4_000 && stats.unsure_pairs * 100 < stats.pair_tests,
                "{name}: {stats:?}"
            );
        }
    }
}
