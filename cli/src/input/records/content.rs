//! The fields of a structured array that are not numbers. They can be group keys, and go to the output.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, Date32Array, StringArray, TimestampMicrosecondArray, TimestampMillisecondArray,
    TimestampNanosecondArray,
};
use npyz::TimeUnits;

/// NumPy's "not a time".
const NOT_A_TIME: i64 = i64::MIN;

/// What a field's bytes stand for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Content {
    Number,
    /// Text of one byte a letter, padded with zeros.
    Text,
    /// Text of four bytes a letter, padded with zeros.
    WideText,
    /// A count of this unit since 1970.
    Time(TimeUnits),
    /// A count of this unit.
    Duration(TimeUnits),
    /// Anything else, which is passed on as bytes.
    Opaque,
}

impl Content {
    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Time(_) | Self::Duration(_))
    }

    /// The array of these cells, each of which is one row's bytes.
    pub fn array<'a>(self, cells: impl Iterator<Item = &'a [u8]>, is_big_endian: bool) -> ArrayRef {
        let count = |cell: &[u8]| {
            let bytes = *cell.first_chunk()?;
            let count = if is_big_endian { i64::from_be_bytes(bytes) } else { i64::from_le_bytes(bytes) };
            (count != NOT_A_TIME).then_some(count)
        };
        match self {
            Self::Number | Self::Opaque => Arc::new(BinaryArray::from_iter_values(Vec::from_iter(cells))),
            Self::Text => strings(cells.map(|cell| Some(text(cell)))),
            Self::WideText => strings(cells.map(|cell| Some(wide_text(cell, is_big_endian)))),
            Self::Time(unit) => times(cells.map(count), unit),
            Self::Duration(unit) => counts_as_text(cells.map(count), unit),
        }
    }
}

fn strings(texts: impl Iterator<Item = Option<String>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(texts))
}

/// Bytes that are not UTF-8 are escaped as Python shows them, so that different cells stay different.
fn text(cell: &[u8]) -> String {
    let cell = &cell[..cell.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    str::from_utf8(cell).map_or_else(|_| cell.escape_ascii().to_string(), str::to_owned)
}

fn wide_text(cell: &[u8], is_big_endian: bool) -> String {
    let decode = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let letters = cell.as_chunks().0.iter().map(|&bytes| char::from_u32(decode(bytes)));
    let text: String = letters.map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
    text.trim_end_matches('\0').to_owned()
}

/// Such as "5 ms". Parquet has no type for a duration.
fn counts_as_text(counts: impl Iterator<Item = Option<i64>>, unit: TimeUnits) -> ArrayRef {
    strings(counts.map(|count| Some(format!("{} {}", count?, unit.to_str()))))
}

/// Parquet's coarsest units are the day and the millisecond.
fn times(counts: impl Iterator<Item = Option<i64>>, unit: TimeUnits) -> ArrayRef {
    let counts: Vec<Option<i64>> = counts.collect();
    let times = |factor: i64| counts.iter().map(move |&count| count?.checked_mul(factor));
    let days = |factor| Arc::new(Date32Array::from_iter(times(factor).map(|days| days?.try_into().ok())));
    let milliseconds = |factor| Arc::new(TimestampMillisecondArray::from_iter(times(factor)));
    let month = |count: i64| format!("{}-{:02}", 1970 + count.div_euclid(12), count.rem_euclid(12) + 1);
    match unit {
        TimeUnits::Year => strings(times(1).map(|count| Some(count?.checked_add(1970)?.to_string()))),
        TimeUnits::Month => strings(times(1).map(|count| count.map(month))),
        TimeUnits::Week => days(7),
        TimeUnits::Day => days(1),
        TimeUnits::Hour => milliseconds(3_600_000),
        TimeUnits::Minute => milliseconds(60_000),
        TimeUnits::Second => milliseconds(1000),
        TimeUnits::Millisecond => milliseconds(1),
        TimeUnits::Microsecond => Arc::new(TimestampMicrosecondArray::from_iter(times(1))),
        TimeUnits::Nanosecond => Arc::new(TimestampNanosecondArray::from_iter(times(1))),
        _ => counts_as_text(times(1), unit),
    }
}
