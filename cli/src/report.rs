//! The summary of a run, as lines for people and as JSON.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use corescan::{Clustering, EpsSource, FoundEps, Kind, Metric, Stats};
use serde_json::{Map, Value, json};

use crate::args::RunArgs;
use crate::input::LengthUnit;
use crate::load::Loaded;
use crate::values::unit;
use crate::words::{counted, duration, exact, listed, tell};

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

    pub fn add_found_eps(&mut self, found: &FoundEps, metric: Metric) {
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
        self.add(
            "eps",
            format!("{eps}, by the {} rule with k = {k}", found.rule),
            json!({
                "eps": found.eps,
                "rule": found.rule.name(),
                "k": k,
                "mean": found.mean,
                "sd": found.sd,
                "eps_source": source,
            }),
        );
    }

    pub fn add_min_samples(&mut self, min_samples: usize) {
        self.add("core at", counted(min_samples, "neighbour"), json!({ "min_samples": min_samples }));
    }

    pub fn add_dbcv(&mut self, score: f64) {
        self.add("DBCV", format!("{score:.3}, from -1 (worst) to 1 (best)"), json!({ "dbcv": score }));
    }

    pub fn add_clusters(&mut self, result: &Clustering) {
        let [core, border, noise] = [Kind::Core, Kind::Border, Kind::Noise].map(|kind| result.count(kind));
        let share = 100.0 * noise as f64 / result.labels.len().max(1) as f64;
        self.add(
            "result",
            format!(
                "{}, {} ({share:.1}%)",
                counted(result.cluster_count, "cluster"),
                counted(noise, "noise point")
            ),
            json!({ "clusters": result.cluster_count, "core": core, "border": border, "noise": noise }),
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
