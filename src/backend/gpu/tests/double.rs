//! The f64 that `shaders/numbers/double.wgsl` makes of integers, against the host's.

use ndarray::Array2;

use super::in_session;
use crate::backend::gpu::format::{Format, Number, whole};
use crate::backend::gpu::session::Buffer;
use crate::backend::gpu::shaders::{self, params::MatrixParams};
use crate::geometry::metric::Norm;

#[test]
fn reduced_distances_have_the_same_bits_as_on_the_host() {
    const ROWS: usize = 192;
    let mut rng = fastrand::Rng::with_seed(1);
    in_session(|session| {
        let (euclidean, manhattan) = (Norm::Squared, Norm::Absolute);
        // By the field of the exponent: ordinary values, denormal squares, denormal values, and overflow.
        for (norm, exponents) in
            [(euclidean, 990..1050), (euclidean, 480..520), (manhattan, 0..60), (manhattan, 2040..2047)]
        {
            let points = Array2::from_shape_simple_fn((ROWS, 3), || {
                // Short significands land halfway between two results.
                let significand = rng.u64(..1 << 52) & (!0 << (rng.u32(..3) * 24));
                f64::from_bits(rng.u64(..2) << 63 | rng.u64(exponents.clone()) << 52 | significand)
            });

            let on_device =
                session.upload("points", bytemuck::cast_slice(points.as_slice().unwrap())).unwrap();
            let block = Buffer::new("distances", 2 * ROWS * ROWS);
            let buffers = [("row_points", &on_device), ("column_points", &on_device), ("block", &block)];
            let shader = shaders::matrix(Format::for_tree(Number::Double, norm, 3));
            let params = MatrixParams { rows: ROWS as u32, columns: ROWS as u32, chunks: 3 };
            session.launch(&shader, &buffers, params, (ROWS / 32).pow(2)).unwrap();
            let (_, [block]) = session.read([(&block, 0..block.words())]).unwrap();
            for (pair, &[low, high]) in block.as_chunks().0.iter().enumerate() {
                let differences =
                    (0..3).map(|axis| points[(pair / ROWS, axis)] - points[(pair % ROWS, axis)]);
                assert_eq!(
                    f64::from_bits(whole(low, high)),
                    norm.reduce(differences),
                    "{norm:?}, pair {pair}"
                );
            }
        }
    });
}
