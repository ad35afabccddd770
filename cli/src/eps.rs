//! `corescan eps`.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, anyhow};
use corescan::{Dataset, EpsFinder, EpsRule, Error, FoundEps};

use crate::args::EpsArgs;
use crate::columns;
use crate::job::Job;
use crate::load::Loaded;
use crate::plot::{self, PlotFile};
use crate::report::options_for;
use crate::values::{MinSamples, unit};
use crate::words::{counted, exact};

pub fn run(args: &EpsArgs) -> Result<()> {
    // The printed eps is for `cluster --eps`, whose min-samples is 5 unless it is given.
    let count = args.density.count(MinSamples::USUAL);
    let finder = args.density.finder(args.rule, count)?;
    let plot = args.plot.as_deref().map(|path| PlotFile::create(path, &args.input.input)).transpose()?;
    let job = Job::open(&args.input, &args.run)?;
    let (loaded, mut report) = job.load(job.select(None, None)?)?;
    if args.rule == EpsRule::Auto {
        columns::refuse_unlike_spreads(&loaded, &args.input)?;
    }

    let (computing, metric) = (Instant::now(), loaded.metric());
    let dataset = loaded.dataset(&job.engine, &job.progress)?;
    let mut found = find(&dataset, &loaded, finder)?;
    let computing = computing.elapsed();
    report.add_found_eps(&found, count, metric);

    if plot.is_some() && found.min_samples != finder.k() + 1 {
        // The curves are those of the min-samples that was chosen.
        let curves = EpsFinder::new(EpsRule::Empirical, found.min_samples - 1)?;
        found.distances = find(&dataset, &loaded, curves)?.distances;
    }
    job.draw(plot, || plot::Curves::new(&found, metric))?;
    if !args.run.json {
        let eps = format!("{}{}", exact(found.eps), unit(metric));
        let both = options_for(found.eps, found.min_samples, metric);
        writeln!(std::io::stdout(), "{}", if count.is_some() { eps } else { both })?;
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
