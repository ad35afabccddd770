//! Small inputs whose right labels were worked out from the definition.

use corescan::Metric::{self, Chebyshev, Cosine, Euclidean, Haversine, Manhattan};
use ndarray::arr2;

use crate::support::{Case, all_engines};

fn check<const N: usize>(
    points: &[[f64; N]],
    settings: (Metric, f64, usize),
    weights: &[f64],
    labels: &[i64],
    cores: &[usize],
) {
    let mut case = Case::new(arr2(points), settings.0, settings.1, settings.2);
    case.weights = (!weights.is_empty()).then(|| weights.to_vec());
    for (name, engine) in all_engines() {
        let result = case.run(engine);
        assert_eq!(result.labels, labels, "{name}");
        assert_eq!(result.core_rows().collect::<Vec<_>>(), cores, "{name}");
    }
}

const EIGHT: [[f64; 2]; 8] =
    [[0.0, 0.0], [0.4, 0.0], [0.8, 0.0], [1.2, 0.0], [3.0, 0.0], [3.4, 0.0], [3.8, 0.0], [6.0, 0.0]];

const TWO_CORNERS: [[f64; 2]; 7] =
    [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [3.0, 0.0], [4.0, 0.0], [3.0, 1.0], [6.0, 3.0]];

const MIXED_DENSITIES: [[f64; 1]; 12] =
    [[0.0], [0.2], [0.4], [0.6], [1.0], [1.2], [1.4], [1.6], [5.0], [6.0], [7.0], [8.0]];

#[test]
fn eight_points() {
    let points = EIGHT;
    check(&points, (Euclidean, 0.5, 3), &[], &[0, 0, 0, 0, 1, 1, 1, -1], &[1, 2, 5]);
}

#[test]
fn a_gap_of_exactly_eps_joins() {
    let points = EIGHT;
    check(&points, (Euclidean, 1.8, 3), &[], &[0, 0, 0, 0, 0, 0, 0, -1], &[0, 1, 2, 3, 4, 5, 6]);
}

#[test]
fn no_core_point() {
    let points = EIGHT;
    check(&points, (Euclidean, 0.5, 4), &[], &[-1, -1, -1, -1, -1, -1, -1, -1], &[]);
}

#[test]
fn min_samples_1_leaves_no_noise() {
    let points = EIGHT;
    check(&points, (Euclidean, 0.5, 1), &[], &[0, 0, 0, 0, 1, 1, 1, 2], &[0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn min_samples_above_n() {
    let points = EIGHT;
    check(&points, (Euclidean, 100.0, 9), &[], &[-1, -1, -1, -1, -1, -1, -1, -1], &[]);
}

#[test]
fn a_count_of_two_is_not_enough_to_be_border() {
    let points = [
        [0.0, 0.0],
        [0.4, 0.0],
        [0.8, 0.0],
        [1.2, 0.0],
        [3.0, 0.0],
        [3.4, 0.0],
        [3.8, 0.0],
        [6.0, 0.0],
        [10.0, 0.0],
        [10.3, 0.0],
    ];
    check(&points, (Euclidean, 0.5, 3), &[], &[0, 0, 0, 0, 1, 1, 1, -1, -1, -1], &[1, 2, 5]);
}

#[test]
fn a_shared_border_point_joins_nothing() {
    let points = [[-1.0], [-0.9], [-0.5], [0.0], [0.5], [0.9], [1.0]];
    check(&points, (Euclidean, 0.5, 4), &[], &[0, 0, 0, 0, 1, 1, 1], &[2, 4]);
}

#[test]
fn the_boundary_is_included() {
    let points = TWO_CORNERS;
    check(&points, (Euclidean, 1.0, 3), &[], &[0, 0, 0, 1, 1, 1, -1], &[0, 3]);
}

#[test]
fn merge_at_2() {
    let points = TWO_CORNERS;
    check(&points, (Euclidean, 2.0, 3), &[], &[0, 0, 0, 0, 0, 0, -1], &[0, 1, 2, 3, 4, 5]);
}

#[test]
fn eps_is_a_square_root() {
    let points = TWO_CORNERS;
    check(&points, (Euclidean, 3.605551275463989, 3), &[], &[0, 0, 0, 0, 0, 0, 0], &[0, 1, 2, 3, 4, 5, 6]);
}

#[test]
fn mixed_densities_at_0_3() {
    let points = MIXED_DENSITIES;
    check(&points, (Euclidean, 0.3, 3), &[], &[0, 0, 0, 0, 1, 1, 1, 1, -1, -1, -1, -1], &[1, 2, 5, 6]);
}

#[test]
fn mixed_densities_at_0_4() {
    let points = MIXED_DENSITIES;
    check(
        &points,
        (Euclidean, 0.4, 3),
        &[],
        &[0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1],
        &[0, 1, 2, 3, 4, 5, 6],
    );
}

#[test]
fn mixed_densities_at_1() {
    let points = MIXED_DENSITIES;
    check(
        &points,
        (Euclidean, 1.0, 3),
        &[],
        &[0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1],
        &[0, 1, 2, 3, 4, 5, 6, 7, 9, 10],
    );
}

#[test]
fn mixed_densities_at_3_4() {
    let points = MIXED_DENSITIES;
    check(
        &points,
        (Euclidean, 3.4, 3),
        &[],
        &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11],
    );
}

#[test]
fn border_takes_the_lowest_cluster_not_the_nearest_core() {
    let points = [[-10.0], [6.0], [8.0], [9.0], [10.0], [-9.0], [-8.0], [-7.0], [0.0]];
    check(&points, (Euclidean, 7.0, 4), &[], &[0, 1, 1, 1, 1, 0, 0, 0, 0], &[0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn clusters_are_numbered_by_their_first_core_row() {
    let points = [[13.0], [-10.0], [-9.0], [-8.0], [-7.0], [3.0], [4.0], [5.0], [6.0]];
    check(&points, (Euclidean, 7.0, 4), &[], &[1, 0, 0, 0, 0, 1, 1, 1, 1], &[1, 2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn a_cluster_can_be_smaller_than_min_samples() {
    let points = [
        [2.0, 0.0],
        [3.0, 0.0],
        [3.0, 0.0],
        [1.0, 0.0],
        [-2.0, 0.0],
        [-3.0, 0.0],
        [-3.0, 0.0],
        [-1.0, 0.0],
        [0.0, 2.0],
        [0.0, 3.0],
        [0.0, 3.0],
        [0.0, 1.0],
        [0.0, 0.0],
    ];
    check(&points, (Euclidean, 1.0, 4), &[], &[0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3], &[0, 4, 8, 12]);
}

#[test]
fn timestamps() {
    let points = [[1700000000.0], [1700000000.1], [1700000000.2], [1700000003.0], [1700000003.1]];
    check(&points, (Euclidean, 0.5, 2), &[], &[0, 0, 0, 1, 1], &[0, 1, 2, 3, 4]);
}

#[test]
fn map_coordinates_finer_than_f32() {
    let points = [
        [500000.0, 5000000.0],
        [500000.0, 5000000.04],
        [500000.0, 5000000.08],
        [500000.0, 5000000.2],
        [500000.0, 5000000.24],
    ];
    check(&points, (Euclidean, 0.05, 2), &[], &[0, 0, 0, 1, 1], &[0, 1, 2, 3, 4]);
}

#[test]
fn stored_doubles_decide_a_tie() {
    let points = [[0.0], [0.1], [0.2], [0.3], [0.4]];
    check(&points, (Euclidean, 0.1, 2), &[], &[0, 0, 0, 0, -1], &[0, 1, 2, 3]);
}

#[test]
fn voxel_diagonal() {
    let points = [[0.0, 0.0, 0.0], [1.0, 1.0, 1.0], [9.0, 9.0, 9.0]];
    check(&points, (Euclidean, 1.7320508075688772, 2), &[], &[0, 0, -1], &[0, 1]);
}

#[test]
fn extent_beyond_2_to_the_32_cells() {
    let points = [[0.0, 0.0], [0.0, 0.005], [42949672.96, 0.0], [42949672.96, 0.005], [0.0, 655.36]];
    check(&points, (Euclidean, 0.01, 2), &[], &[0, 0, 1, 1, -1], &[0, 1, 2, 3]);
}

#[test]
fn manhattan() {
    let points = [[0.0, 0.0], [1.0, 1.0], [3.0, 1.0], [4.5, 2.5]];
    check(&points, (Manhattan, 2.0, 2), &[], &[0, 0, 0, -1], &[0, 1, 2]);
}

#[test]
fn chebyshev() {
    let points = [[0.0, 0.0], [2.0, 2.0], [4.0, 0.0], [7.0, 0.0]];
    check(&points, (Chebyshev, 2.0, 2), &[], &[0, 0, 0, -1], &[0, 1, 2]);
}

#[test]
fn cosine_ignores_length() {
    let points = [[1.0, 0.0], [76.6, 64.3], [0.00087, 0.00996]];
    check(&points, (Cosine, 0.25, 2), &[], &[0, 0, -1], &[0, 1]);
}

#[test]
fn latitude_comes_first() {
    let points = [[60.0, 10.0], [60.0, 10.001]];
    check(&points, (Haversine, 80.0, 2), &[], &[0, 0], &[0, 1]);
}

#[test]
fn antimeridian() {
    let points = [[0.0, 179.9999], [0.0, -179.9999], [0.0, 0.0]];
    check(&points, (Haversine, 30.0, 2), &[], &[0, 0, -1], &[0, 1]);
}

#[test]
fn pole() {
    let points = [[89.9999, 0.0], [89.9999, 180.0]];
    check(&points, (Haversine, 30.0, 2), &[], &[0, 0], &[0, 1]);
}

#[test]
fn weights_follow_their_rows() {
    let points = [[10.0], [0.0], [5.0]];
    check(&points, (Euclidean, 1.0, 3), &[3.0, 1.0, 1.0], &[0, -1, -1], &[0]);
}

#[test]
fn a_negative_weight_forbids_stopping_early() {
    let points = [[0.0], [1.0], [2.0]];
    check(&points, (Euclidean, 1.0, 3), &[3.0, 1.0, -2.0], &[0, 0, -1], &[0]);
}

#[test]
fn a_zero_weight_can_bridge() {
    let points = [[0.0], [1.0], [2.0]];
    check(&points, (Euclidean, 1.0, 3), &[3.0, 0.0, 3.0], &[0, 0, 0], &[0, 1, 2]);
}
