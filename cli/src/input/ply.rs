//! The vertices of a PLY file, as text or in either byte order.
//!
//! The PLY crates refuse much of what real programs write, such as brackets in a name or 64-bit integers,
//! so the header is parsed here.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;

use super::records::{Field, Records, Scalar};
use super::table::Shape;
use super::text::{self, packed};

/// The types of the specification, each under its first name and its later one.
pub const TYPES: [(Scalar, &str, &str); 8] = [
    (Scalar::Signed(1), "char", "int8"),
    (Scalar::Unsigned(1), "uchar", "uint8"),
    (Scalar::Signed(2), "short", "int16"),
    (Scalar::Unsigned(2), "ushort", "uint16"),
    (Scalar::Signed(4), "int", "int32"),
    (Scalar::Unsigned(4), "uint", "uint32"),
    (Scalar::Float(4), "float", "float32"),
    (Scalar::Float(8), "double", "float64"),
];

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Text,
    LittleEndian,
    BigEndian,
}

struct Element {
    name: String,
    rows: usize,
    properties: Vec<Property>,
}

struct Property {
    name: String,
    scalar: Scalar,
    /// For a list, the type of the count that comes before its values.
    count: Option<Scalar>,
}

#[derive(Default)]
struct Header {
    encoding: Option<Encoding>,
    elements: Vec<Element>,
    length: usize,
}

fn scalar(name: &str) -> Result<Scalar> {
    match TYPES.iter().find(|(_, first, later)| [*first, *later].contains(&name)) {
        Some(&(scalar, ..)) => Ok(scalar),
        None if name == "int64" => Ok(Scalar::Signed(8)),
        None if name == "uint64" => Ok(Scalar::Unsigned(8)),
        None => bail!("'{name}' is not a type"),
    }
}

impl Header {
    fn read(file: &[u8]) -> Result<Self> {
        let after_mark = file.strip_prefix(text::BOM).unwrap_or(file);
        ensure!(after_mark.starts_with(b"ply"), "it does not start with 'ply'");
        let has_old_mac_lines = after_mark.starts_with(b"ply\r") && !after_mark.starts_with(b"ply\r\n");
        let line_end = if has_old_mac_lines { b'\r' } else { b'\n' };
        let mut header = Self::default();
        for (at, line) in file.split_inclusive(|&byte| byte == line_end).enumerate() {
            header.length += line.len();
            match String::from_utf8_lossy(line).split_ascii_whitespace().collect::<Vec<_>>()[..] {
                ["end_header"] => return Ok(header),
                [_] if at == 0 => {}
                ref words => header.add_line(words).with_context(|| format!("line {}", at + 1))?,
            }
        }
        bail!("its header has no end")
    }

    fn add_line(&mut self, words: &[&str]) -> Result<()> {
        let mut add_property = |count: Option<Scalar>, scalar: Scalar, name: &[&str]| {
            let element = self.elements.last_mut().context("a property comes before any element")?;
            ensure!(!name.is_empty(), "a property has no name");
            element.properties.push(Property { name: name.join(" "), scalar, count });
            Ok(())
        };
        match *words {
            [] | ["comment" | "obj_info", ..] => {}
            ["format", "ascii", _] => self.encoding = Some(Encoding::Text),
            ["format", "binary_little_endian", _] => self.encoding = Some(Encoding::LittleEndian),
            ["format", "binary_big_endian", _] => self.encoding = Some(Encoding::BigEndian),
            ["element", name, rows] => {
                let rows = rows.parse().with_context(|| format!("'{rows}' is not a count"))?;
                self.elements.push(Element { name: name.to_owned(), rows, properties: Vec::new() });
            }
            ["property", "list", count, values, ref name @ ..] => {
                add_property(Some(scalar(count)?), scalar(values)?, name)?;
            }
            ["property", values, ref name @ ..] => add_property(None, scalar(values)?, name)?,
            _ => bail!("{:?} is not a line of a PLY header", words.join(" ")),
        }
        Ok(())
    }
}

impl Element {
    fn cut_short(&self) -> String {
        format!("the file ends before the last of its {} rows of '{}'", self.rows, self.name)
    }

    /// For each list, the number of plain properties before it.
    fn list_places(&self) -> Vec<usize> {
        let lists = self.properties.iter().enumerate().filter(|(_, property)| property.count.is_some());
        lists.enumerate().map(|(earlier_lists, (at, _))| at - earlier_lists).collect()
    }

    /// Goes through binary rows, whose lists make them differ in length. Each value that is not in a list
    /// goes to `keep`. Returns what follows the rows.
    fn walk<'a>(
        &self,
        mut body: &'a [u8],
        is_big_endian: bool,
        mut keep: impl FnMut(&[u8]),
    ) -> Option<&'a [u8]> {
        for property in self.properties.iter().cycle().take(self.rows.checked_mul(self.properties.len())?) {
            let Some(count) = property.count else {
                keep(body.split_off(..property.scalar.size())?);
                continue;
            };
            let field = Field { is_big_endian, ..Field::new("", count, 0, 0) };
            let count = usize::try_from(field.raw(body.split_off(..count.size())?, 0)).ok()?;
            body.split_off(..count.checked_mul(property.scalar.size())?)?;
        }
        Some(body)
    }
}

pub fn read(bytes: Bytes) -> Result<Records> {
    let invalid = "it is not a valid PLY file";
    let Header { encoding, elements, length } = Header::read(&bytes).context(invalid)?;
    let encoding = encoding.context("its header has no format line").context(invalid)?;
    let (is_big_endian, mut body) = (encoding == Encoding::BigEndian, &bytes[length..]);
    for (at, element) in elements.iter().enumerate() {
        let (rows, start) = (element.rows, bytes.len() - body.len());
        ensure!(rows <= body.len(), element.cut_short());
        if element.name != "vertex" {
            let rest = match encoding {
                Encoding::Text => packed::skip_rows(&bytes, start, rows)?,
                _ => element.walk(body, is_big_endian, |_| {}),
            };
            body = rest.with_context(|| element.cut_short())?;
            continue;
        }
        let plain = element.properties.iter().filter(|property| property.count.is_none());
        let mut fields = Field::packed(plain.map(|property| (property.name.clone(), property.scalar)));
        fields.iter_mut().for_each(|field| field.is_big_endian = is_big_endian);
        let stride = fields.first().context("its vertices have no coordinates")?.stride;
        let (lists, is_last) = (element.list_places(), at + 1 == elements.len());
        let data = if encoding == Encoding::Text {
            packed::read(&bytes, start, rows, &fields, &lists, is_last)?.into()
        } else if lists.is_empty() {
            bytes.slice_ref(body.get(..rows.saturating_mul(stride)).filter(|_| !is_last).unwrap_or(body))
        } else {
            let mut values = Vec::with_capacity(rows.saturating_mul(stride).min(body.len()));
            let rest = element.walk(body, is_big_endian, |value| values.extend(value));
            rest.with_context(|| element.cut_short())?;
            values.into()
        };
        return Records::new(data, rows, fields, Shape::Cloud);
    }
    bail!("it has no vertex element")
}
