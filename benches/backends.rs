//! The GPU against the tuned CPU path, cold and warm, transfers included.
//!
//! `CORESCAN_WORKLOADS` names a folder of workloads to use instead of generated points.

use std::path::Path;

use corescan::{Backend, Engine, Metric, Params, Points};
use criterion::{Criterion, SamplingMode, Throughput};
use ndarray::Array2;
use ndarray_npy::read_npy;

type Workload = (String, Points<'static>, Metric, Params);

/// Uniform points, with an eps that gives each about eight neighbours.
fn generated() -> Vec<Workload> {
    let mut rng = fastrand::Rng::with_seed(1);
    let sets = [(500_000, 2, 0.0023), (200_000, 3, 0.021), (50_000, 8, 0.31), (5_000, 128, 3.9)];
    let workload = |(rows, dims, eps)| {
        let points = Array2::from_shape_simple_fn((rows, dims), || rng.f32()).into();
        (format!("uniform{dims}d"), points, Metric::Euclidean, Params::new(eps, 5).unwrap())
    };
    sets.into_iter().map(workload).collect()
}

fn stored(folder: &Path) -> Vec<Workload> {
    let table = std::fs::read(folder.join("workloads.json")).expect("the folder has workloads.json");
    let table: serde_json::Map<String, serde_json::Value> = serde_json::from_slice(&table).unwrap();
    let workload = |(name, settings): (String, serde_json::Value)| {
        let path = folder.join(format!("{name}.npy"));
        let points = read_npy::<_, Array2<f32>>(&path).map(Points::from);
        let points = points.or_else(|_| read_npy::<_, Array2<f64>>(&path).map(Points::from)).unwrap();
        let params = Params::new(
            settings["eps"].as_f64().unwrap(),
            settings["min_samples"].as_u64().unwrap() as usize,
        );
        (name, points, settings["metric"].as_str().unwrap().parse().unwrap(), params.unwrap())
    };
    table.into_iter().map(workload).collect()
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut backends = vec![("cpu", Backend::Cpu)];
    match corescan::devices().first() {
        Some(device) => {
            backends.push((if device.is_software { "software adapter" } else { "gpu" }, Backend::Gpu))
        }
        None => eprintln!("timing the CPU alone: {}", corescan::Error::NoAdapter),
    }
    let folder = std::env::var_os("CORESCAN_WORKLOADS");
    for (name, points, metric, params) in folder.map_or_else(generated, |folder| stored(folder.as_ref())) {
        let labels = |engine: &Engine| engine.cluster(points.view(), metric, params).unwrap().labels;
        let expected = labels(&Engine::new(Backend::Cpu));
        let mut group = criterion.benchmark_group(&name);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(points.rows() as u64));
        for &(backend_name, backend) in &backends {
            let engine = Engine::new(backend);
            assert!(labels(&engine) == expected, "{backend_name} gave other labels on {name}");
            group.bench_function(format!("{backend_name}, cold"), |timer| {
                timer.iter(|| labels(&Engine::new(backend)))
            });
            group.bench_function(format!("{backend_name}, warm"), |timer| timer.iter(|| labels(&engine)));
        }
        group.finish();
    }
    criterion.final_summary();
}
