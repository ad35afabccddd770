//! A text table as typed arrays. A column becomes numbers unless it holds text or identifiers.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow_array::ArrayRef;
use arrow_array::builder::{BinaryBuilder, Float64Builder, Int64Builder};
use arrow_schema::{DataType, Field, Schema};
use rayon::prelude::*;

use super::TextTable;
use super::number::{Notation, is_missing};
use crate::input::table::{Table, Typed};

/// The kinds of cell, as bits, so that a column's kinds can be joined.
const INTEGER: u8 = 1;
/// An integer that an i64 holds and an f64 may not.
const LONG_INTEGER: u8 = 2;
const FRACTION: u8 = 4;
/// A word such as `NA`, which is a missing value among numbers and text anywhere else.
const MISSING_WORD: u8 = 8;
const TEXT: u8 = 16;
const NOT_UTF8: u8 = 32;

/// Whether a number has only digits before any point, and no zero in front.
fn is_plain_whole(digits: &[u8]) -> bool {
    matches!(digits, [b'0'] | [b'1'..=b'9', ..]) && digits.iter().all(u8::is_ascii_digit)
}

/// The value of a cell that is the one spelling of an i64.
fn integer(cell: &[u8]) -> Option<i64> {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    (is_plain_whole(digits) && digits.len() <= 19 && cell != b"-0").then_some(())?;
    let size = digits.iter().fold(0, |size, digit| 10 * size + u64::from(digit - b'0'));
    if digits.len() < cell.len() { 0i64.checked_sub_unsigned(size) } else { size.try_into().ok() }
}

/// Whether a cell that reads as `value` would lose something as a number: it is a code such as `007`, a
/// telephone number, or has more digits than an f64 keeps.
fn is_identifier(cell: &[u8], value: f64, notation: Notation) -> bool {
    let unsigned = cell.strip_prefix(b"-").or(cell.strip_prefix(b"+")).unwrap_or(cell);
    if matches!(unsigned, [b'0', b'0'..=b'9', ..]) {
        return true;
    }
    if value.is_infinite() {
        // "inf" is a number, but "12e999" is a code.
        return cell.iter().any(u8::is_ascii_digit);
    }
    let digits = |text: &[u8]| Vec::from_iter(text.iter().copied().filter(u8::is_ascii_digit));
    match cell.iter().rposition(|&byte| byte == notation.decimal) {
        Some(_) if cell.len() <= 18 => false,
        _ if cell.contains(&b'e') || cell.contains(&b'E') => false,
        None => {
            let is_dialled = cell.starts_with(b"+") || cell.contains(&b' ');
            value.abs() >= (1u64 << 53) as f64 || is_dialled && value >= 1e7
        }
        // Programs print an f64 with any number of digits, and those come back from it.
        Some(mark) => {
            let typed = digits(cell);
            let count = typed.iter().skip_while(|&&digit| digit == b'0').count();
            let zeros_at_end = typed.iter().rev().take_while(|&&digit| digit == b'0').count();
            let decimals = (cell.len() - mark - 1).min(u16::MAX.into());
            count > 17 + zeros_at_end && digits(format!("{value:.decimals$}").as_bytes()) != typed
        }
    }
}

/// A cell's kind. `is_number` means that its column was clustered, and so holds numbers.
#[inline]
fn kind_of(cell: &[u8], notation: Notation, is_number: bool) -> u8 {
    let trimmed = cell.trim_ascii();
    if let Some(value) = integer(trimmed) {
        return if value.unsigned_abs() <= 1 << 53 { INTEGER } else { LONG_INTEGER };
    }
    match is_number
        || notation
            .parse(trimmed)
            .is_ok_and(|value| value.is_nan() || !is_identifier(trimmed, value, notation))
    {
        true if trimmed.last().is_none_or(|last| !last.is_ascii_digit()) && is_missing(trimmed) => {
            MISSING_WORD
        }
        true => FRACTION,
        false => text_kind(cell),
    }
}

fn text_kind(cell: &[u8]) -> u8 {
    if cell.is_ascii() || str::from_utf8(cell).is_ok() { TEXT } else { NOT_UTF8 }
}

/// The type that holds a column with these kinds of cell.
fn type_of(kinds: u8, is_number: bool) -> DataType {
    let has = |kind: u8| kinds & kind != 0;
    let is_text = has(TEXT) || kinds == MISSING_WORD || has(LONG_INTEGER) && has(FRACTION);
    if has(NOT_UTF8) {
        DataType::Binary
    } else if is_text && !is_number {
        DataType::Utf8
    } else if has(FRACTION) {
        DataType::Float64
    } else {
        DataType::Int64
    }
}

enum Builder {
    Integer(Int64Builder),
    Float(Float64Builder),
    Bytes(BinaryBuilder),
}

impl TextTable {
    pub(super) fn infer_types(&self, numeric: &[usize]) -> Result<Typed<'_>> {
        let width = self.columns.len();
        let mut is_number = vec![false; width];
        numeric.iter().for_each(|&column| is_number[column] = true);
        let kinds_in = |part| {
            let mut kinds = vec![0; width];
            self.scan(part, |_, column, cell| {
                kinds[column] |= match kinds[column] & (TEXT | NOT_UTF8) {
                    _ if cell.text.is_empty() => 0,
                    0 => kind_of(cell.text, self.notations[column], is_number[column]),
                    _ => text_kind(cell.text),
                };
                Ok(())
            })?;
            Ok(kinds)
        };
        let parts: Vec<Vec<u8>> = (0..self.parts()).into_par_iter().map(kinds_in).collect::<Result<_>>()?;
        let field = |column: usize| {
            let kinds = parts.iter().fold(0, |all, part| all | part[column]);
            Field::new(&self.columns[column].name, type_of(kinds, is_number[column]), true)
        };
        let schema = Arc::new(Schema::new((0..width).map(field).collect::<Vec<_>>()));
        Ok(Typed { schema: schema.clone(), read: Box::new(move |part| self.arrays(part, &schema)) })
    }

    fn arrays(&self, part: usize, schema: &Schema) -> Result<Vec<ArrayRef>> {
        let rows = self.parts[part].len();
        let builder = |field: &Arc<Field>| match field.data_type() {
            DataType::Int64 => Builder::Integer(Int64Builder::with_capacity(rows)),
            DataType::Float64 => Builder::Float(Float64Builder::with_capacity(rows)),
            _ => Builder::Bytes(BinaryBuilder::with_capacity(rows, 8 * rows)),
        };
        let mut builders: Vec<Builder> = schema.fields().iter().map(builder).collect();
        self.scan(part, |_, column, cell| {
            match &mut builders[column] {
                Builder::Integer(builder) => builder.append_option(integer(cell.text.trim_ascii())),
                Builder::Float(builder) => {
                    let value = self.notations[column].parse(cell.text)?;
                    builder.append_option(Some(value).filter(|value| !value.is_nan()));
                }
                Builder::Bytes(builder) => {
                    builder.append_option((!cell.text.is_empty() || cell.is_quoted()).then_some(cell.text))
                }
            }
            Ok(())
        })?;
        let finish = |(builder, field): (Builder, &Arc<Field>)| match builder {
            Builder::Integer(mut builder) => Ok(Arc::new(builder.finish()) as ArrayRef),
            Builder::Float(mut builder) => Ok(Arc::new(builder.finish()) as ArrayRef),
            Builder::Bytes(mut builder) => {
                arrow_cast::cast(&builder.finish(), field.data_type()).map_err(|error| anyhow!(error))
            }
        };
        builders.into_iter().zip(schema.fields()).map(finish).collect()
    }
}
