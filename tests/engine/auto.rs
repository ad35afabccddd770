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
            let kept = noise.iter().filter(|&&label| label == NOISE).count();
            assert!(kept * 3 > noise.len(), "{kept} of {} in {:?}", noise.len(), points.dim());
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

/// The adjusted Rand index, from every pair of rows.
pub fn rand_index(first: &[i64], second: &[i64]) -> f64 {
    let mut pairs = [[0.0; 2]; 2];
    for a in 0..first.len() {
        (0..a).for_each(|b| {
            pairs[usize::from(first[a] == first[b])][usize::from(second[a] == second[b])] += 1.0
        });
    }
    let [[neither, only_second], [only_first, both]] = pairs;
    let spread =
        (neither + only_first) * (only_first + both) + (neither + only_second) * (only_second + both);
    2.0 * (both * neither - only_first * only_second) / spread
}

fn choose(points: &Array2<f64>, metric: Metric, finder: EpsFinder) -> (FoundEps, Clustering) {
    let dataset = cpu().dataset(points, metric).unwrap();
    let found = dataset.find_eps(finder).unwrap();
    let clustering = dataset.cluster(Params::new(found.eps, found.min_samples).unwrap()).unwrap();
    (found, clustering)
}

/// Unit Gaussians in a row, from 8 to 20 apart, then a little noise. Also returns the rows' labels.
fn labelled_blobs(rng: &mut Rng) -> (Array2<f64>, Vec<i64>) {
    let (count, size, dims, gap) =
        (rng.usize(2..6), rng.usize(80..200), rng.usize(2..4), 8.0 + 12.0 * rng.f64());
    let centre = |row: usize, axis| if axis == 0 { (row / size) as f64 * gap } else { 0.0 };
    let blobs = Array2::from_shape_fn((count * size, dims), |(row, axis)| centre(row, axis) + normal(rng));
    let strays = rng.usize(..count * size / 20);
    let noise = (uniform(rng, strays, dims) - 0.3) * 100.0;
    let labels = (0..count * size).map(|row| (row / size) as i64).chain(vec![NOISE; strays]);
    (stacked(&blobs, &noise), labels.collect())
}

#[test]
fn repeats_and_rounding_cost_at_most_a_tenth() {
    for seed in 0..25 {
        let rng = &mut Rng::with_seed(seed);
        let (points, truth) = labelled_blobs(rng);
        let (rows, step, copies) = (points.nrows(), 0.1 + 0.9 * rng.f64(), rng.usize(2..12));
        // The first copy of each row keeps its place, so the leading labels are those of the same rows.
        let evenly = Vec::from_iter((0..rows * copies).map(|at| at % rows));
        let unevenly = Vec::from_iter((0..rows).chain((0..4 * rows).map(|_| rng.usize(..rows))));
        let rounded = points.mapv(|value| (value / step).round() * step);
        let mut one_rounded = points.clone();
        one_rounded.column_mut(seed as usize % 2).assign(&rounded.column(seed as usize % 2));
        let changed =
            [points.select(Axis(0), &evenly), points.select(Axis(0), &unevenly), rounded, one_rounded];
        for finder in [auto(), EpsFinder::auto_min_samples()] {
            let index =
                |points| rand_index(&choose(points, Metric::Euclidean, finder).1.labels[..rows], &truth);
            let plain = index(&points);
            assert!(plain > 0.85, "seed {seed}: {plain}");
            for (change, points) in changed.iter().enumerate() {
                assert!(
                    index(points) >= plain - 0.1,
                    "seed {seed}, change {change}: {}, not {plain}",
                    index(points)
                );
            }
        }
    }
}

#[test]
fn repeated_and_rounded_fixes_give_the_places() {
    let rng = &mut Rng::with_seed(97);
    let mut trace = Array2::from_shape_fn((4000, 2), |(row, axis)| {
        [40.7, -74.0][axis] + 0.01 * [row / 1000, row / 500 % 2][axis] as f64 + 1e-4 * normal(rng)
    });
    for row in (1..4000).filter(|_| rng.f64() < 0.8) {
        let last = trace.row(row - 1).to_owned();
        trace.row_mut(row).assign(&last);
    }
    for points in [trace.clone(), trace.mapv(|degrees| (degrees * 1e4).round() / 1e4)] {
        for finder in [auto(), EpsFinder::auto_min_samples()] {
            let (found, clustering) = choose(&points, Metric::Haversine, finder);
            assert_eq!(clustering.cluster_count, 8);
            // The steps are 11.1 m north and 8.4 m east.
            assert!(found.eps > 14.0);
        }
    }
}

#[test]
fn eps_stays_above_the_spacing_of_scan_lines() {
    let rng = &mut Rng::with_seed(98);
    // Two roofs of 25 slanting lines, unevenly spaced, with points ten times as close along them.
    let mut points = Vec::new();
    for line in 0..50 {
        let (across, height) = (f64::from(line) + 0.3 * rng.f64(), f64::from(line / 25) * 2.0);
        let point = |along: f64| [across + 0.3 * along, along - 0.3 * across, height + 0.005 * normal(rng)];
        points.extend((0..100).map(|at| 0.1 * f64::from(at)).map(point));
    }
    assert_eq!(find(&Array2::from(points)).1.sizes(), [2500, 2500]);
}

#[test]
fn pairs_are_clusters_at_min_samples_2() {
    let finder = EpsFinder::new(EpsRule::Auto, 1).unwrap();
    let line = [0.0, 0.001, 10.0, 10.001, 20.0, 20.001, 30.0, 30.001, 45.0, 60.0].map(|x| [x]);
    let labels = choose(&Array2::from(line.to_vec()), Metric::Euclidean, finder).1.labels;
    assert_eq!(labels, [0, 0, 1, 1, 2, 2, 3, 3, NOISE, NOISE]);

    let rng = &mut Rng::with_seed(99);
    let vectors = Array2::from_shape_simple_fn((950, 64), || normal(rng));
    for (blur, metric) in [(0.05, Metric::Cosine), (0.05, Metric::Euclidean), (0.0, Metric::Euclidean)] {
        let twins = Array2::from_shape_fn((50, 64), |at| vectors[at] + blur * normal(rng));
        assert_eq!(choose(&stacked(&vectors, &twins), metric, finder).1.sizes(), [2; 50], "{blur} {metric}");
    }
}

#[test]
fn both_are_chosen_alike_on_every_back_end_and_as_each_would_be_alone() {
    let rng = &mut Rng::with_seed(100);
    let touching = Array2::from_shape_fn((2000, 2), |(row, axis)| {
        4.5 * [row % 3, row / 3 % 3][axis] as f64 + normal(rng)
    });
    let small = Array2::from_shape_fn((240, 2), |(row, axis)| {
        30.0 * [row % 5, row / 5 % 4][axis] as f64 + normal(rng)
    });
    for (points, min_samples) in [(touching, 20), (small, 5)] {
        let mut order = Vec::from_iter(0..points.nrows());
        rng.shuffle(&mut order);
        let alone =
            choose(&points, Metric::Euclidean, EpsFinder::new(EpsRule::Auto, min_samples - 1).unwrap()).0;
        let plain = cpu().dataset(&points, Metric::Euclidean).unwrap().k_distances(4).unwrap();
        for (name, engine) in all_engines() {
            let dataset = engine.dataset(points.select(Axis(0), &order), Metric::Euclidean).unwrap();
            let found = dataset.find_eps(EpsFinder::auto_min_samples()).unwrap();
            assert_eq!(
                (found.min_samples, found.eps, &found.range),
                (min_samples, alone.eps, &alone.range),
                "{name}"
            );
            let expected = Vec::from_iter(order.iter().map(|&row| plain.k_dist_prime[row]));
            assert_same(&found.distances.k_dist_prime, &expected, name);
        }
    }
}

#[test]
fn the_range_ends_where_the_answer_changes() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (mut points, _) = labelled_blobs(rng);
        if seed % 3 == 0 {
            points = stacked(&points, &points).mapv(|value| (value * 4.0).round());
        }
        // Some groups are too small for one min_samples, or for both.
        let key = |row: usize| if seed % 2 == 0 && row < 30 { (row + 1).ilog2() + 1 } else { 0 };
        let groups = Groups::new((0..points.nrows()).map(key));
        let dataset = cpu().dataset(&points, Metric::Euclidean).unwrap();
        for finder in [auto(), EpsFinder::auto_min_samples(), EpsFinder::new(EpsRule::Auto, 1).unwrap()] {
            let found = dataset.find_eps_in_groups(&groups, finder).unwrap();
            let answer = |eps: f64| {
                let result =
                    dataset.cluster_groups(&groups, Params::new(eps, found.min_samples).unwrap()).unwrap();
                (result.cluster_count, result.core_rows().count())
            };
            let chosen = answer(found.eps);
            let is_same =
                |eps| answer(eps).0 == chosen.0 && answer(eps).1.abs_diff(chosen.1) <= points.nrows() / 20;
            let (low, high) = found.range.unwrap().into_inner();
            assert!(low <= found.eps && found.eps <= high);
            assert!(low == 0.0 || is_same(low) && !is_same(low.next_down()), "seed {seed}");
            assert!(high.is_infinite() || is_same(high) && !is_same(high.next_up()), "seed {seed}");
        }
    }
}
