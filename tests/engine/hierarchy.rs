//! The spanning tree, its cuts and HDBSCAN, against plain versions written from their definitions.

use corescan::{Dataset, Error, Groups, HdbscanParams, Kind, Metric, NOISE, Params, Points, Selection};
use fastrand::Rng;
use ndarray::{Array2, Axis, array};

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

/// HDBSCAN from the top down: a cluster loses all its heaviest edges at once, again and again.
struct PlainHdbscan<'a> {
    reach: &'a Array2<f64>,
    min_cluster_size: usize,
    selection: Selection,
}

/// A cluster's rows, each with its probability.
type Picked = Vec<(usize, f64)>;

impl PlainHdbscan<'_> {
    fn parts_below(&self, rows: &[usize], weight: f64) -> Vec<Vec<usize>> {
        let (mut rest, mut parts) = (rows.to_vec(), Vec::new());
        while let Some(first) = rest.pop() {
            let (mut part, mut at) = (vec![first], 0);
            while let Some(&from) = part.get(at) {
                part.extend(rest.extract_if(.., |to| self.reach[[from, *to]] < weight));
                at += 1;
            }
            parts.push(part);
        }
        parts
    }

    /// The best total stability within a cluster born at level `birth`, the clusters that give it, and
    /// the level at which each row drops out of every cluster.
    fn explore(&self, mut rows: Vec<usize>, birth: Option<f64>) -> (f64, Vec<Picked>, Vec<(usize, f64)>) {
        let (mut stability, mut exits) = (0.0, Vec::new());
        let (children, densest) = loop {
            let weight = *tree_weights(self.reach, &rows).last().unwrap();
            let (mut large, small): (Vec<_>, Vec<_>) = self
                .parts_below(&rows, weight)
                .into_iter()
                .partition(|part| part.len() >= self.min_cluster_size);
            let (level, dropped) = (weight.recip(), small.concat());
            let leaving = if large.len() == 1 { dropped.len() } else { rows.len() };
            stability += leaving as f64 * (level - birth.unwrap_or(0.0));
            exits.extend(dropped.into_iter().map(|row| (row, level)));
            if large.len() != 1 {
                break (large, level);
            }
            rows = large.remove(0);
        };
        let (is_leaf, mut below, mut picked) = (children.is_empty(), 0.0, Vec::new());
        for child in children {
            let found = self.explore(child, Some(densest));
            below += found.0;
            picked.extend(found.1);
            exits.extend(found.2);
        }
        if birth.is_some() && (is_leaf || (self.selection != Selection::Leaf && stability >= below)) {
            let probability = |level: f64| if level >= densest { 1.0 } else { level / densest };
            return (
                stability,
                vec![exits.iter().map(|&(row, level)| (row, probability(level))).collect()],
                exits,
            );
        }
        (below, picked, exits)
    }

    fn run(&self) -> (Vec<i64>, Vec<f64>) {
        let rows = self.reach.nrows();
        let mut picked = self.explore((0..rows).collect(), None).1;
        picked.sort_by_key(|cluster| cluster.iter().map(|member| member.0).min());
        let (mut labels, mut probabilities) = (vec![NOISE; rows], vec![0.0; rows]);
        for (label, cluster) in (0..).zip(picked) {
            for (row, probability) in cluster {
                (labels[row], probabilities[row]) = (label, probability);
            }
        }
        (labels, probabilities)
    }
}

#[test]
fn hdbscan_equals_the_plain_version_in_any_row_order() {
    let rng = &mut Rng::with_seed(84);
    for round in 0..30 {
        let (rows, dims) = (rng.usize(30..160), rng.usize(1..5));
        let points = match round % 3 {
            0 => blobs(rng, rows, dims),
            1 => blobs(rng, rows, dims).mapv(|value| (value * 37.0).round()),
            _ => with_duplicates(rng, rows, dims),
        };
        let (min_cluster_size, min_samples) = (rng.usize(2..12), rng.usize(1..20));
        let selection = if round % 4 == 0 { Selection::Leaf } else { Selection::ExcessOfMass };
        let params = HdbscanParams::new(min_cluster_size, min_samples).unwrap().with_selection(selection);
        let reach = &reachability(&reference().dataset(&points, Metric::Euclidean).unwrap(), min_samples);
        let (labels, probabilities) = PlainHdbscan { reach, min_cluster_size, selection }.run();
        let run = |engine, points: &Array2<f64>| {
            corescan::Engine::dataset(engine, points, Metric::Euclidean).unwrap().hdbscan(params).unwrap()
        };
        for (name, engine) in all_engines() {
            let (found, context) = (run(engine, &points), format!("{name}, round {round}"));
            assert_same(&found.clustering.labels, &labels, &context);
            assert_same(&found.probabilities, &probabilities, &context);
        }
        let mut order = Vec::from_iter(0..rows);
        rng.shuffle(&mut order);
        let shuffled = run(cpu(), &points.select(Axis(0), &order));
        let mut numbers = std::collections::HashMap::from([(NOISE, NOISE)]);
        for (at, &row) in order.iter().enumerate() {
            let next = numbers.len() as i64 - 1;
            assert_eq!(shuffled.clustering.labels[at], *numbers.entry(labels[row]).or_insert(next));
            assert_eq!(shuffled.probabilities[at], probabilities[row]);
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
