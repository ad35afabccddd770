//! Which columns play which part. Where the options leave room for a wrong guess, the run stops.

use anyhow::{Context, Result, bail, ensure};
use corescan::{Metric, Points};

use crate::args::InputArgs;
use crate::guess;
use crate::input::{Column, Shape, Table};
use crate::values::{Length, is_spherical};
use crate::words::{command_with, listed, rounded};

pub struct Selection {
    pub metric: Metric,
    pub coordinates: Vec<usize>,
    pub weights: Option<usize>,
    pub keys: Vec<usize>,
    /// Whether the coordinates are simply a table's numeric columns.
    pub is_guessed: bool,
    pub notes: Vec<String>,
}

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

/// The columns that a name, a list field or a range such as `a:z` stands for.
fn find_many(columns: &[Column], name: &str) -> Result<Vec<usize>> {
    find(columns, name).map(|column| vec![column]).or_else(|error| {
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

impl Selection {
    pub fn new(
        table: &dyn Table,
        args: &InputArgs,
        weights: Option<&str>,
        eps: Option<Length>,
    ) -> Result<Self> {
        let (columns, metric) = (table.columns(), args.metric()?);
        let mut selection = Self {
            metric,
            coordinates: Vec::new(),
            weights: None,
            keys: Vec::new(),
            is_guessed: false,
            notes: Vec::new(),
        };
        if columns.is_empty() && table.rows() == 0 {
            return Ok(selection);
        }
        selection.weights = weights.map(|name| find(columns, name)).transpose().context("--weights")?;
        selection.keys = args
            .group_by
            .iter()
            .map(|name| find(columns, name))
            .collect::<Result<_>>()
            .context("--group-by")?;
        selection.coordinates = if let (Some(lat), Some(lon)) = (&args.lat, &args.lon) {
            vec![find(columns, lat).context("--lat")?, find(columns, lon).context("--lon")?]
        } else if !args.columns.is_empty() {
            args.columns
                .iter()
                .map(|name| find_many(columns, name))
                .collect::<Result<Vec<_>>>()
                .context("--columns")?
                .concat()
        } else {
            selection.default_coordinates(table, eps)?
        };
        selection.check(table, eps)?;
        args.scale.as_ref().map_or(Ok(()), |scale| scale.check(selection.coordinates.len()))?;
        Ok(selection)
    }

    fn default_coordinates(&mut self, table: &dyn Table, eps: Option<Length>) -> Result<Vec<usize>> {
        let columns = table.columns();
        let is_free = |column: &usize| self.weights != Some(*column) && !self.keys.contains(column);
        let (numeric, other): (Vec<usize>, Vec<usize>) =
            (0..columns.len()).filter(is_free).partition(|&column| columns[column].is_numeric);
        if table.shape() == Shape::Cloud {
            let axes: Result<Vec<usize>> = ["x", "y", "z"].iter().map(|axis| find(columns, axis)).collect();
            return axes.context("name the coordinates with --columns");
        }
        ensure!(
            !numeric.is_empty(),
            "no column holds numbers to cluster; for text, check --delimiter and --skip-lines, or name them with --columns"
        );
        if table.shape() == Shape::Matrix {
            return Ok(numeric);
        }
        let (latitudes, longitudes) =
            (matching(columns, guess::is_latitude), matching(columns, guess::is_longitude));
        match (&latitudes[..], &longitudes[..]) {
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
        if !other.is_empty() {
            self.notes.push(format!("left out as not numeric: {}", listed(&names(table, &other))));
        }
        self.is_guessed = true;
        self.refuse_suspects(table, &numeric, |at| guess::by_name(&columns[numeric[at]].name))?;
        let field = |column: usize| list_of(&columns[column].name);
        if let Some(list) = numeric.iter().find_map(|&column| field(column))
            && numeric.iter().any(|&column| field(column) != Some(list))
        {
            let command = command_with(&[], &["--columns", list]);
            bail!(
                "'{list}' holds vectors, and there are other numeric columns. To cluster the vectors, type{command}"
            );
        }
        Ok(numeric)
    }

    fn check(&mut self, table: &dyn Table, eps: Option<Length>) -> Result<()> {
        let mut sorted = self.coordinates.clone();
        sorted.sort_unstable();
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!("column '{}' is named twice", table.columns()[pair[0]].name);
        }
        let names = names(table, &self.coordinates);
        if is_spherical(self.metric) {
            let ([first, second], &[a, b]) = (&names[..], &self.coordinates[..]) else {
                bail!(
                    "haversine needs a latitude and a longitude, not {}; name them with --lat and --lon",
                    listed(&names)
                );
            };
            let is_swapped = guess::is_longitude(first) && !guess::is_latitude(first)
                || guess::is_latitude(second) && !guess::is_longitude(second)
                || self.is_guessed && first.eq_ignore_ascii_case("x");
            let command = || geographic_command(table.columns(), b, a, eps);
            ensure!(
                !is_swapped,
                "latitude comes first, but '{first}' and '{second}' look the other way round. Type{}",
                command()
            );
        } else if eps.is_some_and(|eps| eps.is_metres) {
            bail!(
                "an eps with a unit needs --lat and --lon, or --metric haversine; under {}, give eps as a plain \
                 number in the coordinates' own unit",
                self.metric
            );
        } else if names.iter().any(|name| guess::is_latitude(name))
            && names.iter().any(|name| guess::is_longitude(name))
        {
            self.notes
                .push("degrees are taken as flat coordinates; --lat and --lon measure on the Earth".into());
        }
        Ok(())
    }

    /// Stops if the values of a column that nobody named look like an id or a label.
    pub fn check_values(&self, table: &dyn Table, points: &Points) -> Result<()> {
        if !self.is_guessed || is_spherical(self.metric) {
            return Ok(());
        }
        self.refuse_suspects(table, &self.coordinates, |at| {
            let name = &table.columns()[self.coordinates[at]].name;
            if guess::is_axis(name) || list_of(name).is_some() { None } else { guess::by_values(points, at) }
        })
    }

    fn refuse_suspects(
        &self,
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
        let command = command_with(&[], &["--columns", &spell(table.columns(), suggested)]);
        bail!("{}, not a coordinate. To {advice}, type{command}", listed(&doubts))
    }
}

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
