//! Parquet. Only the columns that are asked for are decoded, one row group a part.

mod arrow_types;
mod dremio;
mod fields;
mod footer;
mod geometry;
mod numbers;
mod spelling;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use corescan::Points;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::FileMetaData;
use serde_json::Value;

pub use self::arrow_types::ArrowTypes;
use self::fields::{Piece, Source};
use self::spelling::Spelling;
use super::arrays::Cells;
use super::table::{Column, KeyVisitor, Shape, Table, Typed, starts_of};
use crate::panics::decoding;

/// About this many values are decoded at a time, so that they stay in the cache.
const BATCH_VALUES: usize = 1 << 16;

/// The place in an array of a value that is refused, and why.
type Refusal = (usize, String);

pub struct ParquetTable {
    pub bytes: Bytes,
    pub metadata: ArrowReaderMetadata,
    /// For the fields that Arrow cannot turn into text, if there are any.
    spelling: Option<Spelling>,
    columns: Vec<Column>,
    /// One for each column.
    sources: Vec<Source>,
    shape: Shape,
    starts: Vec<usize>,
    notes: Vec<String>,
}

/// The text that a footer keeps under a key.
fn text_under<'a>(file: &'a FileMetaData, key: &str) -> Option<&'a str> {
    file.key_value_metadata()?.iter().find(|pair| pair.key == key)?.value.as_deref()
}

/// The JSON that a footer keeps under a key, or null.
fn json_under(file: &FileMetaData, key: &str) -> Value {
    text_under(file, key).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

impl ParquetTable {
    pub fn new(bytes: Bytes) -> Result<Self> {
        let footer = footer::read(&bytes)?;
        let open = |skips_arrow_types| {
            let options = ArrowReaderOptions::new().with_skip_arrow_metadata(skips_arrow_types);
            decoding(|| ArrowReaderMetadata::try_new(footer.clone(), options))
        };
        // Polars adds types to Arrow's, such as Int128. The file's own schema is enough to read it by.
        let metadata = open(false).or_else(|_| open(true))?;
        let mut table = Self {
            bytes,
            metadata,
            spelling: decoding(|| Spelling::new(&footer))?,
            columns: Vec::new(),
            sources: Vec::new(),
            shape: Shape::Table,
            starts: starts_of(footer.row_groups().iter().map(|group| group.num_rows() as usize)),
            notes: Vec::new(),
        };
        table.describe_columns()?;
        Ok(table)
    }

    /// Reads `fields`, which are in order, `size` rows at a time.
    fn batches(
        &self,
        metadata: &ArrowReaderMetadata,
        part: usize,
        fields: &[usize],
        size: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let mask = ProjectionMask::roots(metadata.parquet_schema(), fields.iter().copied());
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(self.bytes.clone(), metadata.clone());
        let builder = builder.with_row_groups(vec![part]).with_projection(mask).with_batch_size(size);
        let damaged = "the Parquet data is damaged";
        let mut reader = decoding(|| builder.build()).context(damaged)?;
        Ok(std::iter::from_fn(move || decoding(|| reader.next().transpose()).context(damaged).transpose()))
    }

    /// The metadata to decode a field with if it has to be spelled out.
    fn spelling_of(&self, field: usize) -> Option<&ArrowReaderMetadata> {
        self.spelling.as_ref().filter(|spelling| spelling.is_needed[field]).map(|spelling| &spelling.metadata)
    }

    /// A part's arrays of `fields`, which are in order.
    fn read_whole(
        &self,
        metadata: &ArrowReaderMetadata,
        part: usize,
        fields: &[usize],
    ) -> Result<Vec<ArrayRef>> {
        let rows = self.starts[part + 1] - self.starts[part];
        if rows == 0 || fields.is_empty() {
            return Ok(fields
                .iter()
                .map(|&at| new_empty_array(metadata.schema().field(at).data_type()))
                .collect());
        }
        let batch = self.batches(metadata, part, fields, rows)?.next().transpose()?;
        Ok(batch
            .filter(|batch| batch.num_rows() == rows)
            .context("a row group has too few rows")?
            .columns()
            .to_vec())
    }
}

impl Table for ParquetTable {
    fn shape(&self) -> Shape {
        self.shape.clone()
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn starts(&self) -> &[usize] {
        &self.starts
    }

    fn numbers(&self, columns: &[usize]) -> Result<Points<'_>> {
        Ok(if columns.iter().all(|&column| self.fits_f32(column)) {
            self.gather::<Float32Type>(columns, f32::NAN)?.into()
        } else {
            self.gather::<Float64Type>(columns, f64::NAN)?.into()
        })
    }

    fn keys(&self, part: usize, column: usize, visit: &mut KeyVisitor) -> Result<()> {
        let Source { field, piece } = self.sources[column];
        let spelling = self.spelling_of(field);
        let metadata = spelling.unwrap_or(&self.metadata);
        let mut rows = 0;
        for batch in self.batches(metadata, part, &[field], BATCH_VALUES)? {
            let (array, field) = (batch?.column(0).clone(), metadata.schema().field(field));
            let (array, field) = match (piece, field.data_type()) {
                (Piece::Whole, _) => (array, field),
                (Piece::Member(at), DataType::Struct(members)) => {
                    (numbers::member(&array, at)?, &*members[at])
                }
                _ => bail!(
                    "'{}' is part of a list or a point, which cannot be a key",
                    self.columns[column].name
                ),
            };
            rows += array.len();
            Cells::visit(&if spelling.is_some() { spelling::spell(&array, field)? } else { array }, visit)?;
        }
        ensure!(
            rows == self.starts[part + 1] - self.starts[part],
            "a row group has the wrong number of rows"
        );
        Ok(())
    }

    fn typed(&self, _: &[usize]) -> Result<Typed<'_>> {
        let stored = self.metadata.schema().fields();
        let field = |at: usize| match self.spelling_of(at) {
            Some(_) => Field::new(stored[at].name(), DataType::Utf8, true).into(),
            None => stored[at].clone(),
        };
        let schema = Schema::new(Vec::from_iter((0..stored.len()).map(field)));
        let (plain, spelled): (Vec<usize>, Vec<usize>) =
            (0..stored.len()).partition(|&at| self.spelling_of(at).is_none());
        let read = move |part: usize| {
            let mut arrays = self.read_whole(&self.metadata, part, &plain)?;
            if let Some(Spelling { metadata, .. }) = &self.spelling {
                for (&at, bytes) in spelled.iter().zip(self.read_whole(metadata, part, &spelled)?) {
                    arrays.insert(at, spelling::spell(&bytes, metadata.schema().field(at))?);
                }
            }
            Ok(arrays)
        };
        Ok(Typed { schema: schema.into(), read: Box::new(read) })
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}
