//! The text encodings of PLY and PCD: one row a line, in types that a header declares.

use anyhow::{Result, bail, ensure};

use super::split::{self, SPACES, Splitter, line_of};
use crate::input::records::{Field, Scalar};
use crate::input::table::{fill_parts, starts_of};
use crate::words::counted;

/// What follows the first `rows` lines from `start` on, if there are that many.
pub fn skip_rows(text: &[u8], mut start: usize, rows: usize) -> Result<Option<&[u8]>> {
    let mut splitter = Splitter::new(SPACES);
    for _ in 0..rows {
        match splitter.next_row(text, start).map_err(|endless| endless.explain(text))? {
            Some(row) => start = row.end,
            None => return Ok(None),
        }
    }
    Ok(Some(&text[start..]))
}

/// The first `rows` lines from `start` on, laid out as the packed `fields` say.
///
/// A list, which is a count and then that many values, is passed over before each field that `lists`
/// numbers. If `is_whole`, no other line may follow.
pub fn read(
    text: &[u8],
    start: usize,
    rows: usize,
    fields: &[Field],
    lists: &[usize],
    is_whole: bool,
) -> Result<Vec<u8>> {
    let parts = split::parts(text, start, SPACES)?;
    let starts = starts_of(parts.iter().map(split::Part::len));
    let found = starts[parts.len()];
    ensure!(
        found == rows || found > rows && !is_whole,
        "its header declares {rows} points, but it has {found}"
    );
    ensure!(rows.saturating_mul(fields.len()) <= text.len(), "its header declares more values than it has");
    let stride = fields.first().map_or(0, |field| field.stride);
    let starts: Vec<usize> = starts.into_iter().map(|start| start.min(rows)).collect();
    let packed = fill_parts(&starts, stride, |part, out: &mut [u8]| {
        let mut splitter = Splitter::new(SPACES);
        for (row, out) in out.chunks_mut(stride).enumerate() {
            let (span, mut wrong) = (parts[part].span(row), None);
            let (mut lists, mut next_cell, mut in_lists) = (lists, 0, 0usize);
            let count = splitter.cells(&text[span.clone()], false, |at, cell| {
                let cell = cell.text;
                if at < next_cell {
                    return;
                }
                if lists.first() == Some(&(at - in_lists)) {
                    let Some(length) = bits(cell, Scalar::Unsigned(4)) else { return };
                    let cells = 1 + length as usize;
                    (lists, next_cell, in_lists) = (&lists[1..], at + cells, in_lists + cells);
                    return;
                }
                let Some(field) = fields.get(at - in_lists) else { return };
                match bits(cell, field.scalar) {
                    Some(bits) => {
                        let size = field.scalar.size();
                        out[field.start..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                    }
                    None => {
                        _ = wrong
                            .get_or_insert_with(|| (&field.name, String::from_utf8_lossy(cell).into_owned()))
                    }
                }
            });
            let line = || line_of(text, span.start);
            let expected = fields.len() + in_lists;
            ensure!(lists.is_empty(), "line {} lacks the length of a list", line());
            ensure!(count == expected, "line {} has {}, not {expected}", line(), counted(count, "value"));
            if let Some((name, cell)) = wrong {
                bail!("line {}, column '{name}': {cell:?} is not a number of the declared type", line());
            }
        }
        Ok(())
    })?;
    Ok(packed.into_raw_vec_and_offset().0)
}

/// A cell as its type stores it.
#[inline]
fn bits(cell: &[u8], scalar: Scalar) -> Option<u64> {
    let width = 8 * scalar.size();
    let range = match scalar {
        Scalar::Float(4) => return Some(fast_float2::parse::<f32, _>(cell).ok()?.to_bits().into()),
        Scalar::Float(_) => return Some(fast_float2::parse::<f64, _>(cell).ok()?.to_bits()),
        Scalar::Signed(_) => -(1 << (width - 1))..1 << (width - 1),
        Scalar::Unsigned(_) => 0..1 << width,
    };
    let value: i128 = str::from_utf8(cell).ok()?.parse().ok()?;
    range.contains(&value).then_some(value as u64)
}
