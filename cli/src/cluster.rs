//! `corescan cluster`.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use corescan::{Clustering, Dataset, EpsFinder, Kind, Metric, Params};
use serde_json::json;

use crate::args::ClusterArgs;
use crate::columns::Selection;
use crate::input::Input;
use crate::load::Loaded;
use crate::output::Outputs;
use crate::progress::Progress;
use crate::report::Report;
use crate::values::{Eps, unit};
use crate::words::{counted, exact, rounded};

/// `--verify` compares about this many pairs of values, which takes a few seconds.
const VERIFY_BUDGET: f64 = 4e9;

enum Radius {
    Given(f64),
    Found(EpsFinder),
}

pub fn run(args: &ClusterArgs) -> Result<()> {
    let started = Instant::now();
    let metric = args.input.metric()?;
    let radius = radius(args, metric)?;
    let outputs = Outputs::create(&args.output, &args.input.input, metric)?;
    let (engine, progress) = (args.run.start()?, Progress::new(args.run.quiet));

    progress.show("reading", 0.0);
    let input = Input::open(&args.input)?;
    let selection = Selection::new(input.table(), &args.input, args.weights.as_deref(), Some(args.eps))?;
    outputs.check(&input, &selection)?;
    let loaded = Loaded::new(input.table(), selection, &args.input)?;
    let mut report = Report::new(&loaded, input.notes());

    let computing = Instant::now();
    let dataset = loaded.dataset(&engine, &progress)?;
    let min_samples = args.density.min_samples;
    let eps = match radius {
        Radius::Given(eps) => {
            report.add("eps", format!("{}{}", exact(eps), unit(metric)), json!({ "eps": eps }));
            eps
        }
        Radius::Found(_) if dataset.rows() == 0 => {
            report.add("eps", "not needed for no rows".into(), json!({ "eps": null }));
            1.0
        }
        Radius::Found(finder) => {
            let found = crate::eps::find(&dataset, &loaded, finder)?;
            report.add_found_eps(&found, &loaded);
            found.eps
        }
    };
    let params = Params::new(eps, min_samples)?;
    let mut result = match &loaded.groups {
        Some(groups) => dataset.cluster_groups(groups, params)?,
        None => dataset.cluster(params)?,
    };
    let computing = computing.elapsed();
    report.add("core at", counted(min_samples, "neighbour"), json!({ "min_samples": min_samples }));
    if args.verify {
        verify(&dataset, &loaded, params, &result, &mut report)?;
    }
    drop(dataset);
    advise(args, &loaded, eps, &result, &mut report);
    if let Some(min_size) = args.min_cluster_size {
        let before = result.cluster_count;
        result.drop_small_clusters(min_size);
        let dropped = counted(before - result.cluster_count, "cluster");
        report.note(format!("turned {dropped} of fewer than {} into noise", counted(min_size, "row")));
    }
    report.add_clusters(&result);

    let is_stdout_taken = outputs.uses_stdout();
    outputs.write(&engine, &input, &loaded, &result, &progress, &mut report)?;
    progress.clear();
    report.add_run(&result.stats, computing, started.elapsed());
    report.print(&args.run, is_stdout_taken)
}

fn radius(args: &ClusterArgs, metric: Metric) -> Result<Radius> {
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
        Eps::Plain(eps) if metric == Metric::Haversine => {
            bail!("haversine needs an eps with a unit, such as --eps {0}m or --eps {0}km", exact(eps))
        }
        Eps::Metres(_) if metric == Metric::HaversineRadians => {
            bail!("haversine-radians takes eps as a plain number of radians")
        }
        Eps::Plain(eps) | Eps::Metres(eps) => Ok(Radius::Given(eps)),
    }
}

fn verify(
    dataset: &Dataset,
    loaded: &Loaded,
    params: Params,
    result: &Clustering,
    report: &mut Report,
) -> Result<()> {
    let groups = loaded.groups.as_ref();
    let pairs = groups.map_or((dataset.rows() as f64).powi(2), |groups| {
        (0..groups.count()).map(|group| (groups.rows(group).len() as f64).powi(2)).sum()
    });
    // A pair costs about as much as 4 values before its first one.
    let work = pairs * (loaded.stored.columns() + 4) as f64;
    let sample = ((VERIFY_BUDGET / work * dataset.rows() as f64) as usize).max(100);
    let (mismatch, line, fields) = if sample >= dataset.rows() {
        let fields = json!({ "verified": "full", "verified_rows": dataset.rows() });
        (dataset.verify(params, groups, result), "every row agrees with the reference".into(), fields)
    } else {
        let line = format!(
            "a sample of {} agrees with all rows; a sample cannot detect wrongly merged clusters",
            counted(sample, "row")
        );
        let fields = json!({ "verified": "sample", "verified_rows": sample });
        (dataset.verify_sample(params, groups, result, sample), line, fields)
    };
    if let Some(mismatch) = mismatch.context("--verify")? {
        let place = loaded.table.locate(loaded.input_row(mismatch.row));
        bail!(
            "the {} back end is wrong at {place}: {}; nothing was written",
            result.stats.backend,
            mismatch.problem
        );
    }
    report.add("verified", line, fields);
    Ok(())
}

/// Suggests the next step after a result that is seldom the one wanted.
fn advise(args: &ClusterArgs, loaded: &Loaded, eps: f64, result: &Clustering, report: &mut Report) {
    let is_most = |count: usize| count > 0 && count as f64 >= 0.95 * result.labels.len() as f64;
    let times = |factor: f64| format!("--eps {}{}", rounded(eps * factor), unit(loaded.metric()));
    let look =
        if args.weights.is_none() { "; `corescan eps --plot k-dist.png` shows the distances" } else { "" };
    if is_most(result.count(Kind::Noise)) {
        report
            .note(format!("nearly all points are noise; try {} or a lower --min-samples{look}", times(2.0)));
    } else if result.sizes().into_iter().any(is_most) && !report.has_identical_rows() {
        report.note(format!(
            "one giant cluster holds nearly all points; try {} or a higher --min-samples{look}",
            times(0.5)
        ));
    }
}
