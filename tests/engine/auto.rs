//! The `auto` rule, on generated data whose groups are known.

use corescan::{Clustering, EpsFinder, EpsRule, EpsSource, FoundEps, Groups, Metric, NOISE, Params};
use fastrand::Rng;
use ndarray::{Array2, Axis, concatenate};

use crate::support::*;

fn auto() -> EpsFinder {
    EpsFinder::new(EpsRule::Auto, 4).unwrap()
}

fn find(points: &Array2<f64>) -> (FoundEps, Clustering) {
    let dataset = cpu().dataset(points, Metric::Euclidean).unwrap();
    let found = dataset.find_eps(auto()).unwrap();
    let clustering = dataset.cluster(Params::new(found.eps, 5).unwrap()).unwrap();
    (found, clustering)
}

fn stacked(top: &Array2<f64>, bottom: &Array2<f64>) -> Array2<f64> {
    concatenate![Axis(0), top.view(), bottom.view()]
}

/// Four unit Gaussians of 300 rows in a line, then 200 rows of noise around them.
fn noisy_blobs(rng: &mut Rng, dims: usize) -> Array2<f64> {
    let centre = |row: usize, axis| if axis == 0 { (row / 300 * 20 + 10) as f64 } else { 40.0 };
    let blobs = Array2::from_shape_fn((1200, dims), |(row, axis)| centre(row, axis) + normal(rng));
    stacked(&blobs, &(uniform(rng, 200, dims) * 80.0))
}

/// Two rings of 600 rows, one inside the other, then 120 rows of noise.
fn noisy_rings(rng: &mut Rng) -> Array2<f64> {
    let point = |row: usize| {
        let (radius, angle) =
            ((1 + row / 600) as f64 + 0.05 * normal(rng), rng.f64() * std::f64::consts::TAU);
        [radius * angle.cos(), radius * angle.sin()]
    };
    let rings = Array2::from(Vec::from_iter((0..1200).map(point)));
    stacked(&rings, &(uniform(rng, 120, 2) * 6.0 - 3.0))
}

/// Checks that each run of `size` among the first 1,200 rows is, but for a few, a cluster of its own.
#[track_caller]
fn assert_groups(labels: &[i64], size: usize) {
    let mut seen = vec![NOISE];
    for group in labels[..1200].chunks(size) {
        let label = *group.to_vec().select_nth_unstable(size / 2).1;
        assert!(!seen.contains(&label), "{label} is noise or holds two groups");
        assert!(group.iter().filter(|&&other| other == label).count() * 100 >= size * 95);
        seen.push(label);
    }
}

#[test]
fn it_finds_groups_in_noise() {
    let rng = &mut Rng::with_seed(91);
    for _ in 0..5 {
        let blobs = [2, 3, 20].map(|dims| (noisy_blobs(rng, dims), 300));
        for (points, size) in blobs.into_iter().chain([(noisy_rings(rng), 600)]) {
            let (found, clustering) = find(&points);
            assert_eq!((found.rule, found.source), (EpsRule::Auto, EpsSource::Rule));
            assert_groups(&clustering.labels, size);
            let noise = &clustering.labels[1200..];
            assert!(noise.iter().filter(|&&label| label == NOISE).count() * 3 > noise.len());
        }
    }
}

#[test]
fn it_ignores_back_end_units_row_order_and_far_outliers() {
    let rng = &mut Rng::with_seed(92);
    let rounded = noisy_blobs(rng, 2).mapv(|value| (value * 3.0).round());
    for points in [noisy_blobs(rng, 3), noisy_rings(rng), rounded, uniform(rng, 900, 2)] {
        let (expected, _) = find(&points);
        let eps = expected.eps;
        for (name, engine) in all_engines() {
            let dataset = engine.dataset(&points, Metric::Euclidean).unwrap();
            assert_eq!(dataset.find_eps(auto()).unwrap().eps, eps, "{name}");
        }
        let plain = cpu().dataset(&points, Metric::Euclidean).unwrap().k_distances(4).unwrap();
        assert_same(&expected.distances.k_dist, &plain.k_dist, "k-dist");
        assert_same(&expected.distances.k_dist_prime, &plain.k_dist_prime, "k-dist′");

        let mut order = Vec::from_iter(0..points.nrows());
        rng.shuffle(&mut order);
        assert_eq!(find(&points.select(Axis(0), &order)).0.eps, eps);
        for unit in [1e-200, 1e-3, 1609.344] {
            assert!((find(&(&points * unit)).0.eps / unit / eps - 1.0).abs() < 1e-6);
        }
        for outliers in [1, 3] {
            let far = (uniform(rng, outliers, points.ncols()) + 1.0) * 1e9;
            assert!((find(&stacked(&points, &far)).0.eps / eps - 1.0).abs() < 0.02);
        }
    }
}

#[test]
fn it_keeps_data_with_no_split_together_and_says_so() {
    let rng = &mut Rng::with_seed(93);
    let grid = Array2::from_shape_fn((900, 2), |(row, axis)| 0.1 * [row / 30, row % 30][axis] as f64);
    let mut sets = vec![grid];
    for dims in [2, 3, 10, 50] {
        sets.extend([uniform(rng, 2000, dims), Array2::from_shape_simple_fn((2000, dims), || normal(rng))]);
    }
    for points in sets {
        let (found, clustering) = find(&points);
        assert_eq!(found.source, EpsSource::NoClearStructure, "{:?}", points.dim());
        assert!(clustering.sizes().into_iter().max().unwrap() * 100 >= points.nrows() * 95);
    }
}

#[test]
fn a_small_tight_group_does_not_break_up_the_large_one() {
    let rng = &mut Rng::with_seed(94);
    let large = Array2::from_shape_simple_fn((1200, 2), || normal(rng));
    let (_, clustering) = find(&stacked(&large, &(uniform(rng, 12, 2) * 1e-3 + 9.0)));
    assert_groups(&clustering.labels, 1200);
    assert!(clustering.labels[1200] > 0);
}

#[test]
fn heaps_of_copies_are_clusters_when_nothing_else_is() {
    let heaps = Array2::from_shape_fn((300, 1), |(row, _)| (row % 3) as f64);
    for points in [heaps.clone(), stacked(&heaps, &Array2::from_elem((1, 1), 2e6))] {
        let (found, clustering) = find(&points);
        assert_eq!((found.eps, found.source), (0.5, EpsSource::HalfSmallestDistance));
        assert_eq!(clustering.cluster_count, 3);
    }
    assert_eq!(find(&Array2::zeros((20, 2))).0.source, EpsSource::IdenticalRows);
}

#[test]
fn every_small_input_gets_an_eps() {
    let rng = &mut Rng::with_seed(95);
    for _ in 0..300 {
        let (rows, dims) = (rng.usize(2..14), rng.usize(1..4));
        let (points, finder) =
            (varied(rng, rows, dims), EpsFinder::new(EpsRule::Auto, rng.usize(1..rows)).unwrap());
        let dataset = cpu().dataset(points.view(), Metric::Euclidean).unwrap();
        let pairs = Groups::new((0..rows).map(|row| row / 2));
        let in_pairs = dataset.find_eps_in_groups(&pairs, EpsFinder::new(EpsRule::Auto, 1).unwrap());
        for found in [dataset.find_eps(finder), in_pairs] {
            assert!(Params::new(found.unwrap().eps, 1).is_ok());
        }
    }
}

#[test]
fn groups_share_one_eps() {
    let rng = &mut Rng::with_seed(96);
    let points = stacked(&noisy_blobs(rng, 2), &(noisy_blobs(rng, 2) + 10.0));
    let groups = Groups::new((0..2800).map(|row| row / 1400));
    let dataset = cpu().dataset(&points, Metric::Euclidean).unwrap();
    let eps = dataset.find_eps_in_groups(&groups, auto()).unwrap().eps;
    let labels = dataset.cluster_groups(&groups, Params::new(eps, 5).unwrap()).unwrap().labels;
    labels.chunks(1400).for_each(|group| assert_groups(group, 300));
}
