//! The pieces of a run across machines. The Python tests run them together, on Dask.

use corescan::parts::{Branch, NeighborSums, Plan, Zone};
use corescan::{Backend, Engine, Kind, Metric, Params};
use fastrand::Rng;
use ndarray::{Array2, s};

/// Row numbers beyond 32 bits.
const FIRST_ROW: u64 = 1 << 40;

#[test]
fn a_region_gets_the_neighbours_of_its_own_rows_and_of_theirs() {
    let engine = Engine::new(Backend::Reference);
    let mut most_regions = 0;
    for (seed, &metric) in (0..36).zip(Metric::ALL.iter().cycle()) {
        let rng = &mut Rng::with_seed(seed);
        let rows = 300;
        // A lattice of an inexact step puts pairs at eps, and points on the edges of halos.
        let points = Array2::from_shape_fn((rows, 2), |(_, axis)| f64::from(rng.u8(..[4, 120][axis])) * 0.05);
        let dataset = engine.dataset(&points, metric).unwrap();
        let eps = dataset.k_distances(3).unwrap().k_dist.into_iter().find(|&eps| eps > 0.0).unwrap();
        let numbers: Vec<u64> = (FIRST_ROW..).take(rows).collect();
        let plan = Plan::new((&points).into(), &numbers, metric, eps, 40).unwrap();
        let deliveries = plan.route((&points).into(), FIRST_ROW).unwrap();
        assert!(deliveries.iter().all(|part| (1..=40).contains(&part.rows.len())), "seed {seed}");

        let mut regions: Vec<Vec<Option<Zone>>> = Vec::new();
        for branch in &plan.tree {
            let &Branch::Region { first, end } = branch else { continue };
            let mut zones = vec![None; rows];
            for part in &deliveries[first..end] {
                part.rows.iter().zip(&part.zones).for_each(|(&row, &zone)| zones[row as usize] = Some(zone));
            }
            regions.push(zones);
        }
        most_regions = most_regions.max(regions.len());
        for row in 0..rows {
            let times = |zone| regions.iter().filter(|zones| zones[row] == Some(zone)).count();
            let expected = if times(Zone::Inner) > 0 { (0, 1) } else { (1, 0) };
            assert_eq!((times(Zone::Private), times(Zone::Shared)), expected, "seed {seed}");
            for other in (0..rows).filter(|&other| dataset.distance(row, other) <= eps) {
                for zones in &regions {
                    let furthest = match zones[row] {
                        Some(Zone::Private | Zone::Shared) => Zone::Inner,
                        Some(Zone::Inner) => Zone::Outer,
                        _ => continue,
                    };
                    assert!(zones[other].is_some_and(|zone| zone <= furthest), "seed {seed}");
                }
            }
        }
    }
    assert!(most_regions >= 8);
}

#[test]
fn sums_over_batches_give_the_core_rows_of_one_run() {
    let engine = Engine::new(Backend::Cpu);
    for seed in 0..6 {
        let rng = &mut Rng::with_seed(seed);
        let (rows, least) = (3000, if seed % 2 == 0 { 1 } else { -4 });
        let points = Array2::from_shape_fn((rows, 2), |_| f64::from(rng.u8(..60)));
        // Tenths make sums that depend on their order.
        let weights: Vec<f64> = (0..rows).map(|_| f64::from(rng.i8(least..9)) / 10.0).collect();
        let params = Params::new(2.0, rng.usize(1..6)).unwrap();
        let adder =
            NeighborSums { engine: &engine, metric: Metric::Euclidean, params, may_stop_early: least > 0 };
        let mut sums = vec![0.0; rows];
        for batch in [0..1700, 1700..1701, 1701..rows] {
            let others = points.slice(s![batch.clone(), ..]);
            adder.add((&points).into(), others.into(), &weights[batch], &mut sums).unwrap();
        }
        let dataset = engine.dataset(&points, Metric::Euclidean).unwrap().with_weights(weights).unwrap();
        let expected = dataset.cluster(params).unwrap().kinds.into_iter().map(|kind| kind == Kind::Core);
        assert!(expected.eq(sums.iter().map(|&sum| sum >= params.min_samples() as f64)), "seed {seed}");
    }
}
