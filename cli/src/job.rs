//! The steps that every subcommand with an input shares.

use std::time::{Duration, Instant};

use anyhow::Result;
use corescan::{Engine, Stats};

use crate::args::{InputArgs, RunArgs};
use crate::columns::Selection;
use crate::input::{self, Input};
use crate::load::Loaded;
use crate::plot::{Picture, PlotFile};
use crate::progress::Progress;
use crate::report::Report;
use crate::values::Length;

pub struct Job<'a> {
    pub engine: Engine,
    pub progress: Progress,
    pub input: Input,
    input_args: &'a InputArgs,
    run_args: &'a RunArgs,
    started: Instant,
}

impl<'a> Job<'a> {
    /// Starts the engine and opens the input.
    pub fn open(input_args: &'a InputArgs, run_args: &'a RunArgs) -> Result<Self> {
        let started = Instant::now();
        // Options that contradict each other are refused before any work.
        input_args.metric()?;
        let (engine, progress) = (run_args.start()?, Progress::new(run_args.quiet));
        progress.show("reading", 0.0);
        Ok(Self { engine, progress, input: Input::open(input_args)?, input_args, run_args, started })
    }

    pub fn select(&self, weights: Option<&str>, eps: Option<Length>) -> Result<Selection> {
        Selection::new(self.input.table(), self.input_args, weights, None, eps)
    }

    pub fn select_with_labels(&self, labels: &str) -> Result<Selection> {
        Selection::new(self.input.table(), self.input_args, None, Some(labels), None)
    }

    /// Reads the selected columns, and starts the report with them.
    pub fn load(&self, selection: Selection) -> Result<(Loaded<'_>, Report)> {
        let loaded = Loaded::new(self.input.table(), selection, self.input_args)?;
        let report = Report::new(&loaded);
        Ok((loaded, report))
    }

    /// Writes a picture that is the run's only file, if one was asked for. The run's result is final
    /// once this returns.
    pub fn draw<P: Picture>(&self, plot: Option<PlotFile>, picture: impl FnOnce() -> P) -> Result<()> {
        input::check_unchanged()?;
        if let Some(mut plot) = plot {
            self.progress.show("drawing", 0.0);
            plot.draw(&picture())?;
            plot.file.commit()?;
        }
        self.progress.clear();
        Ok(())
    }

    /// Prints the report. `computing` is the time that the library took.
    pub fn finish(
        &self,
        mut report: Report,
        stats: &Stats,
        computing: Duration,
        is_stdout_taken: bool,
    ) -> Result<()> {
        self.progress.clear();
        report.add_run(stats, computing, self.started.elapsed());
        report.print(self.run_args, is_stdout_taken)
    }
}
