//! Inputs that break careless implementations. The large ones have labels known by construction.

use corescan::{Error, Metric, NOISE, Params};
use fastrand::Rng;
use ndarray::{Array2, array};

use crate::support::*;

#[test]
fn a_shuffled_chain_of_100_000_breaks_only_at_its_gap() {
    let mut links: Vec<u32> = (0..100_000).collect();
    Rng::with_seed(1).shuffle(&mut links);
    let labels: Vec<i64> =
        links.iter().map(|&link| i64::from((link < 70_000) != (links[0] < 70_000))).collect();
    for (dims, min_samples) in [(1, 2), (2, 3), (5, 2)] {
        let along = |(row, _): (usize, usize)| f64::from(links[row] + u32::from(links[row] >= 70_000));
        let points = Array2::from_shape_fn((links.len(), dims), along);
        Case::new(points, Metric::Euclidean, (dims as f64).sqrt(), min_samples).check_labels(&labels);
    }
}

#[test]
fn all_of_70_000_points_are_within_eps() {
    for dims in [2, 6] {
        let points = uniform(&mut Rng::with_seed(2), 70_000, dims);
        for (min_samples, label) in [(5, 0), (70_000, 0), (70_001, NOISE)] {
            Case::new(points.clone(), Metric::Euclidean, 3.0, min_samples).check_labels(&[label; 70_000]);
        }
    }
}

#[test]
fn heaps_of_duplicates_a_rounding_error_from_eps() {
    // In f64, 0.4 − 0.3 is just above 0.1 and 0.3 − 0.2 just below.
    let labels: Vec<i64> = (0..90_000).map(|row| i64::from(row % 3 == 2)).collect();
    for dims in [1, 3, 12] {
        let value = |(row, axis): (usize, usize)| if axis == 0 { [0.2, 0.3, 0.4][row % 3] } else { 7.0 };
        Case::new(Array2::from_shape_fn((90_000, dims), value), Metric::Euclidean, 0.1, 5)
            .check_labels(&labels);
    }
}

#[test]
fn far_outliers_change_nothing_else() {
    let rng = &mut Rng::with_seed(3);
    for dims in [2, 3, 5, 40] {
        for far in [1e5, 1e15, -1e30] {
            let mut points = blobs(rng, 500, dims);
            points[(17, 0)] = far;
            Case::at_typical_eps(points.mapv(|value| value as f32).into(), Metric::Euclidean, 4, 5)
                .check((dims, far));
            assert_eq!(
                Case::at_typical_eps(points.into(), Metric::Euclidean, 4, 5).check((dims, far)).labels[17],
                NOISE
            );
        }
    }
}

#[test]
fn clumps_within_clumps() {
    let rng = &mut Rng::with_seed(4);
    let mut points = uniform(rng, 3_000, 2);
    points.rows_mut().into_iter().for_each(|mut point| point *= 0.01f64.powi(rng.i32(..40).rem_euclid(40)));
    for eps in [0.1, 1e-21, 1e-61] {
        assert!(Case::new(points.clone(), Metric::Euclidean, eps, 5).check(eps).cluster_count > 1);
    }
}

#[test]
fn scaling_by_a_power_of_two_changes_no_label() {
    let rng = &mut Rng::with_seed(5);
    for dims in [2, 20] {
        let points = blobs(rng, 300, dims);
        for metric in VECTOR_METRICS {
            let case = Case::at_typical_eps(points.clone().into(), metric, 4, 5);
            let labels = case.run(reference()).labels;
            for scale in [-1000, -600, -140, 130, 600, 1020].map(|exponent| 2f64.powi(exponent)) {
                let eps = case.params.eps() * if metric == Metric::Cosine { 1.0 } else { scale };
                assert_eq!(Case::new(&points * scale, metric, eps, 5).check(scale).labels, labels);
            }
        }
    }
}

#[test]
fn squares_beyond_f64_are_judged_rightly_or_refused() {
    let labels = |points: Array2<f64>, eps| Case::new(points, Metric::Euclidean, eps, 2).check(eps).labels;
    assert_eq!(labels(array![[0.0], [1e-200], [3e-200], [1.0]], 1.5e-200), [0, 0, -1, -1]);
    assert_eq!(labels(array![[0.0], [1.0], [3.0], [1e300]], 1.0), [0, 0, -1, -1]);
    assert_eq!(labels(array![[-1e308], [0.0], [1.7e308]], 1.5e308), [0, 0, -1]);
    assert_eq!(labels(array![[0.0], [5e-324], [1.5e-323]], 5e-324), [0, 0, -1]);
    assert_eq!(labels(array![[0.0], [1e-300]], f64::MAX), [0, 0]);
    for metric in PLAIN_METRICS {
        let case = Case::new(array![[f64::MIN, f64::MIN], [f64::MAX, f64::MAX]], metric, f64::MAX, 2);
        assert_eq!(case.check(metric).labels, [-1, -1]);
    }
    for (name, engine) in all_engines() {
        let dataset = engine.dataset(array![[0.0], [1e-300], [1e300]], Metric::Euclidean).unwrap();
        assert_eq!(
            dataset.cluster(Params::new(1e-300, 2).unwrap()).unwrap_err(),
            Error::RangeTooWide,
            "{name}"
        );
        assert_eq!(dataset.k_distances(1).unwrap_err(), Error::RangeTooWide, "{name}");
    }
}
