//! Parquet. The columns of a Parquet input are copied without being decoded.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, bail};
use arrow_array::{ArrayRef, Float64Array, Int64Array, StringArray};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter};
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use serde_json::Value;

use super::Labelled;
use crate::input::parquet::ArrowTypes;
use crate::input::{Input, Table};

/// Other programs' own copies of the schema, which would hide the new columns from them.
const STALE_KEYS: [&str; 4] =
    ["org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "avro.schema", "iceberg.schema"];

pub fn check(table: &dyn Table) -> Result<()> {
    let mut names = std::collections::HashSet::new();
    match table.columns().iter().find(|column| !names.insert(&column.name)) {
        Some(column) => bail!("Parquet needs unique column names, but '{}' is repeated", column.name),
        None => Ok(()),
    }
}

/// A value of the input's metadata made true of the output, or `None` if it cannot be.
fn updated(key: &str, value: &str, added: &Schema) -> Option<String> {
    match key {
        _ if STALE_KEYS.contains(&key) => None,
        "pandas" => with_text_column_names(value).or_else(|| Some(value.to_owned())),
        ARROW_SCHEMA_META_KEY => ArrowTypes::decode(value)?.extended(added, |key, value| {
            (key != ARROW_SCHEMA_META_KEY).then(|| updated(key, value, added)).flatten()
        }),
        _ => Some(value.to_owned()),
    }
}

/// pandas turns column names back into the integers, dates or tuples that they were, and fails on `cluster`.
/// So its metadata is changed to say that they are plain text, unless it says so already.
fn with_text_column_names(pandas: &str) -> Option<String> {
    let mut pandas: Value = serde_json::from_str(pandas).ok()?;
    let levels = pandas.get_mut("column_indexes")?.as_array_mut()?;
    (levels.len() > 1 || levels.first()?["pandas_type"] != "unicode").then(|| levels.clear())?;
    Some(pandas.to_string())
}

pub(super) fn write(rows: &Labelled, out: &mut (dyn Write + Send)) -> Result<()> {
    let selection = &rows.loaded.selection;
    let typed = rows.table().typed(&[&selection.coordinates, selection.weights.as_slice()].concat())?;
    let source = if let Input::Parquet(source) = rows.input { Some(source) } else { None };
    let added = rows.names.all().iter().zip([DataType::Int64, DataType::Utf8, DataType::Float64]);
    let added: Vec<FieldRef> =
        added.map(|(name, data_type)| Field::new(name, data_type, true).into()).collect();
    let own = if source.is_some() { &[] } else { &typed.schema.fields()[..] };
    let encoded = Arc::new(Schema::new([own, &added].concat()));

    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    // Floats seldom repeat, and integers that have not by their first few thousand are ids or times.
    for field in encoded.fields() {
        let path = field.name().as_str().into();
        if field.data_type().is_floating() {
            properties = properties.set_column_dictionary_enabled(path, false);
        } else if field.data_type().is_integer() {
            properties = properties.set_column_dictionary_page_size_limit(path, 1 << 15);
        }
    }
    let encoded_root = ArrowSchemaConverter::new().convert(&encoded)?.root_schema_ptr();
    let mut root = encoded_root.clone();
    if let Some(source) = source {
        let file = source.metadata.metadata().file_metadata();
        let fields = [file.schema().get_fields(), root.get_fields()].concat();
        root = Type::group_type_builder(file.schema().name()).with_fields(fields).build()?.into();
        let pairs = file.key_value_metadata().into_iter().flatten();
        let kept = pairs.filter_map(|pair| match &pair.value {
            Some(value) => Some(KeyValue::new(pair.key.clone(), updated(&pair.key, value, &encoded)?)),
            None => Some(pair.clone()),
        });
        properties = properties.set_key_value_metadata(Some(kept.collect()));
        // Readers make up for the known faults of a writer by its name, and the copied pages are its work.
        if let Some(writer) = file.created_by() {
            properties = properties.set_created_by(writer.to_owned());
        }
    }
    let properties = Arc::new(properties.build());
    // Column encoders come from a file writer, and this one has only the columns that need encoding.
    let template = SerializedFileWriter::new(std::io::sink(), encoded_root, properties.clone())?;
    let encoders = ArrowRowGroupWriterFactory::new(&template, encoded.clone());

    let encode = |part: usize| -> Result<Vec<ArrowColumnChunk>> {
        let mut arrays = if source.is_some() { Vec::new() } else { (typed.read)(part)? };
        let verdicts = || rows.rows_of(part).map(|row| rows.verdict(row));
        arrays.push(Arc::new(Int64Array::from_iter(verdicts().map(|verdict| Some(verdict?.0)))) as ArrayRef);
        arrays.push(Arc::new(StringArray::from_iter(verdicts().map(|verdict| Some(verdict?.1.name())))));
        if let Some(probabilities) = &rows.probabilities {
            let known =
                probabilities[rows.rows_of(part)].iter().map(|&value| (!value.is_nan()).then_some(value));
            arrays.push(Arc::new(Float64Array::from_iter(known)));
        }
        let columns = encoders.create_column_writers(part)?.into_iter().zip(encoded.fields()).zip(&arrays);
        let chunks = columns.map(|((mut encoder, field), array)| {
            compute_leaves(field, array)?.iter().try_for_each(|leaf| encoder.write(leaf))?;
            Ok(encoder.close()?)
        });
        chunks.collect()
    };
    let mut writer = SerializedFileWriter::new(out, root, properties)?;
    rows.for_each_part(encode, |part, chunks| {
        if rows.rows_of(part).is_empty() {
            return Ok(());
        }
        let mut group = writer.next_row_group()?;
        if let Some(source) = source {
            for column in source.metadata.metadata().row_group(part).columns() {
                let copied = ColumnCloseResult {
                    bytes_written: column.compressed_size() as u64,
                    rows_written: rows.rows_of(part).len() as u64,
                    metadata: column.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                group.append_column(&source.bytes, copied)?;
            }
        }
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        Ok(group.close().map(drop)?)
    })?;
    Ok(writer.close().map(drop)?)
}
