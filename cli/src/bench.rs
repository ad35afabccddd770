//! `corescan bench`: the GPU against the tuned CPU path, transfers included.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use corescan::{Backend, DeviceWork, Engine, Kind, Metric, Params, Points, Stats};
use ndarray::Array2;
use serde_json::{Map, Value, json};

use crate::input::Input;
use crate::words::{duration, listed};
use crate::{devices, values};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  corescan bench --points 1000000\n  corescan bench workloads/ --only lidar --json"
)]
pub struct BenchArgs {
    /// A folder of NAME.npy files, and workloads.json with each one's eps, min_samples and metric [default:
    /// generated points]
    folder: Option<PathBuf>,
    /// The rows of the generated 2-D and 3-D sets; those with more columns have fewer [default: 20,000,000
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
}

struct Workload {
    name: String,
    metric: Metric,
    params: Params,
    source: Source,
}

enum Source {
    File(PathBuf),
    Blobs { rows: usize, columns: usize },
}

struct Timing {
    /// The first call on a new engine, which starts threads, the device and pipelines.
    cold: Duration,
    warm: Duration,
    /// Of the fastest warm call.
    stats: Stats,
    answer: Answer,
}

#[derive(PartialEq)]
enum Answer {
    Clusters(usize, Vec<i64>, Vec<Kind>),
    KDist(Vec<f64>, Vec<f64>),
}

pub fn run(args: &BenchArgs) -> Result<()> {
    let device = corescan::devices().into_iter().next();
    let is_hardware = device.as_ref().is_some_and(|device| !device.is_software);
    let points = args.points.unwrap_or(if is_hardware { 20_000_000 } else { 200_000 });
    let mut workloads = args.folder.as_deref().map_or_else(|| generated(points), stored)?;
    let names: Vec<String> = workloads.iter().map(|workload| workload.name.clone()).collect();
    for name in &args.only {
        ensure!(names.contains(name), "there is no workload '{name}'; choose from {}", listed(&names));
    }
    workloads.retain(|workload| args.only.is_empty() || args.only.contains(&workload.name));

    // A software adapter's times go under another name, so that they cannot pass for a GPU's.
    let other = if is_hardware { "gpu" } else { "software" };
    let print =
        |line: String| if args.json { Ok(()) } else { writeln!(std::io::stdout(), "{}", line.trim_end()) };
    print(device.as_ref().map_or_else(|| corescan::Error::NoAdapter.to_string(), devices::describe))?;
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
        let (points, name) = (workload.points()?, &workload.name);
        let time =
            |backend| workload.time(&points, backend, args).with_context(|| format!("{name} on {backend}"));
        let cpu = time(Backend::Cpu)?;
        let clusters = if let Answer::Clusters(count, ..) = cpu.answer { Some(count) } else { None };
        let counts = [Some(points.rows()), Some(points.columns()), clusters];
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

fn generated(points: usize) -> Result<Vec<Workload>> {
    let blobs = |(columns, fewer, metric, eps): (usize, usize, Metric, f64)| {
        // A point has about as many neighbours whatever the size of the set.
        let eps = eps * (200_000.0 / points as f64).powf(1.0 / columns as f64);
        let source = Source::Blobs { rows: points.div_ceil(fewer), columns };
        Ok(Workload { name: format!("blobs{columns}d"), metric, params: Params::new(eps, 10)?, source })
    };
    let plain = Metric::Euclidean;
    [(2, 1, plain, 0.1), (3, 1, plain, 0.3), (8, 4, plain, 1.8), (128, 40, Metric::Cosine, 0.001)]
        .into_iter()
        .map(blobs)
        .collect()
}

fn stored(folder: &Path) -> Result<Vec<Workload>> {
    let path = folder.join("workloads.json");
    let workload = |(name, settings): (String, Value)| {
        let need = |key: &str| format!("'{name}' has no valid {key}");
        let eps = settings["eps"].as_f64().with_context(|| need("eps"))?;
        let min_samples = settings["min_samples"].as_u64().with_context(|| need("min_samples"))?;
        let metric = settings["metric"].as_str().with_context(|| need("metric"))?.parse()?;
        let source = Source::File(folder.join(format!("{name}.npy")));
        Ok(Workload { name, metric, params: Params::new(eps, min_samples as usize)?, source })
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
    fn points(&self) -> Result<Points<'static>> {
        match self.source {
            Source::File(ref path) => {
                let input = Input::open_npy(path)?;
                let columns = Vec::from_iter(0..input.table().columns().len());
                // A copy, so that the first call does not pay for reading the file.
                Ok(input.table().numbers(&columns)?.into_owned()?)
            }
            Source::Blobs { rows, columns } => Ok(blobs(rows, columns).into()),
        }
    }

    fn time(&self, points: &Points, backend: Backend, args: &BenchArgs) -> Result<Timing> {
        let engine = Engine::new(backend).with_threads(args.threads.unwrap_or(0));
        let call = || -> Result<(Duration, Stats, Answer)> {
            let started = Instant::now();
            let dataset = engine.dataset(points.view(), self.metric)?;
            let (stats, answer) = if let Some(k) = args.k {
                dataset
                    .k_distances(k)
                    .map(|found| (found.stats, Answer::KDist(found.k_dist, found.k_dist_prime)))?
            } else {
                let found = dataset.cluster(self.params)?;
                (found.stats, Answer::Clusters(found.cluster_count, found.labels, found.kinds))
            };
            drop(dataset);
            Ok((started.elapsed(), stats, answer))
        };
        let (cold, stats, answer) = call()?;
        let mut timing = Timing { cold, warm: Duration::MAX, stats, answer };
        for _ in 0..args.repeats {
            let (taken, stats, again) = call()?;
            ensure!(again == timing.answer, "two calls gave different results");
            if taken < timing.warm {
                (timing.warm, timing.stats) = (taken, stats);
            }
        }
        Ok(timing)
    }
}

impl Timing {
    fn to_json(&self) -> Value {
        let Stats { method, pair_tests, unsure_pairs, phases, device_work, .. } = &self.stats;
        let head = json!({
            "cold_seconds": self.cold.as_secs_f64(),
            "warm_seconds": self.warm.as_secs_f64(),
            "method": method,
            "pair_tests": pair_tests,
            "unsure_pairs": unsure_pairs,
        });
        let mut whole = with_work(head, self.warm, &Vec::from_iter(device_work));
        let phase = |&(phase, taken): &(corescan::Phase, Duration)| {
            let work = Vec::from_iter(device_work.iter().filter(|work| work.phase == phase));
            with_work(json!({ "phase": phase.name(), "seconds": taken.as_secs_f64() }), taken, &work)
        };
        whole["phases"] = phases.iter().map(phase).collect();
        whole
    }
}

/// Adds to `object` how the time `taken` was shared, and the traffic in it.
fn with_work(mut object: Value, taken: Duration, work: &[&DeviceWork]) -> Value {
    object["host_seconds"] =
        taken.saturating_sub(work.iter().map(|work| work.waited).sum()).as_secs_f64().into();
    if !work.is_empty() {
        let total = |count: fn(&&DeviceWork) -> u64| Value::from(work.iter().map(count).sum::<u64>());
        let on_device = work.iter().filter_map(|work| work.device_time).reduce(|a, b| a + b);
        object["device_seconds"] = on_device.map(|time| time.as_secs_f64()).into();
        object["bytes_up"] = total(|work| work.bytes_up);
        object["bytes_down"] = total(|work| work.bytes_down);
        object["dispatches"] = total(|work| work.dispatches);
        object["round_trips"] = total(|work| work.round_trips);
    }
    object
}

/// Fifty Gaussian blobs of unit spread in a box of side 100, with 5% of the rows scattered over the box.
fn blobs(rows: usize, columns: usize) -> Array2<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    let centres = Array2::from_shape_simple_fn((50, columns), || 100.0 * random.f32() - 50.0);
    Array2::from_shape_fn((rows, columns), |(row, column)| {
        let normal = (-2.0 * (1.0 - random.f32()).ln()).sqrt() * (std::f32::consts::TAU * random.f32()).cos();
        if row % 20 == 19 { 100.0 * random.f32() - 50.0 } else { centres[(row / 20 % 50, column)] + normal }
    })
}
