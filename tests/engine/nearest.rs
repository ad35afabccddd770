//! k-dist, k-dist′, nearest rows, and the eps that follows from them.

use corescan::{Engine, EpsFinder, EpsRule, EpsSource, Error, FoundEps, Kind, Metric, NOISE, Params, Points};
use fastrand::Rng;
use ndarray::{Array2, array};

use crate::support::*;

fn line(values: impl IntoIterator<Item = f64>) -> Array2<f64> {
    values.into_iter().map(|value| [value]).collect::<Vec<_>>().into()
}

/// The eps that a rule finds with k = 4, and the labels that it gives at min_samples 5.
fn cluster_by_rule(engine: &Engine, points: &Array2<f64>, rule: EpsRule) -> (FoundEps, Vec<i64>) {
    let dataset = engine.dataset(points, Metric::Euclidean).unwrap();
    let found = dataset.find_eps(EpsFinder::new(rule, 4).unwrap()).unwrap();
    let labels = dataset.cluster(Params::new(found.eps, 5).unwrap()).unwrap().labels;
    (found, labels)
}

fn check_against_reference(points: Points, metric: Metric, k: usize) {
    let exact = reference().dataset(points.view(), metric).unwrap();
    let (distances, nearest) = (exact.k_distances(k).unwrap(), exact.nearest(k).unwrap());
    for (name, engine) in tuned_engines_for(&points) {
        let dataset = engine.dataset(points.view(), metric).unwrap();
        let (found, rows) = (dataset.k_distances(k).unwrap(), dataset.nearest(k).unwrap());
        let context = format!(
            "{name} ({}), {metric}, {} × {}, k = {k}",
            found.stats.method,
            points.rows(),
            points.columns()
        );
        assert_same(&found.k_dist, &distances.k_dist, &context);
        assert_same(&found.k_dist_prime, &distances.k_dist_prime, &context);
        assert_same(rows.rows.as_slice().unwrap(), nearest.rows.as_slice().unwrap(), &context);
        assert_same(rows.distances.as_slice().unwrap(), nearest.distances.as_slice().unwrap(), &context);
    }
}

#[test]
fn worked_examples() {
    for (name, engine) in all_engines() {
        let dataset = engine.dataset(line([0.0, 1.0, 3.0, 7.0]), Metric::Euclidean).unwrap();
        let found = dataset.k_distances(2).unwrap();
        assert_eq!(
            (found.k_dist, found.k_dist_prime),
            (vec![3.0, 2.0, 3.0, 6.0], vec![2.0, 2.0, 2.0, 6.0]),
            "{name}"
        );
        // k-dist′ has mean 3 and variance 3; k-dist has mean 3.5 and SD 1.5.
        let eps = |finder: EpsFinder| dataset.find_eps(finder).unwrap().eps;
        let [_, empirical, chebyshev, baseline] =
            std::array::from_fn(|at| EpsFinder::new(EpsRule::ALL[at], 2).unwrap());
        assert_eq!([eps(empirical), eps(baseline)], [3.0 + 3.0 * 3f64.sqrt(), 8.0]);
        assert!((eps(chebyshev) - (3.0 + 10.0 * 3f64.sqrt())).abs() < 1e-12);
        assert_eq!(eps(chebyshev.with_coverage(0.75).unwrap()), 3.0 + 2.0 * 3f64.sqrt());
        assert_eq!(dataset.k_distances(4).unwrap_err(), Error::TooFewRows { k: 4, rows: 4 });

        let nearest = engine
            .dataset(line([0.0, 1.0, -1.0, 0.0, 0.0, 0.0]), Metric::Euclidean)
            .unwrap()
            .nearest(2)
            .unwrap();
        assert_eq!(nearest.rows, array![[3, 4], [0, 3], [0, 3], [0, 4], [0, 3], [0, 3]], "{name}");
    }
}

#[test]
fn ties_count_in_every_row_order() {
    let (values, expected) = ([-2.0, 0.0, 1.0, 2.0], [2.0, 1.0, 1.0, 1.0]);
    let orders = (0..256usize).map(|code| [0, 2, 4, 6].map(|shift| code >> shift & 3));
    for order in orders.filter(|order| (0..4).all(|row| order.contains(&row))) {
        for (name, engine) in all_engines() {
            let dataset = engine.dataset(line(order.map(|row| values[row])), Metric::Euclidean).unwrap();
            assert_eq!(
                dataset.k_distances(2).unwrap().k_dist_prime,
                order.map(|row| expected[row]),
                "{name}"
            );
        }
    }
}

#[test]
fn the_same_bits_as_the_reference() {
    for (seed, dims) in (0..).zip(DIMENSIONS.into_iter().chain([2, 2, 3, 3])) {
        let rng = &mut Rng::with_seed(seed);
        for metric in [Metric::Euclidean, VECTOR_METRICS[1 + seed as usize % 3]] {
            let rows = some_rows(rng, dims) / 2 + 2;
            let k = [1, 4, 4, 9, 40][rng.usize(..5)].min(rows - 1);
            check_against_reference(varied(rng, rows, dims), metric, k);
        }
    }
    let rng = &mut Rng::with_seed(99);
    check_against_reference(places(rng, 500, 1e-5).into(), Metric::Haversine, 4);
    check_against_reference(places(rng, 60, 50.0).into(), Metric::Haversine, 59);
}

#[test]
fn k_of_1024() {
    let rng = &mut Rng::with_seed(1);
    check_against_reference(blobs(rng, 1_100, 2).into(), Metric::Euclidean, 1_024);
    check_against_reference(blobs(rng, 1_025, 20).into(), Metric::Cosine, 1_024);
}

#[test]
fn clumps_too_fine_for_f32() {
    let rng = &mut Rng::with_seed(2);
    for dims in [2, 10] {
        let points =
            uniform(rng, 900, dims) * 1e-9 + Array2::from_shape_fn((900, 1), |(row, _)| (row % 2) as f64);
        check_against_reference(points.into(), Metric::Euclidean, 3);
    }
}

#[test]
fn a_k_dist_is_the_least_eps_that_makes_its_point_core() {
    for (seed, metric) in (0..).zip(VECTOR_METRICS.into_iter().chain([Metric::Haversine])) {
        let rng = &mut Rng::with_seed(seed);
        let dims = [2, 3, 6, 24][seed as usize % 4];
        let points =
            if metric == Metric::Haversine { places(rng, 300, 0.1).into() } else { varied(rng, 300, dims) };
        for (name, engine) in tuned_engines() {
            let (dataset, k) = (engine.dataset(points.view(), metric).unwrap(), rng.usize(1..9));
            let k_dist = dataset.k_distances(k).unwrap().k_dist;
            let rows: Vec<usize> = (0..300).filter(|&row| k_dist[row] > 0.0).take(4).collect();
            assert_eq!(rows.len(), 4);
            for row in rows {
                let kind = |eps| dataset.cluster(Params::new(eps, k + 1).unwrap()).unwrap().kinds[row];
                assert_eq!(kind(k_dist[row]), Kind::Core, "{name}, {metric}");
                assert_ne!(kind(k_dist[row].next_down()), Kind::Core, "{name}, {metric}");
            }
        }
    }
}

#[test]
fn row_order_changes_no_k_dist_prime() {
    for (seed, dims) in (0..).zip([1, 2, 2, 3, 5, 20]) {
        let rng = &mut Rng::with_seed(seed);
        let (points, mut order) = (varied(rng, 800, dims), Vec::from_iter(0..800));
        rng.shuffle(&mut order);
        for (name, engine) in tuned_engines() {
            let prime = |points| {
                engine.dataset(points, Metric::Euclidean).unwrap().k_distances(4).unwrap().k_dist_prime
            };
            let (before, after) = (prime(points.view()), prime(points.select(&order)));
            assert_same(&after, &Vec::from_iter(order.iter().map(|&row| before[row])), name);
        }
    }
}

#[test]
fn k_dist_prime_separates_close_nested_clusters_that_k_dist_merges() {
    // Three square frames of jittered unit lattice, one inside another and 1.5 apart. Edge points
    // have a 4-dist of √2, which lifts the baseline's eps above the gap.
    let rng = &mut Rng::with_seed(3);
    let (mut points, mut frames) = (Vec::new(), Vec::new());
    for (frame, inner) in (0..).zip([4.0f64, 10.5, 17.0]) {
        let steps = || (-23..=23).map(move |step| f64::from(step) + inner.fract());
        for (x, y) in steps().flat_map(|x| steps().map(move |y| (x, y))) {
            if (inner..=inner + 5.0).contains(&x.abs().max(y.abs())) {
                points.push([x, y].map(|value| value + 0.02 * rng.f64()));
                let is_corner = x.abs().min(y.abs()) == inner + 5.0;
                frames.push(if is_corner { NOISE } else { frame });
            }
        }
    }
    let points = Array2::from(points);
    for (name, engine) in all_engines() {
        assert_same(&cluster_by_rule(engine, &points, EpsRule::Baseline).1, &vec![0; frames.len()], name);
        assert_same(&cluster_by_rule(engine, &points, EpsRule::Empirical).1, &frames, name);
    }
}

#[test]
fn duplicates_fall_back_to_half_the_smallest_distance() {
    for (name, engine) in all_engines() {
        let (found, labels) =
            cluster_by_rule(engine, &line((0..300).map(|row| f64::from(row % 3))), EpsRule::Empirical);
        assert_eq!((found.eps, found.source), (0.5, EpsSource::HalfSmallestDistance), "{name}");
        assert_eq!(labels, Vec::from_iter((0..300).map(|row| row % 3)), "{name}");
        let (found, labels) = cluster_by_rule(engine, &line([2.5; 40]), EpsRule::Chebyshev);
        assert_eq!((found.source, labels), (EpsSource::IdenticalRows, vec![0; 40]), "{name}");
    }
}

#[test]
fn a_heap_of_duplicates_needs_no_quadratic_search() {
    for dims in [2, 9] {
        let points = Array2::from_shape_fn((60_000, dims), |(row, _)| (row % 3) as f64);
        for (name, engine) in tuned_engines() {
            let nearest = engine.dataset(&points, Metric::Manhattan).unwrap().nearest(2).unwrap();
            assert_eq!(
                (nearest.rows.row(3), nearest.rows.row(59_999)),
                (array![0, 6].view(), array![2, 5].view()),
                "{name}"
            );
            assert!(nearest.stats.pair_tests < 1_000 * 60_000, "{name}: {:?}", nearest.stats);
        }
    }
}
