//! The checker accepts right results and finds planted faults.

use corescan::ndarray::{Array2, array};
use corescan::{Clustering, Engine, Error, Groups, Kind, Metric, Params};

/// The row that the full check blames, and the one that a sample of every row blames.
fn blamed(spoil: impl Fn(&mut Clustering)) -> [Option<usize>; 2] {
    // Two clusters that share the border row 8, and noise.
    let points = array![[0.], [0.25], [0.5], [1.], [3.], [3.5], [3.75], [4.], [2.], [9.]];
    let (engine, params) = (Engine::default(), Params::new(1.0, 4).unwrap());
    let dataset = engine.dataset(&points, Metric::Euclidean).unwrap();
    let mut result = dataset.cluster(params).unwrap();
    assert_eq!(result.labels, [0, 0, 0, 0, 1, 1, 1, 1, 0, -1]);
    spoil(&mut result);
    let found = [dataset.verify(params, None, &result), dataset.verify_sample(params, None, &result, 10)];
    found.map(|found| found.unwrap().map(|mismatch| mismatch.row))
}

#[test]
fn every_change_to_one_row_is_found() {
    assert_eq!(blamed(|_| {}), [None, None]);
    for row in 0..10 {
        for &kind in Kind::ALL {
            let mut accepted = 0;
            for label in -1..2 {
                let [full, sampled] =
                    blamed(|result| (result.kinds[row], result.labels[row]) = (kind, label));
                assert!(full.is_none_or(|blamed| blamed == row));
                assert_eq!(full.is_some(), sampled.is_some(), "row {row} as {kind} {label}");
                accepted += usize::from(full.is_none());
            }
            let right = [Kind::Core, Kind::Border, Kind::Noise][row.saturating_sub(7)];
            assert_eq!(accepted, usize::from(kind == right));
        }
    }
}

#[test]
fn wrong_numbering_and_split_clusters_are_found() {
    assert_eq!(blamed(|result| result.labels = vec![1, 1, 1, 1, 0, 0, 0, 0, 0, -1]), [Some(0), Some(0)]);
    assert_eq!(blamed(|result| result.cluster_count = 3), [Some(0), Some(0)]);
    let split = |result: &mut Clustering| (result.labels[7], result.cluster_count) = (2, 3);
    assert_eq!(blamed(split), [Some(7), Some(7)]);
}

#[test]
fn only_the_full_check_finds_merged_clusters() {
    let merge = |result: &mut Clustering| {
        result.labels[4..8].fill(0);
        result.cluster_count = 1;
    };
    assert_eq!(blamed(merge), [Some(4), None]);
}

#[test]
fn a_small_sample_reaches_a_rare_kind() {
    let points = Array2::from_shape_fn((500, 1), |(row, _)| row as f64);
    let (engine, params) = (Engine::default(), Params::new(1.0, 3).unwrap());
    let dataset = engine.dataset(&points, Metric::Euclidean).unwrap();
    let mut result = dataset.cluster(params).unwrap();
    result.kinds[333] = Kind::Border;
    assert_eq!(dataset.verify_sample(params, None, &result, 10).unwrap().unwrap().row, 333);
    result.labels.pop();
    assert_eq!(dataset.verify(params, None, &result), Err(Error::ForeignClustering));
}

#[test]
fn weights_groups_and_extreme_scales_are_honoured() {
    let mut random = fastrand::Rng::with_seed(1);
    for scale in [1.0, 1e200, 1e-200] {
        let points = Array2::from_shape_fn((400, 2), |_| random.f64() * 10.0 * scale);
        let weights: Vec<f64> = (0..400).map(|_| random.f64() * 3.0 - 0.5).collect();
        let groups = Groups::new((0..400).map(|row| row % 3));
        let (engine, params) = (Engine::default(), Params::new(scale, 4).unwrap());
        let plain = engine.dataset(&points, Metric::Euclidean).unwrap();
        let weighted = engine.dataset(&points, Metric::Euclidean).unwrap().with_weights(weights).unwrap();
        let result = weighted.cluster_groups(&groups, params).unwrap();
        for (dataset, groups, is_right) in
            [(&weighted, Some(&groups), true), (&weighted, None, false), (&plain, Some(&groups), false)]
        {
            assert_eq!(dataset.verify(params, groups, &result).unwrap().is_none(), is_right);
            assert_eq!(dataset.verify_sample(params, groups, &result, 100).unwrap().is_none(), is_right);
        }
    }
}
