//! The next step after a result that is seldom the one wanted.

use anyhow::Result;
use corescan::{Clustering, EpsFinder, EpsRule, EpsSource, Kind, Params};

use crate::args::ClusterArgs;
use crate::job::Job;
use crate::load::Loaded;
use crate::report::Report;
use crate::values::{Eps, unit};
use crate::words::{counted, exact, to_digits};

/// Finding an eps takes several times as long as the run did. It is not done unasked for more values than
/// this, or for more neighbours.
const MOST_VALUES: usize = 10_000_000;
const MOST_MIN_SAMPLES: usize = 200;

/// What is wrong with a result, and which way to move min-samples.
fn fault(result: &Clustering) -> Option<(&'static str, &'static str)> {
    let is_most = |count: usize| count > 0 && count as f64 >= 0.95 * result.labels.len() as f64;
    if is_most(result.count(Kind::Noise)) {
        return Some(("nearly all points are noise", "lower"));
    }
    result.sizes().into_iter().any(is_most).then_some(("one giant cluster holds nearly all points", "higher"))
}

pub fn advise(
    args: &ClusterArgs,
    job: &Job,
    loaded: &Loaded,
    params: Params,
    result: &Clustering,
    report: &mut Report,
) {
    let Some((fault, direction)) = fault(result) else { return };
    let points = loaded.points();
    let is_quick =
        points.rows() * points.columns() <= MOST_VALUES && params.min_samples() <= MOST_MIN_SAMPLES;
    let other = format!("a {direction} --min-samples");
    let advice = if args.eps == Eps::Rule(EpsRule::Auto) {
        format!("try {other}")
    } else if !is_quick {
        format!("try {} or {other}", if args.weights.is_none() { "--eps auto" } else { "another --eps" })
    } else {
        // The run itself has succeeded, so a search that fails only leaves the hint out.
        match working_eps(job, loaded, params.min_samples(), args.weights.is_some()) {
            Ok(Some(advice)) => advice,
            Ok(None) | Err(_) => format!("found no eps that gives clear clusters, so try {other}"),
        }
    };
    let look = if args.weights.is_none() { "; `corescan sweep` shows what each eps gives" } else { "" };
    report.note(format!("{fault}; {advice}{look}"));
}

/// The automatic eps with as few digits as will do, if running it gives a result with no such fault.
fn working_eps(job: &Job, loaded: &Loaded, min_samples: usize, is_weighted: bool) -> Result<Option<String>> {
    // The rule takes no weights, and a total weight says nothing of how many rows make a core.
    let k = if is_weighted { 4 } else { EpsFinder::default_k(min_samples) };
    let unweighted = job.engine.dataset(loaded.points(), loaded.metric())?;
    let found = crate::eps::find(&unweighted, loaded, EpsFinder::new(EpsRule::Auto, k)?)?;
    if found.source == EpsSource::NoClearStructure {
        return Ok(None);
    }
    let is_steady = |eps: &f64| found.range.as_ref().is_some_and(|range| range.contains(eps));
    let eps = (2..16).map(|digits| to_digits(found.eps, digits)).find(is_steady).unwrap_or(found.eps);
    let result =
        loaded.cluster(&loaded.dataset(&job.engine, &job.progress)?, Params::new(eps, min_samples)?)?;
    let clusters = counted(result.cluster_count, "cluster");
    Ok(fault(&result)
        .is_none()
        .then(|| format!("try --eps {}{}, which gives {clusters}", exact(eps), unit(loaded.metric()))))
}
