//! Finding columns by the names that options give, and writing such names for suggested commands.

mod defaults;
mod selection;
mod spread;

use anyhow::{Result, bail, ensure};

pub use self::selection::Selection;
pub use self::spread::refuse_unlike_spreads;
use crate::guess;
use crate::input::{Column, Table, Unit};
use crate::values::Length;
use crate::words::{command_with, listed, rounded};

pub fn names<'t>(table: &'t dyn Table, columns: &[usize]) -> Vec<&'t str> {
    columns.iter().map(|&column| table.columns()[column].name.as_str()).collect()
}

fn matching(columns: &[Column], test: impl Fn(&str) -> bool) -> Vec<usize> {
    (0..columns.len()).filter(|&at| test(&columns[at].name)).collect()
}

/// The column with this name, in any letter case if that is unambiguous, or with this number.
pub fn find(columns: &[Column], name: &str) -> Result<usize> {
    let (name, lower) = (name.trim(), name.trim().to_lowercase());
    let mut found = matching(columns, |other| other == name);
    if found.is_empty() {
        found = matching(columns, |other| other.to_lowercase() == lower);
    }
    match (&found[..], name.parse::<usize>()) {
        (&[column], _) => Ok(column),
        (&[first, second, ..], _) => {
            bail!("more than one column is named '{name}'; use its number, {first} or {second}")
        }
        (_, Ok(number)) if number < columns.len() => Ok(number),
        _ => {
            let all: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
            bail!("there is no column '{name}'; the columns are {}", listed(&all))
        }
    }
}

/// The columns that a name, a list field, a struct or a range such as `a:z` stands for.
fn find_many(columns: &[Column], name: &str) -> Result<Vec<usize>> {
    let whole_or_members = |whole: usize| {
        let is_member = |at: &usize| columns[*at].parent.as_ref() == Some(&columns[whole].name);
        let members: Vec<usize> = (0..columns.len()).filter(is_member).collect();
        if members.is_empty() { vec![whole] } else { members }
    };
    find(columns, name).map(whole_or_members).or_else(|error| {
        let prefix = format!("{}[", name.to_lowercase());
        let elements = matching(columns, |other| other.to_lowercase().starts_with(&prefix));
        if !elements.is_empty() {
            return Ok(elements);
        }
        let (first, last) = name.split_once(':').ok_or(error)?;
        let range = find(columns, first)?..=find(columns, last)?;
        ensure!(!range.is_empty(), "the range '{name}' runs backwards");
        Ok(range.collect())
    })
}

/// The field that a column such as `embedding[3]` is part of.
fn list_of(name: &str) -> Option<&str> {
    let (field, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    index.parse::<usize>().is_ok().then_some(field)
}

/// The value of `--columns` that selects exactly these.
fn spell(columns: &[Column], chosen: &[usize]) -> String {
    let word = |at: usize| {
        let name = &columns[at].name;
        let is_usable = !name.is_empty() && !name.contains([',', ':', '\u{fffd}']) && !name.starts_with('-');
        if is_usable && find(columns, name).is_ok_and(|found| found == at) {
            name.clone()
        } else {
            at.to_string()
        }
    };
    let run = |run: &[usize]| match (run, list_of(&columns[run[0]].name)) {
        (_, Some(field)) if find_many(columns, field).is_ok_and(|found| found == run) => field.to_owned(),
        ([first, .., last], _) if run.len() > 6 => format!("{}:{}", word(*first), word(*last)),
        _ => run.iter().map(|&at| word(at)).collect::<Vec<_>>().join(","),
    };
    chosen.chunk_by(|&a, &b| a + 1 == b).map(run).collect::<Vec<_>>().join(",")
}

fn is_latitude(column: &Column) -> bool {
    column.unit == Some(Unit::DegreesNorth) || guess::is_latitude(&column.name)
}

fn is_longitude(column: &Column) -> bool {
    column.unit == Some(Unit::DegreesEast) || guess::is_longitude(&column.name)
}

/// The command that measures on the Earth between these columns.
fn geographic_command(columns: &[Column], lat: usize, lon: usize, eps: Option<Length>) -> String {
    const METRES_A_DEGREE: f64 = corescan::EARTH_RADIUS * std::f64::consts::PI / 180.0;
    let (lat, lon) = (spell(columns, &[lat]), spell(columns, &[lon]));
    let (mut remove, mut add) =
        (vec!["--metric", "--columns", "--lat", "--lon", "--scale"], vec!["--lat", &lat, "--lon", &lon]);
    let length;
    if let Some(Length { value: eps, is_metres: false }) = eps {
        // A small number was probably meant in degrees, and a large one in metres.
        length = format!("{}m", rounded(if eps < 1.0 { eps * METRES_A_DEGREE } else { eps }));
        remove.push("--eps");
        add.extend(["--eps", &length]);
    }
    command_with(&remove, &add)
}
