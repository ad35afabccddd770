//! The input's rows with what was found for each, as the writers take them.

use std::borrow::Cow;

use anyhow::Result;
use corescan::{Clustering, Kind};
use rayon::prelude::*;

use crate::input::{Input, Table};
use crate::job::Job;
use crate::load::Loaded;
use crate::progress::Progress;

/// The label of a skipped row, in formats that have no null.
const SKIPPED: i64 = -2;
/// The added columns, of which only HDBSCAN has the last.
const USUAL_NAMES: [&str; 3] = ["cluster", "kind", "probability"];

/// Names for the added columns that no input column has.
pub struct Names(Vec<String>);

impl Names {
    fn new(table: &dyn Table, usual: &[&str]) -> Self {
        let is_free = |name: &str| {
            let is_same =
                |other: &str| other.split('[').next().is_some_and(|field| field.eq_ignore_ascii_case(name));
            !table.columns().iter().any(|column| is_same(&column.name))
        };
        let suits = |suffix: &String| usual.iter().all(|name| is_free(&format!("{name}{suffix}")));
        let suffix = (2..).map(|count| format!("_{count}")).find(suits).expect("the columns are finite");
        // A second run's columns share a suffix, but a table's own "kind" is no reason to rename the others.
        let name = |&name: &&str| {
            if is_free(usual[0]) && is_free(name) { name.into() } else { format!("{name}{suffix}") }
        };
        Self(usual.iter().map(name).collect())
    }

    pub fn all(&self) -> &[String] {
        &self.0
    }

    pub fn cluster(&self) -> &str {
        &self.0[0]
    }

    pub fn probability(&self) -> Option<&str> {
        self.0.get(2).map(String::as_str)
    }

    /// A note, if any column does not have its usual name.
    pub fn renamed(&self) -> Option<String> {
        let (usual, name) = USUAL_NAMES.iter().zip(&self.0).find(|(usual, name)| usual != name)?;
        Some(format!("the input has a {usual} column already, so the new one is {name}"))
    }
}

pub struct Labelled<'a> {
    pub input: &'a Input,
    pub loaded: &'a Loaded<'a>,
    pub labels: Cow<'a, [i64]>,
    kinds: Cow<'a, [Kind]>,
    /// NaN for a skipped row.
    pub probabilities: Option<Cow<'a, [f64]>>,
    pub names: Names,
    pub progress: &'a Progress,
}

/// One value an input row, given one a point.
fn by_input_row<'a, T: Copy>(loaded: &Loaded, values: &'a [T], skipped: T) -> Cow<'a, [T]> {
    let Some(kept) = &loaded.kept else { return values.into() };
    let mut all = vec![skipped; loaded.table.rows()];
    kept.iter().zip(values).for_each(|(&row, &value)| all[row] = value);
    all.into()
}

impl<'a> Labelled<'a> {
    pub fn new(
        job: &'a Job,
        loaded: &'a Loaded<'a>,
        result: &'a Clustering,
        probabilities: Option<&'a [f64]>,
    ) -> Self {
        Self {
            input: &job.input,
            loaded,
            labels: by_input_row(loaded, &result.labels, SKIPPED),
            kinds: by_input_row(loaded, &result.kinds, Kind::Noise),
            probabilities: probabilities.map(|values| by_input_row(loaded, values, f64::NAN)),
            names: Names::new(loaded.table, &USUAL_NAMES[..2 + usize::from(probabilities.is_some())]),
            progress: &job.progress,
        }
    }

    /// Appends a row's label and any probability, as point clouds store them.
    #[inline]
    pub fn push_attributes(&self, row: usize, point: &mut Vec<u8>) {
        point.extend((self.labels[row] as i32).to_le_bytes());
        if let Some(probabilities) = &self.probabilities {
            point.extend((probabilities[row] as f32).to_le_bytes());
        }
    }

    pub fn table(&self) -> &'a dyn Table {
        self.input.table()
    }

    /// A row's cluster and kind, unless it was skipped.
    pub fn verdict(&self, row: usize) -> Option<(i64, Kind)> {
        (self.labels[row] != SKIPPED).then(|| (self.labels[row], self.kinds[row]))
    }

    pub fn rows_of(&self, part: usize) -> std::ops::Range<usize> {
        self.table().starts()[part]..self.table().starts()[part + 1]
    }

    /// Encodes the parts in parallel, a few at a time, and stores them in order while the next are encoded.
    pub fn for_each_part<T: Send>(
        &self,
        encode: impl Fn(usize) -> Result<T> + Sync,
        mut store: impl FnMut(usize, T) -> Result<()> + Send,
    ) -> Result<()> {
        let (parts, step) = (self.table().parts(), 2 * rayon::current_num_threads());
        let mut ready: Vec<(usize, T)> = Vec::new();
        for first in (0..parts + step).step_by(step) {
            self.progress.show("writing", first.min(parts) as f64 / parts.max(1) as f64);
            let next = (first.min(parts)..parts.min(first + step)).into_par_iter().with_max_len(1);
            let (stored, encoded) = rayon::join(
                || ready.into_iter().try_for_each(|(part, encoded)| store(part, encoded)),
                || next.map(|part| Ok((part, encode(part)?))).collect::<Result<Vec<_>>>(),
            );
            stored?;
            ready = encoded?;
        }
        Ok(())
    }
}
