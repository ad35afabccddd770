//! `--verify`: checking a result against the quadratic reference.

use anyhow::{Context, Result, bail, ensure};
use corescan::{Backend, Clustering, Dataset, Engine, Hdbscan, HdbscanParams, Params};
use serde_json::json;

use crate::load::Loaded;
use crate::progress::Progress;
use crate::report::Report;
use crate::words::counted;

/// About this many pairs of values are compared, which takes a few seconds.
const BUDGET: f64 = 4e9;

/// The share of all pairs that the budget pays for.
fn affordable_share(loaded: &Loaded) -> f64 {
    let pairs = loaded.groups.as_ref().map_or((loaded.stored.rows() as f64).powi(2), |groups| {
        (0..groups.count()).map(|group| (groups.rows(group).len() as f64).powi(2)).sum()
    });
    // A pair costs about as much as 4 values before its first one.
    BUDGET / (pairs * (loaded.stored.columns() + 4) as f64)
}

fn report_full(loaded: &Loaded, report: &mut Report) {
    let fields = json!({ "verified": "full", "verified_rows": loaded.stored.rows() });
    report.add("verified", "every row agrees with the reference".into(), fields);
}

fn refuse(loaded: &Loaded, result: &Clustering, point: usize, problem: &str) -> Result<()> {
    let place = loaded.table.locate(loaded.input_row(point));
    bail!("the {} back end is wrong at {place}: {problem}; nothing was written", result.stats.backend)
}

pub fn dbscan(
    dataset: &Dataset,
    loaded: &Loaded,
    params: Params,
    result: &Clustering,
    report: &mut Report,
) -> Result<()> {
    let groups = loaded.groups.as_ref();
    let sample = ((affordable_share(loaded) * dataset.rows() as f64) as usize).max(100);
    let mismatch = if sample >= dataset.rows() {
        report_full(loaded, report);
        dataset.verify(params, groups, result)
    } else {
        let line = format!(
            "a sample of {} agrees with all rows; a sample cannot detect wrongly merged clusters",
            counted(sample, "row")
        );
        report.add("verified", line, json!({ "verified": "sample", "verified_rows": sample }));
        dataset.verify_sample(params, groups, result, sample)
    };
    let mismatch = mismatch.context("--verify")?;
    mismatch.map_or(Ok(()), |mismatch| refuse(loaded, result, mismatch.row, &mismatch.problem.to_string()))
}

/// No sample can check HDBSCAN, whose every label depends on the whole tree.
pub fn check_hdbscan_size(loaded: &Loaded) -> Result<()> {
    ensure!(
        affordable_share(loaded) >= 1.0,
        "--verify repeats HDBSCAN in quadratic time, and this input is too large for that; verify a part of it, \
         or run it with --backend reference"
    );
    Ok(())
}

pub fn hdbscan(
    loaded: &Loaded,
    params: HdbscanParams,
    found: &Hdbscan,
    progress: &Progress,
    report: &mut Report,
) -> Result<()> {
    let reference = Engine::new(Backend::Reference);
    let right = crate::hdbscan::find(&loaded.dataset(&reference, progress)?, loaded, params)?;
    let verdict = |of: &Hdbscan, point: usize| (of.clustering.labels[point], of.probabilities[point]);
    report_full(loaded, report);
    let wrong = (0..loaded.stored.rows()).find(|&point| verdict(found, point) != verdict(&right, point));
    wrong.map_or(Ok(()), |point| {
        refuse(loaded, &found.clustering, point, "its cluster or probability is not the reference's")
    })
}
