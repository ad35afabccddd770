//! The coordinates when the user names none. Where there is room for a wrong guess, the run stops and shows
//! the command to type.

use anyhow::{Context, Result, bail, ensure};
use corescan::{Metric, Points};

use super::{Selection, find, geographic_command, is_latitude, is_longitude, list_of, names, spell};
use crate::args::InputArgs;
use crate::guess;
use crate::input::{Column, Role, Shape, Table, Unit, numbered_name};
use crate::values::{Length, is_spherical};
use crate::words::{command_with, listed};

/// The command that names these coordinates.
fn command_for(columns: &[Column], chosen: &[usize]) -> String {
    command_with(&[], &["--columns", &spell(columns, chosen)])
}

impl Selection {
    pub(super) fn default_coordinates(
        &mut self,
        table: &dyn Table,
        args: &InputArgs,
        eps: Option<Length>,
    ) -> Result<Vec<usize>> {
        let columns = table.columns();
        let axes = match table.shape() {
            Shape::Cloud => {
                let axes: Result<Vec<usize>> =
                    ["x", "y", "z"].iter().map(|axis| find(columns, axis)).collect();
                axes.context("name the coordinates with --columns")?
            }
            Shape::Positioned(axes) => axes,
            _ => return self.numeric_coordinates(table, eps),
        };
        let (x, y) = (axes[0], axes[1]);
        if columns[x].unit != Some(Unit::DegreesEast) {
            // Haversine is meant for other columns, if there are any of latitude and longitude.
            let has_degrees = columns.iter().any(is_latitude) && columns.iter().any(is_longitude);
            return if is_spherical(self.metric) && has_degrees {
                self.numeric_coordinates(table, eps)
            } else {
                Ok(axes)
            };
        }
        if args.metric.is_none() && args.scale().is_none() && axes.len() == 2 {
            self.metric = Metric::Haversine;
        }
        ensure!(
            self.metric == Metric::Haversine,
            "the file's '{}' and '{}' are degrees of longitude and latitude, not lengths. To cluster by distance on \
             the Earth{}, type this; for other columns, add --columns{}",
            columns[x].name,
            columns[y].name,
            if axes.len() > 2 { ", without the height" } else { "" },
            geographic_command(columns, y, x, eps)
        );
        Ok(vec![y, x])
    }

    /// The coordinates of an input that does not say which they are.
    fn numeric_coordinates(&mut self, table: &dyn Table, eps: Option<Length>) -> Result<Vec<usize>> {
        let columns = table.columns();
        let having = |test: &dyn Fn(&Column) -> bool| {
            Vec::from_iter((0..columns.len()).filter(|&at| test(&columns[at])))
        };
        let free = |test: &dyn Fn(&Column) -> bool| {
            let mut found = having(test);
            found.retain(|column| {
                ![self.weights, self.labels].contains(&Some(*column)) && !self.keys.contains(column)
            });
            found
        };
        let numeric = free(&|column| column.role == Role::Number);
        match (&having(&is_latitude)[..], &having(&is_longitude)[..]) {
            (&[lat], &[lon]) if is_spherical(self.metric) && lat != lon => return Ok(vec![lat, lon]),
            (&[lat, ..], &[lon, ..]) if lat != lon => bail!(
                "'{}' and '{}' look like latitude and longitude, and a degree of each has a different length. To \
                 cluster by distance on the Earth, type this; for other columns, add --columns{}",
                columns[lat].name,
                columns[lon].name,
                geographic_command(columns, lat, lon, eps)
            ),
            _ => {}
        }
        // An index can hold the position too, as when pandas saves a grid.
        let candidates = free(&|column| column.role != Role::Other);
        let axes = guess::position(&names(table, &candidates));
        let axes: Option<Vec<usize>> = axes.map(|axes| axes.into_iter().map(|at| candidates[at]).collect());
        ensure!(
            !numeric.is_empty() || axes.is_some(),
            "no column holds numbers to cluster; for text, check --delimiter and --skip-lines, or name them with --columns"
        );
        if table.shape() == Shape::Matrix {
            return Ok(numeric);
        }
        let left_out = [
            ("as not numeric", free(&|column| column.role == Role::Other && column.parent.is_none())),
            ("as the index", free(&|column| column.role == Role::Index)),
        ];
        for (why, found) in left_out.iter().filter(|(_, found)| !found.is_empty()) {
            let names: Vec<&str> = names(table, found)
                .into_iter()
                .map(|name| if name.is_empty() { "(unnamed)" } else { name })
                .collect();
            self.notes.push(format!("left out {why}: {}", listed(&names)));
        }
        self.is_guessed = true;
        if let Some(axes) = axes {
            refuse_extras(table, &numeric, &axes)?;
        } else if table.shape() == Shape::LikelyCloud && numeric.starts_with(&[0, 1, 2]) {
            refuse_extras(table, &numeric, &[0, 1, 2])?;
        }
        refuse_suspects(table, &numeric, |at| guess::by_name(&columns[numeric[at]].name))?;
        let field = |column: usize| columns[column].parent.as_deref().or(list_of(&columns[column].name));
        if let Some(vectors) = numeric.iter().find_map(|&column| field(column)) {
            let (inside, outside): (Vec<usize>, Vec<usize>) =
                numeric.iter().partition(|&&column| field(column) == Some(vectors));
            ensure!(
                outside.is_empty(),
                "'{vectors}' holds vectors, and there are other numeric columns. To cluster the vectors, type{}",
                command_for(columns, &inside)
            );
        }
        Ok(numeric)
    }

    /// Stops if the values of a column that nobody named look like an id, a label or a colour.
    pub fn check_values(&self, table: &dyn Table, points: &Points) -> Result<()> {
        if !self.is_guessed || is_spherical(self.metric) {
            return Ok(());
        }
        let has_no_header = table.columns()[0].name == numbered_name(0);
        if has_no_header && guess::is_coloured_cloud(points) {
            refuse_extras(table, &self.coordinates, &self.coordinates[..3])?;
        }
        let axes = guess::position(&names(table, &self.coordinates)).unwrap_or_default();
        refuse_suspects(table, &self.coordinates, |at| {
            let name = &table.columns()[self.coordinates[at]].name;
            let is_known = axes.contains(&at) || guess::is_axis(name) || list_of(name).is_some();
            if is_known { None } else { guess::by_values(points, at) }
        })
    }
}

/// Stops unless the numeric columns are just the axes of a position.
fn refuse_extras(table: &dyn Table, numeric: &[usize], axes: &[usize]) -> Result<()> {
    let extras: Vec<usize> = numeric.iter().copied().filter(|column| !axes.contains(column)).collect();
    let has_all_axes = numeric.len() - extras.len() == axes.len();
    // `refuse_suspects` shows the same command, and can say what the other columns look like.
    let are_suspects = names(table, &extras).into_iter().all(|name| guess::by_name(name).is_some());
    // In text with no rows, every column passes for numeric.
    if has_all_axes && are_suspects || table.rows() == 0 {
        return Ok(());
    }
    let others = match &extras[..] {
        [] => "in the index".to_owned(),
        _ => format!("among other numeric columns ({})", listed(&names(table, &extras))),
    };
    bail!(
        "{} look like a position, {others}. To cluster by position, type this; for other columns, list them \
         in --columns{}",
        listed(&names(table, axes)),
        command_for(table.columns(), axes)
    )
}

/// Stops if `looks_like` says what one of the chosen columns is, given its place among them.
fn refuse_suspects(
    table: &dyn Table,
    chosen: &[usize],
    looks_like: impl Fn(usize) -> Option<&'static str>,
) -> Result<()> {
    let (mut doubts, mut rest) = (Vec::new(), Vec::new());
    for (at, &column) in chosen.iter().enumerate() {
        match (looks_like(at), table.columns()[column].name.as_str()) {
            (Some(what), "") => doubts.push(format!("the unnamed column {column} looks like {what}")),
            (Some(what), name) => doubts.push(format!("column '{name}' looks like {what}")),
            (None, _) => rest.push(column),
        }
    }
    if doubts.is_empty() {
        return Ok(());
    }
    let (advice, suggested) =
        if rest.is_empty() { ("go on anyway", chosen) } else { ("use the other columns", &rest[..]) };
    bail!(
        "{}, not a coordinate. To {advice}, type{}",
        listed(&doubts),
        command_for(table.columns(), suggested)
    )
}
