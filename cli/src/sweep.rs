//! `corescan sweep`.

use std::io::{IsTerminal, Write};
use std::time::Instant;

use anyhow::Result;
use corescan::{Hierarchy, Params, Stats, SweepPoint};
use serde_json::json;

use crate::args::SweepArgs;
use crate::job::Job;
use crate::load::Loaded;
use crate::plot::{self, PlotFile};
use crate::values::{EpsList, Length, unit};
use crate::words::{counted, exact, to_digits};

pub fn run(args: &SweepArgs) -> Result<()> {
    let metric = args.input.metric()?;
    let lengths = args.eps.as_ref().map(|list| &list.0[..]);
    lengths.unwrap_or_default().iter().try_for_each(|length| length.under(metric).map(drop))?;
    let plot = args.plot.as_deref().map(|path| PlotFile::create(path, &args.input.input)).transpose()?;
    let job = Job::open(&args.input, &args.run)?;
    let in_metres = lengths.and_then(|lengths| lengths.iter().copied().find(|length| length.is_metres));
    let (loaded, mut report) = job.load(job.select(None, in_metres)?)?;
    let given = lengths.map(|lengths| measure_all(&loaded, lengths)).transpose()?;

    let (computing, metric) = (Instant::now(), loaded.metric());
    let (sweep, stats) = sweep(&job, &loaded, given, args.min_samples)?;
    let computing = computing.elapsed();
    let record = |point: &SweepPoint| {
        let SweepPoint { eps, clusters, noise_share, largest_share, .. } = point;
        json!({ "eps": eps, "clusters": clusters, "noise_share": noise_share, "largest_share": largest_share })
    };
    let [first, last] = [0, sweep.len() - 1].map(|at| format!("{}{}", exact(sweep[at].eps), unit(metric)));
    report.add(
        "eps",
        format!("{} from {first} to {last}", counted(sweep.len(), "value")),
        json!({ "sweep": Vec::from_iter(sweep.iter().map(record)) }),
    );
    report.add_min_samples(args.min_samples);

    job.draw(plot, || plot::Sweep { points: &sweep, min_samples: args.min_samples, metric })?;
    if !args.run.json {
        print(&sweep)?;
    }
    job.finish(report, &stats, computing, false)
}

/// The lengths as the library takes them, in rising order and each once.
fn measure_all(loaded: &Loaded, lengths: &[Length]) -> Result<Vec<f64>> {
    let mut values: Vec<f64> =
        lengths.iter().map(|&length| loaded.selection.measure(length)).collect::<Result<_>>()?;
    values.sort_by(f64::total_cmp);
    values.dedup();
    Ok(values)
}

/// Sums up the clustering at each eps, of which there is at least one.
fn sweep(
    job: &Job,
    loaded: &Loaded,
    given: Option<Vec<f64>>,
    min_samples: usize,
) -> Result<(Vec<SweepPoint>, Stats)> {
    let dataset = loaded.dataset(&job.engine, &job.progress)?;
    let Some(groups) = loaded.groups.as_ref().filter(|groups| groups.count() > 1) else {
        let hierarchy = dataset.hierarchy(min_samples)?;
        let values = given.unwrap_or_else(|| default_range(&hierarchy));
        let cut = |(at, &eps): (usize, &f64)| {
            job.progress.show("sweeping", at as f64 / values.len() as f64);
            hierarchy.sweep_point(&job.engine, eps)
        };
        let sweep = values.iter().enumerate().map(cut).collect::<Result<_, _>>()?;
        return Ok((sweep, hierarchy.stats().clone()));
    };
    // No one tree spans the groups, so each eps is a run of its own, and the largest group sets the range.
    let largest_groups_range = || {
        let largest = (0..groups.count()).map(|group| groups.rows(group)).max_by_key(|rows| rows.len());
        let points = loaded.points().select(largest.unwrap_or_default());
        anyhow::Ok(default_range(&job.engine.dataset(points, loaded.metric())?.hierarchy(min_samples)?))
    };
    let (mut sweep, mut stats) = (Vec::new(), Stats::default());
    for eps in given.map_or_else(largest_groups_range, Ok)? {
        let result = dataset.cluster_groups(groups, Params::new(eps, min_samples)?)?;
        sweep.push(SweepPoint::new(eps, &result));
        stats = result.stats;
    }
    Ok((sweep, stats))
}

/// Values short enough to type into `corescan cluster`.
fn default_range(hierarchy: &Hierarchy) -> Vec<f64> {
    let range = hierarchy.eps_range(EpsList::DEFAULT_COUNT);
    let mut values: Vec<f64> = range.into_iter().map(|eps| to_digits(eps, 3)).collect();
    values.dedup();
    values
}

/// CSV for programs, and columns for people.
fn print(sweep: &[SweepPoint]) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    let is_terminal = out.is_terminal();
    let mut line = |cells: [String; 4]| match is_terminal {
        true => writeln!(out, "{}", cells.map(|cell| format!("{cell:>14}")).join(" ")),
        false => writeln!(out, "{}", cells.join(",")),
    };
    let share = |share: f64| if is_terminal { format!("{:.1}%", 100.0 * share) } else { exact(share) };
    line(["eps", "clusters", "noise_share", "largest_share"].map(String::from))?;
    sweep.iter().try_for_each(|point| {
        line([
            exact(point.eps),
            point.clusters.to_string(),
            share(point.noise_share),
            share(point.largest_share),
        ])
    })
}
