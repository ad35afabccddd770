//! What every reader gives: named columns, and rows in parts that can be read in parallel.

use anyhow::{Result, ensure};
use arrow_array::ArrayRef;
use arrow_schema::SchemaRef;
use corescan::Points;
use ndarray::Array2;
use rayon::prelude::*;

/// Why a column of dates or times is refused as a coordinate.
pub const TIMES_HAVE_NO_UNIT: &str = "it holds dates or times, which have no unit to compare with eps";

/// A column as options name it. Each element of a list field, and each member of a struct, is one.
#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub role: Role,
    /// The struct or geometry that it is a member of.
    pub parent: Option<String>,
    /// What the file's coordinate system says that it measures.
    pub unit: Option<Unit>,
}

impl Column {
    pub fn new(name: impl Into<String>, role: Role) -> Self {
        Self { name: name.into(), role, parent: None, unit: None }
    }
}

/// Whether a column is a coordinate when the user names none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It is.
    Number,
    /// It names the rows, as a pandas index or R's row names do.
    Index,
    /// It holds text, times or anything else that is not a plain number.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unit {
    DegreesEast,
    DegreesNorth,
    Length(LengthUnit),
}

/// A unit of length, as its size in metres.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LengthUnit(f64);

impl LengthUnit {
    pub const METRE: Self = Self(1.0);
    pub const KILOMETRE: Self = Self(1000.0);
    pub const FOOT: Self = Self(0.3048);
    pub const SURVEY_FOOT: Self = Self(1200.0 / 3937.0);
    const NAMED: [(Self, &str); 4] = [
        (Self::METRE, "metre"),
        (Self::KILOMETRE, "kilometre"),
        (Self::FOOT, "foot"),
        (Self::SURVEY_FOOT, "US survey foot"),
    ];

    /// Files round a unit's size in different ways, so a size very near a known unit's is that unit.
    pub fn new(metres: f64) -> Option<Self> {
        let known = Self::NAMED.iter().find(|(unit, _)| (metres / unit.0 - 1.0).abs() < 1e-7);
        (metres.is_normal() && metres > 0.0).then(|| known.map_or(Self(metres), |&(unit, _)| unit))
    }

    pub fn metres(self) -> f64 {
        self.0
    }

    pub fn name(self) -> String {
        let known = Self::NAMED.iter().find(|(unit, _)| *unit == self);
        known.map_or_else(|| format!("{} m", self.0), |(_, name)| (*name).to_owned())
    }
}

/// What the format says about which columns are the coordinates.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shape {
    /// Every column is a coordinate.
    Matrix,
    /// The columns named x, y and z are.
    Cloud,
    /// These columns are x, y and perhaps z.
    Positioned(Vec<usize>),
    /// The first three are x, y and z by custom only.
    LikelyCloud,
    /// Columns can be anything.
    Table,
}

/// Takes the group key of one row, which is `None` where the value is missing.
pub type KeyVisitor<'a> = dyn FnMut(Option<&[u8]>) + 'a;

/// Rows and columns, divided into parts that can be read in parallel.
pub trait Table: Sync {
    fn shape(&self) -> Shape;

    fn columns(&self) -> &[Column];

    /// The first row of each part, then the number of rows.
    fn starts(&self) -> &[usize];

    /// The given columns, which all differ, of all rows. A missing value is NaN.
    fn numbers(&self, columns: &[usize]) -> Result<Points<'_>>;

    /// Visits the text of one column in each row of a part.
    fn keys(&self, part: usize, column: usize, visit: &mut KeyVisitor) -> Result<()>;

    /// The fields as typed arrays, for output in another format. `numeric` columns are known to be numbers.
    fn typed(&self, numeric: &[usize]) -> Result<Typed<'_>>;

    /// What the reader decided or passed over, for the summary.
    fn notes(&self) -> Vec<String>;

    /// The rows that the file itself says to leave out of any processing, in order.
    fn withheld(&self) -> Vec<usize> {
        Vec::new()
    }

    fn rows(&self) -> usize {
        self.starts().last().copied().unwrap_or(0)
    }

    fn parts(&self) -> usize {
        self.starts().len() - 1
    }

    /// Where a row is, for messages.
    fn locate(&self, row: usize) -> String {
        format!("row {row}")
    }

    /// Where a cell is, for messages.
    fn locate_cell(&self, row: usize, column: usize) -> String {
        format!("{}, column '{}'", self.locate(row), self.columns()[column].name)
    }
}

/// A table's fields, and a reader of their arrays in one part.
pub struct Typed<'a> {
    pub schema: SchemaRef,
    pub read: Box<dyn Fn(usize) -> Result<Vec<ArrayRef>> + Sync + 'a>,
}

/// The running totals of the parts' row counts, as [`Table::starts`] gives them.
pub fn starts_of(counts: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut starts = vec![0];
    counts.into_iter().for_each(|count| starts.push(starts[starts.len() - 1] + count));
    starts
}

/// A matrix whose rows `fill` writes, part by part in parallel. Of several errors the first is returned.
pub fn fill_parts<T: Copy + Default + Send>(
    starts: &[usize],
    columns: usize,
    fill: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<Array2<T>> {
    let rows = starts[starts.len() - 1];
    ensure!(rows <= corescan::MAX_ROWS, corescan::Error::TooManyRows(rows));
    let mut values = vec![T::default(); rows * columns];
    let mut rest = &mut values[..];
    let split =
        |pair: &[usize]| rest.split_off_mut(..(pair[1] - pair[0]) * columns).expect("parts cover the rows");
    let parts: Vec<&mut [T]> = starts.windows(2).map(split).collect();
    let parts = parts.into_par_iter().enumerate().filter(|(_, out)| !out.is_empty());
    parts.find_map_first(|(part, out)| fill(part, out).err()).map_or(Ok(()), Err)?;
    Ok(Array2::from_shape_vec((rows, columns), values)?)
}

/// An integer as f64, or the reason why it is refused.
pub fn exactly(value: i128) -> Result<f64, String> {
    let widened = value as f64;
    if widened as i128 == value {
        Ok(widened)
    } else {
        Err(format!("{value} is an integer that f64 cannot hold exactly"))
    }
}

/// The name of a column that has none.
pub fn numbered_name(column: usize) -> String {
    format!("x{column}")
}

/// The name of one of a field's `count` elements.
pub fn element_name(field: &str, element: usize, count: usize) -> String {
    if count == 1 { field.to_owned() } else { format!("{field}[{element}]") }
}
