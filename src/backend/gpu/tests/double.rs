//! The f64 that `shaders/lanes/double.wgsl` makes of integers, against the host's.

use ndarray::Array2;

use super::own_device;
use crate::geometry::Metric;
use crate::backend::gpu::FUEL;
use crate::backend::gpu::lanes::{Format, Lanes, Number, whole};
use crate::backend::gpu::session::Session;
use crate::backend::gpu::shaders::Shader;
use crate::runtime::run::{Monitor, Run};
use crate::geometry::space::Space;

#[test]
fn sums_have_the_same_bits_as_the_exact_function() {
    const ROWS: usize = 192;
    let (context, pool, monitor) = (own_device(), Default::default(), Monitor::default());
    let (run, mut rng) = (Run::new(&monitor), fastrand::Rng::with_seed(1));
    let session = &mut Session::new(&context, &pool, &run, 1 << 20, FUEL);
    let (euclidean, manhattan) = (Metric::Euclidean, Metric::Manhattan);
    // By the field of the exponent: ordinary values, denormal squares, denormal values, and overflow.
    for (metric, exponents) in
        [(euclidean, 990..1050), (euclidean, 480..520), (manhattan, 0..60), (manhattan, 2040..2047)]
    {
        let mut points = Array2::from_shape_simple_fn((ROWS, 3), || {
            // Short significands land halfway between two results.
            let significand = rng.u64(..1 << 52) & (!0 << (rng.u32(..3) * 24));
            f64::from_bits(rng.u64(..2) << 63 | rng.u64(exponents.clone()) << 52 | significand)
        });
        // This keeps the space from being rescaled.
        points[(0, 0)] = 1.0;
        let space = Space::new(points.into(), metric).unwrap();
        let lanes = Lanes::new(&space, Format::for_tree(Number::Double, space.norm(), 3), None);
        let (points, sums) =
            (lanes.upload(session, &space, ROWS, |row| row as u32).unwrap(), session.buffer(2 * ROWS * ROWS));
        let buffers = [("row_points", &points), ("column_points", &points), ("sums", &sums)];
        session
            .launch(
                &Shader::matrix(lanes.format),
                &buffers,
                &[ROWS as u32, ROWS as u32, 3],
                (ROWS / 32).pow(2),
            )
            .unwrap();
        let (_, [sums]) = session.read([(&sums, 2 * ROWS * ROWS)]).unwrap();
        for (pair, &[low, high]) in sums.as_chunks().0.iter().enumerate() {
            assert_eq!(
                f64::from_bits(whole(low, high)),
                space.sum(pair / ROWS, pair % ROWS),
                "{metric}, pair {pair}"
            );
        }
    }
}
