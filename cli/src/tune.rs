//! `corescan tune`.

use std::io::Write;
use std::time::Instant;

use anyhow::{Context, Result};
use corescan::{Params, Trial, Tuner};
use serde_json::json;

use crate::args::TuneArgs;
use crate::job::Job;
use crate::load::Keys;
use crate::report::options_for;
use crate::values::unit;
use crate::words::{counted, exact};

/// How other programs write a missing value in text.
const MISSING: [&[u8]; 5] = [b"", b"na", b"n/a", b"nan", b"null"];

pub fn run(args: &TuneArgs) -> Result<()> {
    let job = Job::open(&args.input, &args.run)?;
    let (loaded, mut report) = job.load(job.select_with_labels(&args.labels)?)?;
    let column = loaded.selection.labels.context("--labels: the input has no columns")?;
    let labels = Keys::read(loaded.table, column).context("--labels")?;
    let is_known = |text: &&[u8]| !MISSING.iter().any(|word| word.eq_ignore_ascii_case(text));
    let known = (0..loaded.stored.rows()).map(|point| labels.text(loaded.input_row(point)).filter(is_known));
    let mut tuner = Tuner::new(known).context("--labels")?;
    if !args.min_samples.is_empty() {
        tuner = tuner.with_min_samples(args.min_samples.iter().copied())?;
    }

    let (computing, metric) = (Instant::now(), loaded.metric());
    let dataset = loaded.dataset(&job.engine, &job.progress)?;
    let tuned = dataset.tune(loaded.groups.as_ref(), &tuner)?;
    let Trial { eps, min_samples, score, .. } = tuned.best;
    let result = loaded.cluster(&dataset, Params::new(eps, min_samples)?)?;
    let computing = computing.elapsed();

    report.add("eps", format!("{}{}", exact(eps), unit(metric)), json!({ "eps": eps }));
    report.add_min_samples(min_samples);
    let record =
        |trial: &Trial| json!({ "eps": trial.eps, "min_samples": trial.min_samples, "score": trial.score });
    report.add(
        "score",
        format!("{score:.3}, the adjusted Rand index on {}", counted(tuner.labelled(), "labelled row")),
        json!({ "score": score, "labelled": tuner.labelled(), "trials": Vec::from_iter(tuned.trials.iter().map(record)) }),
    );
    report.add_clusters(&result);
    crate::input::check_unchanged()?;
    job.progress.clear();
    if !args.run.json {
        writeln!(std::io::stdout(), "{}", options_for(eps, min_samples, metric))?;
    }
    job.finish(report, &tuned.stats, computing, false)
}
