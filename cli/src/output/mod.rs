//! Writing a clustering: the labelled rows, the summary and the plot.

mod csv;
mod file;
mod labelled;
mod las;
mod parquet;
mod ply;
mod summary;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use corescan::Clustering;
use npyz::WriterBuilder;

pub use self::file::{OutputFile, abandon};
use self::labelled::Labelled;
use self::summary::SummaryFile;
use crate::args::OutputArgs;
use crate::columns::Selection;
use crate::format::{Format, extension, is_gzip_name};
use crate::input::{Input, check_unchanged};
use crate::job::Job;
use crate::load::Loaded;
use crate::plot::{PlotFile, Scatter};
use crate::report::Report;

/// The files that a run will write. They are opened first, so that a bad path costs no work.
pub struct Outputs {
    /// None for standard output.
    rows: Option<OutputFile>,
    probabilities: Option<OutputFile>,
    format: Format,
    is_gzip: bool,
    summary: Option<SummaryFile>,
    plot: Option<PlotFile>,
}

impl Outputs {
    pub fn create(args: &OutputArgs, probabilities: Option<&Path>, input: &Path) -> Result<Self> {
        let path = args.output.as_deref().filter(|&path| path != "-" && path != "/dev/stdout");
        ensure!(
            path.is_some() || !file::is_input(same_file::Handle::stdout(), input),
            "cannot write to standard output: it is the input; choose another name"
        );
        let is_gzip = path.is_some_and(is_gzip_name);
        let format = match path.map(|path| (path, Format::of_name(path))) {
            None => Format::Text,
            Some((path, None)) if file::is_device(path) || path.is_dir() => Format::Text,
            Some((_, Some(format))) if format.is_text() => format,
            Some((_, Some(format))) if !is_gzip && !matches!(format, Format::Pcd | Format::Bin) => format,
            Some((path, _)) => bail!(
                "cannot write {}: the name must end in .csv, .tsv, .txt (or those with .gz), .parquet, .npy, .las, \
                 .laz or .ply",
                path.display()
            ),
        };
        if let Some(path) = probabilities.filter(|path| extension(path) != "npy" || is_gzip_name(path)) {
            bail!("cannot write {}: the name for --probabilities must end in .npy", path.display());
        }
        let outputs = Self {
            probabilities: probabilities.map(|path| OutputFile::create(path, input)).transpose()?,
            rows: path.map(|path| OutputFile::create(path, input)).transpose()?,
            format,
            is_gzip,
            summary: args.summary.as_deref().map(|path| SummaryFile::create(path, input)).transpose()?,
            plot: args.plot.as_deref().map(|path| PlotFile::create(path, input)).transpose()?,
        };
        let summary = outputs.summary.as_ref().map(|summary| &summary.file);
        for (other, option) in [(summary, "--summary"), (outputs.probabilities.as_ref(), "--probabilities")] {
            let is_same =
                outputs.rows.as_ref().zip(other).is_some_and(|(rows, other)| rows.target == other.target);
            ensure!(!is_same, "--output and {option} name the same file");
        }
        Ok(outputs)
    }

    pub fn uses_stdout(&self) -> bool {
        self.rows.is_none()
    }

    /// Refuses an output that this input cannot fill.
    pub fn check(&self, input: &Input, selection: &Selection) -> Result<()> {
        self.summary.as_ref().map_or(Ok(()), |summary| summary.check(selection.metric))?;
        match (self.format, input) {
            (Format::Las | Format::Laz, Input::Las(file)) => las::check(file),
            (Format::Las | Format::Laz, _) => {
                bail!("only LAS or LAZ input can be written as LAS or LAZ; use .ply, .parquet or .csv")
            }
            (Format::Parquet, Input::Text(_) | Input::Las(_) | Input::Records(_)) => {
                parquet::check(input.table())
            }
            (Format::Ply, _) => ply::axes(input.table(), selection).map(drop),
            _ => Ok(()),
        }
    }

    /// Writes everything, and only then replaces any old file.
    pub fn write(
        mut self,
        job: &Job,
        loaded: &Loaded,
        result: &Clustering,
        probabilities: Option<&[f64]>,
        report: &mut Report,
    ) -> Result<()> {
        let Job { engine, input, progress, .. } = job;
        // Rows on standard output cannot be taken back, so this is checked before them as well as after.
        check_unchanged()?;
        if let Some(summary) = &mut self.summary {
            progress.show("summarising", 0.0);
            summary.write(engine, loaded, result)?;
        }
        if let Some(plot) = &mut self.plot {
            progress.show("drawing", 0.0);
            plot.draw(&Scatter::new(loaded, result))?;
        }
        let rows = Labelled::new(job, loaded, result, probabilities);
        if self.format != Format::Npy {
            rows.names.renamed().into_iter().for_each(|note| report.note(note));
        }
        if let Some((file, probabilities)) = self.probabilities.as_mut().zip(rows.probabilities.as_deref()) {
            file.fill(|out| write_npy(probabilities, out))?;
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
        check_unchanged()?;
        // A reader that stops early, such as head, does not cost the user the other files.
        if piped.as_ref().err().is_none_or(is_closed_pipe) {
            let files = [
                self.rows,
                self.probabilities,
                self.summary.map(|summary| summary.file),
                self.plot.map(|plot| plot.file),
            ];
            files.into_iter().flatten().try_for_each(OutputFile::commit)?;
        }
        piped.context("cannot write to standard output")
    }
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn write_npy<T: npyz::AutoSerialize + bytemuck::Pod>(values: &[T], out: &mut impl Write) -> Result<()> {
    npyz::WriteOptions::new_header_only()
        .dtype(T::default_dtype())
        .shape(&[values.len() as u64])
        .writer(&mut *out)
        .write_header_only()?;
    Ok(out.write_all(bytemuck::cast_slice(values))?)
}
