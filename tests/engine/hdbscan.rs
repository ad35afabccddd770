//! HDBSCAN against its independent reference and worked answers, with its centres and DBCV.

use corescan::{Error, Groups, HdbscanLists, HdbscanParams, Kind, Metric, NOISE, Selection};
use fastrand::Rng;
use ndarray::{Array2, Axis, array};

use crate::support::*;

fn column(values: impl IntoIterator<Item = f64>) -> Array2<f64> {
    ndarray::Array1::from_iter(values).insert_axis(Axis(1))
}

fn params(min_cluster_size: usize, min_samples: usize) -> HdbscanParams {
    HdbscanParams::new(min_cluster_size, min_samples).unwrap()
}

/// Checks that every engine agrees with the reference, and returns the labels and probabilities.
#[track_caller]
fn agreed(points: &Array2<f64>, metric: Metric, params: HdbscanParams) -> (Vec<i64>, Vec<f64>) {
    let expected = reference().dataset(points, metric).unwrap().hdbscan(params).unwrap();
    for (name, engine) in tuned_engines() {
        let found = engine.dataset(points, metric).unwrap().hdbscan(params).unwrap();
        let context = format!("{name}, {metric}, {params:?}");
        assert_same(&found.clustering.labels, &expected.clustering.labels, &context);
        assert_same(&found.probabilities, &expected.probabilities, &context);
    }
    (expected.clustering.labels, expected.probabilities)
}

fn random_case(rng: &mut Rng, round: usize) -> (Array2<f64>, Metric, HdbscanParams) {
    let (rows, dims) = (rng.usize(30..160), rng.usize(1..5));
    let (points, metric) = match round % 4 {
        0 => (blobs(rng, rows, dims), VECTOR_METRICS[rng.usize(..4)]),
        1 => (blobs(rng, rows, dims).mapv(|value| (value * 37.0).round()), PLAIN_METRICS[rng.usize(..3)]),
        2 => (with_duplicates(rng, rows, dims), Metric::Euclidean),
        _ => (places(rng, rows, 9.0), Metric::Haversine),
    };
    let eps = typical_distance(&reference().dataset(&points, metric).unwrap(), rng.usize(1..30));
    let params = params(rng.usize(2..12), rng.usize(1..20))
        .with_selection(if rng.usize(..3) == 0 { Selection::Leaf } else { Selection::ExcessOfMass })
        .with_single_cluster(rng.usize(..3) == 0)
        .with_max_cluster_size(if rng.usize(..3) == 0 { rng.usize(5..rows) } else { usize::MAX })
        .with_selection_eps(if rng.usize(..3) == 0 { eps } else { 0.0 })
        .and_then(|params| params.with_alpha([1.0, 1.0, 0.7, 1.3, 4.0][rng.usize(..5)]));
    (points, metric, params.unwrap())
}

#[test]
fn every_engine_equals_the_reference() {
    let rng = &mut Rng::with_seed(84);
    for round in 0..32 {
        let (points, metric, params) = random_case(rng, round);
        agreed(&points, metric, params);
    }
}

#[test]
fn every_setting_equals_the_reference_in_any_row_order() {
    let rng = &mut Rng::with_seed(88);
    for round in 0..600 {
        let (points, metric, params) = random_case(rng, round);
        let expected = reference().dataset(&points, metric).unwrap().hdbscan(params).unwrap();
        let mut order = Vec::from_iter(0..points.nrows());
        rng.shuffle(&mut order);
        let shuffled =
            cpu().dataset(points.select(Axis(0), &order), metric).unwrap().hdbscan(params).unwrap();
        let mut numbers = std::collections::HashMap::from([(NOISE, NOISE)]);
        for (at, &row) in order.iter().enumerate() {
            let next = numbers.len() as i64 - 1;
            let label = *numbers.entry(expected.clustering.labels[row]).or_insert(next);
            let found = (shuffled.clustering.labels[at], shuffled.probabilities[at]);
            assert_eq!(found, (label, expected.probabilities[row]), "round {round}, {metric}, {params:?}");
        }
    }
}

#[test]
fn the_root_obeys_the_size_limit_and_can_be_a_leaf() {
    let labels = |rows: u32, params| agreed(&column((0..rows).map(f64::from)), Metric::Euclidean, params).0;
    let single = params(5, 2).with_single_cluster(true);
    assert_eq!(labels(100, single), [0; 100]);
    assert_eq!(labels(100, single.with_max_cluster_size(10)), [NOISE; 100]);
    assert_eq!(labels(8, single.with_selection(Selection::Leaf)), [0; 8]);
    assert_eq!(labels(8, params(5, 2).with_selection(Selection::Leaf)), [NOISE; 8]);
}

#[test]
fn the_scale_of_the_points_changes_nothing() {
    let points = column([0.0, 1.0, 2.0, 50.0, 51.0, 52.0, 56.0]);
    let expected = (vec![0, 0, 0, 1, 1, 1, 1], vec![1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.25]);
    for half in [-537, -530, -500, 0, 505] {
        for metric in PLAIN_METRICS {
            assert_eq!(
                agreed(&(&points * 2f64.powi(half).powi(2)), metric, params(3, 2)),
                expected,
                "{half}"
            );
        }
    }
}

#[test]
fn alpha_can_take_a_core_distance_beyond_the_antipode() {
    let points = array![[0.0, 0.0], [0.0, 0.9]];
    let dataset = cpu().dataset(&points, Metric::HaversineRadians).unwrap();
    let tree = dataset.hdbscan_tree(params(2, 2).with_alpha(4.0).unwrap()).unwrap();
    assert_eq!(tree.components_below(cpu(), 0.8, 2).unwrap(), [NOISE; 2]);
    assert_eq!(tree.components_below(cpu(), 0.91, 2).unwrap(), [0; 2]);
}

#[test]
fn rows_that_nothing_connects_are_never_one_cluster() {
    let single = params(3, 2).with_single_cluster(true);
    for params in [single, single.with_selection(Selection::Leaf), single.with_selection_eps(9.0).unwrap()] {
        // Rows in the same set of `size` are 1 apart, and no other distance is given.
        for (size, expected) in
            [(1, [NOISE; 6]), (2, [NOISE; 6]), (3, [0, 0, 0, 1, 1, 1]), (4, [0, 0, 0, 0, -1, -1])]
        {
            let list =
                |row: u32| (0..6).filter(move |other| other / size == row / size).map(|other| (other, 1.0));
            let mut lists = HdbscanLists::new(6, params).unwrap();
            (0..6).for_each(|row| lists.push_nearest(list(row)).unwrap());
            (0..6).for_each(|row| lists.push_all(list(row), |_, distance| Ok(distance)).unwrap());
            let found = lists.finish().unwrap().clusters(cpu(), params.rules()).unwrap();
            assert_eq!(found.clustering.labels, expected, "sets of {size}, {params:?}");
            assert_eq!(found.probabilities, expected.map(|label| f64::from(label != NOISE)));
        }
    }
}

#[test]
fn errors_name_what_was_given() {
    let points = Array2::<f32>::zeros((70_000, 1));
    let dataset = cpu().dataset(&points, Metric::Euclidean).unwrap();
    assert_eq!(dataset.hdbscan(params(70_000, 70_000)).unwrap_err(), Error::MinSamplesTooLarge(70_000));
    assert_eq!(dataset.dbcv(&[0]).unwrap_err().to_string(), "there are 1 labels for 70000 rows");
}

#[test]
fn centres_use_the_exact_distance_and_go_round_the_earth() {
    let points = column((0..=20).chain(100..=120).map(|offset| 1.7e9 + f64::from(offset)));
    let labels = Vec::from_iter((0..42).map(|row| row / 21));
    assert_eq!(
        cpu().dataset(&points, Metric::Euclidean).unwrap().medoids(&labels, &[1.0; 42]).unwrap(),
        [10, 31]
    );
    let (points, labels, weights) = (column([0.0, 1.0, 4.0, 9.0]), [0, 0, 0, NOISE], [1.0, 1.0, 6.0, 1.0]);
    assert_eq!(cpu().centroids(&points, Metric::Euclidean, &labels, &weights).unwrap(), array![[3.125]]);
    assert_eq!(cpu().dataset(&points, Metric::Euclidean).unwrap().medoids(&labels, &weights).unwrap(), [2]);
    let across = cpu()
        .centroids(array![[10.0, 179.9], [10.0, -179.9]], Metric::Haversine, &[0, 0], &[1.0; 2])
        .unwrap();
    assert!((across[[0, 0]] - 10.0).abs() < 1e-3 && across[[0, 1]].abs() == 180.0, "{across}");
}

#[test]
fn dbcv_gives_one_score_in_every_row_order() {
    let rng = &mut Rng::with_seed(89);
    let worked = (column([1.0, 3.0, 4.0, 6.0, 11.0, 20.0, 21.0, 22.0]), vec![0, 0, 0, 0, 0, 1, 1, 1]);
    let tied = (lattice(rng, 90, 2, 1.0), Vec::from_iter((0..90).map(|_| rng.i64(-1..4))));
    for (points, labels) in [worked, tied] {
        let expected = cpu().dataset(&points, Metric::Euclidean).unwrap().dbcv(&labels).unwrap();
        let mut order = Vec::from_iter((0..labels.len()).rev());
        for _ in 0..20 {
            let renamed = Vec::from_iter(
                order.iter().map(|&row| if labels[row] < 0 { NOISE } else { 9 - labels[row] }),
            );
            let dataset = cpu().dataset(points.select(Axis(0), &order), Metric::Euclidean).unwrap();
            assert_eq!(dataset.dbcv(&renamed).unwrap(), expected);
            rng.shuffle(&mut order);
        }
    }
}

#[test]
fn hdbscan_finds_the_three_groups_of_the_lesson() {
    let points = [0.0, 0.2, 0.4, 0.6, 1.0, 1.2, 1.4, 1.6, 5.0, 6.0, 7.0, 8.0].map(|x| [x]);
    let points = ndarray::arr2(&points);
    for (name, engine) in all_engines() {
        let dataset = engine.dataset(&points, Metric::Euclidean).unwrap();
        let found = dataset.hdbscan(HdbscanParams::new(3, 2).unwrap()).unwrap();
        assert_eq!(found.clustering.labels, [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2], "{name}");
    }
}

#[test]
fn hdbscan_treats_each_group_alone() {
    let points = array![[0.0], [0.0], [0.1], [0.1], [5.0], [5.0], [5.2], [5.3], [0.05]];
    let groups = Groups::new([0, 1, 0, 1, 0, 1, 0, 1, 2]);
    let dataset = cpu().dataset(&points, Metric::Euclidean).unwrap();
    let found = dataset.hdbscan_in_groups(&groups, HdbscanParams::new(2, 2).unwrap()).unwrap();
    assert_eq!(found.clustering.labels, [0, 1, 0, 1, 2, 3, 2, 3, NOISE]);
    assert_eq!(found.clustering.kinds[8], Kind::Noise);
    assert_eq!(found.probabilities, [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0]);
}

#[test]
fn dbcv_follows_its_definition() {
    // In each pair the core distance and only edge are the pair's own distance, 1 and 2. They are 9 apart.
    let points = array![[0.0], [1.0], [10.0], [12.0], [50.0]];
    let dataset = cpu().dataset(&points, Metric::Euclidean).unwrap();
    let expected = (2.0 * (9.0 - 1.0) / 9.0 + 2.0 * (9.0 - 2.0) / 9.0) / 5.0;
    assert!((dataset.dbcv(&[0, 0, 7, 7, NOISE]).unwrap() - expected).abs() < 1e-15);
    assert!(dataset.dbcv(&[0, 0, 1, 1, 0]).unwrap() < 0.0);
    assert_eq!(dataset.dbcv(&[0, 0, 0, 0, NOISE]), Ok(0.0));
    assert_eq!(dataset.dbcv(&[0]), Err(Error::LabelCount { rows: 5, found: 1 }));
}
