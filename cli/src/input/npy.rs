//! NumPy arrays: any real type, order and endianness, plain or structured.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use super::records::{Content, Field, Records, Scalar};
use super::table::{Shape, TIMES_HAVE_NO_UNIT, element_name, numbered_name};
use crate::panics::decoding;

pub fn read(bytes: Bytes) -> Result<Records> {
    let mut rest = &bytes[..];
    // From version 2 on, the header's length has 32 bits, and the parser allocates whatever it says.
    if let &[0x93, _, _, _, _, _, 2 | 3, _, a, b, c, d, ..] = rest {
        ensure!(u32::from_le_bytes([a, b, c, d]) as usize <= rest.len(), "the file is cut short");
    }
    let header = decoding(|| NpyHeader::from_reader(&mut rest)).context("it is not a valid .npy file")?;
    let data = bytes.slice_ref(rest);
    let shape: Vec<usize> = header.shape().iter().map(|&length| length as usize).collect();
    let dtype = header.dtype();
    let (plain, rows, columns) = match (&dtype, &shape[..]) {
        (DType::Record(members), &[rows]) => {
            let mut fields = Vec::new();
            add_members(members, "", 0, &mut fields)?;
            let stride = dtype.num_bytes().context("its rows are too long")?;
            ensure!(stride > 0 || rows == 0, "its rows are empty");
            fields.iter_mut().for_each(|field| field.stride = stride);
            return Records::new(data, rows, fields, Shape::Table);
        }
        (DType::Plain(plain), &[rows]) => (plain, rows, 1),
        (DType::Plain(plain), &[rows, columns]) => (plain, rows, columns),
        _ => bail!("the array has shape {shape:?}; it must have one row a point, in 1 or 2 dimensions"),
    };
    ensure!(columns <= corescan::MAX_COLUMNS, corescan::Error::ColumnCount(columns));
    let first = field(plain)?;
    ensure!(!first.content.is_temporal(), TIMES_HAVE_NO_UNIT);
    ensure!(first.content == Content::Number, "the type '{plain}' is not a real number of at most 64 bits");
    let size = first.scalar.size();
    let (step, stride) = match header.order() {
        Order::C => (size, size * columns),
        Order::Fortran => (size.saturating_mul(rows), size),
    };
    let column = |at: usize| Field {
        name: numbered_name(at),
        start: at.saturating_mul(step),
        stride,
        ..first.clone()
    };
    Records::new(data, rows, (0..columns).map(column).collect(), Shape::Matrix)
}

/// Adds the fields of a record that starts at byte `start` of a row. Their names start with `prefix`.
fn add_members(
    members: &[npyz::Field],
    prefix: &str,
    mut start: usize,
    fields: &mut Vec<Field>,
) -> Result<()> {
    for member in members {
        let (mut count, mut element) = (1usize, &member.dtype);
        while let DType::Array(length, inner) = element {
            (count, element) = (count.saturating_mul(*length as usize), inner);
        }
        let size = element.num_bytes().unwrap_or(0);
        // A member with no name is padding, and one of no size holds nothing.
        let is_kept = !member.name.is_empty() && element.num_bytes() != Some(0);
        let columns = count.saturating_add(fields.len());
        ensure!(columns <= corescan::MAX_COLUMNS, corescan::Error::ColumnCount(columns));
        for at in 0..if is_kept { count } else { 0 } {
            let name = format!("{prefix}{}", element_name(&member.name, at, count));
            let start = start.saturating_add(at.saturating_mul(size));
            if let DType::Record(members) = element {
                add_members(members, &format!("{name}."), start, fields)?;
            } else if let DType::Plain(plain) = element {
                let field = field(plain).with_context(|| format!("field '{name}'"))?;
                fields.push(Field { name, start, ..field });
            }
        }
        start = start.saturating_add(count.saturating_mul(size));
    }
    Ok(())
}

/// A field of this type, with no name or place yet.
fn field(plain: &TypeStr) -> Result<Field> {
    ensure!(
        !plain.uses_pickled_array(),
        "it holds Python objects, which only Python can read; save text with a type such as 'U20'"
    );
    let size = plain.num_bytes().context("its values are too long")?;
    let (scalar, content) = match (plain.type_char(), plain.time_units()) {
        (TypeChar::Bool | TypeChar::Uint, _) if size <= 8 => (Scalar::Unsigned(size), Content::Number),
        (TypeChar::Int, _) if size <= 8 => (Scalar::Signed(size), Content::Number),
        (TypeChar::Float, _) if size <= 8 => (Scalar::Float(size), Content::Number),
        (TypeChar::ByteStr, _) => (Scalar::Unsigned(size), Content::Text),
        (TypeChar::UnicodeStr, _) => (Scalar::Unsigned(size), Content::WideText),
        (TypeChar::DateTime, Some(unit)) => (Scalar::Signed(size), Content::Time(unit)),
        (TypeChar::TimeDelta, Some(unit)) => (Scalar::Signed(size), Content::Duration(unit)),
        _ => (Scalar::Unsigned(size), Content::Opaque),
    };
    Ok(Field {
        content,
        is_big_endian: plain.endianness() == Endianness::Big,
        ..Field::new("", scalar, 0, 0)
    })
}
