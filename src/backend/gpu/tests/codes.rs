//! The bound that `shaders/screen/encode.wgsl` puts on its rounding, against the same steps in f64.

use std::sync::Arc;

use ndarray::Array2;

use super::in_session;
use crate::InstructionSet;
use crate::backend::gpu::format::Format;
use crate::backend::gpu::placement::Placed;
use crate::backend::gpu::screen::Encoder;
use crate::backend::gpu::session::Buffer;
use crate::backend::gpu::slabs::{PointSet, Slab};
use crate::backend::screen::{Basis, Encoding};

#[test]
fn a_projected_code_is_within_its_stated_error() {
    const ROWS: usize = 200;
    const DIMS: usize = 96;
    const AXES: usize = 16;
    let (mut rng, level) = (fastrand::Rng::with_seed(1), InstructionSet::default().level());
    // Far from the origin, an f32 dot product is off by several codes.
    for offset in [0.0, 2e6] {
        let points =
            Array2::from_shape_simple_fn((ROWS, DIMS), || (offset + 4.0 * rng.f32()) * 2f32.powi(18));
        let basis = Basis::fit(points.view(), AXES, level);
        let exact = points.mapv(f64::from).dot(&basis.columns.mapv(f64::from));
        let encoding = Arc::new(Encoding::fit(points.view(), Some(basis), level));
        in_session(|session| {
            let (format, values) =
                (Format::for_screen(DIMS), bytemuck::cast_slice(points.as_slice().unwrap()));
            let placed = Placed {
                len: ROWS,
                points: session.upload("points", values).unwrap(),
                rows: Buffer::unused(),
            };
            let mut set = PointSet::of(vec![Slab::new(session, format, 0, &[placed]).unwrap()], false);
            Encoder::new(session, format, encoding.clone()).unwrap().encode(session, &mut set).unwrap();
            let made = set.slabs[0].parts[0].codes.as_ref().unwrap();
            let (_, [codes, measures]) =
                session.read([(&made.codes, 0..ROWS * AXES / 4), (&made.measures, 0..2 * ROWS)]).unwrap();
            let (codes, extent): (&[i8], f64) = (bytemuck::cast_slice(&codes), encoding.extent().into());
            for row in 0..ROWS {
                let moved = |axis: usize| {
                    let ideal = (exact[(row, axis)] - f64::from(encoding.centre[axis]))
                        .clamp(-extent, extent)
                        * 127.0
                        / extent;
                    (ideal - f64::from(codes[row * AXES + axis])).powi(2)
                };
                let (error, stated) =
                    ((0..AXES).map(moved).sum::<f64>().sqrt(), f32::from_bits(measures[2 * row + 1]));
                assert!(
                    error <= stated.into() && (offset > 0.0 || stated < 2.5),
                    "row {row}: {error} against {stated}"
                );
            }
        });
    }
}
