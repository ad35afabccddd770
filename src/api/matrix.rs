//! The distance matrix, a block at a time.

use std::ops::ControlFlow;

use ndarray::ArrayView2;

use super::Dataset;
use crate::backend::Processor;
use crate::runtime::memory::zeroed;
use crate::runtime::parallel::ranges;
use crate::runtime::{Phase, Result};

/// The side of a block.
const SIDE: usize = 1024;

/// A block of the distance matrix.
#[derive(Debug)]
#[non_exhaustive]
pub struct DistanceBlock<'a> {
    /// The matrix row of the block's first row.
    pub first_row: usize,
    /// The matrix column of the block's first column.
    pub first_column: usize,
    /// At most 1,024 × 1,024 distances.
    pub distances: ArrayView2<'a, f64>,
    /// No distance here is further than this from the exact one. It is 0 except on the GPU, which
    /// works in f32.
    pub max_error: f64,
}

impl Dataset<'_> {
    /// Streams the whole distance matrix to `visit` in blocks, left to right and then top to bottom,
    /// until it breaks.
    pub fn distance_blocks(&self, mut visit: impl FnMut(DistanceBlock) -> ControlFlow<()>) -> Result<()> {
        let (engine, run) = (self.engine, self.engine.start(&self.monitor));
        let points = engine.input(&self.index, &run).indexed();
        run.begin(Phase::Distances, self.rows().div_ceil(SIDE).pow(2))?;
        let mut buffer = zeroed(SIDE.min(self.rows()).pow(2))?;
        for rows in ranges(self.rows(), SIDE) {
            for columns in ranges(self.rows(), SIDE) {
                let (first_row, first_column, shape) =
                    (rows.start, columns.start, (rows.len(), columns.len()));
                let values = &mut buffer[..shape.0 * shape.1];
                let fill = || engine.distances(points, rows.clone(), columns, values);
                let max_error = engine.threads.install(self.values(), fill)?;
                let distances = ArrayView2::from_shape(shape, values).expect("the buffer holds a block");
                if visit(DistanceBlock { first_row, first_column, distances, max_error }).is_break() {
                    return Ok(());
                }
                run.advance(1)?;
            }
        }
        Ok(())
    }
}
