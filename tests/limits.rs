//! Too little memory, and input beyond the limits. An allocator with a cap stands in for a small machine.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use corescan::{
    Backend, Engine, EpsFinder, EpsRule, Error, Groups, HdbscanParams, MAX_COLUMNS, MAX_K, MAX_ROWS, Metric,
    Params, Points, Result,
};
use ndarray::{Array2, array};

static HELD: AtomicUsize = AtomicUsize::new(0);
static CAP: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The cap is the whole process's, so tests take turns.
static TURN: Mutex<()> = Mutex::new(());

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: blocks come from the system's allocator and go back to it, and a refusal is a null pointer.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let grown = |held: usize| held.checked_add(layout.size()).filter(|&held| held <= CAP.load(Relaxed));
        match HELD.fetch_update(Relaxed, Relaxed, grown) {
            // SAFETY: the caller's promises are passed on.
            Ok(_) => unsafe { System.alloc(layout) },
            Err(_) => std::ptr::null_mut(),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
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

/// Gives a call more and more room. It must be refused at first, never abort, and then be right.
#[track_caller]
fn check<R: PartialEq>(call: impl Fn() -> Result<R>) {
    let expected = call().unwrap();
    let rooms = std::iter::successors(Some(24 << 20), |room| Some(room + room / 12));
    for (refusals, room) in rooms.take(60).enumerate() {
        match with_room(room, &call) {
            Err(Error::OutOfMemory(_)) => {}
            found => return assert!(refusals > 0 && found.unwrap() == expected),
        }
    }
    panic!("no room was enough");
}

fn uniform(rows: usize, dims: usize) -> Array2<f32> {
    let mut rng = fastrand::Rng::with_seed(1);
    Array2::from_shape_simple_fn((rows, dims), || rng.f32())
}

#[test]
fn too_little_memory_is_an_error_and_the_next_call_works() {
    let _turn = TURN.lock();
    let (engine, points) = (Engine::new(Backend::Cpu).with_threads(2), uniform(1_200_000, 2));
    let dataset = || engine.dataset(&points, Metric::Euclidean);
    let (params, auto) = (Params::new(0.0012, 5).unwrap(), EpsFinder::new(EpsRule::Auto, 4).unwrap());
    let (weights, groups) = (vec![0.9; 1_200_000], Groups::new((0..1_200_000).map(|row| row % 1000)));
    check(|| Ok(dataset()?.cluster(params)?.labels));
    check(|| Ok(dataset()?.with_weights(&weights)?.cluster(params)?.labels));
    check(|| Ok(dataset()?.cluster_groups(&groups, params)?.labels));
    check(|| Ok(engine.cluster(&points, Metric::Haversine, Params::new(150.0, 5)?)?.labels));
    check(|| dataset()?.neighbor_counts(&[0.001, 0.002]));
    check(|| Ok(dataset()?.k_distances(4)?.k_dist));
    check(|| Ok(dataset()?.nearest(4)?.rows));
    check(|| dataset()?.predict(array![[0.5, 0.5]], &[0], 0.1));

    let fewer = uniform(200_000, 2);
    let dataset = || engine.dataset(&fewer, Metric::Euclidean);
    check(|| Ok(dataset()?.find_eps(auto)?.eps));
    check(|| Ok(dataset()?.hierarchy(5)?.cut(&engine, 0.003)?.labels));
    check(|| Ok(dataset()?.hdbscan(HdbscanParams::new(2, 2)?)?.probabilities));

    let wide = uniform(400, 20_000);
    check(|| Ok(engine.cluster(&wide, Metric::Euclidean, Params::new(57.3, 5)?)?.labels));
}

#[test]
fn input_beyond_the_limits_is_refused_at_once() {
    let _turn = TURN.lock();
    let (engine, one, integer) = (Engine::new(Backend::Cpu).with_threads(2), array![[1f32]], array![[1i64]]);
    let refusal =
        |shape: (usize, usize)| engine.dataset(one.broadcast(shape).unwrap(), Metric::Euclidean).err();
    with_room(4 << 20, || {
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
