//! Writing a clustering: the labelled rows, the summary and the plot.

mod csv;
mod file;
mod las;
mod parquet;
mod ply;
mod summary;

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use corescan::{Clustering, Engine, Kind, Metric};
use npyz::WriterBuilder;
use rayon::prelude::*;

pub use self::file::OutputFile;
use self::summary::SummaryFile;
use crate::args::OutputArgs;
use crate::columns::Selection;
use crate::format::{Format, is_gzip_name};
use crate::input::{Input, Table};
use crate::load::Loaded;
use crate::plot::{PlotFile, Scatter};
use crate::progress::Progress;
use crate::report::Report;

/// The label of a skipped row, in formats that have no null.
const SKIPPED: i64 = -2;

/// The input with a verdict for each of its rows.
struct Labelled<'a> {
    input: &'a Input,
    loaded: &'a Loaded<'a>,
    labels: Cow<'a, [i64]>,
    kinds: Cow<'a, [Kind]>,
    /// Names for the cluster and kind that no input column has.
    names: [String; 2],
    progress: &'a Progress,
}

impl<'a> Labelled<'a> {
    fn new(input: &'a Input, loaded: &'a Loaded<'a>, result: &'a Clustering, progress: &'a Progress) -> Self {
        let table = input.table();
        let (mut labels, mut kinds) = (Cow::from(&result.labels), Cow::from(&result.kinds));
        if let Some(kept) = &loaded.kept {
            (labels, kinds) = (vec![SKIPPED; table.rows()].into(), vec![Kind::Noise; table.rows()].into());
            for (point, &row) in kept.iter().enumerate() {
                (labels.to_mut()[row], kinds.to_mut()[row]) = (result.labels[point], result.kinds[point]);
            }
        }
        let is_free = |name: &String| {
            let is_same =
                |other: &str| other.split('[').next().is_some_and(|field| field.eq_ignore_ascii_case(name));
            !table.columns().iter().any(|column| is_same(&column.name))
        };
        let suffixes = (1..).map(|count| if count == 1 { String::new() } else { format!("_{count}") });
        let mut candidates = suffixes.map(|suffix| ["cluster", "kind"].map(|name| format!("{name}{suffix}")));
        let names = candidates.find(|names| names.iter().all(is_free)).expect("the columns are finite");
        // A table's own "kind" is no reason to rename the cluster.
        let names = if is_free(&"cluster".into()) { ["cluster".into(), names[1].clone()] } else { names };
        Self { input, loaded, labels, kinds, names, progress }
    }

    fn table(&self) -> &'a dyn Table {
        self.input.table()
    }

    /// A row's cluster and kind, unless it was skipped.
    fn verdict(&self, row: usize) -> Option<(i64, Kind)> {
        (self.labels[row] != SKIPPED).then(|| (self.labels[row], self.kinds[row]))
    }

    fn rows_of(&self, part: usize) -> std::ops::Range<usize> {
        self.table().starts()[part]..self.table().starts()[part + 1]
    }

    /// Encodes the parts in parallel, a few at a time, and stores them in order while the next are encoded.
    fn for_each_part<T: Send>(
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

/// The files that a run will write. They are opened first, so that a bad path costs no work.
pub struct Outputs {
    /// None for standard output.
    rows: Option<OutputFile>,
    format: Format,
    is_gzip: bool,
    summary: Option<SummaryFile>,
    plot: Option<PlotFile>,
}

impl Outputs {
    pub fn create(args: &OutputArgs, input: &Path, metric: Metric) -> Result<Self> {
        let path = args.output.as_deref().filter(|&path| path != "-" && path != "/dev/stdout");
        let is_gzip = path.is_some_and(is_gzip_name);
        let format = match path.map(|path| (path, Format::of_name(path))) {
            None => Format::Text,
            Some((path, None)) if file::is_device(path) || path.is_dir() => Format::Text,
            Some((_, Some(format))) if format.is_text() => format,
            Some((_, Some(format))) if !is_gzip && !matches!(format, Format::Pcd | Format::Kitti) => format,
            Some((path, _)) => bail!(
                "cannot write {}: the name must end in .csv, .tsv, .txt (or those with .gz), .parquet, .npy, .las, \
                 .laz or .ply",
                path.display()
            ),
        };
        let outputs = Self {
            rows: path.map(|path| OutputFile::create(path, input)).transpose()?,
            format,
            is_gzip,
            summary: args
                .summary
                .as_deref()
                .map(|path| SummaryFile::create(path, input, metric))
                .transpose()?,
            plot: args.plot.as_deref().map(|path| PlotFile::create(path, input)).transpose()?,
        };
        if let (Some(rows), Some(summary)) = (&outputs.rows, &outputs.summary) {
            ensure!(rows.target != summary.file.target, "--output and --summary name the same file");
        }
        Ok(outputs)
    }

    pub fn uses_stdout(&self) -> bool {
        self.rows.is_none()
    }

    /// Refuses an output that this input cannot fill.
    pub fn check(&self, input: &Input, selection: &Selection) -> Result<()> {
        match (self.format, input) {
            (Format::Las | Format::Laz, Input::Las(file)) => las::check(file),
            (Format::Las | Format::Laz, _) => {
                bail!("only LAS or LAZ input can be written as LAS or LAZ; use .ply, .parquet or .csv")
            }
            (Format::Ply, _) => ply::axes(input.table(), selection).map(drop),
            _ => Ok(()),
        }
    }

    /// Writes everything, and only then replaces any old file.
    pub fn write(
        mut self,
        engine: &Engine,
        input: &Input,
        loaded: &Loaded,
        result: &Clustering,
        progress: &Progress,
        report: &mut Report,
    ) -> Result<()> {
        if let Some(summary) = &mut self.summary {
            progress.show("summarising", 0.0);
            summary.write(engine, loaded, result)?;
        }
        if let Some(plot) = &mut self.plot {
            progress.show("drawing", 0.0);
            plot.draw(&Scatter::new(loaded, result))?;
        }
        let rows = Labelled::new(input, loaded, result, progress);
        if self.format != Format::Npy && rows.names != ["cluster", "kind"] {
            let [cluster, kind] = &rows.names;
            report.note(format!(
                "the input has a cluster or kind column, so the new ones are {cluster} and {kind}"
            ));
        }
        let mut piped = Ok(());
        match &mut self.rows {
            Some(file) => file.fill(|out| match (self.format, input) {
                (Format::Npy, _) => write_npy(&rows.labels, out),
                (Format::Parquet, _) => parquet::write(&rows, out),
                (Format::Ply, _) => ply::write(&rows, out),
                (Format::Las | Format::Laz, Input::Las(file)) => {
                    las::write(&rows, file, self.format == Format::Laz, out)
                }
                _ => csv::write(&rows, csv::Style::for_file(input, self.format, self.is_gzip), out),
            })?,
            None => {
                if io::stdout().is_terminal() {
                    progress.clear();
                }
                let mut out = BufWriter::new(io::stdout());
                piped =
                    csv::write(&rows, csv::Style::for_pipe(input), &mut out).and_then(|()| Ok(out.flush()?));
            }
        }
        // A reader that stops early, such as head, does not cost the user the other files.
        if piped.as_ref().err().is_none_or(is_closed_pipe) {
            let files =
                [self.rows, self.summary.map(|summary| summary.file), self.plot.map(|plot| plot.file)];
            files.into_iter().flatten().try_for_each(OutputFile::commit)?;
        }
        piped.context("cannot write to standard output")
    }
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn write_npy(labels: &[i64], out: &mut impl Write) -> Result<()> {
    let dtype = <i64 as npyz::AutoSerialize>::default_dtype();
    npyz::WriteOptions::new_header_only()
        .dtype(dtype)
        .shape(&[labels.len() as u64])
        .writer(&mut *out)
        .write_header_only()?;
    Ok(out.write_all(bytemuck::cast_slice(labels))?)
}
