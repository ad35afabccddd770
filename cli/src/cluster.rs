//! `corescan cluster`.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use corescan::{EpsFinder, EpsRule, EpsSource, Metric, Params};
use serde_json::json;

use crate::args::ClusterArgs;
use crate::job::Job;
use crate::output::Outputs;
use crate::values::{Eps, Length, MinSamples, unit};
use crate::words::{counted, exact};
use crate::{columns, hint, verify};

enum Radius {
    /// With min_samples.
    Given(Length, usize),
    Found(EpsFinder),
}

pub fn run(args: &ClusterArgs) -> Result<()> {
    let is_auto = args.eps == Eps::Rule(EpsRule::Auto);
    let count = args.density.count(if is_auto { MinSamples::Auto } else { MinSamples::USUAL });
    let radius = radius(args, count, args.input.metric()?)?;
    let outputs = Outputs::create(&args.output, None, &args.input.input)?;
    let job = Job::open(&args.input, &args.run)?;
    let length = if let Eps::Given(length) = args.eps { Some(length) } else { None };
    let selection = job.select(args.weights.as_deref(), length)?;
    outputs.check(&job.input, &selection)?;
    let (loaded, mut report) = job.load(selection)?;
    if is_auto {
        columns::refuse_unlike_spreads(&loaded, &args.input)?;
    }

    let (computing, metric) = (Instant::now(), loaded.metric());
    let dataset = loaded.dataset(&job.engine, &job.progress)?;
    let (params, source) = match radius {
        Radius::Given(length, min_samples) => {
            let eps = loaded.selection.measure(length)?;
            report.add("eps", format!("{}{}", exact(eps), unit(metric)), json!({ "eps": eps }));
            report.add_min_samples(min_samples);
            (Params::new(eps, min_samples)?, None)
        }
        Radius::Found(finder) if dataset.rows() == 0 => {
            let min_samples = count.unwrap_or(finder.k() + 1);
            report.add("eps", "not needed for no rows".into(), json!({ "eps": null }));
            report.add_min_samples(min_samples);
            (Params::new(1.0, min_samples)?, None)
        }
        Radius::Found(finder) => {
            let found = crate::eps::find(&dataset, &loaded, finder)?;
            report.add_found_eps(&found, count, metric);
            (Params::new(found.eps, count.unwrap_or(found.min_samples))?, Some(found.source))
        }
    };
    let mut result = loaded.cluster(&dataset, params)?;
    let computing = computing.elapsed();
    if args.verify {
        verify::dbscan(&dataset, &loaded, params, &result, &mut report)?;
    }
    // These sources have explained the result already.
    let is_explained = matches!(source, Some(EpsSource::IdenticalRows | EpsSource::NoClearStructure));
    if !is_explained && (args.run.json || !args.run.quiet) {
        hint::advise(args, &job, &loaded, params, &result, &mut report);
    }
    if let Some(min_size) = args.min_cluster_size {
        let before = result.cluster_count;
        result.drop_small_clusters(min_size);
        let dropped = counted(before - result.cluster_count, "cluster");
        report.note(format!("turned {dropped} of fewer than {} into noise", counted(min_size, "row")));
    }
    report.add_clusters(&result);
    if args.output.dbcv {
        report.add_dbcv(dataset.dbcv(&result.labels)?);
    }
    drop(dataset);

    let is_stdout_taken = outputs.uses_stdout();
    outputs.write(&job, &loaded, &result, None, &mut report)?;
    job.finish(report, &result.stats, computing, is_stdout_taken)
}

/// Checks the options that decide eps, before any input is read.
fn radius(args: &ClusterArgs, min_samples: Option<usize>, metric: Metric) -> Result<Radius> {
    ensure!(args.weights.is_none() || !args.output.dbcv, "--dbcv is not defined for weighted points");
    match args.eps {
        Eps::Rule(rule) => {
            ensure!(
                args.weights.is_none(),
                "eps cannot be found automatically with --weights; give --eps a number"
            );
            args.density.finder(rule, min_samples).map(Radius::Found)
        }
        _ if args.density.k.is_some() || args.density.coverage.is_some() => {
            bail!(
                "--k and --coverage are for finding eps, but --eps gives it; for the core count use --min-samples"
            )
        }
        Eps::Given(length) => {
            let Some(min_samples) = min_samples else {
                bail!(
                    "--min-samples auto is chosen along with eps, so it cannot be used with a number for --eps"
                )
            };
            length.under(metric).and(Ok(Radius::Given(length, min_samples)))
        }
    }
}
