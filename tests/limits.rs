//! Too little memory, and input beyond the limits. An allocator with a cap stands in for a small machine.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use corescan::{
    Backend, Engine, EpsFinder, EpsRule, EpsValues, Error, Groups, HdbscanParams, Hierarchy, MAX_COLUMNS,
    MAX_K, MAX_ROWS, Metric, Params, Points, Queries, Result,
};
use ndarray::{Array2, array, s};

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
static CAP: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The cap is the whole process's, so tests take turns.
static TURN: Mutex<()> = Mutex::new(());

thread_local! {
    /// This thread's latest block of bytes. One that is freed at once was only a test for room.
    static LATEST: Cell<*mut u8> = const { Cell::new(std::ptr::null_mut()) };
}

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: blocks come from the system's allocator and go back to it, and a refusal is a null pointer.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let grown = |held: usize| held.checked_add(layout.size()).filter(|&held| held <= CAP.load(Relaxed));
        if HELD.fetch_update(Relaxed, Relaxed, grown).is_err() {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promises are passed on.
        let block = unsafe { System.alloc(layout) };
        LATEST.set(if layout.align() == 1 { block } else { std::ptr::null_mut() });
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let held = HELD.fetch_sub(layout.size(), Relaxed);
        if LATEST.replace(std::ptr::null_mut()) != block {
            PEAK.fetch_max(held, Relaxed);
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

fn with_room<R>(bytes: usize, call: impl FnOnce() -> R) -> R {
    CAP.store(HELD.load(Relaxed) + bytes, Relaxed);
    let result = call();
    CAP.store(usize::MAX, Relaxed);
    result
}

/// Gives a call more and more room. It must be refused or right, and never abort. With a quarter more than
/// it really uses, and the little that is always kept spare, it must run.
#[track_caller]
fn check<R: PartialEq>(call: impl Fn() -> Result<R>) {
    let before = HELD.load(Relaxed);
    PEAK.store(0, Relaxed);
    let expected = call().unwrap();
    let peak = PEAK.load(Relaxed).max(HELD.load(Relaxed)) - before;
    let mut refusals = 0;
    for room in (0..10).map(|tenths| (1 << 20) + peak * tenths / 10) {
        match with_room(room, &call) {
            Err(Error::OutOfMemory(_)) => refusals += 1,
            found => assert!(found.unwrap() == expected),
        }
    }
    assert!(refusals >= 5, "{refusals} refusals below a peak of {peak}");
    let found = with_room(peak + peak / 4 + (2 << 20), &call);
    assert!(found.as_ref() == Ok(&expected), "{:?} at a peak of {peak}", found.err());
}

fn uniform(rows: usize, dims: usize) -> Array2<f32> {
    let mut rng = fastrand::Rng::with_seed(1);
    Array2::from_shape_simple_fn((rows, dims), || rng.f32())
}

/// One thread, so that the peak is the same in every run.
fn engine() -> Engine {
    let engine = Engine::new(Backend::Cpu).with_threads(1);
    engine.cluster(uniform(10_000, 2), Metric::Euclidean, Params::new(0.01, 5).unwrap()).unwrap();
    engine
}

#[test]
fn clustering_with_too_little_memory_is_an_error() {
    let _turn = TURN.lock();
    let (engine, points, params) = (engine(), uniform(600_000, 2), Params::new(0.0017, 5).unwrap());
    let (dataset, weights) = (|| engine.dataset(&points, Metric::Euclidean), vec![0.9; 600_000]);
    check(|| Ok(dataset()?.cluster(params)?.labels));
    check(|| Ok(dataset()?.with_weights(&weights)?.cluster(params)?.labels));
    check(|| Ok(engine.cluster(&points, Metric::Haversine, Params::new(200.0, 5)?)?.labels));
    for size in [3, 600] {
        let groups = || Groups::try_new((0..600_000).map(|row| row / size));
        check(|| Ok(dataset()?.cluster_groups(&groups()?, Params::new(0.05, 2)?)?.labels));
    }
    let found = dataset().unwrap().cluster(Params::new(0.0005, 2).unwrap()).unwrap();
    check(|| engine.summaries(&points, Metric::Euclidean, &found));
    check(|| Ok(dataset()?.model(&found, 0.0005, 3)?.predict(&engine, &points)?.labels));
    for (rows, dims, eps) in [(400, 20_000, 57.3), (12_000, 200, 4.9), (200_000, 5, 0.05)] {
        let points = uniform(rows, dims);
        check(|| Ok(engine.cluster(&points, Metric::Euclidean, Params::new(eps, 5)?)?.labels));
    }
}

#[test]
fn searching_with_too_little_memory_is_an_error() {
    let _turn = TURN.lock();
    let (engine, points) = (engine(), uniform(500_000, 2));
    let (dataset, queries) = (|| engine.dataset(&points, Metric::Euclidean), points.slice(s![..200_000, ..]));
    check(|| dataset()?.neighbor_counts(&[0.001, 0.002]));
    check(|| Ok(dataset()?.k_distances(4)?.k_dist));
    check(|| Ok(dataset()?.index().nearest(&engine, Queries::OwnRows, 4)?.rows));
    check(|| Ok(dataset()?.index().nearest(&engine, queries, 1)?.rows));
    check(|| Ok(dataset()?.index().within(&engine, queries, 0.003)?.0));
}

#[test]
fn trees_with_too_little_memory_are_an_error() {
    let _turn = TURN.lock();
    let (engine, points, auto) = (engine(), uniform(150_000, 2), EpsFinder::new(EpsRule::Auto, 4).unwrap());
    let (dataset, groups) =
        (|| engine.dataset(&points, Metric::Euclidean), Groups::new((0..150_000).map(|row| row / 50)));
    check(|| Ok(dataset()?.find_eps(auto)?.eps));
    check(|| Ok(dataset()?.find_eps_in_groups(&groups, auto)?.eps));
    check(|| Ok(dataset()?.sweep(None, 5, EpsValues::Spread(3))?.points));
    check(|| Ok(dataset()?.hdbscan(HdbscanParams::new(2, 2)?)?.probabilities));
    let hierarchy = dataset().unwrap().hierarchy(5).unwrap();
    check(|| Ok(Hierarchy::from_bytes(&hierarchy.try_to_bytes()?)?.cut(&engine, 0.003)?.labels));
    let (few, large) = (uniform(2_400, 2), HdbscanParams::new(1_200, 1_200).unwrap());
    let run = || engine.dataset(&few, Metric::Euclidean)?.hdbscan(large);
    for room in (1..12).map(|half_megabytes| half_megabytes << 19) {
        assert!(matches!(with_room(room, run), Ok(_) | Err(Error::OutOfMemory(_))));
    }
}

#[test]
fn input_beyond_the_limits_is_refused_at_once() {
    let _turn = TURN.lock();
    let (engine, one, integer) = (Engine::new(Backend::Cpu).with_threads(2), array![[1f32]], array![[1i64]]);
    let refusal =
        |shape: (usize, usize)| engine.dataset(one.broadcast(shape).unwrap(), Metric::Euclidean).err();
    with_room(16 << 20, || {
        assert_eq!(refusal((MAX_ROWS + 1, 2)), Some(Error::TooManyRows(MAX_ROWS + 1)));
        assert_eq!(refusal((1 << 32, 1)), Some(Error::TooManyRows(1 << 32)));
        assert_eq!(refusal((2, MAX_COLUMNS + 1)), Some(Error::ColumnCount(MAX_COLUMNS + 1)));
        // The sizes pass 2^32 without wrapping round.
        assert_eq!(refusal((MAX_ROWS, MAX_COLUMNS)), Some(Error::OutOfMemory(4 * MAX_ROWS * MAX_COLUMNS)));
        let widened = Points::from_integers(integer.broadcast((1 << 20, 1 << 12)).unwrap());
        assert_eq!(widened.err(), Some(Error::OutOfMemory(8 << 32)));
        let dataset = engine.dataset(&one, Metric::Euclidean).unwrap();
        assert_eq!(dataset.nearest(MAX_K + 1).err(), Some(Error::InvalidK(MAX_K + 1)));
    });
}

#[test]
fn pair_counts_pass_2_to_the_32() {
    let _turn = TURN.lock();
    let points = uniform(70_000, 24);
    let engine = Engine::new(Backend::Cpu);
    let found = engine.dataset(&points, Metric::Euclidean).unwrap().k_distances(1).unwrap();
    assert!(found.stats.pair_tests > 1 << 32, "{:?}", found.stats);
    let dataset = engine.dataset(&points, Metric::Euclidean).unwrap();
    for row in [0, 69_999] {
        let others = (0..70_000).filter(|&other| other != row).map(|other| dataset.distance(row, other));
        assert_eq!(others.reduce(f64::min), Some(found.k_dist[row]));
    }
}
