//! Refusing points that cannot be measured.

use super::points::{Points, Value, flat, with_matrix};
use crate::runtime::budget::afford;
use crate::runtime::parallel::{self, TASK_SIZE};
use crate::runtime::{Error, MAX_COLUMNS, MAX_ROWS, Result};

pub(super) fn check_shape(points: &Points) -> Result<()> {
    let (rows, columns) = (points.rows(), points.columns());
    if rows > MAX_ROWS {
        return Err(Error::TooManyRows(rows));
    }
    if columns > MAX_COLUMNS || (columns == 0 && rows > 0) {
        Err(Error::ColumnCount(columns))
    } else {
        Ok(())
    }
}

/// Each column's least and greatest value, or the first value that is not finite.
pub(super) fn column_bounds(points: &Points) -> Result<(Vec<f64>, Vec<f64>)> {
    let columns = points.columns();
    if points.rows() == 0 {
        return Ok((vec![0.0; columns], vec![0.0; columns]));
    }
    // Several short rows count as one long one, so that the loop vectorises.
    let width = columns * 128usize.div_ceil(columns);
    afford(columns, 64)?;
    let task = width * (16 * TASK_SIZE / width).max(64);
    let (mut low, mut high) = (vec![f64::MAX; columns], vec![f64::MIN; columns]);
    with_matrix!(points, matrix => {
        let values = flat(matrix);
        for part in parallel::map(values.chunks(task), |part| finite_bounds(part, width)) {
            let Some((least, greatest)) = part else {
                let at = values.iter().position(|value| !value.finite()).unwrap_or_default();
                let (row, column) = (at / columns, at % columns);
                return Err(Error::NotFinite { row, column, value: values[at].widen() });
            };
            for (at, (least, greatest)) in least.into_iter().zip(greatest).enumerate() {
                low[at % columns] = low[at % columns].min(least.widen());
                high[at % columns] = high[at % columns].max(greatest.widen());
            }
        }
    });
    Ok((low, high))
}

fn finite_bounds<T: Value>(values: &[T], width: usize) -> Option<(Vec<T>, Vec<T>)> {
    let mut low = values[..width.min(values.len())].to_vec();
    let mut high = low.clone();
    let mut finite = true;
    for row in values.chunks(width) {
        for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(row) {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
            finite &= value.finite();
        }
    }
    finite.then_some((low, high))
}
