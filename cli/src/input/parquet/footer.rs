//! A Parquet file's footer, with the known slips of other writers put right and its claims checked.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::schema::types::SchemaDescPtr;

use super::dremio;
use crate::panics::decoding;

/// What opens and closes a file.
const MAGIC: &[u8] = b"PAR1";
/// No dictionary page has a longer header.
const LONGEST_PAGE_HEADER: u64 = 100;

pub fn read(file: &Bytes) -> Result<Arc<ParquetMetaData>> {
    let footer = decoding(|| ParquetMetaDataReader::new().parse_and_finish(file)).or_else(|error| {
        let mended = footer_span(file).and_then(|span| dremio::mended(&file[span])).ok_or(error)?;
        decoding(|| ParquetMetaDataReader::decode_metadata(&mended))
    })?;
    let whole = footer.file_metadata().clone();
    let mut groups = footer.into_builder().take_row_groups();
    for chunk in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut) {
        // Some writers give 0 as the place of a dictionary that is not there.
        if chunk.dictionary_page_offset().is_some_and(|offset| offset < MAGIC.len() as i64) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    groups.iter().try_for_each(|group| check_claims(group, file.len()))?;
    if whole.created_by().is_some_and(understates_chunks) {
        lengthen_chunks(&mut groups, file)?;
    }
    Ok(assemble(&whole, whole.schema_descr_ptr(), groups))
}

/// Where the footer is. Its length follows it.
fn footer_span(file: &[u8]) -> Option<Range<usize>> {
    let (before, &length) = file.strip_suffix(MAGIC)?.split_last_chunk()?;
    Some(before.len().checked_sub(u32::from_le_bytes(length) as usize)?..before.len())
}

/// A footer like `whole`. Its row count comes from the row groups, since some writers leave it at 0.
pub fn assemble(
    whole: &FileMetaData,
    schema: SchemaDescPtr,
    groups: Vec<RowGroupMetaData>,
) -> Arc<ParquetMetaData> {
    let whole = FileMetaData::new(
        whole.version(),
        groups.iter().map(RowGroupMetaData::num_rows).sum(),
        whole.created_by().map(str::to_owned),
        whole.key_value_metadata().cloned(),
        schema,
        whole.column_orders().cloned(),
    );
    Arc::new(ParquetMetaData::new(whole, groups))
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

/// Before 1.2.9, parquet-mr left the header of the dictionary page out of a column chunk's size.
fn understates_chunks(writer: &str) -> bool {
    writer.strip_prefix("parquet-mr").is_some_and(|rest| {
        let version = rest.trim_start_matches(" version ").split(['.', ' ', '-']);
        version.map_while(|number| number.parse::<u32>().ok()).lt([1, 2, 9])
    })
}

/// Makes each column chunk reach to whatever follows it.
fn lengthen_chunks(groups: &mut [RowGroupMetaData], file: &[u8]) -> Result<()> {
    let start = |chunk: &ColumnChunkMetaData| chunk.byte_range().0;
    let mut starts: Vec<u64> = groups.iter().flat_map(RowGroupMetaData::columns).map(start).collect();
    starts.extend(footer_span(file).map(|footer| footer.start as u64));
    starts.sort_unstable();
    for chunk in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut) {
        let (start, stated) = chunk.byte_range();
        if let Some(next) = starts.get(starts.partition_point(|&other| other <= start)) {
            let length = (next - start).clamp(stated, stated + LONGEST_PAGE_HEADER);
            *chunk = chunk.clone().into_builder().set_total_compressed_size(length as i64).build()?;
        }
    }
    Ok(())
}
