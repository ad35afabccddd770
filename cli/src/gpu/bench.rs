//! `corescan bench`: the GPU against the tuned CPU path, transfers included.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use corescan::{Backend, Engine, Error, Metric, Params};
use serde_json::{Map, Value, json};

use super::cases::{REGIMES, Scalable};
use super::question::{Answer, Case, Question};
use super::timing::Timing;
use super::{DeviceArgs, devices, report};
use crate::input::Input;
use crate::values;
use crate::words::{duration, listed};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  corescan bench --report > report.md\n  corescan bench --points 1000000\n  corescan bench workloads/ --only lidar --json"
)]
pub struct BenchArgs {
    /// A folder of NAME.npy files, and workloads.json with each one's eps, min_samples and metric [default:
    /// generated points]
    folder: Option<PathBuf>,
    /// The rows of the generated 2-D set; those with more columns have fewer [default: 20,000,000
    /// with a hardware GPU, else 200,000]
    #[arg(long, value_name = "N", value_parser = values::count, conflicts_with = "folder")]
    points: Option<usize>,
    /// Time k-dist for this k instead of clustering
    #[arg(long, value_parser = values::count)]
    k: Option<usize>,
    /// Run only these workloads
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
    /// The warm calls, of which the fastest counts
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = values::count)]
    repeats: usize,
    /// The number of threads [default: one a core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Test and time the adapter on generated points, and print a Markdown page about it
    #[arg(long, conflicts_with_all = ["folder", "points", "k", "only", "repeats", "json"])]
    report: bool,
    /// The time that the report may take; it makes its cases as large as that allows
    #[arg(long, value_name = "N", default_value_t = 420, value_parser = values::count, requires = "report")]
    seconds: usize,
    #[command(flatten)]
    device: DeviceArgs,
}

impl BenchArgs {
    pub(super) fn engine(&self, backend: Backend) -> Engine {
        self.device.engine(backend).with_threads(self.threads())
    }

    pub(super) fn threads(&self) -> usize {
        self.threads.filter(|&threads| threads > 0).unwrap_or_else(rayon::current_num_threads)
    }
}

/// A case whose points are not yet in memory.
struct Workload {
    name: String,
    source: Source,
}

enum Source {
    File(PathBuf, Metric, Params),
    Generated(&'static Scalable, usize),
}

pub fn run(args: &BenchArgs) -> Result<()> {
    if args.report {
        return report::run(args, &args.device.find()?, args.seconds);
    }
    let device = match args.device.find() {
        Err(Error::NoAdapter) => None,
        found => Some(found?),
    };
    let is_hardware = device.as_ref().is_some_and(|device| !device.is_software);
    let points = args.points.unwrap_or(if is_hardware { 20_000_000 } else { 200_000 });
    let mut workloads = args.folder.as_deref().map_or_else(|| Ok(generated(points)), stored)?;
    let names: Vec<String> = workloads.iter().map(|workload| workload.name.clone()).collect();
    for name in &args.only {
        ensure!(names.contains(name), "there is no workload '{name}'; choose from {}", listed(&names));
    }
    workloads.retain(|workload| args.only.is_empty() || args.only.contains(&workload.name));

    // A software adapter's times go under another name, so that they cannot pass for a GPU's.
    let other = if is_hardware { "gpu" } else { "software" };
    let print =
        |line: String| if args.json { Ok(()) } else { writeln!(std::io::stdout(), "{}", line.trim_end()) };
    print(device.as_ref().map_or_else(|| Error::NoAdapter.to_string(), devices::describe))?;
    if device.is_some() && !is_hardware {
        print("Its times show that the shaders work. They say nothing about the speed of a GPU.".into())?;
    }
    let mut headings = ["rows", "columns", "clusters", "cpu cold", "cpu warm"].map(String::from).to_vec();
    headings.extend(
        device.iter().flat_map(|_| [format!("{other} cold"), format!("{other} warm"), "labels".into()]),
    );
    headings.extend(is_hardware.then(|| "speed-up".into()));
    let line = |name: &str, cells: &[String]| {
        let cell = |(cell, heading): (&String, &String)| format!("{cell:>0$}", heading.len().max(8) + 2);
        format!("{name:12}{}", cells.iter().zip(&headings).map(cell).collect::<String>())
    };
    print(line("workload", &headings))?;

    let (mut results, mut differing) = (Vec::new(), Vec::new());
    for workload in &workloads {
        let (case, name) = (workload.case(args.k)?, &workload.name);
        let time = |backend| {
            Timing::measure(&case, args.engine(backend), args.repeats)
                .with_context(|| format!("{name} on {backend}"))
        };
        let cpu = time(Backend::Cpu)?;
        let clusters = if let Answer::Clusters(count, ..) = cpu.answer { Some(count) } else { None };
        let counts = [Some(case.points.rows()), Some(case.points.columns()), clusters];
        let mut cells = counts.map(|count| count.map_or("-".into(), |count| count.to_string())).to_vec();
        cells.extend([cpu.cold, cpu.warm].map(duration));
        let mut result =
            json!({ "name": name, "rows": counts[0], "columns": counts[1], "clusters": clusters });
        result["cpu"] = cpu.to_json();
        if device.is_some() {
            let gpu = time(Backend::Gpu)?;
            let agrees = gpu.answer == cpu.answer;
            cells.extend([
                duration(gpu.cold),
                duration(gpu.warm),
                if agrees { "same" } else { "DIFFER" }.into(),
            ]);
            cells.extend(is_hardware.then(|| format!("{:.2}x", cpu.warm.div_duration_f64(gpu.warm))));
            (result[other], result["labels_agree"]) = (gpu.to_json(), agrees.into());
            differing.extend((!agrees).then_some(name));
        }
        print(line(name, &cells))?;
        results.push(result);
    }
    if args.json {
        writeln!(
            std::io::stdout(),
            "{}",
            json!({ "device": device.as_ref().map(devices::to_json), "workloads": results })
        )?;
    }
    ensure!(differing.is_empty(), "the back ends gave different labels on {}", listed(&differing));
    Ok(())
}

fn generated(points: usize) -> Vec<Workload> {
    let workload = |regime: &'static Scalable| {
        let rows = (points as f64 * regime.full_rows as f64 / REGIMES[0].full_rows as f64).ceil() as usize;
        Workload { name: regime.name.into(), source: Source::Generated(regime, rows) }
    };
    REGIMES.iter().map(workload).collect()
}

fn stored(folder: &Path) -> Result<Vec<Workload>> {
    let path = folder.join("workloads.json");
    let workload = |(name, settings): (String, Value)| {
        let need = |key: &str| format!("'{name}' has no valid {key}");
        let eps = settings["eps"].as_f64().with_context(|| need("eps"))?;
        let min_samples = settings["min_samples"].as_u64().with_context(|| need("min_samples"))?;
        let metric = settings["metric"].as_str().with_context(|| need("metric"))?.parse()?;
        let (path, params) = (folder.join(format!("{name}.npy")), Params::new(eps, min_samples as usize)?);
        Ok(Workload { name, source: Source::File(path, metric, params) })
    };
    let read = || -> Result<Vec<Workload>> {
        serde_json::from_slice::<Map<String, Value>>(&std::fs::read(&path)?)?
            .into_iter()
            .map(workload)
            .collect()
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

impl Workload {
    /// With `k`, the question is k-dist.
    fn case(&self, k: Option<usize>) -> Result<Case> {
        let case = match self.source {
            Source::File(ref path, metric, params) => {
                let input = Input::open_npy(path)?;
                let columns = Vec::from_iter(0..input.table().columns().len());
                // A copy, so that the first call does not pay for reading the file.
                let points = input.table().numbers(&columns)?.into_owned()?;
                Case { name: self.name.clone(), points, metric, question: Question::Cluster(params, None) }
            }
            Source::Generated(regime, rows) => regime.case(rows),
        };
        Ok(Case { question: k.map_or(case.question, Question::KDist), ..case })
    }
}
