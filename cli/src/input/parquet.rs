//! Parquet. Only the columns that are asked for are decoded, one row group a part.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use bytes::Bytes;
use corescan::Points;
use ndarray::Array2;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::RowGroupMetaData;

use super::{Cells, Column, Shape, Table, Typed, exactly, fill_parts, starts_of};
use crate::panics::decoding;

/// About this many values are decoded at a time, so that they stay in the cache.
const BATCH_VALUES: usize = 1 << 16;

pub struct ParquetTable {
    pub bytes: Bytes,
    pub metadata: ArrowReaderMetadata,
    columns: Vec<Column>,
    /// Each column's field, and its place in that field's lists if it has any.
    sources: Vec<(usize, Option<Element>)>,
    starts: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Element {
    at: usize,
    of: usize,
}

/// The type of a list's elements.
fn element_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(element) | DataType::LargeList(element) | DataType::FixedSizeList(element, _) => {
            Some(element.data_type())
        }
        _ => None,
    }
}

/// The values of an array, and which of them each row has. A null row has none.
fn flatten(array: &ArrayRef) -> (&ArrayRef, Vec<Option<Range<usize>>>) {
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

/// Checks what the footer says of a row group, before any memory is set aside for it.
fn check_claims(group: &RowGroupMetaData, file_size: usize) -> Result<()> {
    let rows = usize::try_from(group.num_rows()).context("a row group has a negative length")?;
    ensure!(rows <= corescan::MAX_ROWS, corescan::Error::TooManyRows(rows));
    for column in group.columns() {
        let (name, values) = (column.column_path(), column.num_values());
        let is_list = column.column_descr().max_rep_level() > 0;
        ensure!(
            values == group.num_rows() || is_list && values > group.num_rows(),
            "a row group claims {rows} rows, but its column {name} has {values} values"
        );
        let (start, length) = decoding(|| anyhow::Ok(column.byte_range()))?;
        ensure!(
            start.saturating_add(length) <= file_size as u64,
            "column {name} runs past the end of the file"
        );
    }
    Ok(())
}

impl ParquetTable {
    pub fn new(bytes: Bytes) -> Result<Self> {
        let metadata = decoding(|| ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new()))?;
        let groups = metadata.metadata().row_groups();
        groups.iter().try_for_each(|group| check_claims(group, bytes.len()))?;
        let starts = starts_of(groups.iter().map(|group| group.num_rows() as usize));
        let mut table = Self { bytes, metadata, columns: Vec::new(), sources: Vec::new(), starts };
        for (index, field) in table.metadata.schema().clone().fields().iter().enumerate() {
            let is_vector = element_type(field.data_type()).is_some_and(DataType::is_numeric);
            let width = if is_vector { table.list_width(index)? } else { 0 };
            ensure!(width <= corescan::MAX_COLUMNS, corescan::Error::ColumnCount(width));
            for at in 0..width {
                table.columns.push(Column { name: format!("{}[{at}]", field.name()), is_numeric: true });
                table.sources.push((index, Some(Element { at, of: width })));
            }
            if width == 0 {
                table
                    .columns
                    .push(Column { name: field.name().clone(), is_numeric: field.data_type().is_numeric() });
                table.sources.push((index, None));
            }
        }
        Ok(table)
    }

    /// The length of the first list that has any elements.
    fn list_width(&self, field: usize) -> Result<usize> {
        for part in 0..self.parts() {
            for batch in self.batches(part, &[field], 64)? {
                if let Some(span) =
                    flatten(batch?.column(0)).1.into_iter().flatten().find(|span| !span.is_empty())
                {
                    return Ok(span.len());
                }
            }
        }
        Ok(0)
    }

    /// Reads `fields`, which are in order, `size` rows at a time.
    fn batches(
        &self,
        part: usize,
        fields: &[usize],
        size: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), fields.iter().copied());
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(self.bytes.clone(), self.metadata.clone());
        let builder = builder.with_row_groups(vec![part]).with_projection(mask).with_batch_size(size);
        let damaged = "the Parquet data is damaged";
        let mut reader = decoding(|| builder.build()).context(damaged)?;
        Ok(std::iter::from_fn(move || decoding(|| reader.next().transpose()).context(damaged).transpose()))
    }

    fn gather<T: ArrowPrimitiveType>(
        &self,
        columns: &[usize],
        missing: T::Native,
    ) -> Result<Array2<T::Native>> {
        // Each field's columns, with their places in a row of the result.
        let mut wanted: BTreeMap<usize, Vec<(usize, usize)>> = BTreeMap::new();
        for (slot, &column) in columns.iter().enumerate() {
            wanted.entry(self.sources[column].0).or_default().push((slot, column));
        }
        let fields: Vec<usize> = wanted.keys().copied().collect();
        let width = columns.len();
        fill_parts(&self.starts, width, |part, mut out| {
            let mut first_row = self.starts[part];
            for batch in self.batches(part, &fields, (BATCH_VALUES / width).max(64))? {
                let batch = batch?;
                let out =
                    out.split_off_mut(..batch.num_rows() * width).context("a row group has too many rows")?;
                for ((&field, wanted), array) in wanted.iter().zip(batch.columns()) {
                    let (slot, column) = wanted[0];
                    let (values, spans) = flatten(array);
                    let values = convert(values, &T::DATA_TYPE).map_err(|(at, cause)| {
                        let row = spans
                            .iter()
                            .position(|span| span.as_ref().is_some_and(|span| span.contains(&at)));
                        anyhow!("{}: {cause}", self.locate_cell(first_row + row.unwrap_or(at), column))
                    })?;
                    let values = values.as_primitive::<T>();
                    let value = |at: usize| if values.is_valid(at) { values.value(at) } else { missing };
                    let Some(Element { of, .. }) = self.sources[column].1 else {
                        ensure!(
                            spans.is_empty(),
                            "column '{}' does not hold numbers",
                            self.columns[column].name
                        );
                        out.chunks_mut(width).enumerate().for_each(|(row, out)| out[slot] = value(row));
                        continue;
                    };
                    for (row, (out, span)) in out.chunks_mut(width).zip(spans).enumerate() {
                        let span = span.filter(|span| !span.is_empty());
                        if let Some(found) = span.as_ref().map(Range::len).filter(|&found| found != of) {
                            let name = self.metadata.schema().field(field).name();
                            bail!(
                                "row {}, column '{name}' has {found} values, but earlier rows have {of}",
                                first_row + row
                            );
                        }
                        for &(slot, column) in wanted {
                            let element = span.as_ref().zip(self.sources[column].1);
                            out[slot] =
                                element.map_or(missing, |(span, element)| value(span.start + element.at));
                        }
                    }
                }
                first_row += batch.num_rows();
            }
            ensure!(out.is_empty(), "a row group has too few rows");
            Ok(())
        })
    }
}

/// The values as floats, or the first that is refused and why.
fn convert(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, (usize, String)> {
    fn check<T: Into<i128>>(values: impl Iterator<Item = Option<T>>) -> Result<(), (usize, String)> {
        let large = values.enumerate().filter_map(|(at, value)| Some((at, value?.into())));
        let mut large = large.filter(|(_, value)| value.unsigned_abs() > 1 << 53);
        large.try_for_each(|(at, value)| exactly(value).map(drop).map_err(|cause| (at, cause)))
    }
    values.as_primitive_opt::<Int64Type>().map_or(Ok(()), |values| check(values.iter()))?;
    values.as_primitive_opt::<UInt64Type>().map_or(Ok(()), |values| check(values.iter()))?;
    if values.data_type().is_temporal() {
        return Err((0, "it holds dates or times, which have no unit to compare with eps".into()));
    }
    let converted = cast_with_options(values, to, &CastOptions::default());
    let converted = converted.map_err(|_| (0, format!("it holds {}, not numbers", values.data_type())))?;
    // A failed cast gives a null. Only an empty string may pass for a missing value.
    let before = values.logical_nulls();
    if converted.null_count() > before.as_ref().map_or(0, |nulls| nulls.null_count()) {
        let mut cells = Cells::new(values).map_err(|error| (0, error.to_string()))?;
        for at in (0..values.len()).filter(|&at| converted.is_null(at)) {
            let text = cells.get(at).map_err(|error| (at, error.to_string()))?;
            if !super::text::is_missing(text) {
                return Err((at, format!("{:?} is not a number", String::from_utf8_lossy(text))));
            }
        }
    }
    Ok(converted)
}

impl Table for ParquetTable {
    fn shape(&self) -> Shape {
        Shape::Table
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn starts(&self) -> &[usize] {
        &self.starts
    }

    fn numbers(&self, columns: &[usize]) -> Result<Points<'_>> {
        let fits_f32 = |&column: &usize| {
            let data_type = self.metadata.schema().field(self.sources[column].0).data_type();
            matches!(element_type(data_type).unwrap_or(data_type), DataType::Float16 | DataType::Float32)
        };
        Ok(if columns.iter().all(fits_f32) {
            self.gather::<Float32Type>(columns, f32::NAN)?.into()
        } else {
            self.gather::<Float64Type>(columns, f64::NAN)?.into()
        })
    }

    fn texts(&self, part: usize, column: usize, visit: &mut dyn FnMut(&[u8])) -> Result<()> {
        let (field, element) = self.sources[column];
        ensure!(
            element.is_none(),
            "'{}' is part of a list, which cannot be a key",
            self.columns[column].name
        );
        self.batches(part, &[field], BATCH_VALUES)?
            .try_for_each(|batch| Cells::visit(batch?.column(0), visit))
    }

    fn typed(&self, _: &[usize]) -> Result<Typed<'_>> {
        let schema = self.metadata.schema();
        let read = move |part: usize| {
            let (all, rows) =
                (Vec::from_iter(0..schema.fields().len()), self.starts[part + 1] - self.starts[part]);
            let batch = self.batches(part, &all, rows.max(1))?.next().transpose()?;
            let batch = batch.unwrap_or_else(|| RecordBatch::new_empty(schema.clone()));
            ensure!(batch.num_rows() == rows, "a row group has too few rows");
            Ok(batch.columns().to_vec())
        };
        Ok(Typed { schema: schema.clone(), read: Box::new(read) })
    }
}
