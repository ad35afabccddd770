//! Seeded points for the self-test and the benchmarks.

use fastrand::Rng;
use ndarray::Array2;
use rayon::prelude::*;

/// Fills a matrix in parallel. `row` takes a generator, a row's number and the row.
fn matrix<T: Default + Clone + Send>(
    rows: usize,
    columns: usize,
    row: impl Fn(&mut Rng, usize, &mut [T]) + Sync,
) -> Array2<T> {
    const TASK_ROWS: usize = 1 << 12;
    let mut values = vec![T::default(); rows * columns];
    values.par_chunks_mut(TASK_ROWS * columns).enumerate().for_each(|(task, values)| {
        let rng = &mut Rng::with_seed(Rng::with_seed((task * columns + rows) as u64).u64(..));
        (task * TASK_ROWS..)
            .zip(values.chunks_mut(columns))
            .for_each(|(number, values)| row(rng, number, values));
    });
    Array2::from_shape_vec((rows, columns), values).expect("one value a cell")
}

fn normal(rng: &mut Rng) -> f32 {
    (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos()
}

/// Points in the unit cube.
pub fn uniform(rows: usize, columns: usize) -> Array2<f64> {
    matrix(rows, columns, |rng, _, row| row.fill_with(|| rng.f64()))
}

pub fn single(points: Array2<f64>) -> Array2<f32> {
    points.mapv(|value| value as f32)
}

/// Gaussian blobs of unit spread and about `size` rows, with 5% of the rows scattered among them. The box
/// grows with the rows, so a point has about as many neighbours in a set of any size.
pub fn blobs(rows: usize, columns: usize, size: usize) -> Array2<f32> {
    let count = rows.div_ceil(size);
    let side = 14.0 * (count as f32).powf(1.0 / columns as f32);
    let centres = single(uniform(count, columns)) * side;
    matrix(rows, columns, |rng, _, row| {
        let (centre, is_noise) = (centres.row(rng.usize(..count)), rng.usize(..20) == 0);
        for (value, centre) in row.iter_mut().zip(centre) {
            *value = if is_noise { rng.f32() * side } else { centre + normal(rng) };
        }
    })
}

/// Like embeddings: topics of a thousand rows, whose spread falls from axis to axis.
pub fn topics(rows: usize, columns: usize) -> Array2<f32> {
    let spread = Vec::from_iter((1..=columns).map(|axis| (axis as f32).powf(-0.5)));
    let count = rows.div_ceil(1000);
    let centres: Array2<f32> = matrix(count, columns, |rng, _, row| row.fill_with(|| normal(rng)));
    matrix(rows, columns, |rng, _, row| {
        for ((value, centre), spread) in row.iter_mut().zip(centres.row(rng.usize(..count))).zip(&spread) {
            *value = spread * (centre + 0.5 * normal(rng));
        }
    })
}

/// Points of a 3-D lattice whose step, 0.1, no float holds exactly. It has about as many nodes as rows.
pub fn lattice(rows: usize) -> Array2<f64> {
    let side = (rows as f64).cbrt() * 1.1;
    uniform(rows, 3).mapv_into(|value| (value * side).floor() * 0.1)
}

/// Points along a diagonal, one step apart, in a shuffled order.
pub fn chain(rows: usize) -> Array2<f64> {
    // The multiplier is a prime that divides none of the row counts used.
    matrix(rows, 2, |_, number, row| row.fill((number * 7919 % rows) as f64))
}

/// Three heaps, of which the second is a rounding error within 0.1 of the first and beyond it from the third.
pub fn heaps(rows: usize) -> Array2<f64> {
    matrix(rows, 1, |_, number, row| row.fill([0.2, 0.3, 0.4][number % 3]))
}
