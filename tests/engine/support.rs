//! The engines under test, and seeded data for them.

use std::sync::LazyLock;

use corescan::{Backend, Clustering, Dataset, Engine, InstructionSet, Metric, Params, Points};
use fastrand::Rng;
use ndarray::Array2;

pub const PLAIN_METRICS: [Metric; 3] = [Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev];
pub const VECTOR_METRICS: [Metric; 4] =
    [Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev, Metric::Cosine];

static ENGINES: LazyLock<Vec<(String, Engine)>> = LazyLock::new(|| {
    let mut engines = vec![("reference".to_owned(), Engine::new(Backend::Reference))];
    for (&set, threads) in InstructionSet::ALL.iter().zip([2, 5, 1, 3]) {
        let engine = Engine::new(Backend::Cpu).with_instruction_set(set).with_threads(threads);
        engines.push((format!("cpu, {set}, {threads} threads"), engine));
    }
    // With no adapter these fail every test, by design: Mesa's software driver is enough.
    if cfg!(feature = "gpu") {
        engines.push(("gpu".to_owned(), Engine::new(Backend::Gpu)));
        engines.push(gpu_with_buffers_of(1 << 18));
    }
    engines
});

static CRAMPED: LazyLock<Vec<(String, Engine)>> =
    LazyLock::new(|| (0..32).map(|power| gpu_with_buffers_of(1 << power)).collect());

fn gpu_with_buffers_of(bytes: usize) -> (String, Engine) {
    (
        format!("gpu, buffers of {bytes} bytes"),
        Engine::new(Backend::Gpu).with_gpu_buffer_limit(bytes).with_threads(3),
    )
}

/// The tuned engines, of which the last has buffers that cut these points into a few slabs. The work
/// grows with the square of their number, so no one size suits every test.
pub fn tuned_engines_for(points: &Points) -> impl Iterator<Item = &'static (String, Engine)> + use<> {
    let bytes = 4 * points.rows() * points.columns().max(3);
    let cramped = cfg!(feature = "gpu").then(|| &CRAMPED[bytes.max(2).ilog2() as usize]);
    tuned_engines().iter().filter(|(name, _)| !name.contains("buffers")).chain(cramped)
}

pub fn all_engines() -> &'static [(String, Engine)] {
    &ENGINES
}

pub fn tuned_engines() -> &'static [(String, Engine)] {
    &ENGINES[1..]
}

pub fn reference() -> &'static Engine {
    &ENGINES[0].1
}

pub fn cpu() -> &'static Engine {
    &ENGINES[1].1
}

pub struct Case {
    pub points: Points<'static>,
    pub metric: Metric,
    pub params: Params,
    pub weights: Option<Vec<f64>>,
}

impl Case {
    pub fn new(points: impl Into<Points<'static>>, metric: Metric, eps: f64, min_samples: usize) -> Self {
        Self { points: points.into(), metric, params: Params::new(eps, min_samples).unwrap(), weights: None }
    }

    /// A case whose eps is a typical row's distance to its `rank`-th nearest: at least one pair lies
    /// exactly on it, and all three kinds of point are likely.
    pub fn at_typical_eps(points: Points<'static>, metric: Metric, rank: usize, min_samples: usize) -> Self {
        let eps = typical_distance(&reference().dataset(points.view(), metric).unwrap(), rank);
        Self::new(points, metric, eps, min_samples)
    }

    pub fn dataset<'a>(&'a self, engine: &'a Engine) -> Dataset<'a> {
        let dataset = engine.dataset(self.points.view(), self.metric).unwrap();
        match &self.weights {
            Some(weights) => dataset.with_weights(weights).unwrap(),
            None => dataset,
        }
    }

    pub fn run(&self, engine: &Engine) -> Clustering {
        self.dataset(engine).cluster(self.params).unwrap()
    }

    /// Checks every tuned engine against the reference, and returns the reference's result.
    #[track_caller]
    pub fn check(&self, context: impl std::fmt::Debug) -> Clustering {
        let expected = self.run(reference());
        for (name, engine) in tuned_engines_for(&self.points) {
            let found = self.run(engine);
            let context =
                format!("{name} ({}), {} {:?}, {context:?}", found.stats.method, self.metric, self.params);
            assert_same(&found.kinds, &expected.kinds, &context);
            assert_same(&found.labels, &expected.labels, &context);
            assert_eq!(found.cluster_count, expected.cluster_count, "{context}");
        }
        expected
    }

    /// Checks every tuned engine against labels known from how the points were made.
    #[track_caller]
    pub fn check_labels(&self, labels: &[i64]) {
        for (name, engine) in tuned_engines_for(&self.points) {
            assert_same(&self.run(engine).labels, labels, name);
        }
    }
}

/// Like `assert_eq`, but names the first difference instead of printing everything.
#[track_caller]
pub fn assert_same<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T], context: &str) {
    assert_eq!(found.len(), expected.len(), "{context}");
    if let Some(at) = (0..found.len()).find(|&at| found[at] != expected[at]) {
        panic!("{context}: at {at}, found {:?} but expected {:?}", found[at], expected[at]);
    }
}

pub fn typical_distance(dataset: &Dataset, rank: usize) -> f64 {
    let rows = dataset.rows();
    let ranked = |from: usize| {
        let mut distances: Vec<f64> = (0..rows).map(|to| dataset.distance(from, to)).collect();
        *distances.select_nth_unstable_by(rank.min(rows - 1), f64::total_cmp).1
    };
    let mut picked: Vec<f64> =
        (0..9).map(|index| ranked(index * rows / 9)).filter(|&found| found > 0.0).collect();
    picked.sort_by(f64::total_cmp);
    picked.get(picked.len() / 2).copied().unwrap_or(0.5)
}

pub fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

pub fn uniform(rng: &mut Rng, rows: usize, dims: usize) -> Array2<f64> {
    Array2::from_shape_simple_fn((rows, dims), || rng.f64())
}

/// Six clusters of mixed widths, and a tenth of the rows as noise.
pub fn blobs(rng: &mut Rng, rows: usize, dims: usize) -> Array2<f64> {
    let centres = uniform(rng, 6, dims);
    let mut points = uniform(rng, rows, dims);
    for mut point in points.rows_mut() {
        let blob = rng.usize(..6);
        if rng.f64() > 0.1 {
            point.assign(&centres.row(blob).mapv(|centre| centre + normal(rng) * 0.01 * (4 + blob) as f64));
        }
    }
    points
}

/// Blobs in a few dimensions, turned into many, with a little noise.
pub fn low_rank(rng: &mut Rng, rows: usize, rank: usize, dims: usize) -> Array2<f64> {
    let axes = Array2::from_shape_simple_fn((rank, dims), || normal(rng));
    blobs(rng, rows, rank).dot(&axes) + uniform(rng, rows, dims) * 0.01
}

/// Points of a lattice with this spacing, so with many ties and some duplicates.
pub fn lattice(rng: &mut Rng, rows: usize, dims: usize, spacing: f64) -> Array2<f64> {
    let side = ((2 * rows) as f64).powf(1.0 / dims as f64).ceil().max(2.0) as u32;
    Array2::from_shape_simple_fn((rows, dims), || f64::from(rng.u32(..side)) * spacing)
}

/// Blobs in which the average row has four copies.
pub fn with_duplicates(rng: &mut Rng, rows: usize, dims: usize) -> Array2<f64> {
    let distinct = blobs(rng, rows.div_ceil(4), dims);
    let picked: Vec<usize> =
        (0..rows).map(|_| (rng.f64().powi(2) * distinct.nrows() as f64) as usize).collect();
    distinct.select(ndarray::Axis(0), &picked)
}

/// Latitudes and longitudes in degrees, with clusters on a pole and on the antimeridian.
pub fn places(rng: &mut Rng, rows: usize, spread: f64) -> Array2<f64> {
    let centres = [[90.0, 0.0], [-12.0, 180.0], [48.0, 2.0], [48.0 + 5.0 * spread, 2.0]];
    let place = |_| {
        let [latitude, longitude] = centres[rng.usize(..4)].map(|angle| angle + normal(rng) * spread);
        let latitude: f64 = if latitude > 90.0 { 180.0 - latitude } else { latitude };
        [latitude.clamp(-90.0, 90.0), (longitude + 180.0).rem_euclid(360.0) - 180.0]
    };
    (0..rows).map(place).collect::<Vec<_>>().into()
}

/// One of the shapes of data above, in f32 or f64.
pub fn varied(rng: &mut Rng, rows: usize, dims: usize) -> Points<'static> {
    let points = match rng.usize(..7) {
        0 => uniform(rng, rows, dims) - 0.5,
        1 => blobs(rng, rows, dims),
        2 => low_rank(rng, rows, dims.min(3), dims),
        3 => lattice(rng, rows, dims, 1.0),
        4 => lattice(rng, rows, dims, 0.1),
        5 => with_duplicates(rng, rows, dims),
        _ => return (blobs(rng, rows, dims) + 1e9).into(),
    };
    if rng.bool() { points.into() } else { points.mapv(|value| value as f32).into() }
}

/// A number of rows that the reference gets through quickly in this many dimensions.
pub fn some_rows(rng: &mut Rng, dims: usize) -> usize {
    rng.usize(2..(4000.0 / ((dims + 6) as f64).sqrt()) as usize)
}

pub const DIMENSIONS: [usize; 16] = [1, 2, 3, 4, 5, 7, 9, 16, 17, 33, 50, 64, 129, 384, 769, 1536];
