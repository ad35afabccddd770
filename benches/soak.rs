//! Long checks that stay out of CI: `cargo bench --bench soak [-- PART...]`. It needs Linux.

#[expect(dead_code, reason = "the soak uses only some of the tests' generators")]
#[path = "../tests/engine/support.rs"]
mod support;

use std::time::{Duration, Instant};

use corescan::{
    Backend, Cancel, Dataset, Engine, EpsFinder, EpsRule, Error, HdbscanParams, Metric, NOISE, Params,
};
use fastrand::Rng;
use ndarray::Array2;
use support::*;

const PARTS: [(&str, fn()); 4] = [("cases", cases), ("fits", fits), ("cancel", cancel), ("wide", wide)];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            let started = Instant::now();
            part();
            println!("{name}: passed in {:.0?}", started.elapsed());
        }
    }
}

fn random_case(seed: u64) -> Case {
    let rng = &mut Rng::with_seed(seed);
    // Only a job of over 8,192 values is shared among threads.
    let (rows, dims) = match seed % 1000 {
        0 => (rng.usize(2800..4200), 3),
        1..=8 => (rng.usize(260..400), rng.usize(32..40)),
        _ => (rng.usize(1..100), DIMENSIONS[rng.usize(..4) * rng.usize(..4) + rng.usize(..3)]),
    };
    let (points, metric) = match rng.usize(..9) {
        0 => (places(rng, rows, 0.01).into(), Metric::Haversine),
        _ => (varied(rng, rows, dims), VECTOR_METRICS[rng.usize(..4)]),
    };
    let case = Case::at_typical_eps(points, metric, rng.usize(1..12), rng.usize(1..10));
    let weight = |rng: &mut Rng| [1.0, 0.1, 0.7, 2.5, 0.0, -0.3][rng.usize(..5 + seed as usize % 2)];
    Case { weights: (rng.usize(..5) == 0).then(|| (0..rows).map(|_| weight(rng)).collect()), ..case }
}

/// A million cases on every CPU engine against the reference, and every 47th on the GPU too.
fn cases() {
    let threads = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    let check = |seed: u64| {
        let case = random_case(seed);
        let expected = case.run(reference());
        for (name, engine) in
            tuned_engines().iter().filter(|engine| seed.is_multiple_of(47) || !engine.0.starts_with("gpu"))
        {
            let found = case.run(engine);
            assert!(found.labels == expected.labels && found.kinds == expected.kinds, "{name}, seed {seed}");
        }
    };
    std::thread::scope(|scope| {
        for first in 0..threads {
            scope.spawn(move || (first..1_000_000).step_by(threads as usize).for_each(check));
        }
    });
}

fn resident_megabytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}

/// 10,000 fits on each back end. A software adapter's memory is the process's, so it is seen here too.
fn fits() {
    let rng = &mut Rng::with_seed(1);
    let case = |(rows, dims)| Case::at_typical_eps(blobs(rng, rows, dims).into(), Metric::Euclidean, 5, 5);
    let cases = [(4500, 2), (300, 3), (1100, 8), (300, 40)].map(case);
    for backend in [Backend::Cpu, Backend::Gpu] {
        let engine = Engine::new(backend);
        let fit = |count: usize| {
            cases.iter().cycle().take(count).for_each(|case| _ = case.run(&engine));
            resident_megabytes()
        };
        let (early, late) = (fit(1000), fit(9000));
        println!("{backend}: {early:.1} MB after 1,000 fits and {late:.1} MB after 10,000");
        assert!(late < early + 16.0);
    }
}

/// Cancels large calls at moments spread over their length.
fn cancel() {
    type Call = fn(&Dataset, Params) -> Option<Error>;
    let calls: [(&str, Call); 4] = [
        ("cluster", |dataset, params| dataset.cluster(params).err()),
        ("k-dist", |dataset, _| dataset.k_distances(4).err()),
        ("auto", |dataset, _| dataset.find_eps(EpsFinder::new(EpsRule::Auto, 4).unwrap()).err()),
        ("hdbscan", |dataset, _| dataset.hdbscan(HdbscanParams::new(5, 5).unwrap()).err()),
    ];
    let engine = Engine::new(Backend::Cpu);
    for (rows, dims, eps) in [(10_000_000, 2, 4e-4), (1_000_000, 6, 0.1), (50_000, 128, 3.8)] {
        let points = uniform(&mut Rng::with_seed(1), rows, dims);
        for (name, call) in calls {
            let run = |cancel: Cancel| {
                let dataset = engine.dataset(&points, Metric::Euclidean).unwrap().with_cancel(cancel);
                (call(&dataset, Params::new(eps, 5).unwrap()), Instant::now())
            };
            let started = Instant::now();
            let length = run(Cancel::new()).1 - started;
            let delay = |share: f64| {
                let cancel = Cancel::new();
                std::thread::scope(|scope| {
                    let running = scope.spawn(|| run(cancel.clone()));
                    std::thread::sleep(length.mul_f64(share));
                    cancel.cancel();
                    let (raised, (error, ended)) = (Instant::now(), running.join().unwrap());
                    assert!(error.is_none_or(|error| error == Error::Cancelled));
                    ended.saturating_duration_since(raised)
                })
            };
            let longest = [0.02, 0.3, 0.7, 0.8, 0.9].map(delay).into_iter().max().unwrap();
            println!("{rows} x {dims}, {name}: {length:.1?} in all, and stops within {longest:.0?}");
            assert!(longest < Duration::from_secs(1));
        }
    }
}

/// Rows × columns passes 2³¹ and 2³². It needs about 22 GB: the zero rows of the input take no memory.
fn wide() {
    for rows in [(1 << 21) + 64, (1 << 22) + 64] {
        let mut points = Array2::<f32>::zeros((rows, 1024));
        let mut expected = vec![0; rows];
        for (row, value, label) in [(rows - 4, 9.0, 1), (rows - 3, 5.0, NOISE), (rows - 2, 9.5, 1)] {
            (points[(row, 1023)], expected[row]) = (value, label);
        }
        let found =
            Engine::new(Backend::Cpu).cluster(&points, Metric::Manhattan, Params::new(0.5, 2).unwrap());
        assert_same(&found.unwrap().labels, &expected, "wide");
    }
}
