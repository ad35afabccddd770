//! A text table as typed arrays. A column becomes numbers only if that loses nothing that was typed.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow_array::ArrayRef;
use arrow_array::builder::{BinaryBuilder, Float64Builder, Int64Builder};
use arrow_schema::{DataType, Field, Schema};
use rayon::prelude::*;

use super::TextTable;
use crate::input::{Table, Typed};

/// The types that hold every cell seen so far.
const INTEGER: u8 = 1;
const FLOAT: u8 = 2;
const STRING: u8 = 4;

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

/// Whether a cell is the shortest spelling of an f64.
fn is_float(cell: &[u8]) -> bool {
    // Up to 15 digits come back from an f64 as they went in, so only zeros at the ends could be lost.
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    if let Some(point) = digits.iter().position(|&byte| byte == b'.').filter(|_| digits.len() <= 16)
        && let (whole, [_, fraction @ ..]) = digits.split_at(point)
        && fraction.iter().all(u8::is_ascii_digit)
    {
        return is_plain_whole(whole) && matches!(fraction, [b'0'] | [.., b'1'..=b'9']);
    }
    let Ok(value) = fast_float2::parse::<f64, _>(cell) else { return false };
    let is_shortest = |cell: &[u8]| cell.strip_suffix(b".0").unwrap_or(cell) == value.to_string().as_bytes();
    if !cell.contains(&b'e') {
        return zmij::Buffer::new().format(value).as_bytes() == cell || is_shortest(cell);
    }
    // Exponents have no one spelling, so they count if they are as Python writes them: 1e-05, 1.5e+20.
    let shortest = format!("{value:e}");
    let python =
        shortest.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
    python.is_some_and(|(digits, power)| format!("{digits}e{power:+03}").as_bytes() == cell)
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
        let fitting = |part| {
            let mut fits = vec![INTEGER | FLOAT | STRING; width];
            self.scan(part, |_, column, cell| {
                let fit = &mut fits[column];
                if cell.is_empty() {
                    return Ok(());
                }
                if let Some(value) = (*fit & INTEGER != 0).then(|| integer(cell)).flatten() {
                    *fit &= if value.unsigned_abs() <= 1 << 53 { !0 } else { !FLOAT };
                } else if is_number[column] || *fit & FLOAT != 0 && is_float(cell) {
                    *fit &= !INTEGER;
                } else {
                    *fit &= if cell.is_ascii() || str::from_utf8(cell).is_ok() { STRING } else { 0 };
                }
                Ok(())
            })?;
            Ok(fits)
        };
        let parts: Vec<Vec<u8>> = (0..self.parts()).into_par_iter().map(fitting).collect::<Result<_>>()?;
        let field = |column: usize| {
            let data_type = match parts.iter().fold(INTEGER | FLOAT | STRING, |all, part| all & part[column])
            {
                fits if fits & INTEGER != 0 => DataType::Int64,
                fits if fits & FLOAT != 0 || is_number[column] => DataType::Float64,
                0 => DataType::Binary,
                _ => DataType::Utf8,
            };
            Field::new(&self.columns[column].name, data_type, true)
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
                Builder::Integer(builder) => builder.append_option(integer(cell)),
                Builder::Float(builder) => {
                    let value = self.notations[column]
                        .parse(cell)
                        .or_else(|cause| fast_float2::parse(cell).or(Err(cause)))?;
                    builder.append_option(Some(value).filter(|value| !value.is_nan()));
                }
                Builder::Bytes(builder) => builder.append_option(Some(cell).filter(|cell| !cell.is_empty())),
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
