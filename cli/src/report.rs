//! The summary of a run, as lines for people and as JSON.

use std::io::Write;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
use corescan::{Clustering, EpsSource, FoundEps, Kind, Metric, Stats};
use serde_json::{Map, Value, json};

use crate::args::RunArgs;
use crate::input::LengthUnit;
use crate::load::Loaded;
use crate::values::unit;
use crate::words::{counted, duration, exact, listed, tell, to_digits};

#[derive(Default)]
pub struct Report {
    lines: Vec<String>,
    fields: Map<String, Value>,
    notes: Vec<String>,
}

impl Report {
    /// Starts with what was read.
    pub fn new(loaded: &Loaded) -> Self {
        let mut report = Self {
            notes: [loaded.table.notes(), loaded.selection.notes.clone()].concat(),
            ..Self::default()
        };
        let (rows, names, metric) = (loaded.table.rows(), loaded.names(), loaded.metric());
        let groups = loaded.groups.as_ref().map(|groups| groups.count());
        let within = groups.map(|count| format!(" in {}", counted(count, "group"))).unwrap_or_default();
        let scaled = if loaded.has_scale_option { ", scaled" } else { "" };
        let columns =
            if names.is_empty() { String::new() } else { format!("; columns {}{scaled}", listed(&names)) };
        let unit_name = loaded.selection.unit.map(LengthUnit::name);
        report.add(
            "input",
            format!("{}{within}{columns}; {metric}", counted(rows, "row")),
            json!({
                "rows": rows,
                "skipped": rows - loaded.stored.rows(),
                "withheld": loaded.withheld,
                "groups": groups,
                "columns": names,
                "metric": metric.name(),
                "unit": unit_name,
            }),
        );
        if let Some(name) = unit_name {
            report.add("unit", name, Value::Null);
        }
        report
    }

    /// Adds a line, and the members of the JSON object `fields`.
    pub fn add(&mut self, heading: &str, line: String, fields: Value) {
        self.lines.push(format!("{:10}{line}", format!("{heading}:")));
        if let Value::Object(fields) = fields {
            self.fields.extend(fields);
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// `min_samples` is `None` if it was chosen too.
    pub fn add_found_eps(&mut self, found: &FoundEps, min_samples: Option<usize>, metric: Metric) {
        let (k, eps) = (found.distances.k, format!("{}{}", exact(found.eps), unit(metric)));
        let source = match found.source {
            EpsSource::HalfSmallestDistance => {
                self.note("duplicates made the rule give 0, so eps is half the smallest positive distance");
                "half-smallest-distance"
            }
            EpsSource::IdenticalRows => {
                self.note("the rows are identical, so every eps gives the same labels");
                "identical-rows"
            }
            EpsSource::NoClearStructure => {
                self.note(
                    "found no clear structure: the points are one cluster or have none, and this eps keeps \
                     most of them together; check --columns, --scale and --metric, or look closer with \
                     `corescan sweep` or `corescan hdbscan`",
                );
                "no-clear-structure"
            }
            _ => "rule",
        };
        let with_k = if min_samples.is_some() { format!(" with k = {k}") } else { String::new() };
        self.add(
            "eps",
            format!("{eps}, by the {} rule{with_k}", found.rule),
            json!({
                "eps": found.eps,
                "rule": found.rule.name(),
                "k": k,
                "mean": found.mean,
                "sd": found.sd,
                "eps_source": source,
            }),
        );
        // With --k, the range is that of another min-samples than the run's.
        if let Some(range) =
            found.range.as_ref().filter(|_| min_samples.is_none_or(|count| count == found.min_samples))
        {
            let (low, high) = short_ends(range, found.eps);
            let [from, to] = [low, high].map(|end| format!("{}{}", exact(end), unit(metric)));
            let ends = match (low > 0.0, high.is_finite()) {
                (true, true) => format!("from {from} to {to}"),
                (true, false) => format!("from {from} up"),
                (false, true) => format!("up to {to}"),
                (false, false) => "at all".into(),
            };
            let fields = json!({ "eps_range": [range.start(), range.end()] });
            self.add("range", format!("the same clusters at any eps {ends}"), fields);
        }
        match min_samples {
            Some(count) => self.add_min_samples(count),
            None => {
                let line = format!("{}, by the auto rule", counted(found.min_samples, "neighbour"));
                self.add("core at", line, json!({ "min_samples": found.min_samples }));
                self.add("repeat", options_for(found.eps, found.min_samples, metric), Value::Null);
            }
        }
    }

    pub fn add_min_samples(&mut self, min_samples: usize) {
        self.add("core at", counted(min_samples, "neighbour"), json!({ "min_samples": min_samples }));
    }

    pub fn add_dbcv(&mut self, score: f64) {
        self.add("DBCV", format!("{score:.3}, from -1 (worst) to 1 (best)"), json!({ "dbcv": score }));
    }

    pub fn add_clusters(&mut self, result: &Clustering) {
        let [core, border, noise] = [Kind::Core, Kind::Border, Kind::Noise].map(|kind| result.count(kind));
        let share = |part: usize| part as f64 / result.labels.len().max(1) as f64;
        let largest = share(result.sizes().into_iter().max().unwrap_or(0));
        self.add(
            "result",
            format!(
                "{}, {} ({:.1}%); the largest cluster has {:.1}%",
                counted(result.cluster_count, "cluster"),
                counted(noise, "noise point"),
                100.0 * share(noise),
                100.0 * largest
            ),
            json!({
                "clusters": result.cluster_count,
                "core": core,
                "border": border,
                "noise": noise,
                "largest_share": largest,
            }),
        );
    }

    /// `computing` is the part of `total` that the library took.
    pub fn add_run(&mut self, stats: &Stats, computing: Duration, total: Duration) {
        let mut line = stats.backend.to_string();
        if let Some(device) = &stats.device {
            line += &format!(" on {}", device.name);
            if device.is_software {
                line += ", a software adapter that runs on the CPU";
            }
        }
        if let Some(cause) = &stats.gpu_failure {
            line += &format!(", since the GPU failed: {cause}");
        }
        self.add(
            "back end",
            line,
            json!({
                "backend": stats.backend.name(),
                "device": stats.device.as_ref().map(|device| &device.name),
                "software_adapter": stats.device.as_ref().is_some_and(|device| device.is_software),
                "gpu_failure": stats.gpu_failure,
                "method": stats.method,
                "pair_tests": stats.pair_tests,
                "unsure_pairs": stats.unsure_pairs,
            }),
        );
        self.add(
            "time",
            format!("{} computing, {} in all", duration(computing), duration(total)),
            json!({ "compute_seconds": computing.as_secs_f64(), "seconds": total.as_secs_f64() }),
        );
    }

    pub fn print(mut self, args: &RunArgs, is_stdout_taken: bool) -> Result<()> {
        if args.json {
            self.fields.insert("notes".into(), self.notes.into());
            let json = Value::Object(self.fields).to_string();
            if is_stdout_taken { tell(&json) } else { writeln!(std::io::stdout(), "{json}")? }
        } else if !args.quiet {
            self.lines.extend(self.notes.iter().map(|note| format!("{:10}{note}", "note:")));
            tell(&self.lines.join("\n"));
        }
        Ok(())
    }
}

/// The options that give these parameters to `cluster`.
pub fn options_for(eps: f64, min_samples: usize, metric: Metric) -> String {
    format!("--eps {}{} --min-samples {min_samples}", exact(eps), unit(metric))
}

/// The ends of a range that holds `inside`, each rounded towards that to as few digits as will do.
fn short_ends(range: &RangeInclusive<f64>, inside: f64) -> (f64, f64) {
    let shorten = |end: f64, allowed: RangeInclusive<f64>| {
        let near = |digits: usize| {
            let step = (inside - end).signum() * 10f64.powf(end.log10().floor() + 1.0 - digits as f64);
            [to_digits(end, digits), to_digits(end + step, digits)]
        };
        let mut short = (3..16).take_while(|_| end.is_normal()).flat_map(near);
        short.find(|value| allowed.contains(value)).unwrap_or(end)
    };
    let (low, high) = (*range.start(), *range.end());
    (shorten(low, low..=inside), shorten(high, inside..=high))
}
