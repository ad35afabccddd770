//! From a Parquet file's fields to the columns that options name.

use anyhow::{Result, ensure};
use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field};

use super::numbers::flatten;
use super::{ParquetTable, geometry, json_under};
use crate::guess;
use crate::input::crs::{self, Crs};
use crate::input::table::{Column, Role, Shape, Table};

/// Where a column's values are.
#[derive(Clone, Copy)]
pub struct Source {
    pub field: usize,
    pub piece: Piece,
}

#[derive(Clone, Copy)]
pub enum Piece {
    Whole,
    /// One of the `of` elements in each list.
    Element {
        at: usize,
        of: usize,
    },
    /// A member of a struct.
    Member(usize),
    /// One of the `of` axes of a point in well-known binary.
    Axis {
        at: usize,
        of: usize,
    },
}

/// The type of the values, however they are encoded.
pub fn value_type(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}

/// The type of a list's elements.
fn element_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(element) | DataType::LargeList(element) | DataType::FixedSizeList(element, _) => {
            Some(element.data_type())
        }
        _ => None,
    }
}

fn holds_numbers(data_type: &DataType) -> bool {
    value_type(data_type).is_numeric()
}

/// The members of a struct that are its x, y and perhaps z.
fn axes_of(field: &Field) -> Option<Vec<usize>> {
    let DataType::Struct(members) = field.data_type() else { return None };
    let find = |axis: &str| {
        members
            .iter()
            .position(|member| member.name().eq_ignore_ascii_case(axis) && holds_numbers(member.data_type()))
    };
    Some([find("x")?, find("y")?].into_iter().chain(find("z")).collect())
}

impl ParquetTable {
    /// Fills in the columns and the shape. Members of structs come last, after every field.
    pub(super) fn describe_columns(&mut self) -> Result<()> {
        let schema = self.metadata.schema().clone();
        let pandas = json_under(self.metadata.metadata().file_metadata(), "pandas");
        let index = pandas["index_columns"].as_array().map(Vec::as_slice).unwrap_or_default();
        for (at, field) in schema.fields().iter().enumerate() {
            self.add_field(at, field, index.iter().any(|name| name == field.name()))?;
        }

        let mut geometry = geometry::find(self.metadata.metadata().file_metadata());
        let (mut position, mut point_structs) = (None, Vec::new());
        for (at, field) in schema.fields().iter().enumerate() {
            let geometry = geometry.take_if(|geometry| geometry.field == at);
            let axes = match &geometry {
                Some(geometry) if geometry.is_binary => Some(self.add_axes(at, field)?),
                _ => self.add_members(at, field),
            };
            match (axes, geometry) {
                (Some(axes), Some(geometry)) => {
                    let crs = geometry.crs.inspect_err(|error| self.notes.push(crs::unreadable(error)));
                    for (&axis, unit) in axes.iter().zip(Crs::units(crs.unwrap_or_default())) {
                        self.columns[axis].unit = unit;
                    }
                    position = Some(axes);
                }
                (axes, _) => point_structs.extend(axes),
            }
        }
        // A struct of x, y and z could be a velocity, so it is the position only if nothing else could be.
        let has_rival = schema
            .fields()
            .iter()
            .any(|field| guess::is_axis(field.name()) || guess::is_latitude(field.name()));
        let only_struct = || point_structs.pop().filter(|_| point_structs.is_empty() && !has_rival);
        self.shape = position.or_else(only_struct).map_or(Shape::Table, Shape::Positioned);
        ensure!(
            self.columns.len() <= corescan::MAX_COLUMNS,
            corescan::Error::ColumnCount(self.columns.len())
        );
        Ok(())
    }

    fn add(&mut self, column: Column, field: usize, piece: Piece) -> usize {
        self.columns.push(column);
        self.sources.push(Source { field, piece });
        self.columns.len() - 1
    }

    fn add_field(&mut self, at: usize, field: &Field, is_index: bool) -> Result<()> {
        let first_length = |lists: &ArrayRef| {
            flatten(lists).1.into_iter().flatten().map(|span| span.len()).find(|&length| length > 0)
        };
        let is_vector = element_type(field.data_type()).is_some_and(holds_numbers);
        if is_vector && let Some(of) = self.first_found(at, first_length)? {
            ensure!(of <= corescan::MAX_COLUMNS, corescan::Error::ColumnCount(of));
            for element in 0..of {
                let column = Column::new(format!("{}[{element}]", field.name()), Role::Number);
                self.add(column, at, Piece::Element { at: element, of });
            }
            return Ok(());
        }
        let role = match holds_numbers(field.data_type()) {
            true if is_index => Role::Index,
            true => Role::Number,
            false => Role::Other,
        };
        self.add(Column::new(field.name(), role), at, Piece::Whole);
        Ok(())
    }

    /// Adds a struct's members, and returns those that are its x, y and perhaps z.
    fn add_members(&mut self, at: usize, field: &Field) -> Option<Vec<usize>> {
        let DataType::Struct(members) = field.data_type() else { return None };
        let (first, axes) = (self.columns.len(), axes_of(field));
        for (place, member) in members.iter().enumerate() {
            let is_axis = axes.as_ref().is_some_and(|axes| axes.contains(&place));
            let role = if is_axis { Role::Number } else { Role::Other };
            self.add(member_column(field, member.name(), role), at, Piece::Member(place));
        }
        axes.map(|axes| axes.into_iter().map(|place| first + place).collect())
    }

    /// Adds and returns the axes of points in well-known binary.
    fn add_axes(&mut self, at: usize, field: &Field) -> Result<Vec<usize>> {
        let of = self.first_found(at, geometry::axis_count)?.unwrap_or(2);
        let add = |(axis, name): (usize, &&str)| {
            self.add(member_column(field, name, Role::Number), at, Piece::Axis { at: axis, of })
        };
        Ok(["x", "y", "z"][..of].iter().enumerate().map(add).collect())
    }

    /// The first answer that `look` gives, on a few of a field's rows at a time.
    fn first_found<T>(&self, field: usize, look: impl Fn(&ArrayRef) -> Option<T>) -> Result<Option<T>> {
        for part in 0..self.parts() {
            for batch in self.batches(&self.metadata, part, &[field], 64)? {
                if let Some(found) = look(batch?.column(0)) {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// Whether every value of a column is exactly an f32.
    pub(super) fn fits_f32(&self, column: usize) -> bool {
        let Source { field, piece } = self.sources[column];
        let data_type = match (self.metadata.schema().field(field).data_type(), piece) {
            (DataType::Struct(members), Piece::Member(at)) => members[at].data_type(),
            (data_type, _) => element_type(data_type).unwrap_or(data_type),
        };
        matches!(value_type(data_type), DataType::Float16 | DataType::Float32)
    }
}

fn member_column(parent: &Field, name: &str, role: Role) -> Column {
    Column { parent: Some(parent.name().clone()), ..Column::new(format!("{}.{name}", parent.name()), role) }
}
