//! Point Cloud Library files: ascii, binary and binary_compressed.

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use pcd_rs::{DataKind, PcdMeta, ValueKind};

use super::records::{Field, Records, Scalar};
use super::table::{Shape, element_name};
use super::text;
use crate::panics::decoding;

/// The name of a field that only pads a row.
const PADDING: &str = "_";
/// LZF's longest copy is 264 bytes, and takes 3 to write.
const MOST_EXPANSION: usize = 88;

pub fn read(bytes: Bytes) -> Result<Records> {
    let mut body = bytes.strip_prefix(text::BOM).unwrap_or(&bytes);
    let header = take_header(&mut body);
    let meta =
        decoding(|| PcdMeta::from_reader(&mut header.as_bytes())).context("it is not a valid PCD file")?;
    let (rows, counts) =
        (meta.num_points as usize, || meta.field_defs.iter().map(|field| field.count as usize));
    let columns = counts().fold(0, usize::saturating_add);
    ensure!((1..=corescan::MAX_COLUMNS).contains(&columns), corescan::Error::ColumnCount(columns));
    let mut fields = Field::packed(meta.field_defs.iter().flat_map(|field| {
        let (size, count) = (field.kind.byte_size(), field.count as usize);
        let scalar = match field.kind {
            ValueKind::F32 | ValueKind::F64 => Scalar::Float(size),
            ValueKind::I8 | ValueKind::I16 | ValueKind::I32 | ValueKind::I64 => Scalar::Signed(size),
            _ => Scalar::Unsigned(size),
        };
        let name = move |at| element_name(&field.name, at, if field.name == PADDING { 1 } else { count });
        (0..count).map(move |at| (name(at), scalar))
    }));
    let data = match meta.data {
        DataKind::Binary => bytes.slice_ref(body),
        DataKind::Ascii => {
            text::packed::read(&bytes, bytes.len() - body.len(), rows, &fields, &[], true)?.into()
        }
        DataKind::BinaryCompressed => {
            let data = decompress(body, rows.saturating_mul(fields[0].stride))?;
            // It holds all the rows of one field, then all those of the next.
            let mut rest = &mut fields[..];
            for elements in counts().filter(|&count| count > 0).map_while(|count| rest.split_off_mut(..count))
            {
                let (first, size) = (elements[0].start, elements.len() * elements[0].scalar.size());
                for field in elements {
                    (field.start, field.stride) = (first * rows + field.start - first, size);
                }
            }
            data.into()
        }
    };
    fields.retain(|field| field.name != PADDING);
    // The Point Cloud Library packs a colour's bytes into a float, which is often NaN as a number.
    for field in fields.iter_mut().filter(|field| ["rgb", "rgba"].contains(&field.name.as_str())) {
        if field.scalar == Scalar::Float(4) {
            field.scalar = Scalar::Unsigned(4);
        }
    }
    Records::new(data, rows, fields, Shape::Cloud)
}

/// Takes the lines up to and including DATA. The parser needs UTF-8, which a comment need not be.
fn take_header(file: &mut &[u8]) -> String {
    let mut length = 0;
    for line in file.split_inclusive(|&byte| byte == b'\n') {
        length += line.len();
        if line.trim_ascii_start().get(..4).is_some_and(|word| word.eq_ignore_ascii_case(b"DATA")) {
            break;
        }
    }
    let header;
    (header, *file) = file.split_at(length);
    String::from_utf8_lossy(header).into_owned()
}

/// The body is its compressed size, its full size, and the LZF data.
fn decompress(body: &[u8], size: usize) -> Result<Vec<u8>> {
    if size == 0 {
        return Ok(Vec::new());
    }
    let number = |at: usize| Some(u32::from_le_bytes(*body.get(at..)?.first_chunk()?) as usize);
    let packed =
        number(0).and_then(|length| body.get(8..)?.get(..length)).context("the file is cut short")?;
    ensure!(
        number(4) == Some(size) && size <= MOST_EXPANSION * packed.len(),
        "its compressed data does not hold the points that its header declares"
    );
    decoding(|| lzf::decompress(packed, size).map_err(|error| anyhow!("{error}")))
        .context("its compressed data is damaged")
}
