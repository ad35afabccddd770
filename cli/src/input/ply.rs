//! The vertices of a PLY file, as text or in either byte order.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use ply_rs_bw::parser::{Parser, Reader};
use ply_rs_bw::ply::{Encoding, Property, PropertyAccess, PropertyAccessResult, PropertyType, ScalarType};

use super::records::{Field, Records, Scalar};
use super::{Shape, text};

/// An element's scalar properties, packed in little-endian order.
struct Packed(Vec<u8>);

impl PropertyAccess for Packed {
    fn new() -> Self {
        Self(Vec::new())
    }

    fn set_property(&mut self, _: &str, property: Property) -> PropertyAccessResult {
        match property {
            Property::Char(value) => self.0.extend(value.to_le_bytes()),
            Property::UChar(value) => self.0.extend(value.to_le_bytes()),
            Property::Short(value) => self.0.extend(value.to_le_bytes()),
            Property::UShort(value) => self.0.extend(value.to_le_bytes()),
            Property::Int(value) => self.0.extend(value.to_le_bytes()),
            Property::UInt(value) => self.0.extend(value.to_le_bytes()),
            Property::Float(value) => self.0.extend(value.to_le_bytes()),
            Property::Double(value) => self.0.extend(value.to_le_bytes()),
            _ => return PropertyAccessResult::Ignored,
        }
        PropertyAccessResult::Set
    }
}

/// PLY's name for each type, as the parser gives it and as a header spells it.
pub const TYPES: [(ScalarType, Scalar, &str); 8] = [
    (ScalarType::Char, Scalar::Signed(1), "char"),
    (ScalarType::UChar, Scalar::Unsigned(1), "uchar"),
    (ScalarType::Short, Scalar::Signed(2), "short"),
    (ScalarType::UShort, Scalar::Unsigned(2), "ushort"),
    (ScalarType::Int, Scalar::Signed(4), "int"),
    (ScalarType::UInt, Scalar::Unsigned(4), "uint"),
    (ScalarType::Float, Scalar::Float(4), "float"),
    (ScalarType::Double, Scalar::Float(8), "double"),
];

pub fn read(bytes: Bytes) -> Result<Records> {
    let parser = Parser::<Packed>::new();
    let mut reader = Reader::new(bytes.strip_prefix(text::BOM).unwrap_or(&bytes));
    let header = parser.read_header(&mut reader).context("it is not a valid PLY file")?;
    for element in header.elements.values() {
        let (body, rows) = (*reader.get_ref(), element.count);
        ensure!(rows <= body.len(), "the file ends before the last of its {rows} rows of '{}'", element.name);
        if element.name != "vertex" {
            parser.read_payload_for_element(&mut reader, element, &header)?;
            continue;
        }
        let mut fields = Field::packed(element.properties.values().filter_map(|property| {
            let known =
                TYPES.iter().find(|known| property.data_type == PropertyType::Scalar(known.0.clone()))?;
            Some((property.name.clone(), known.1))
        }));
        let is_last = header.elements.values().next_back().is_some_and(|last| last.name == element.name);
        let data = if fields.len() < element.properties.len() {
            // Lists make the rows differ in length.
            let vertices = parser.read_payload_for_element(&mut reader, element, &header)?;
            vertices.into_iter().flat_map(|vertex| vertex.0).collect()
        } else if header.encoding == Encoding::Ascii {
            text::packed::read(&bytes, bytes.len() - body.len(), rows, &fields, is_last)?.into()
        } else {
            fields
                .iter_mut()
                .for_each(|field| field.is_big_endian = header.encoding == Encoding::BinaryBigEndian);
            let size = rows.saturating_mul(fields.first().map_or(0, |field| field.stride));
            bytes.slice_ref(body.get(..size).filter(|_| !is_last).unwrap_or(body))
        };
        return Records::new(data, rows, fields, Shape::Cloud);
    }
    bail!("it has no vertex element")
}
