//! `corescan eps`.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, anyhow};
use corescan::{Dataset, EpsFinder, Error, FoundEps};

use crate::args::EpsArgs;
use crate::job::Job;
use crate::load::Loaded;
use crate::plot::{self, PlotFile};
use crate::values::unit;
use crate::words::{counted, exact};

pub fn run(args: &EpsArgs) -> Result<()> {
    let finder = args.density.finder(args.rule)?;
    let plot = args.plot.as_deref().map(|path| PlotFile::create(path, &args.input.input)).transpose()?;
    let job = Job::open(&args.input, &args.run)?;
    let (loaded, mut report) = job.load(job.select(None, None)?)?;

    let (computing, metric) = (Instant::now(), loaded.metric());
    let found = find(&loaded.dataset(&job.engine, &job.progress)?, &loaded, finder)?;
    let computing = computing.elapsed();
    report.add_found_eps(&found, metric);

    job.draw(plot, || plot::Curves::new(&found, metric))?;
    if !args.run.json {
        writeln!(std::io::stdout(), "{}{}", exact(found.eps), unit(metric))?;
    }
    job.finish(report, &found.distances.stats, computing, false)
}

/// Finds eps, within the groups if there are any.
pub fn find(dataset: &Dataset, loaded: &Loaded, finder: EpsFinder) -> Result<FoundEps> {
    let (found, whole) = match &loaded.groups {
        Some(groups) => (dataset.find_eps_in_groups(groups, finder), "the largest group"),
        None => (dataset.find_eps(finder), "the input"),
    };
    found.map_err(|error| match error {
        Error::TooFewRows { k, rows } => anyhow!(
            "finding eps with k = {k} needs more than {}, but {whole} has {rows}; lower --k or --min-samples, or \
             cluster with a number for --eps",
            counted(k, "row")
        ),
        error => error.into(),
    })
}
