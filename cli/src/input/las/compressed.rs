//! The compressed points of a LAZ file. The decompressor allocates whatever the file claims, so each
//! claim is first checked against the file's size.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use laz::laszip::{ChunkTable, ChunkTableEntry};
use laz::{LasZipDecompressor, LazItemType, LazVlr};

use crate::panics::decoding;

/// The LASzip record's first number, if the points are one stream with no chunks.
const UNCHUNKED: [u8; 2] = [1, 0];
/// A stream is decompressed in steps of at least this many bytes, so that a false count costs little.
const STEP_BYTES: usize = 1 << 22;

/// The `rows` points of `stride` bytes that start at `start`, as the LASzip `record` describes them.
pub fn decompress(file: &[u8], start: usize, record: &[u8], rows: usize, stride: usize) -> Result<Vec<u8>> {
    let laszip = LazVlr::from_buffer(record)?;
    ensure!(laszip.items_size() == stride as u64, "the LASzip record does not fit the point format");
    let mut source = Cursor::new(file);
    source.set_position(start as u64);
    if record.starts_with(&UNCHUNKED) {
        return decoding(|| {
            let (mut stream, mut points) = (LasZipDecompressor::new(source, laszip)?, Vec::new());
            while points.len() < rows * stride {
                let done = points.len();
                let more = (STEP_BYTES.max(done / 16) / stride * stride).min(rows * stride - done);
                points.reserve_exact(more);
                points.resize(done + more, 0);
                stream.decompress_many(&mut points[done..])?;
            }
            anyhow::Ok(points)
        });
    }
    check_chunk_count(file, start)?;
    let table = decoding(|| ChunkTable::read_from(source, &laszip))?;
    let body = &file[start + ChunkTable::OFFSET_SIZE..];
    let chunks = checked_chunks(&table, body, &laszip, rows)?;
    let mut points = vec![0; rows * stride];
    decoding(|| laz::par_decompress(body, &mut points, &laszip, &chunks))?;
    Ok(points)
}

/// The table's place comes before the points or, if the writer could not go back, ends the file.
fn check_chunk_count(file: &[u8], start: usize) -> Result<()> {
    let places = [file[start..].first_chunk(), file.last_chunk()];
    let mut places = places.into_iter().flatten().map(|&place| i64::from_le_bytes(place));
    let place = places.find(|&place| place > start as i64);
    let count = place.and_then(|place| file.get(place as usize + 4..)?.first_chunk());
    let count = u32::from_le_bytes(*count.context("the chunk table is missing")?);
    ensure!(count as usize <= file.len(), "the chunk table claims {count} chunks");
    Ok(())
}

/// The chunks with their true point counts, since a table of equal chunks overstates the last.
fn checked_chunks(
    table: &ChunkTable,
    mut body: &[u8],
    laszip: &LazVlr,
    rows: usize,
) -> Result<Vec<ChunkTableEntry>> {
    let layers = laszip.items().iter().map(|item| match item.item_type() {
        LazItemType::Point14 => 9,
        LazItemType::RGBNIR14 => 2,
        LazItemType::RGB14 | LazItemType::WavePacket14 => 1,
        LazItemType::Byte14(count) => usize::from(count),
        _ => 0,
    });
    let (layers, mut left, mut chunks) = (layers.sum(), rows as u64, Vec::new());
    for &entry in table {
        let chunk = body.split_off(..entry.byte_count as usize).context("a chunk runs past the end")?;
        // A chunk opens with one raw point. If it has layers, a point count and their sizes follow.
        let after_first = chunk.get(laszip.items_size() as usize..);
        if left == 0 {
            ensure!(entry.point_count == 0 || after_first.is_none(), "there are more than {rows} points");
            continue;
        }
        let sizes = after_first.unwrap_or_default().as_chunks().0.iter().skip(1).take(layers);
        let total: u64 = sizes.map(|&size| u64::from(u32::from_le_bytes(size))).sum();
        ensure!(total <= entry.byte_count, "a chunk is shorter than its layers");
        left -= chunks
            .push_mut(ChunkTableEntry { point_count: entry.point_count.min(left), ..entry })
            .point_count;
    }
    ensure!(left == 0, "there are fewer than {rows} points");
    Ok(chunks)
}
