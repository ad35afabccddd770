//! `corescan cluster`.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use corescan::{Clustering, EpsFinder, EpsSource, Kind, Metric, Params};
use serde_json::json;

use crate::args::ClusterArgs;
use crate::job::Job;
use crate::output::Outputs;
use crate::report::Report;
use crate::values::{Eps, Length, unit};
use crate::verify;
use crate::words::{counted, exact, rounded};

enum Radius {
    Given(Length),
    Found(EpsFinder),
}

pub fn run(args: &ClusterArgs) -> Result<()> {
    let radius = radius(args, args.input.metric()?)?;
    let outputs = Outputs::create(&args.output, None, &args.input.input)?;
    let job = Job::open(&args.input, &args.run)?;
    let length = if let Eps::Given(length) = args.eps { Some(length) } else { None };
    let selection = job.select(args.weights.as_deref(), length)?;
    outputs.check(&job.input, &selection)?;
    let (loaded, mut report) = job.load(selection)?;

    let (computing, metric) = (Instant::now(), loaded.metric());
    let dataset = loaded.dataset(&job.engine, &job.progress)?;
    let (eps, source) = match radius {
        Radius::Given(length) => {
            let eps = loaded.selection.measure(length)?;
            report.add("eps", format!("{}{}", exact(eps), unit(metric)), json!({ "eps": eps }));
            (eps, None)
        }
        Radius::Found(_) if dataset.rows() == 0 => {
            report.add("eps", "not needed for no rows".into(), json!({ "eps": null }));
            (1.0, None)
        }
        Radius::Found(finder) => {
            let found = crate::eps::find(&dataset, &loaded, finder)?;
            report.add_found_eps(&found, metric);
            (found.eps, Some(found.source))
        }
    };
    let params = Params::new(eps, args.density.min_samples)?;
    let mut result = match &loaded.groups {
        Some(groups) => dataset.cluster_groups(groups, params)?,
        None => dataset.cluster(params)?,
    };
    let computing = computing.elapsed();
    report.add_min_samples(params.min_samples());
    if args.verify {
        verify::dbscan(&dataset, &loaded, params, &result, &mut report)?;
    }
    // These sources have explained the result already.
    if !matches!(source, Some(EpsSource::IdenticalRows | EpsSource::NoClearStructure)) {
        advise(args, metric, eps, &result, &mut report);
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
fn radius(args: &ClusterArgs, metric: Metric) -> Result<Radius> {
    ensure!(args.weights.is_none() || !args.output.dbcv, "--dbcv is not defined for weighted points");
    match args.eps {
        Eps::Rule(rule) => {
            ensure!(
                args.weights.is_none(),
                "eps cannot be found automatically with --weights; give --eps a number"
            );
            args.density.finder(rule).map(Radius::Found)
        }
        _ if args.density.k.is_some() || args.density.coverage.is_some() => {
            bail!(
                "--k and --coverage are for finding eps, but --eps gives it; for the core count use --min-samples"
            )
        }
        Eps::Given(length) => length.under(metric).and(Ok(Radius::Given(length))),
    }
}

/// Suggests the next step after a result that is seldom the one wanted.
fn advise(args: &ClusterArgs, metric: Metric, eps: f64, result: &Clustering, report: &mut Report) {
    let is_most = |count: usize| count > 0 && count as f64 >= 0.95 * result.labels.len() as f64;
    let times = |factor: f64| format!("--eps {}{}", rounded(eps * factor), unit(metric));
    let look = if args.weights.is_none() { "; `corescan sweep` shows what each eps gives" } else { "" };
    if is_most(result.count(Kind::Noise)) {
        report
            .note(format!("nearly all points are noise; try {} or a lower --min-samples{look}", times(2.0)));
    } else if result.sizes().into_iter().any(is_most) {
        report.note(format!(
            "one giant cluster holds nearly all points; try {} or a higher --min-samples{look}",
            times(0.5)
        ));
    }
}
