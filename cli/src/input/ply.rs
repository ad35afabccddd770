//! The vertices of a PLY file, as text or in either byte order.

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use ply_rs_bw::parser::{Parser, Reader};
use ply_rs_bw::ply::{Encoding, Property, PropertyAccess, PropertyAccessResult, PropertyType, ScalarType};

use super::Shape;
use super::records::{Field, Records, Scalar};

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
    let mut reader = Reader::new(bytes.strip_prefix(super::text::BOM).unwrap_or(&bytes));
    let header = parser.read_header(&mut reader).context("it is not a valid PLY file")?;
    for element in header.elements.values() {
        if element.name != "vertex" {
            parser.read_payload_for_element(&mut reader, element, &header)?;
            continue;
        }
        let mut fields = Field::packed(element.properties.values().filter_map(|property| {
            let known =
                TYPES.iter().find(|known| property.data_type == PropertyType::Scalar(known.0.clone()))?;
            Some((property.name.clone(), known.1))
        }));
        let data = if header.encoding != Encoding::Ascii && fields.len() == element.properties.len() {
            fields
                .iter_mut()
                .for_each(|field| field.is_big_endian = header.encoding == Encoding::BinaryBigEndian);
            bytes.slice_ref(reader.get_ref())
        } else {
            let vertices = parser.read_payload_for_element(&mut reader, element, &header)?;
            if header.elements.len() == 1 && !reader.get_ref().trim_ascii().is_empty() {
                bail!("it has more than the {} vertices that its header declares", element.count);
            }
            vertices.into_iter().flat_map(|vertex| vertex.0).collect()
        };
        return Records::new(data, element.count, fields, Shape::Cloud);
    }
    bail!("it has no vertex element")
}
