//! `corescan hdbscan`.

use std::time::Instant;

use anyhow::{Result, ensure};
use corescan::{Dataset, Hdbscan, HdbscanParams, Metric, Selection};
use serde_json::json;

use crate::args::HdbscanArgs;
use crate::job::Job;
use crate::load::Loaded;
use crate::output::Outputs;
use crate::verify;
use crate::words::counted;

pub fn run(args: &HdbscanArgs) -> Result<()> {
    let metric = args.input.metric()?;
    let min_samples = args.min_samples.unwrap_or(args.min_cluster_size);
    let params = params(args, min_samples, metric)?;
    let outputs = Outputs::create(&args.output, args.probabilities.as_deref(), &args.input.input)?;
    let job = Job::open(&args.input, &args.run)?;
    let selection = job.select(None, args.selection_eps.filter(|length| length.is_metres))?;
    let params =
        params.with_selection_eps(args.selection_eps.map_or(Ok(0.0), |eps| selection.measure(eps))?)?;
    outputs.check(&job.input, &selection)?;
    let (loaded, mut report) = job.load(selection)?;
    if args.verify {
        verify::check_hdbscan_size(&loaded)?;
    }

    let computing = Instant::now();
    let dataset = loaded.dataset(&job.engine, &job.progress)?;
    let found = find(&dataset, &loaded, params)?;
    let (computing, result) = (computing.elapsed(), &found.clustering);
    report.add(
        "hdbscan",
        format!(
            "clusters of at least {}, by {} selection",
            counted(args.min_cluster_size, "row"),
            args.selection
        ),
        json!({ "min_cluster_size": args.min_cluster_size, "selection": args.selection.name() }),
    );
    report.add_min_samples(min_samples);
    if args.verify {
        verify::hdbscan(&loaded, params, &found, &job.progress, &mut report)?;
    }
    if result.cluster_count == 0 && dataset.rows() > 0 && !args.allow_single_cluster {
        report.note(
            "the points never split into two clusters; try a lower --min-cluster-size, or --allow-single-cluster",
        );
    }
    report.add_clusters(result);
    if args.output.dbcv {
        report.add_dbcv(dataset.dbcv(&result.labels)?);
    }
    drop(dataset);

    let is_stdout_taken = outputs.uses_stdout();
    outputs.write(&job, &loaded, result, Some(&found.probabilities), &mut report)?;
    job.finish(report, &result.stats, computing, is_stdout_taken)
}

fn params(args: &HdbscanArgs, min_samples: usize, metric: Metric) -> Result<HdbscanParams> {
    ensure!(
        args.max_cluster_size.is_none() || args.selection == Selection::ExcessOfMass,
        "--max-cluster-size applies only to --selection eom"
    );
    let selection_eps = args.selection_eps.map(|length| length.under(metric)).transpose()?;
    Ok(HdbscanParams::new(args.min_cluster_size, min_samples)?
        .with_selection(args.selection)
        .with_max_cluster_size(args.max_cluster_size.unwrap_or(usize::MAX))
        .with_single_cluster(args.allow_single_cluster)
        .with_selection_eps(selection_eps.unwrap_or(0.0))?
        .with_alpha(args.alpha)?)
}

/// Runs HDBSCAN, within the groups if there are any.
pub fn find(dataset: &Dataset, loaded: &Loaded, params: HdbscanParams) -> Result<Hdbscan> {
    Ok(match &loaded.groups {
        Some(groups) => dataset.hdbscan_in_groups(groups, params)?,
        None => dataset.hdbscan(params)?,
    })
}
