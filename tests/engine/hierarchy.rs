//! The spanning tree and its cuts, against plain versions written from their definitions.

use corescan::{Dataset, EpsValues, Error, Groups, HdbscanParams, Metric, NOISE, Params, Points, SweepPoint};
use fastrand::Rng;
use ndarray::{Array2, array};

use crate::support::*;

/// The matrix of mutual reachability.
fn reachability(dataset: &Dataset, min_samples: usize) -> Array2<f64> {
    let rows = dataset.rows();
    let distances = Array2::from_shape_fn((rows, rows), |(a, b)| dataset.distance(a, b));
    let core =
        |row: usize| *distances.row(row).to_vec().select_nth_unstable_by(min_samples - 1, f64::total_cmp).1;
    let cores: Vec<f64> = (0..rows).map(core).collect();
    Array2::from_shape_fn((rows, rows), |(a, b)| distances[[a, b]].max(cores[a]).max(cores[b]))
}

/// Prim's algorithm on some of the rows.
fn tree_weights(reach: &Array2<f64>, rows: &[usize]) -> Vec<f64> {
    let mut outside: Vec<(f64, usize)> = rows[1..].iter().map(|&row| (reach[[rows[0], row]], row)).collect();
    let mut weights = Vec::new();
    while let Some(at) = (0..outside.len()).min_by(|&a, &b| outside[a].0.total_cmp(&outside[b].0)) {
        let (weight, added) = outside.swap_remove(at);
        outside.iter_mut().for_each(|(least, row)| *least = least.min(reach[[added, *row]]));
        weights.push(weight);
    }
    weights.sort_by(f64::total_cmp);
    weights
}

fn check_tree_and_cuts(rng: &mut Rng, points: &Points, metric: Metric, min_samples: usize) {
    let plain = reference().dataset(points.view(), metric).unwrap();
    let weights = tree_weights(&reachability(&plain, min_samples), &Vec::from_iter(0..points.rows()));
    let edge = |rng: &mut Rng| weights[rng.usize(..weights.len())];
    let at_edges = [edge(rng), edge(rng), weights[weights.len() - 1]];
    let eps_values = at_edges.into_iter().flat_map(|eps| [eps, eps.next_down()]).filter(|&eps| eps > 0.0);
    let direct = |eps| (eps, plain.cluster(Params::new(eps, min_samples).unwrap()).unwrap());
    let direct: Vec<_> = eps_values.map(direct).collect();
    for (name, engine) in tuned_engines_for(points).chain(&all_engines()[..1]) {
        let context =
            format!("{name}, {metric}, {}×{}, min_samples {min_samples}", points.rows(), points.columns());
        let hierarchy = engine.dataset(points.view(), metric).unwrap().hierarchy(min_samples).unwrap();
        assert_same(&Vec::from_iter(hierarchy.weights()), &weights, &context);
        for (eps, expected) in &direct {
            let cut = hierarchy.cut(engine, *eps).unwrap();
            assert_same(&cut.kinds, &expected.kinds, &context);
            assert_same(&cut.labels, &expected.labels, &context);
        }
    }
}

#[test]
fn weights_and_cuts_equal_brute_force() {
    let rng = &mut Rng::with_seed(81);
    for (round, dims) in [1, 2, 2, 3, 3, 4, 7, 9, 17, 33, 64, 384].repeat(2).into_iter().enumerate() {
        let rows = (some_rows(rng, dims) / 2).max(2);
        let points = varied(rng, rows, dims);
        let min_samples = [1, 2, 3, 5, 5, 12, 40][rng.usize(..7)].min(rows);
        let metric = if round % 2 == 0 { Metric::Euclidean } else { VECTOR_METRICS[rng.usize(1..4)] };
        check_tree_and_cuts(rng, &points, metric, min_samples);
    }
    let places = places(rng, 500, 0.01).into();
    check_tree_and_cuts(rng, &places, Metric::Haversine, 5);
}

#[test]
fn cuts_equal_direct_runs_on_many_points() {
    let rng = &mut Rng::with_seed(82);
    let sets = [blobs(rng, 60_000, 2), lattice(rng, 40_000, 3, 0.1), with_duplicates(rng, 30_000, 6)];
    for points in sets.into_iter().chain([uniform(rng, 4000, 48)]) {
        let dataset = cpu().dataset(&points, Metric::Euclidean).unwrap();
        let hierarchy = dataset.hierarchy(6).unwrap();
        let weights = Vec::from_iter(hierarchy.weights().filter(|&weight| weight > 0.0));
        for eps in [0.1, 0.5, 0.9, 0.999].map(|share| weights[(share * weights.len() as f64) as usize]) {
            let expected = dataset.cluster(Params::new(eps, 6).unwrap()).unwrap();
            assert_same(&hierarchy.cut(cpu(), eps).unwrap().labels, &expected.labels, "a cut");
        }
    }
}

#[test]
fn the_sweep_runs_from_noise_to_one_cluster() {
    let points = blobs(&mut Rng::with_seed(83), 2000, 2);
    let hierarchy = cpu().dataset(&points, Metric::Euclidean).unwrap().hierarchy(5).unwrap();
    let range = hierarchy.eps_range(cpu(), 10).unwrap();
    assert!(range.len() == 10 && range.is_sorted());
    let [first, last] = [range[0], range[9]].map(|eps| hierarchy.sweep_point(cpu(), eps).unwrap());
    assert!(first.noise_share > 0.9 && last.largest_share >= 0.99, "{first:?} {last:?}");
}

#[test]
fn edge_sizes_and_bad_settings() {
    for rows in 0..3 {
        let points = Array2::from_shape_fn((rows, 2), |(row, _)| row as f64);
        for (_, engine) in all_engines() {
            let dataset = engine.dataset(&points, Metric::Chebyshev).unwrap();
            assert_eq!(
                dataset.hierarchy(1).unwrap().cut(engine, 0.5).unwrap().labels,
                Vec::from_iter(0..rows as i64)
            );
            let found = dataset.hdbscan(HdbscanParams::new(2, 1).unwrap()).unwrap();
            assert_eq!(found.clustering.labels, vec![NOISE; rows]);
        }
    }
    let points = array![[0.0], [1.0]];
    let dataset = || cpu().dataset(&points, Metric::Euclidean).unwrap();
    assert_eq!(dataset().hierarchy(0).unwrap_err(), Error::ZeroMinSamples);
    assert_eq!(dataset().hierarchy(3).unwrap_err(), Error::MinSamplesAboveRows { min_samples: 3, rows: 2 });
    let weighted = dataset().with_weights(vec![1.0; 2]).unwrap();
    assert_eq!(weighted.hierarchy(2).unwrap_err(), Error::WeightsUnsupported);
    assert_eq!(weighted.hdbscan(HdbscanParams::new(2, 2).unwrap()).unwrap_err(), Error::WeightsUnsupported);
}

#[test]
fn tiny_distances_beside_ordinary_ones_are_exact() {
    let rng = &mut Rng::with_seed(85);
    // Like a classifier's probabilities: most values are tiny, down to the smallest that f64 has.
    let probabilities = Array2::from_shape_fn((240, 4), |(row, column)| {
        if column == row % 2 { 1.0 } else { rng.f64() * 0.1f64.powi(rng.i32(100..162)).powi(2) }
    });
    let clumps = Array2::from_shape_fn((200, 9), |(row, _)| rng.f64() * 0.1f64.powi(row as i32 % 10 * 33));
    let sentinel = array![[0.0], [0.001], [0.003], [5.0], [f64::MAX]];
    for points in [array![[0.0], [1e-145], [1.0]], array![[0.0], [5e-324], [1.0]], probabilities, clumps] {
        check_tree_and_cuts(rng, &points.into(), Metric::Euclidean, 2);
    }
    for (name, engine) in all_engines() {
        let k_dist =
            |points| engine.dataset(points, Metric::Euclidean).unwrap().k_distances(1).unwrap().k_dist;
        assert_eq!(k_dist(array![[0.0], [1e-145], [1.0]]), [1e-145, 1e-145, 1.0], "{name}");
        let unit = 2f64.powi(-530).powi(2);
        assert_eq!(
            k_dist(array![[0.0, 0.0], [3.0 * unit, 4.0 * unit], [0.0, 1.0]]),
            [5.0 * unit, 5.0 * unit, 1.0]
        );
        assert_eq!(k_dist(sentinel.clone()), [0.001, 0.001, 0.002, 5.0 - 0.003, f64::MAX], "{name}");
    }
}

#[test]
fn a_sweep_equals_its_runs_with_and_without_groups() {
    let points = blobs(&mut Rng::with_seed(86), 900, 2);
    let (dataset, groups) =
        (cpu().dataset(&points, Metric::Euclidean).unwrap(), Groups::new((0..900).map(|row| row % 3)));
    for groups in [None, Some(&groups)] {
        let sweep = dataset.sweep(groups, 4, EpsValues::Spread(6)).unwrap().points;
        assert!(sweep.len() == 6 && sweep[0].noise_share > 0.9 && sweep[5].noise_share < 0.05, "{sweep:?}");
        for point in &sweep {
            let params = Params::new(point.eps, 4).unwrap();
            let run = groups
                .map_or_else(|| dataset.cluster(params), |groups| dataset.cluster_groups(groups, params));
            assert_eq!(*point, SweepPoint::new(point.eps, &run.unwrap()).unwrap());
        }
        assert_eq!(
            dataset.sweep(groups, 4, EpsValues::Given(vec![sweep[2].eps])).unwrap().points,
            [sweep[2]]
        );
    }
    assert!(matches!(dataset.sweep(None, 4, EpsValues::Spread(1 << 50)), Err(Error::OutOfMemory(_))));
}

#[test]
fn a_finished_tree_obeys_only_the_cancel_of_the_call_that_reads_it() {
    let (points, cancel) = (blobs(&mut Rng::with_seed(87), 200, 2), corescan::Cancel::new());
    let (watched, params) = (cpu().clone().with_cancel(cancel.clone()), HdbscanParams::new(5, 5).unwrap());
    let dataset = watched.dataset(&points, Metric::Euclidean).unwrap();
    let (hierarchy, tree) = (dataset.hierarchy(5).unwrap(), dataset.hdbscan_tree(params).unwrap());
    cancel.cancel();
    for (engine, expected) in [(cpu(), None), (&watched, Some(Error::Cancelled))] {
        assert_eq!(hierarchy.cut(engine, 0.1).err(), expected);
        assert_eq!(hierarchy.eps_range(engine, 3).err(), expected);
        assert_eq!(tree.clusters(engine, params.rules()).err(), expected);
        assert_eq!(tree.components_below(engine, 0.1, 2).err(), expected);
    }
}
