//! From a table and a selection to what the library clusters.

use anyhow::{Context, Result, anyhow, bail};
use corescan::{Clustering, Dataset, Engine, Error, Groups, Metric, Params, Points};
use rayon::prelude::*;

use crate::args::InputArgs;
use crate::columns::{self, Selection};
use crate::input::Table;
use crate::progress::Progress;
use crate::words::counted;

/// The rows that take part, which is all of them unless some are withheld or were skipped as invalid.
pub struct Loaded<'t> {
    pub table: &'t dyn Table,
    pub selection: Selection,
    /// The coordinates as the input has them.
    pub stored: Points<'t>,
    /// The coordinates after any change of unit and `--scale`.
    pub scaled: Option<Points<'static>>,
    pub has_scale_option: bool,
    weights: Option<Vec<f64>>,
    pub groups: Option<Groups>,
    /// One for each of `selection.keys`.
    pub keys: Vec<Keys>,
    /// The input row of each point, if any row was skipped.
    pub kept: Option<Vec<usize>>,
    /// How many of the skipped rows the file itself withholds.
    pub withheld: usize,
}

/// A column of group keys or of labels.
pub struct Keys {
    /// The first is `None`, for a missing value.
    texts: Vec<Option<Vec<u8>>>,
    /// For each input row, its place in `texts`.
    numbers: Vec<u32>,
}

/// Numbers texts from 1, in the order in which they first appear. A missing value is 0.
#[derive(Default)]
struct Numbering(foldhash::HashMap<Vec<u8>, u32>);

impl Numbering {
    fn number(&mut self, text: Option<&[u8]>) -> u32 {
        let Some(text) = text else { return 0 };
        let next = 1 + self.0.len() as u32;
        self.0.get(text).copied().unwrap_or_else(|| *self.0.entry(text.to_vec()).or_insert(next))
    }

    fn into_texts(self) -> Vec<Option<Vec<u8>>> {
        let mut texts = vec![None; 1 + self.0.len()];
        self.0.into_iter().for_each(|(text, number)| texts[number as usize] = Some(text));
        texts
    }
}

impl Keys {
    pub fn read(table: &dyn Table, column: usize) -> Result<Self> {
        let read = |part| {
            let (mut numbering, mut numbers) = (Numbering::default(), Vec::new());
            table.keys(part, column, &mut |text| numbers.push(numbering.number(text)))?;
            numbers.shrink_to_fit();
            Ok(Self { texts: numbering.into_texts(), numbers })
        };
        let parts: Vec<Self> = (0..table.parts()).into_par_iter().map(read).collect::<Result<_>>()?;
        let (mut numbering, mut numbers) = (Numbering::default(), Vec::with_capacity(table.rows()));
        for part in parts {
            let shared: Vec<u32> = part.texts.iter().map(|text| numbering.number(text.as_deref())).collect();
            numbers.extend(part.numbers.iter().map(|&number| shared[number as usize]));
        }
        Ok(Self { texts: numbering.into_texts(), numbers })
    }

    pub fn text(&self, input_row: usize) -> Option<&[u8]> {
        self.texts[self.numbers[input_row] as usize].as_deref()
    }

    pub fn distinct(&self) -> impl Iterator<Item = &[u8]> {
        self.texts.iter().filter_map(Option::as_deref)
    }
}

/// The row and column of each value that is not finite, in order, but at most one a row.
fn invalid_cells(points: &Points) -> Vec<(usize, usize)> {
    fn search<T: Copy + Sync + Into<f64>>(values: Option<&[T]>, columns: usize) -> Vec<(usize, usize)> {
        let (values, rows) =
            (values.expect("a table's points are row-major"), (1usize << 16).div_ceil(columns));
        let is_finite = |value: &T| (*value).into().is_finite();
        let chunks = values.par_chunks(rows * columns).enumerate();
        let spoilt =
            chunks.filter(|(_, chunk)| !chunk.iter().fold(true, |all, value| all & is_finite(value)));
        let cells = spoilt.flat_map_iter(|(index, chunk)| {
            let first_invalid = |(row, values): (usize, &[T])| {
                Some((row, values.iter().position(|value| !is_finite(value))?))
            };
            (index * rows..).zip(chunk.chunks(columns)).filter_map(first_invalid)
        });
        cells.collect()
    }
    let columns = points.columns().max(1);
    match points.as_f32() {
        Some(matrix) => search(matrix.as_slice(), columns),
        None => search(points.as_f64().and_then(|matrix| matrix.to_slice()), columns),
    }
}

/// The rows below `count` that are not among the `skipped`, which are in order.
fn rows_except(count: usize, skipped: &[usize]) -> Vec<usize> {
    let (mut kept, mut skipped) = (Vec::with_capacity(count - skipped.len()), skipped.iter().peekable());
    kept.extend((0..count).filter(|row| skipped.next_if_eq(&row).is_none()));
    kept
}

impl<'t> Loaded<'t> {
    pub fn new(table: &'t dyn Table, mut selection: Selection, args: &InputArgs) -> Result<Self> {
        let mut stored = table.numbers(&selection.coordinates)?;
        selection.check_values(table, &stored)?;
        let weights = selection.weights.map(|column| table.numbers(&[column])).transpose()?;

        let withheld = if args.include_withheld { Vec::new() } else { table.withheld() };
        let mut skipped = withheld.clone();
        let sources =
            [(Some(&stored), &selection.coordinates[..]), (weights.as_ref(), selection.weights.as_slice())];
        for (values, columns) in sources.into_iter().filter_map(|(values, columns)| Some((values?, columns)))
        {
            for (row, at) in invalid_cells(values) {
                if withheld.binary_search(&row).is_ok() {
                    continue;
                }
                if !args.skip_invalid {
                    let what = if values.get(row, at).is_nan() { "missing or NaN" } else { "infinite" };
                    let place = table.locate_cell(row, columns[at]);
                    bail!("{place} is {what}; add --skip-invalid to leave such rows unclustered");
                }
                skipped.push(row);
            }
        }
        skipped.sort_unstable();
        skipped.dedup();
        let kept = (!skipped.is_empty()).then(|| rows_except(table.rows(), &skipped));
        if let Some(kept) = &kept {
            stored = stored.select(kept);
        }
        if !withheld.is_empty() {
            let count = counted(withheld.len(), "withheld point");
            selection.notes.push(format!("left {count} unclustered; --include-withheld clusters them too"));
        }
        if skipped.len() > withheld.len() {
            let count = counted(skipped.len() - withheld.len(), "row");
            selection.notes.push(format!("left {count} with a missing or infinite value unclustered"));
        }

        let rows = || (0..stored.rows()).map(|point| kept.as_ref().map_or(point, |kept| kept[point]));
        let weights = weights.map(|weights| rows().map(|row| weights.get(row, 0)).collect());
        let keys = selection.keys.iter().map(|&column| Keys::read(table, column));
        let keys: Vec<Keys> = keys.collect::<Result<_>>().context("--group-by")?;
        let groups = keys.iter().fold(None, |outer: Option<Groups>, keys| {
            let outer = |point| outer.as_ref().map_or(0, |outer| outer.group_of(point) as u32);
            Some(Groups::new(rows().enumerate().map(|(point, row)| (outer(point), keys.numbers[row]))))
        });
        let mut scaled: Option<Points> = None;
        for scale in selection.conversion.iter().chain(args.scale()) {
            scaled = Some(scale.apply(&scaled.as_ref().map_or(stored.view(), Points::view))?);
        }
        let (has_scale_option, withheld) = (args.scale().is_some(), withheld.len());
        Ok(Self { table, selection, stored, scaled, has_scale_option, weights, groups, keys, kept, withheld })
    }

    pub fn metric(&self) -> Metric {
        self.selection.metric
    }

    /// The coordinates that distances are measured in.
    pub fn points(&self) -> Points<'_> {
        self.scaled.as_ref().map_or(self.stored.view(), Points::view)
    }

    pub fn names(&self) -> Vec<&str> {
        columns::names(self.table, &self.selection.coordinates)
    }

    pub fn input_row(&self, point: usize) -> usize {
        self.kept.as_ref().map_or(point, |kept| kept[point])
    }

    pub fn dataset<'a>(&'a self, engine: &'a Engine, progress: &'a Progress) -> Result<Dataset<'a>> {
        let mut dataset =
            engine.dataset(self.points(), self.metric()).map_err(|error| self.explain(error))?;
        if let Some(weights) = &self.weights {
            dataset = dataset.with_weights(weights)?;
        }
        Ok(if progress.is_shown() { dataset.with_progress(|news| progress.update(news)) } else { dataset })
    }

    /// Runs DBSCAN, within the groups if there are any.
    pub fn cluster(&self, dataset: &Dataset, params: Params) -> corescan::Result<Clustering> {
        match &self.groups {
            Some(groups) => dataset.cluster_groups(groups, params),
            None => dataset.cluster(params),
        }
    }

    /// Restates an error about a point in the input's rows and column names.
    fn explain(&self, error: Error) -> anyhow::Error {
        let place =
            |row, at: usize| self.table.locate_cell(self.input_row(row), self.selection.coordinates[at]);
        match error {
            Error::LatitudeOutOfRange { row, value, limit } => {
                anyhow!(
                    "{}: the latitude {value} is beyond ±{limit}; check that --lat and --lon name the right columns",
                    place(row, 0)
                )
            }
            Error::LongitudeOutOfRange { row, value, limit } => {
                anyhow!("{}: the longitude {value} is beyond ±{limit}", place(row, 1))
            }
            Error::NotFinite { row, column, .. } => {
                anyhow!("{} overflows when it is scaled", place(row, column))
            }
            error => error.into(),
        }
    }
}
