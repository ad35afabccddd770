//! `corescan sweep`.

use std::io::{IsTerminal, Write};
use std::time::Instant;

use anyhow::Result;
use corescan::{EpsFinder, EpsRule, EpsSource, EpsValues, Groups, Sweep, SweepPoint};
use serde_json::json;

use crate::args::SweepArgs;
use crate::job::Job;
use crate::load::Loaded;
use crate::plot::{self, PlotFile};
use crate::values::{EpsList, Length, unit};
use crate::words::{counted, exact};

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
    let values = given.map_or(EpsValues::Spread(EpsList::DEFAULT_COUNT), EpsValues::Given);
    let dataset = loaded.dataset(&job.engine, &job.progress)?;
    let Sweep { points: sweep, stats, .. } =
        dataset.sweep(loaded.groups.as_ref(), args.min_samples, values)?;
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

    let finder = EpsFinder::new(EpsRule::Auto, EpsFinder::default_k(args.min_samples))?;
    let has_choice = plot.is_some() && loaded.groups.as_ref().map_or(dataset.rows(), most_rows) > finder.k();
    let choice = has_choice.then(|| crate::eps::find(&dataset, &loaded, finder)).transpose()?;
    let choice = choice.filter(|found| found.source != EpsSource::IdenticalRows).map(|found| found.eps);
    job.draw(plot, || plot::Sweep { points: &sweep, min_samples: args.min_samples, metric, choice })?;
    if !args.run.json {
        print(&sweep)?;
    }
    job.finish(report, &stats, computing, false)
}

fn most_rows(groups: &Groups) -> usize {
    (0..groups.count()).map(|group| groups.rows(group).len()).max().unwrap_or(0)
}

/// The lengths as the library takes them, in rising order and each once.
fn measure_all(loaded: &Loaded, lengths: &[Length]) -> Result<Vec<f64>> {
    let mut values: Vec<f64> =
        lengths.iter().map(|&length| loaded.selection.measure(length)).collect::<Result<_>>()?;
    values.sort_by(f64::total_cmp);
    values.dedup();
    Ok(values)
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
