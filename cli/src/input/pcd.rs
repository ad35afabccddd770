//! Point Cloud Library files: ascii, binary and binary_compressed.

use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use pcd_rs::{DataKind, DynRecord, PcdDeserialize, PcdMeta, Reader, Schema, ValueKind};

use super::records::{Field, Records, Scalar};
use super::{Shape, element_name};

/// The name of a field that only pads a row.
const PADDING: &str = "_";

/// One point, as the binary encoding stores it.
struct Packed(Vec<u8>);

impl PcdDeserialize for Packed {
    fn is_dynamic() -> bool {
        true
    }

    fn read_spec() -> Vec<(Option<String>, ValueKind, Option<usize>)> {
        Vec::new()
    }

    fn read_chunk<R: BufRead>(reader: &mut R, schema: &Schema) -> pcd_rs::Result<Self> {
        let mut bytes =
            vec![0; schema.iter().map(|field| field.kind.byte_size() * field.count as usize).sum()];
        reader.read_exact(&mut bytes)?;
        Ok(Self(bytes))
    }

    fn read_line<R: BufRead>(reader: &mut R, schema: &Schema) -> pcd_rs::Result<Self> {
        use pcd_rs::Field::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
        let mut bytes = Vec::new();
        macro_rules! pack {
            ($field:expr, $($kind:ident)+) => {
                match $field { $($kind(values) => bytes.extend(values.iter().flat_map(|value| value.to_le_bytes())),)+ }
            };
        }
        for field in DynRecord::read_line(reader, schema)?.0 {
            pack!(field, I8 I16 I32 I64 U8 U16 U32 U64 F32 F64);
        }
        Ok(Self(bytes))
    }
}

pub fn read(bytes: Bytes) -> Result<Records> {
    let mut body = &bytes[..];
    let meta = PcdMeta::from_reader(&mut body).context("it is not a valid PCD file")?;
    let (rows, is_ascii) = (meta.num_points as usize, meta.data == DataKind::Ascii);
    let mut scalars = Vec::new();
    // The text parser leaves padding out.
    for field in meta.field_defs.iter().filter(|field| !(is_ascii && field.name == PADDING)) {
        let (size, count) = (field.kind.byte_size(), field.count as usize);
        ensure!(count <= corescan::MAX_COLUMNS, corescan::Error::ColumnCount(count));
        let scalar = match field.kind {
            ValueKind::F32 | ValueKind::F64 => Scalar::Float(size),
            ValueKind::I8 | ValueKind::I16 | ValueKind::I32 | ValueKind::I64 => Scalar::Signed(size),
            _ => Scalar::Unsigned(size),
        };
        let name = |at| element_name(&field.name, at, if field.name == PADDING { 1 } else { count });
        scalars.extend((0..count).map(|at| (name(at), scalar)));
    }
    let mut fields = Field::packed(scalars);
    let stride = fields.first().map_or(0, |field| field.stride);
    fields.retain(|field| field.name != PADDING);
    if meta.data == DataKind::Binary {
        return Records::new(bytes.slice_ref(body), rows, fields, Shape::Cloud);
    }
    if is_ascii {
        let found = body.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).count();
        ensure!(found == rows, "its header declares {rows} points, but it has {found}");
    } else if let Some(size) = body.get(4..).and_then(<[u8]>::first_chunk) {
        let size = u32::from_le_bytes(*size) as usize;
        ensure!(Some(size) == rows.checked_mul(stride), "its {size} bytes of data do not make {rows} points");
    }
    let mut data = Vec::new();
    for (row, point) in Reader::<Packed, _>::from_bytes(&bytes)?.enumerate() {
        data.extend(point.with_context(|| format!("row {row}"))?.0);
    }
    Records::new(data.into(), rows, fields, Shape::Cloud)
}
