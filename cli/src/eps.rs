//! `corescan eps`.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, anyhow};
use corescan::{Dataset, EpsFinder, Error, FoundEps};

use crate::args::EpsArgs;
use crate::columns::Selection;
use crate::input::Input;
use crate::load::Loaded;
use crate::plot::{self, PlotFile};
use crate::progress::Progress;
use crate::report::Report;
use crate::values::unit;
use crate::words::{counted, exact};

pub fn run(args: &EpsArgs) -> Result<()> {
    let started = Instant::now();
    let finder = args.density.finder(args.rule)?;
    args.input.metric()?;
    let picture = args.plot.as_deref().map(|path| PlotFile::create(path, &args.input.input)).transpose()?;
    let (engine, progress) = (args.run.start()?, Progress::new(args.run.quiet));

    progress.show("reading", 0.0);
    let input = Input::open(&args.input)?;
    let selection = Selection::new(input.table(), &args.input, None, None)?;
    let loaded = Loaded::new(input.table(), selection, &args.input)?;
    let mut report = Report::new(&loaded, input.notes());

    let computing = Instant::now();
    let found = find(&loaded.dataset(&engine, &progress)?, &loaded, finder)?;
    let computing = computing.elapsed();
    report.add_found_eps(&found, &loaded);

    if let Some(mut picture) = picture {
        progress.show("drawing", 0.0);
        picture.draw(&plot::Curves::new(&found, loaded.metric()))?;
        picture.file.commit()?;
    }
    progress.clear();
    report.add_run(&found.distances.stats, computing, started.elapsed());
    if !args.run.json {
        writeln!(std::io::stdout(), "{}{}", exact(found.eps), unit(loaded.metric()))?;
    }
    report.print(&args.run, false)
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
