//! Neighbour search and prediction for queries that are apart from the index, on every back end.

use std::ops::ControlFlow;

use corescan::{
    Backend, Engine, Error, Groups, Index, Metric, NOISE, Neighbors, Params, Points, Queries, Radius,
    parts::NeighborSums,
};
use fastrand::Rng;
use ndarray::{Array2, Axis, array, concatenate, s};

use crate::support::*;

/// Every distance from some queries to some rows, from the definition alone.
struct Truth {
    distances: Array2<f64>,
    is_own: bool,
}

impl Truth {
    fn new(rows: &Points, queries: Option<&Points>, metric: Metric) -> Self {
        let [all, from] = [rows, queries.unwrap_or(rows)].map(|points| points.clone().into_f64().unwrap());
        let distance =
            |(query, row)| metric.distance(&from.row(query).to_vec(), &all.row(row).to_vec()).unwrap();
        Self {
            distances: Array2::from_shape_fn((from.nrows(), all.nrows()), distance),
            is_own: queries.is_none(),
        }
    }

    /// A query's rows by distance, then by row.
    fn ranked(&self, query: usize) -> Vec<(f64, usize)> {
        let others = self.distances.row(query).into_iter().copied().zip(0..);
        let mut ranked = Vec::from_iter(others.filter(|&(_, row)| !self.is_own || row != query));
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked
    }
}

fn listed(found: &Neighbors) -> Vec<Vec<(f64, usize)>> {
    found
        .iter()
        .map(|(_, rows, distances)| distances.iter().copied().zip(rows.iter().copied()).collect())
        .collect()
}

/// Checks every question on every engine, at a radius that lies exactly on a pair and one step below it.
#[track_caller]
fn check(rng: &mut Rng, rows: &Points, queries: Option<&Points>, metric: Metric, k: usize) {
    let truth = Truth::new(rows, queries, metric);
    let ranked = Vec::from_iter((0..truth.distances.nrows()).map(|query| truth.ranked(query)));
    let k = k.min(ranked[0].len());
    let mut k_dists = Vec::from_iter(ranked.iter().map(|ranked| ranked[k - 1].0));
    k_dists.sort_by(f64::total_cmp);
    let on_pair = k_dists[k_dists.len() / 3];
    let labels = Vec::from_iter((0..rows.rows()).map(|_| rng.i64(0..40)));
    let weights = Vec::from_iter((0..rows.rows()).map(|_| f64::from(rng.u32(..8)) / 10.0));
    let asked = || queries.map_or(Queries::OwnRows, |queries| queries.view().into());

    for (name, engine) in tuned_engines_for(rows).chain(&all_engines()[..1]) {
        let context = format!("{name}, {metric}, {} rows × {}, k {k}", rows.rows(), rows.columns());
        let index = engine.index(rows.view(), metric).unwrap();
        let nearest = index.nearest(engine, asked(), k).unwrap();
        let found = Vec::from_iter(
            nearest.distances.iter().copied().zip(nearest.rows.iter().map(|&row| row as usize)),
        );
        assert_same(
            &found,
            &Vec::from_iter(ranked.iter().flat_map(|ranked| &ranked[..k]).copied()),
            &context,
        );

        for radius in [on_pair, on_pair.next_down().max(0.0)] {
            let context = format!("{context}, radius {radius:e}");
            let within = |ranked: &Vec<(f64, usize)>| {
                ranked[..ranked.partition_point(|pair| pair.0 <= radius)].to_vec()
            };
            let within = Vec::from_iter(ranked.iter().map(within));
            let counts = Vec::from_iter(within.iter().map(|list| list.len() as u32));
            assert_same(&index.count_within(engine, asked(), radius).unwrap().0, &counts, &context);
            let found =
                index.within(engine, asked(), Radius::new(radius).with_nearest_first(true)).unwrap().0;
            assert_same(&listed(&found), &within, &context);

            let Some(queries) = queries.filter(|_| radius > 0.0) else { continue };
            let lowest =
                |list: &Vec<(f64, usize)>| list.iter().map(|pair| labels[pair.1]).min().unwrap_or(NOISE);
            let model = engine.model(rows.view(), metric, &labels, radius).unwrap();
            let found = model.predict(engine, queries.view()).unwrap().labels;
            assert_same(&found, &Vec::from_iter(within.iter().map(lowest)), &context);

            let adder = NeighborSums {
                engine,
                metric,
                params: Params::new(radius, 2).unwrap(),
                may_stop_early: true,
            };
            let mut sums = vec![0.0; queries.rows()];
            adder.add(queries.view(), rows.view(), &weights, &mut sums).unwrap();
            let total = |distances: ndarray::ArrayView1<f64>| {
                let near = distances.into_iter().zip(&weights).filter(|pair| *pair.0 <= radius);
                near.fold(0.0, |sum: f64, pair| sum + pair.1).min(2.0)
            };
            assert_same(&sums, &Vec::from_iter(truth.distances.rows().into_iter().map(total)), &context);
        }
    }
}

/// The first two thirds as rows and the rest as queries, with a few queries that are copies of rows.
fn split(points: Points) -> (Points<'static>, Points<'static>) {
    let cut = (2 * points.rows()).div_ceil(3);
    let queries = Vec::from_iter((cut..points.rows()).chain(0..cut.min(5)));
    (points.select(&Vec::from_iter(0..cut)), points.select(&queries))
}

#[test]
fn queries_equal_brute_force() {
    let rng = &mut Rng::with_seed(141);
    for (round, dims) in [1, 2, 2, 3, 3, 4, 7, 9, 17, 33, 64, 129, 384].into_iter().enumerate() {
        let count = some_rows(rng, dims) + 8;
        let (rows, queries) = split(varied(rng, count, dims));
        let metric = if round % 2 == 0 { Metric::Euclidean } else { VECTOR_METRICS[round / 2 % 3 + 1] };
        let k = [1, 2, 8, 40, 70][rng.usize(..5)];
        check(rng, &rows, Some(&queries), metric, k);
    }
    let (rows, queries) = split(places(rng, 900, 0.01).into());
    check(rng, &rows, Some(&queries), Metric::Haversine, 8);
}

#[test]
fn own_rows_equal_brute_force() {
    let rng = &mut Rng::with_seed(142);
    for (dims, metric) in [(2, Metric::Euclidean), (5, Metric::Manhattan), (48, Metric::Cosine)] {
        let rows = with_duplicates(rng, 500, dims).into();
        check(rng, &rows, None, metric, 3);
    }
}

#[test]
fn ties_and_duplicates_go_to_the_lowest_row() {
    let rng = &mut Rng::with_seed(143);
    for dims in [2, 6, 40] {
        let heaps = blobs(rng, 4, dims).select(Axis(0), &Vec::from_iter((0..900).map(|_| rng.usize(..4))));
        for points in [lattice(rng, 900, dims, 0.1), with_duplicates(rng, 900, dims), heaps] {
            let (rows, queries) = split(points.into());
            check(rng, &rows, Some(&queries), Metric::Euclidean, 5);
        }
    }
}

#[test]
fn queries_far_outside_the_indexed_set() {
    let rng = &mut Rng::with_seed(144);
    for (dims, metric) in
        [(2, Metric::Euclidean), (3, Metric::Chebyshev), (8, Metric::Euclidean), (40, Metric::Euclidean)]
    {
        let rows = blobs(rng, 300, dims);
        for (far, is_single) in [(3.0, false), (1e3, true), (1e7, false), (1e30, true), (1e200, false)] {
            let mut queries = blobs(rng, 40, dims);
            queries.slice_mut(s![..30, ..]).mapv_inplace(|value| (value - 0.5) * far);
            let rows: Points =
                if is_single { rows.mapv(|value| value as f32).into() } else { rows.view().into() };
            check(rng, &rows, Some(&queries.into()), metric, 4);
        }
    }
}

#[test]
fn queries_of_another_precision_than_the_rows() {
    let rng = &mut Rng::with_seed(145);
    for (dims, offset) in [(2, 0.0), (3, 4096.0), (30, 64.0)] {
        let rows = (lattice(rng, 600, dims, 0.125) + offset).mapv(|value| value as f32);
        // Narrowed to f32, each query would land on a row, and be equally far from that row's neighbours.
        let queries = rows.slice(s![..100, ..]).mapv(|value| f64::from(value) + 1e-9 * (rng.f64() - 0.5));
        check(rng, &rows.view().into(), Some(&queries.view().into()), Metric::Euclidean, 3);
        check(rng, &queries.into(), Some(&rows.into()), Metric::Euclidean, 3);
    }
}

#[test]
fn zero_rows_on_either_side_under_cosine() {
    let rng = &mut Rng::with_seed(146);
    for dims in [2, 24] {
        let plain = blobs(rng, 120, dims) - 0.5;
        let with_zeros = concatenate![Axis(0), Array2::zeros((70, dims)), blobs(rng, 50, dims) - 0.5];
        for (rows, queries) in [(&plain, &with_zeros), (&with_zeros, &plain), (&with_zeros, &with_zeros)] {
            check(rng, &rows.into(), Some(&queries.into()), Metric::Cosine, 60);
        }
    }
}

#[test]
fn an_index_that_a_zero_query_has_changed_is_kept_too() {
    let rows = blobs(&mut Rng::with_seed(148), 20_000, 4) - 0.5;
    let (index, zero) = (cpu().index(&rows, Metric::Cosine).unwrap(), Array2::<f64>::zeros((1, 4)));
    // The query has a small tree of its own, so every call reports some indexing.
    let indexing_reports = || {
        let (sender, phases) = std::sync::mpsc::channel();
        let engine = cpu().clone().with_progress(move |progress| sender.send(progress.phase).unwrap());
        assert_eq!(index.count_within(&engine, &zero, 0.5).unwrap().0, [0]);
        phases.try_iter().filter(|&phase| phase == corescan::Phase::Index).count()
    };
    let (first, second) = (indexing_reports(), indexing_reports());
    assert!(second < first, "{first}, {second}");
}

#[test]
fn auto_answers_where_its_trial_cannot() {
    let rows = uniform(&mut Rng::with_seed(149), 40_000, 6) * 1e120;
    let engine = Engine::new(Backend::Auto).with_threads(1);
    let index = engine.index(&rows, Metric::Euclidean).unwrap();
    assert_eq!(index.count_within(&engine, &rows, 0.0).unwrap().0, vec![1; 40_000]);
}

#[test]
fn a_few_scattered_queries_in_a_large_kept_index() {
    let rng = &mut Rng::with_seed(147);
    for dims in [2, 5] {
        let (rows, queries) = (blobs(rng, 30_000, dims), uniform(rng, 40, dims) * 1.2 - 0.1);
        let expected =
            reference().index(&rows, Metric::Euclidean).unwrap().nearest(reference(), &queries, 40).unwrap();
        // One index serves every engine in turn.
        let index = cpu().index(&rows, Metric::Euclidean).unwrap();
        for (name, engine) in tuned_engines() {
            assert_eq!(index.nearest(engine, &queries, 40).unwrap().rows, expected.rows, "{name}");
            let one = index.nearest(engine, queries.slice(s![7..8, ..]), 3).unwrap();
            assert_eq!(one.rows.row(0), expected.rows.slice(s![7, ..3]), "{name}");
            // Far fewer than one look at every row.
            assert!(
                one.stats.backend == Backend::Gpu || one.stats.pair_tests < 10_000,
                "{name}: {:?}",
                one.stats
            );
        }
    }
}

#[test]
fn a_stream_gives_the_same_lists_in_bounded_batches() {
    let rng = &mut Rng::with_seed(148);
    let (rows, outside) = (with_duplicates(rng, 800, 2), blobs(rng, 300, 2));
    for (name, engine) in all_engines() {
        let index: Index = engine.index(&rows, Metric::Euclidean).unwrap();
        for queries in [Queries::OwnRows, outside.view().into()] {
            let whole = index.within(engine, queries.clone(), 0.05).unwrap().0;
            assert!(whole.iter().all(|(_, rows, _)| rows.is_sorted()), "{name}");
            let (most, mut streamed, mut batches) = (whole.rows.len() / 3, Vec::new(), 0);
            let visit = |batch: Neighbors| {
                assert!(batch.first_query == streamed.len() && batch.rows.len() <= most, "{name}");
                streamed.extend(listed(&batch));
                batches += 1;
                ControlFlow::Continue(())
            };
            index.stream_within(engine, queries, 0.05, most, visit).unwrap();
            assert!(batches >= 3 && streamed == listed(&whole), "{name}");
        }
    }
    let (index, mut seen) = (cpu().index(&rows, Metric::Euclidean).unwrap(), Vec::new());
    let first_only = |batch: Neighbors| {
        seen.push((batch.starts.len(), batch.distances.len()));
        ControlFlow::Break(())
    };
    index
        .stream_within(cpu(), Queries::OwnRows, Radius::new(9.0).with_distances(false), 0, first_only)
        .unwrap();
    assert_eq!(seen, [(2, 0)], "a batch is at least one query");
}

#[test]
fn a_model_gives_the_fit_its_own_labels_with_groups_and_a_minimum_size() {
    let rng = &mut Rng::with_seed(149);
    let points = blobs(rng, 900, 2);
    let keys = Vec::from_iter((0..900).map(|_| ["a", "b", "c"][rng.usize(..3)]));
    let params = Params::new(0.03, 4).unwrap();
    for (name, engine) in all_engines() {
        let dataset = engine.dataset(&points, Metric::Euclidean).unwrap();
        let mut found = dataset.cluster_groups(&Groups::new(&keys), params).unwrap();
        let (model, before) = (dataset.model(&found, 0.03, 9).unwrap(), found.cluster_count);
        let model = model.in_groups(found.core_rows().map(|row| keys[row])).unwrap();
        found.drop_small_clusters(9);
        assert!((1..before).contains(&found.cluster_count));
        assert_same(&model.predict(engine, &points, &keys).unwrap().labels, &found.labels, name);
        assert_eq!(model.predict(engine, points.slice(s![..2, ..]), ["new"; 2]).unwrap().labels, [NOISE; 2]);
        assert_eq!(
            model.predict(engine, &points, ["a"]).unwrap_err(),
            Error::GroupCount { rows: 900, found: 1 }
        );
    }
}

#[test]
fn empty_sides_and_bad_arguments() {
    let (rows, none) = (array![[0.0, 0.0], [1.0, 0.0]], Array2::<f64>::zeros((0, 2)));
    for (_, engine) in all_engines() {
        let [index, empty] = [&rows, &none].map(|points| engine.index(points, Metric::Euclidean).unwrap());
        assert_eq!(index.nearest(engine, &none, 2).unwrap().rows.dim(), (0, 2));
        assert_eq!(index.nearest(engine, &rows, 2).unwrap().rows, array![[0, 1], [1, 0]]);
        assert_eq!(index.within(engine, &none, 1.0).unwrap().0.starts, [0]);
        assert_eq!(empty.within(engine, &rows, 1.0).unwrap().0.starts, [0, 0, 0]);
        assert_eq!(index.within(engine, &rows, 0.0).unwrap().0.rows, [0, 1]);
        assert_eq!(index.nearest(engine, &rows, 3).unwrap_err(), Error::TooFewIndexed { k: 3, rows: 2 });
        assert_eq!(
            index.nearest(engine, Queries::OwnRows, 2).unwrap_err(),
            Error::TooFewRows { k: 2, rows: 2 }
        );
        assert_eq!(index.count_within(engine, &rows, -1.0).unwrap_err(), Error::InvalidRadius(-1.0));
        let narrow = index.nearest(engine, array![[0.0]], 1).unwrap_err();
        assert_eq!(narrow, Error::ColumnMismatch { expected: 2, found: 1 });
        assert!(matches!(
            index.nearest(engine, array![[0.0, f64::NAN]], 1),
            Err(Error::NotFinite { row: 0, .. })
        ));
    }
    let cancelled = corescan::Cancel::new();
    cancelled.cancel();
    let (engine, index) = (Engine::default(), cpu().index(&rows, Metric::Euclidean).unwrap());
    assert_eq!(
        index.nearest(&engine.clone().with_cancel(cancelled), &rows, 1).unwrap_err(),
        Error::Cancelled
    );
    assert!(index.nearest(&engine, &rows, 1).is_ok());
}
