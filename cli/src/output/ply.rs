//! A binary PLY point cloud, coloured by cluster.

use std::collections::HashSet;
use std::io::Write;

use anyhow::{Result, ensure};

use super::Labelled;
use crate::columns::{Selection, find};
use crate::input::ply::TYPES;
use crate::input::records::{Field, Scalar};
use crate::input::{Input, Shape, Table};
use crate::plot::colour;
use crate::values::is_spherical;

/// Attributes that the cluster's colour replaces.
const COLOURS: [&str; 6] = ["red", "green", "blue", "alpha", "rgb", "rgba"];

/// The columns that become x, y and z: those so named, or else the 2 or 3 that are clustered.
pub fn axes(table: &dyn Table, selection: &Selection) -> Result<Vec<usize>> {
    let named: Result<Vec<usize>> = ["x", "y", "z"].iter().map(|axis| find(table.columns(), axis)).collect();
    let mut axes = named.unwrap_or_else(|_| selection.coordinates.clone());
    ensure!((2..=3).contains(&axes.len()), "PLY output needs columns x, y and z, or 2 or 3 coordinates");
    if is_spherical(selection.metric) && axes == selection.coordinates {
        axes.reverse();
    }
    Ok(axes)
}

/// PLY's name for an attribute's type, unless it has to become a double.
fn own_type(field: &Field) -> Option<&'static str> {
    let is_plain = field.transform.is_none() && field.no_data.is_none();
    TYPES.iter().find(|known| known.0 == field.scalar && is_plain).map(|known| known.1)
}

/// Gives names that differ, and that strict readers take: letters, digits and `_`, with no digit first.
struct PropertyNames(HashSet<String>);

impl PropertyNames {
    fn add(&mut self, wanted: &str) -> String {
        let mut valid = wanted.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        if valid.starts_with(|letter: char| letter.is_ascii_digit()) || valid.is_empty() {
            valid.insert(0, '_');
        }
        let (mut name, mut count) = (valid.clone(), 1);
        while !self.0.insert(name.clone()) {
            count += 1;
            name = format!("{valid}_{count}");
        }
        name
    }
}

pub(super) fn write(rows: &Labelled, out: &mut (dyn Write + Send)) -> Result<()> {
    let axes = axes(rows.table(), &rows.loaded.selection)?;
    let positions = rows.table().numbers(&axes)?;
    let is_single = positions.as_f32().is_some();
    let (fields, bytes) = match rows.input {
        Input::Las(file) => (&file.records.fields[..], &file.records.bytes[..]),
        Input::Records(records) if records.shape() == Shape::Cloud => {
            (&records.fields[..], &records.bytes[..])
        }
        _ => Default::default(),
    };
    let is_attribute =
        |&(at, field): &(usize, &Field)| !axes.contains(&at) && !COLOURS.contains(&field.name.as_str());
    let attributes: Vec<(&Field, Option<&str>)> =
        fields.iter().enumerate().filter(is_attribute).map(|(_, field)| (field, own_type(field))).collect();

    writeln!(out, "ply\nformat binary_little_endian 1.0\nelement vertex {}", positions.rows())?;
    for axis in ["x", "y", "z"] {
        writeln!(out, "property {} {axis}", if is_single { "float" } else { "double" })?;
    }
    writeln!(out, "property uchar red\nproperty uchar green\nproperty uchar blue")?;
    let own_names = ["x", "y", "z", "red", "green", "blue"].map(String::from);
    let mut names = PropertyNames(own_names.into_iter().chain(rows.names.all().iter().cloned()).collect());
    for (field, own_type) in &attributes {
        writeln!(out, "property {} {}", own_type.unwrap_or("double"), names.add(&field.name))?;
    }
    writeln!(out, "property int {}", rows.names.cluster())?;
    rows.names.probability().map_or(Ok(()), |name| writeln!(out, "property float {name}"))?;
    writeln!(out, "end_header")?;

    let encode = |part| {
        let mut vertices: Vec<u8> = Vec::new();
        for row in rows.rows_of(part) {
            for value in (0..3).map(|axis| if axis < axes.len() { positions.get(row, axis) } else { 0.0 }) {
                if is_single {
                    vertices.extend((value as f32).to_le_bytes())
                } else {
                    vertices.extend(value.to_le_bytes())
                }
            }
            vertices.extend(colour(rows.labels[row]));
            for (field, own_type) in &attributes {
                let (bits, scalar) = match own_type {
                    Some(_) => (field.raw(bytes, row), field.scalar),
                    None => (field.value(bytes, row).to_bits(), Scalar::Float(8)),
                };
                vertices.extend(&bits.to_le_bytes()[..scalar.size()]);
            }
            rows.push_attributes(row, &mut vertices);
        }
        Ok(vertices)
    };
    rows.for_each_part(encode, |_, vertices| Ok(out.write_all(&vertices)?))
}
