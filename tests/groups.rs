//! Groups, the minimum cluster size and summaries.

use corescan::ndarray::{Array2, array, s};
use corescan::{
    Backend, Cancel, Clustering, Engine, EpsFinder, EpsRule, EpsSource, Error, Groups, Kind, Metric, Params,
    Points,
};

fn cluster(points: &Array2<f64>, metric: Metric, eps: f64, min_samples: usize) -> Clustering {
    Engine::default().cluster(points, metric, Params::new(eps, min_samples).unwrap()).unwrap()
}

#[test]
fn groups_behave_as_if_they_lay_far_apart() {
    for (seed, (rows, keys)) in [(0, 1), (1, 1), (300, 7), (900, 300), (6000, 40)].into_iter().enumerate() {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let apart = Array2::from_shape_fn((rows, 3), |(_, column)| match column {
            2 => 100.0 * random.usize(..keys) as f64,
            _ => random.f64() * (rows as f64 / keys as f64).sqrt(),
        });
        let weights: Vec<f64> = (0..rows).map(|_| random.f64() * 3.0 - 0.5).collect();
        let groups = Groups::new(apart.column(2).iter().map(|key| key.to_bits()));
        let params = Params::new(1.0, 4).unwrap();
        let reference = Engine::new(Backend::Reference);
        let right = reference.dataset(&apart, Metric::Euclidean).unwrap();
        let right = right.with_weights(&weights).unwrap().cluster(params).unwrap();
        for engine in [Engine::new(Backend::Cpu), Engine::new(Backend::Cpu).with_threads(1), reference] {
            let dataset = engine.dataset(apart.slice(s![.., ..2]), Metric::Euclidean).unwrap();
            let found = dataset.with_weights(&weights).unwrap().cluster_groups(&groups, params).unwrap();
            assert_eq!((&found.labels, &found.kinds), (&right.labels, &right.kinds));
            assert_eq!(found.cluster_count, right.cluster_count);
            assert_ne!(found.stats.backend, Backend::Auto);
        }
    }
}

#[test]
fn a_large_group_between_small_ones_keeps_its_place() {
    let points = Array2::from_shape_fn((1204, 64), |(row, _)| (row / 602) as f64);
    let groups = Groups::new((0..1204).map(|row| usize::from(row >= 2) + usize::from(row >= 1202)));
    let engine = Engine::default();
    let dataset = engine.dataset(&points, Metric::Manhattan).unwrap();
    let found = dataset.cluster_groups(&groups, Params::new(0.5, 2).unwrap()).unwrap();
    assert_eq!(found.sizes(), [2, 600, 600, 2]);
}

#[test]
fn groups_check_their_length_and_can_be_cancelled() {
    let (engine, points, cancel) = (Engine::default(), array![[0.0], [1.0]], Cancel::new());
    let dataset = engine.dataset(&points, Metric::Euclidean).unwrap().with_cancel(cancel.clone());
    let params = Params::new(1.0, 1).unwrap();
    let error = dataset.cluster_groups(&Groups::new([1]), params).unwrap_err();
    assert_eq!(error, Error::GroupCount { rows: 2, found: 1 });
    cancel.cancel();
    assert_eq!(dataset.cluster_groups(&Groups::new([1, 2]), params).unwrap_err(), Error::Cancelled);
}

#[test]
fn eps_is_found_within_groups() {
    let engine = Engine::default();
    let finder = |k| EpsFinder::new(EpsRule::Empirical, k).unwrap();
    let points = array![[0.0], [0.5], [1.0], [3.0], [7.0]];
    let dataset = engine.dataset(&points, Metric::Euclidean).unwrap();
    let groups = Groups::new(["a", "b", "a", "a", "a"]);
    let found = dataset.find_eps_in_groups(&groups, finder(2)).unwrap();
    assert_eq!(found.distances.k_dist, [3.0, 2.0, 3.0, 6.0]);
    assert_eq!((found.mean, found.sd), (3.0, 3f64.sqrt()));
    assert_eq!(
        dataset.find_eps_in_groups(&groups, finder(4)).unwrap_err(),
        Error::TooFewRows { k: 4, rows: 4 }
    );

    let copies = array![[0.0], [0.0], [4.0], [4.0], [1.0], [1.0]];
    let dataset = engine.dataset(&copies, Metric::Euclidean).unwrap();
    let found = dataset.find_eps_in_groups(&Groups::new([0, 0, 0, 0, 1, 1]), finder(1)).unwrap();
    assert_eq!((found.eps, found.source), (2.0, EpsSource::HalfSmallestDistance));
}

#[test]
fn small_clusters_become_noise_and_the_rest_keep_their_order() {
    let points = array![[0.], [0.1], [5.], [5.1], [5.2], [9.], [9.1], [20.], [7.], [7.1], [7.2], [7.3]];
    let mut result = cluster(&points, Metric::Euclidean, 0.5, 2);
    result.drop_small_clusters(3);
    assert_eq!(result.labels, [-1, -1, 0, 0, 0, -1, -1, -1, 1, 1, 1, 1]);
    assert_eq!((result.cluster_count, result.count(Kind::Noise)), (2, 5));
    result.drop_small_clusters(5);
    assert_eq!((result.cluster_count, result.count(Kind::Noise)), (0, 12));
}

#[test]
fn a_summary_has_the_size_centre_box_and_nearest_row() {
    let points = array![[50.0, 50.0], [1e9, 0.0], [1e9 + 1.0, 1.0], [1e9 + 2.0, 5.0]];
    let result = cluster(&points, Metric::Chebyshev, 4.0, 3);
    let summaries = Engine::default().summaries(&points, Metric::Chebyshev, &result).unwrap();
    let [found] = &summaries[..] else { panic!("{summaries:?}") };
    assert_eq!((found.size, found.core_count, found.nearest_row), (3, 1, 2));
    assert_eq!(found.centre, [1e9 + 1.0, 2.0]);
    assert_eq!((&found.min[..], &found.max[..]), (&[1e9, 0.0][..], &[1e9 + 2.0, 5.0][..]));

    let fewer = Points::from(points.slice(s![..3, ..]));
    assert_eq!(Engine::default().summaries(fewer, Metric::Chebyshev, &result), Err(Error::ForeignClustering));
}

#[test]
fn a_summary_is_right_across_the_antimeridian() {
    for east in [-179.7, 180.3] {
        let points = array![[0.0, 179.9], [0.1, -179.9], [0.0, east], [-0.1, -179.9]];
        let result = cluster(&points, Metric::Haversine, 50_000.0, 2);
        let found = &Engine::default().summaries(&points, Metric::Haversine, &result).unwrap()[0];
        assert!(found.centre[0].abs() < 1e-9 && (found.centre[1] + 179.9).abs() < 1e-9, "{found:?}");
        assert_eq!((&found.min[..], found.max[0]), (&[-0.1, 179.9][..], 0.1));
        assert!((found.max[1] + 179.7).abs() < 1e-12, "{found:?}");
        assert!([1, 3].contains(&found.nearest_row));
    }
}

#[test]
fn a_cosine_centre_is_a_direction() {
    let points = array![[100.0, 0.0], [0.0, 1.0], [7.0, 7.0], [0.0, 0.0]];
    let result = cluster(&points, Metric::Cosine, 0.5, 1);
    let found = Engine::default().summaries(&points, Metric::Cosine, &result).unwrap();
    assert!(found[0].centre.iter().all(|value| (value - 0.5f64.sqrt()).abs() < 1e-15), "{found:?}");
    assert_eq!((found[0].nearest_row, &found[1].centre[..]), (2, &[0.0, 0.0][..]));
}
