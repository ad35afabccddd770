//! DBSCAN on neighbour lists that the caller supplies.

use corescan::{Backend, Cancel, Engine, Error, Graph, Kind, Metric, Params, Phase, VisitNeighbors};
use corescan::{Dataset, EpsFinder, EpsRule, EpsSource, Hierarchy, HierarchyLists, NearestLists};
use fastrand::Rng;
use ndarray::{Array2, ArrayView2};

fn graph(lists: &[Vec<u32>]) -> Graph<'_> {
    let source =
        |rows: &[u32], visit: VisitNeighbors| rows.iter().try_for_each(|&row| visit(&lists[row as usize]));
    Graph::new(lists.len(), source).unwrap()
}

fn lattice_points(rng: &mut Rng, rows: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, 2), |_| f64::from(rng.u8(..24)))
}

/// For each query, the targets within a Manhattan distance of `eps`, shuffled.
fn within(rng: &mut Rng, queries: ArrayView2<f64>, targets: ArrayView2<f64>, eps: f64) -> Vec<Vec<u32>> {
    let distance = |a: usize, b: u32| -> f64 {
        (0..2).map(|axis| (queries[(a, axis)] - targets[(b as usize, axis)]).abs()).sum()
    };
    let list = |row| {
        let mut list: Vec<_> = (0..targets.nrows() as u32).filter(|&to| distance(row, to) <= eps).collect();
        rng.shuffle(&mut list);
        list
    };
    (0..queries.nrows()).map(list).collect()
}

#[test]
fn clusters_and_predicts_as_the_reference_does() {
    let engine = Engine::new(Backend::Reference);
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let (rows, eps, min_samples) = (rng.usize(1..200), f64::from(rng.u8(1..4)), rng.usize(1..8));
        let points = lattice_points(rng, rows);
        let lists = within(rng, points.view(), points.view(), eps);
        let (mut listed, mut dataset) = (graph(&lists), engine.dataset(&points, Metric::Manhattan).unwrap());
        if seed % 2 == 1 {
            // Tenths make sums that depend on their order.
            let weights: Vec<f64> = (0..rows).map(|_| f64::from(rng.i8(-5..20)) / 10.0).collect();
            listed = listed.with_weights(weights.clone()).unwrap();
            dataset = dataset.with_weights(weights).unwrap();
        }
        let expected = dataset.cluster(Params::new(eps, min_samples).unwrap()).unwrap();
        let found = listed.cluster(min_samples).unwrap();
        assert!(found.is_symmetric);
        assert_eq!(found.clustering.labels, expected.labels, "seed {seed}");
        assert_eq!(found.clustering.kinds, expected.kinds, "seed {seed}");
        assert_eq!(found.clustering.cluster_count, expected.cluster_count, "seed {seed}");

        let core_rows: Vec<usize> = expected.core_rows().collect();
        let labels: Vec<i64> = core_rows.iter().map(|&row| expected.labels[row]).collect();
        let cores = points.select(ndarray::Axis(0), &core_rows);
        let lists = within(rng, points.view(), cores.view(), eps);
        assert_eq!(graph(&lists).predict(&labels).unwrap(), expected.labels, "seed {seed}");
    }
}

#[test]
fn a_one_way_link_joins_cores_in_either_direction() {
    let forward = [vec![0, 1], vec![0, 1, 2], vec![2, 3], vec![2, 3]];
    let backward = [vec![0, 1], vec![0, 1], vec![1, 2, 3], vec![2, 3]];
    for lists in [forward, backward] {
        let found = graph(&lists).cluster(2).unwrap();
        assert_eq!(found.clustering.labels, [0; 4]);
        assert!(!found.is_symmetric);
    }
}

#[test]
fn a_cycle_of_one_way_links_is_not_symmetric() {
    assert!(!graph(&[vec![1], vec![2], vec![0]]).cluster(1).unwrap().is_symmetric);
}

#[test]
fn a_border_row_is_judged_by_its_own_list() {
    let lists = [vec![0, 1, 2], vec![1], vec![2], vec![3, 0]];
    assert_eq!(graph(&lists).cluster(3).unwrap().clustering.labels, [0, -1, -1, 0]);
}

#[test]
fn a_row_counts_only_if_it_lists_itself() {
    let found = graph(&[vec![1], vec![0, 2], vec![1], vec![]]).cluster(2).unwrap().clustering;
    assert_eq!(found.labels, [0, 0, 0, -1]);
    assert_eq!(found.kinds, [Kind::Border, Kind::Core, Kind::Border, Kind::Noise]);
}

#[test]
fn a_repeated_neighbour_counts_once() {
    let found = graph(&[vec![0, 1, 1, 0], vec![0, 1]]).cluster(3).unwrap();
    assert_eq!(found.clustering.labels, [-1, -1]);
    assert!(found.is_symmetric);
}

#[test]
fn long_border_lists_are_read_again_and_short_ones_are_kept() {
    for (reach, passes) in [(2, 1), (40, 2)] {
        // Only the middle row of the line has a full neighbourhood.
        let rows = 2 * reach + 1;
        let list = |row: u32| (row.saturating_sub(reach)..rows.min(row + reach + 1)).collect::<Vec<_>>();
        let mut reads = 0;
        let source = |rows: &[u32], visit: VisitNeighbors| {
            reads += 1;
            rows.iter().try_for_each(|&row| visit(&list(row)))
        };
        let found = Graph::new(rows as usize, source).unwrap().cluster(rows as usize).unwrap().clustering;
        assert_eq!((found.count(Kind::Core), found.count(Kind::Border)), (1, rows as usize - 1));
        assert_eq!(reads, passes);
    }
}

#[test]
fn no_rows_give_no_labels() {
    assert_eq!(graph(&[]).cluster(2).unwrap().clustering.labels, []);
    assert_eq!(graph(&[]).predict(&[0]).unwrap(), []);
}

#[test]
fn bad_input_is_refused() {
    let unknown = |rows| Error::UnknownNeighbor { row: 1, neighbour: 2, rows };
    let lists = [vec![0], vec![2]];
    assert_eq!(graph(&lists).cluster(1).unwrap_err(), unknown(2));
    assert_eq!(graph(&lists).predict(&[0]).unwrap_err(), unknown(1));
    assert_eq!(graph(&lists).cluster(0).unwrap_err(), Error::ZeroMinSamples);
    assert_eq!(graph(&lists).predict(&[-1]).unwrap_err(), Error::InvalidLabel { row: 0, label: -1 });
    assert_eq!(graph(&lists).with_weights(vec![1.0]).err(), Some(Error::WeightCount { rows: 2, found: 1 }));
}

#[test]
fn a_faulty_source_is_an_error() {
    for lists in [1, 3] {
        let source = |_: &[u32], visit: VisitNeighbors| (0..lists).try_for_each(|_| visit(&[0]));
        assert_eq!(Graph::new(2, source).unwrap().cluster(1).unwrap_err(), Error::ListCount(2));
    }
    let failing = |_: &[u32], _: VisitNeighbors| Err(Error::Source("disk".into()));
    assert_eq!(Graph::new(2, failing).unwrap().cluster(1).unwrap_err(), Error::Source("disk".into()));
    let careless = |_: &[u32], visit: VisitNeighbors| visit(&[7]).or_else(|_| visit(&[0])).or(Ok(()));
    let error = Graph::new(2, careless).unwrap().cluster(1).unwrap_err();
    assert_eq!(error, Error::UnknownNeighbor { row: 0, neighbour: 7, rows: 2 });
}

#[test]
fn progress_can_cancel() {
    let (lists, cancel) = (vec![vec![0]; 10], Cancel::new());
    let mut listed = graph(&lists).with_cancel(cancel.clone()).with_progress(|progress| {
        assert!(progress.phase == Phase::Count && progress.fraction <= 0.5);
        if progress.fraction == 0.5 {
            cancel.cancel();
        }
    });
    assert_eq!(listed.cluster(1).unwrap_err(), Error::Cancelled);
}

fn nearest_lists(rows: usize, k: usize) -> corescan::Result<NearestLists> {
    NearestLists::new(rows, EpsFinder::new(EpsRule::Empirical, k)?)
}

#[test]
fn finds_the_eps_that_the_reference_does() {
    let engine = Engine::new(Backend::Reference);
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (rows, k) = (rng.usize(10..200), rng.usize(1..8));
        // Supplied distances cannot show a grid, so this one has uneven steps.
        let points = lattice_points(rng, rows).mapv(|value| 1.3f64.powf(value));
        let dataset = engine.dataset(&points, Metric::Euclidean).unwrap();
        let finder = EpsFinder::new([EpsRule::Empirical, EpsRule::Auto][seed as usize % 2], k).unwrap();
        let expected = dataset.find_eps(finder).unwrap();
        let mut lists = NearestLists::new(rows, finder).unwrap();
        for row in 0..rows {
            lists.push((0..rows).rev().map(|other| (other as u32, dataset.distance(row, other)))).unwrap();
        }
        let found = lists
            .find_eps(
                |some, min_samples| {
                    let Some(some) = some else { return listed_hierarchy(&dataset, min_samples) };
                    let some = Vec::from_iter(some.iter().map(|&row| row as usize));
                    listed_hierarchy(
                        &engine.dataset(points.select(ndarray::Axis(0), &some), Metric::Euclidean)?,
                        min_samples,
                    )
                },
                || {
                    let distances = (0..rows * rows).map(|at| dataset.distance(at / rows, at % rows));
                    Ok(distances.filter(|&distance| distance > 0.0).reduce(f64::min))
                },
            )
            .unwrap();
        assert_eq!(found.distances.k_dist, expected.distances.k_dist);
        assert_eq!(found.distances.k_dist_prime, expected.distances.k_dist_prime);
        assert_eq!(found.eps, expected.eps);
    }
}

#[test]
fn duplicates_fall_back_on_the_smallest_gap() {
    let mut lists = nearest_lists(4, 1).unwrap();
    for row in 0..4 {
        lists.push([(row ^ 2, 3.0), (row ^ 1, -0.0)]).unwrap();
    }
    let found = lists.find_eps(|_, _| unreachable!("the rule reads no hierarchy"), || Ok(Some(3.0))).unwrap();
    assert_eq!((found.eps, found.source), (1.5, EpsSource::HalfSmallestDistance));
}

#[test]
fn bad_nearest_lists_are_refused() {
    assert_eq!(nearest_lists(2, 2).err(), Some(Error::TooFewRows { k: 2, rows: 2 }));
    assert_eq!(nearest_lists(2, 1).unwrap().k_distances().unwrap_err(), Error::ListCount(2));
    let mut lists = nearest_lists(2, 1).unwrap();
    assert_eq!(lists.push([(0, 0.0)]), Err(Error::ShortList { row: 0, k: 1, found: 0 }));
    assert_eq!(lists.push([(2, 1.0)]), Err(Error::UnknownNeighbor { row: 0, neighbour: 2, rows: 2 }));
    assert_eq!(lists.push([(1, -1.0)]), Err(Error::InvalidDistance { row: 0, neighbour: 1, distance: -1.0 }));
    assert_eq!(lists.push([(1, 1.0)]).and(lists.push([(0, 1.0)])), Ok(()));
    assert_eq!(lists.push([(0, 1.0)]), Err(Error::ListCount(2)));
}

/// The second pass gets only half of each distance, as a lower bound.
fn listed_hierarchy(dataset: &Dataset, min_samples: usize) -> Result<Hierarchy, Error> {
    let rows = dataset.rows();
    let list =
        |row, share: f64| (0..rows).map(move |other| (other as u32, share * dataset.distance(row, other)));
    let mut lists = HierarchyLists::new(rows, min_samples)?;
    (0..rows).try_for_each(|row| lists.push_nearest(list(row, 1.0)))?;
    (0..rows).try_for_each(|row| lists.push_all(list(row, 0.5), |_, half| Ok(2.0 * half)))?;
    lists.finish()
}

#[test]
fn a_hierarchy_from_lists_is_that_of_the_points_and_survives_as_bytes() {
    let engine = Engine::new(Backend::Reference);
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let rows = rng.usize(1..150);
        let (points, min_samples) = (lattice_points(rng, rows), rng.usize(1..=rows.min(7)));
        let dataset = engine.dataset(&points, Metric::Euclidean).unwrap();
        let bytes = listed_hierarchy(&dataset, min_samples).unwrap().to_bytes();
        let found = Hierarchy::from_bytes(&bytes).unwrap();
        assert!(found.weights().eq(dataset.hierarchy(min_samples).unwrap().weights()), "seed {seed}");
        for eps in [1.0, 5f64.sqrt(), 4.0] {
            let expected = dataset.cluster(Params::new(eps, min_samples).unwrap()).unwrap();
            assert_eq!(found.cut(&engine, eps).unwrap().labels, expected.labels, "seed {seed}");
        }
    }
}

#[test]
fn bad_hierarchy_lists_are_refused() {
    let exact = |_, distance| Ok(distance);
    assert_eq!(HierarchyLists::new(2, 3).err(), Some(Error::MinSamplesAboveRows { min_samples: 3, rows: 2 }));
    let mut lists = HierarchyLists::new(2, 2).unwrap();
    assert_eq!(lists.push_all([], exact), Err(Error::ListCount(2)));
    assert!(matches!(lists.push_nearest([(2, 1.0)]), Err(Error::UnknownNeighbor { .. })));
    assert!(matches!(lists.push_nearest([(1, f64::NAN)]), Err(Error::InvalidDistance { .. })));
    assert_eq!(lists.finish().err(), Some(Error::ListCount(2)));
}
