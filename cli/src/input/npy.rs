//! NumPy arrays: any real type, order and endianness, plain or structured.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::records::{Field, Records, Scalar};
use super::{Shape, element_name, numbered_name};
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
    let (rows, columns) = match (&dtype, &shape[..]) {
        (DType::Record(members), &[rows]) => {
            return Records::new(
                data,
                rows,
                structured(members, dtype.num_bytes().unwrap_or(0))?,
                Shape::Table,
            );
        }
        (_, &[rows]) => (rows, 1),
        (DType::Plain(_), &[rows, columns]) => (rows, columns),
        _ => bail!("the array has shape {shape:?}; it must have one row a point, in 1 or 2 dimensions"),
    };
    ensure!(columns <= corescan::MAX_COLUMNS, corescan::Error::ColumnCount(columns));
    let first = field(&dtype)?;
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

fn structured(members: &[npyz::Field], stride: usize) -> Result<Vec<Field>> {
    let (mut fields, mut start) = (Vec::new(), 0usize);
    for member in members {
        let (count, dtype) = match &member.dtype {
            DType::Array(count, dtype) => (*count as usize, &**dtype),
            dtype => (1, dtype),
        };
        let columns = count.saturating_add(fields.len());
        ensure!(columns <= corescan::MAX_COLUMNS, corescan::Error::ColumnCount(columns));
        // A member with no name is padding.
        if !member.name.is_empty() {
            let first = field(dtype).with_context(|| format!("field '{}'", member.name))?;
            fields.extend((0..count).map(|at| Field {
                name: element_name(&member.name, at, count),
                start: start.saturating_add(at * first.scalar.size()),
                stride,
                ..first.clone()
            }));
        }
        start = start.saturating_add(member.dtype.num_bytes().unwrap_or(0));
    }
    Ok(fields)
}

fn field(dtype: &DType) -> Result<Field> {
    let refusal = || format!("the type {} is not a real number of at most 64 bits", dtype.descr());
    let DType::Plain(plain) = dtype else { bail!(refusal()) };
    let scalar = match (plain.type_char(), plain.size_field() as usize) {
        (TypeChar::Bool | TypeChar::Uint, size @ ..=8) => Scalar::Unsigned(size),
        (TypeChar::Int, size @ ..=8) => Scalar::Signed(size),
        (TypeChar::Float, size @ ..=8) => Scalar::Float(size),
        _ => bail!(refusal()),
    };
    Ok(Field { is_big_endian: plain.endianness() == Endianness::Big, ..Field::new("", scalar, 0, 0) })
}
