//! Parquet columns as a matrix of coordinates.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, make_array};
use arrow_buffer::NullBuffer;
use arrow_cast::cast;
use arrow_schema::DataType;
use ndarray::Array2;

use super::fields::{Piece, value_type};
use super::{BATCH_VALUES, ParquetTable, Refusal, geometry};
use crate::input::table::{TIMES_HAVE_NO_UNIT, Table, exactly, fill_parts};
use crate::input::{Cells, text};

/// A column that is asked for, and its place in a row of the result.
struct Wanted {
    column: usize,
    slot: usize,
}

/// Rows of the result that one batch fills.
struct Rows<'a, T> {
    values: &'a mut [T],
    width: usize,
    first: usize,
    missing: T,
}

/// The values of an array of lists, and which of them each row has. A null row has none.
pub fn flatten(array: &ArrayRef) -> (&ArrayRef, Vec<Option<Range<usize>>>) {
    let spans = |span: &dyn Fn(usize) -> Range<usize>| {
        (0..array.len()).map(|row| array.is_valid(row).then(|| span(row))).collect()
    };
    if let Some(list) = array.as_list_opt::<i32>() {
        (list.values(), spans(&|row| list.offsets()[row] as usize..list.offsets()[row + 1] as usize))
    } else if let Some(list) = array.as_list_opt::<i64>() {
        (list.values(), spans(&|row| list.offsets()[row] as usize..list.offsets()[row + 1] as usize))
    } else if let Some(list) = array.as_fixed_size_list_opt() {
        let width = list.value_length() as usize;
        (list.values(), spans(&|row| row * width..(row + 1) * width))
    } else {
        (array, Vec::new())
    }
}

/// One member of an array of structs. It is null wherever the struct is.
pub fn member(array: &ArrayRef, at: usize) -> Result<ArrayRef> {
    let member = array.as_struct().column(at);
    if array.null_count() == 0 || member.data_type().is_null() {
        return Ok(member.clone());
    }
    let nulls = NullBuffer::union(array.nulls(), member.nulls());
    Ok(make_array(member.to_data().into_builder().nulls(nulls).build()?))
}

impl ParquetTable {
    pub(super) fn gather<T: ArrowPrimitiveType>(
        &self,
        columns: &[usize],
        missing: T::Native,
    ) -> Result<Array2<T::Native>> {
        let mut by_field: BTreeMap<usize, Vec<Wanted>> = BTreeMap::new();
        for (slot, &column) in columns.iter().enumerate() {
            by_field.entry(self.sources[column].field).or_default().push(Wanted { column, slot });
        }
        let (fields, width) = (Vec::from_iter(by_field.keys().copied()), columns.len());
        fill_parts(&self.starts, width, |part, mut out| {
            let mut first = self.starts[part];
            for batch in self.batches(&self.metadata, part, &fields, (BATCH_VALUES / width).max(64))? {
                let batch = batch?;
                let values =
                    out.split_off_mut(..batch.num_rows() * width).context("a row group has too many rows")?;
                let mut rows = Rows { values, width, first, missing };
                for (wanted, array) in by_field.values().zip(batch.columns()) {
                    match self.sources[wanted[0].column].piece {
                        Piece::Element { of, .. } => self.copy_lists::<T>(array, of, wanted, &mut rows)?,
                        _ => self.copy_plain::<T>(array, wanted, &mut rows)?,
                    }
                }
                first += batch.num_rows();
            }
            ensure!(out.is_empty(), "a row group has too few rows");
            Ok(())
        })
    }

    /// Copies the wanted pieces of a field that is not a list.
    fn copy_plain<T: ArrowPrimitiveType>(
        &self,
        array: &ArrayRef,
        wanted: &[Wanted],
        rows: &mut Rows<T::Native>,
    ) -> Result<()> {
        let mut axes = Vec::new();
        for &Wanted { column, slot } in wanted {
            let explain =
                |(row, cause): Refusal| anyhow!("{}: {cause}", self.locate_cell(rows.first + row, column));
            let values = match self.sources[column].piece {
                Piece::Member(at) => member(array, at)?,
                Piece::Axis { at, of } => {
                    if axes.is_empty() {
                        axes = geometry::axes(array, of).map_err(explain)?;
                    }
                    axes[at].clone()
                }
                _ => array.clone(),
            };
            ensure!(
                !values.data_type().is_nested(),
                "column '{}' does not hold numbers",
                self.columns[column].name
            );
            let values = convert(&values, &T::DATA_TYPE).map_err(explain)?;
            let values = values.as_primitive::<T>();
            for (row, out) in rows.values.chunks_mut(rows.width).enumerate() {
                out[slot] = if values.is_valid(row) { values.value(row) } else { rows.missing };
            }
        }
        Ok(())
    }

    /// Copies the wanted elements of lists that have `length` each, unless they are null or empty.
    fn copy_lists<T: ArrowPrimitiveType>(
        &self,
        array: &ArrayRef,
        length: usize,
        wanted: &[Wanted],
        rows: &mut Rows<T::Native>,
    ) -> Result<()> {
        let (values, spans) = flatten(array);
        let values = convert(values, &T::DATA_TYPE).map_err(|(at, cause)| {
            let row = spans.iter().position(|span| span.as_ref().is_some_and(|span| span.contains(&at)));
            anyhow!("{}: {cause}", self.locate_cell(rows.first + row.unwrap_or(0), wanted[0].column))
        })?;
        let values = values.as_primitive::<T>();
        for (row, (out, span)) in rows.values.chunks_mut(rows.width).zip(spans).enumerate() {
            let span = span.filter(|span| !span.is_empty());
            if let Some(found) = span.as_ref().map(Range::len).filter(|&found| found != length) {
                let name = self.metadata.schema().field(self.sources[wanted[0].column].field).name();
                bail!(
                    "row {}, column '{name}' has {found} values, but earlier rows have {length}",
                    rows.first + row
                );
            }
            for &Wanted { column, slot } in wanted {
                out[slot] = match (&span, self.sources[column].piece) {
                    (Some(span), Piece::Element { at, .. }) if values.is_valid(span.start + at) => {
                        values.value(span.start + at)
                    }
                    _ => rows.missing,
                };
            }
        }
        Ok(())
    }
}

/// The values as floats, or the first that is refused and why.
fn convert(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, Refusal> {
    fn check<T: Into<i128>>(values: impl Iterator<Item = Option<T>>) -> Result<(), Refusal> {
        let large = values.enumerate().filter_map(|(at, value)| Some((at, value?.into())));
        let mut large = large.filter(|(_, value)| value.unsigned_abs() > 1 << 53);
        large.try_for_each(|(at, value)| exactly(value).map(drop).map_err(|cause| (at, cause)))
    }
    let not_numbers = |_| (0, format!("it holds {}, not numbers", values.data_type()));
    let values = cast(values, value_type(values.data_type())).map_err(not_numbers)?;
    values.as_primitive_opt::<Int64Type>().map_or(Ok(()), |values| check(values.iter()))?;
    values.as_primitive_opt::<UInt64Type>().map_or(Ok(()), |values| check(values.iter()))?;
    if values.data_type().is_temporal() {
        return Err((0, TIMES_HAVE_NO_UNIT.into()));
    }
    let converted = cast(&values, to).map_err(not_numbers)?;
    // Text that is not a number becomes a null, which is right only for words such as "NA".
    if converted.null_count() > values.logical_null_count() {
        let mut cells = Cells::new(&values).map_err(|error| (0, error.to_string()))?;
        for at in (0..values.len()).filter(|&at| converted.is_null(at)) {
            let text = cells.get(at).map_err(|error| (at, error.to_string()))?.unwrap_or_default();
            if !text::is_missing(text) {
                return Err((at, format!("{:?} is not a number", String::from_utf8_lossy(text))));
            }
        }
    }
    Ok(converted)
}
