//! The public tiles: neighbour counts and the streamed distance matrix.

use std::ops::ControlFlow;

use corescan::{Error, Metric, Points};
use fastrand::Rng;
use ndarray::{Array2, array};

use crate::support::*;

fn inputs(rng: &mut Rng, sizes: [usize; 5]) -> Vec<(Points<'static>, Metric)> {
    let mut with_zero_rows = blobs(rng, 70, 3);
    with_zero_rows.row_mut(40).fill(0.0);
    let shapes = sizes.into_iter().zip([2, 3, 5, 33, 130]).zip(VECTOR_METRICS.into_iter().cycle());
    let mut inputs: Vec<_> = shapes.map(|((rows, dims), metric)| (varied(rng, rows, dims), metric)).collect();
    inputs.push((places(rng, 97, 0.01).into(), Metric::Haversine));
    inputs.push((with_zero_rows.into(), Metric::Cosine));
    inputs
}

#[test]
fn neighbour_counts_equal_the_reference() {
    for (points, metric) in inputs(&mut Rng::with_seed(1), [1025, 513, 257, 129, 65]) {
        let exact = reference().dataset(points.view(), metric).unwrap();
        let mut radii = [1, 7, 60].map(|rank| typical_distance(&exact, rank)).to_vec();
        radii.extend([0.0, 1.0, 1e30]);
        let expected = exact.neighbor_counts(&radii).unwrap();
        assert!(expected.column(5).iter().all(|&count| count as usize == points.rows()));
        for (name, engine) in tuned_engines_for(&points) {
            let found = engine.dataset(points.view(), metric).unwrap().neighbor_counts(&radii).unwrap();
            assert_same(
                found.as_slice().unwrap(),
                expected.as_slice().unwrap(),
                &format!("{name}, {metric}"),
            );
        }
    }
}

#[test]
fn neighbour_counts_of_a_worked_example() {
    for (name, engine) in all_engines() {
        let dataset = engine.dataset(array![[0.0], [0.0], [1e-200], [3.0]], Metric::Euclidean).unwrap();
        assert_eq!(
            dataset.neighbor_counts(&[0.0, 1.0, 3.0]).unwrap(),
            array![[2, 3, 4], [2, 3, 4], [1, 3, 4], [1, 1, 4]],
            "{name}"
        );
        assert_eq!(dataset.neighbor_counts(&[]).unwrap().dim(), (4, 0));
        assert_eq!(dataset.neighbor_counts(&[-1.0]), Err(Error::InvalidRadius(-1.0)));
    }
}

#[test]
fn distance_blocks_cover_the_matrix_within_their_stated_error() {
    for (points, metric) in inputs(&mut Rng::with_seed(2), [1024 + 33, 1, 65, 127, 31]) {
        let exact = reference().dataset(points.view(), metric).unwrap();
        let expected = Array2::from_shape_fn((points.rows(), points.rows()), |(a, b)| exact.distance(a, b));
        let largest = expected.fold(0.0, |largest: f64, &distance| largest.max(distance));
        for (name, engine) in all_engines() {
            let mut visits = Array2::<u8>::zeros(expected.dim());
            let visited = engine.dataset(points.view(), metric).unwrap().distance_blocks(|block| {
                let allowed = if name.starts_with("gpu") { 1e-3 * largest.max(1e-9) } else { 0.0 };
                assert!(block.max_error <= allowed, "{name}, {metric}: {}", block.max_error);
                for ((row, column), distance) in block.distances.indexed_iter() {
                    let at = (block.first_row + row, block.first_column + column);
                    assert!((distance - expected[at]).abs() <= block.max_error, "{name}, {metric}, {at:?}");
                    visits[at] += 1;
                }
                ControlFlow::Continue(())
            });
            assert!(visited.is_ok() && visits.iter().all(|&count| count == 1), "{name}, {metric}");
        }
    }
}

#[test]
fn distance_blocks_stop_when_told() {
    let mut blocks = 0;
    let dataset = cpu().dataset(Array2::<f32>::zeros((3_000, 1)), Metric::Euclidean).unwrap();
    let stop = |_: corescan::DistanceBlock| {
        blocks += 1;
        ControlFlow::Break(())
    };
    assert_eq!((dataset.distance_blocks(stop), blocks), (Ok(()), 1));
}
