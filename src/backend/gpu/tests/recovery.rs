//! Every fault ends in the right answer or a typed error, and the next call works.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::faults::{Fault, Plan};
use super::{engine_on, own_device, scattered};
use crate::backend::gpu::adapter::Context;
use crate::runtime::{Backend, Cancel, Error, Result, Stats};
use crate::api::{Dataset, Engine};
use crate::geometry::{Metric};
use crate::algo::dbscan::{Params};

type Question = fn(&Dataset) -> Result<(Vec<u64>, Stats)>;

fn labels(dataset: &Dataset) -> Result<(Vec<u64>, Stats)> {
    dataset.cluster(Params::new(1.2, 5)?).map(|found| (bytemuck::cast_vec(found.labels), found.stats))
}

fn tree_weights(dataset: &Dataset) -> Result<(Vec<u64>, Stats)> {
    dataset.hierarchy(3).map(|found| (found.weights().map(f64::to_bits).collect(), found.stats().clone()))
}

/// One of each route, and the lists that k-dist and the spanning tree use.
const JOBS: [(usize, Question); 4] = [(2, labels), (6, labels), (24, labels), (2, tree_weights)];

fn on_cpu(points: &ndarray::Array2<f32>, ask: Question) -> Vec<u64> {
    ask(&Engine::new(Backend::Cpu).dataset(points, Metric::Euclidean).unwrap()).unwrap().0
}

/// Lets a fault strike at every `step`-th chance that it has, and gives `judge` each call's outcome.
/// Returns how many calls it struck.
fn sweep(
    fault: Fault,
    backend: Backend,
    step: usize,
    mut judge: impl FnMut(&Context, usize, Result<Stats>),
) -> usize {
    let (mut context, mut struck) = (own_device(), 0);
    for (dims, ask) in JOBS {
        let points = scattered(1, 200, dims);
        let expected = on_cpu(&points, ask);
        for wait in (0..).step_by(step) {
            let (engine, cancel) = (engine_on(&context, backend), Cancel::new());
            // Leaves the buffers full of results that look right but are not.
            *context.faults.plan() = Plan::default();
            if fault != Fault::NoMemory {
                ask(&engine.dataset(scattered(2, 200, dims), Metric::Euclidean).unwrap()).unwrap();
            }
            *context.faults.plan() =
                Plan { fault: Some((fault, wait)), cancel: cancel.clone(), ..Plan::default() };
            let dataset = engine.dataset(&points, Metric::Euclidean).unwrap().with_cancel(cancel);
            let outcome = ask(&dataset).map(|(found, stats)| {
                assert!(found == expected, "{fault:?} at {wait} gave a wrong answer in {dims} dimensions");
                stats
            });
            if context.faults.plan().fault.take().is_some() {
                break;
            }
            struck += 1;
            judge(&context, wait, outcome);
            // Compiling the shaders again is slow, so a device that is still there stays in use.
            context.is_retired.store(fault == Fault::LostDevice, Relaxed);
            let (found, stats) = ask(&dataset.with_cancel(Cancel::new())).unwrap();
            assert!(found == expected && stats.gpu_failure.is_none(), "the call after {fault:?} at {wait}");
            if fault == Fault::LostDevice {
                context = own_device();
            }
        }
    }
    struck
}

fn is_gpu_error(context: &Context, wait: usize, outcome: Result<Stats>) {
    assert!(matches!(outcome, Err(Error::Gpu(_))) && !context.is_usable(), "at {wait}: {outcome:?}");
}

fn stays_on_gpu(_: &Context, wait: usize, outcome: Result<Stats>) {
    assert_eq!(outcome.map(|stats| stats.backend), Ok(Backend::Gpu), "at {wait}");
}

#[test]
fn a_lost_device_is_an_error_and_the_next_call_opens_another() {
    // Keeps the device that those calls open, and its shaders.
    let _shared: Arc<Context> = Context::shared(true).unwrap();
    assert!(sweep(Fault::LostDevice, Backend::Gpu, 7, is_gpu_error) >= 5);
}

#[test]
fn a_dropped_submission_is_noticed() {
    assert!(sweep(Fault::DroppedSubmission, Backend::Gpu, 1, is_gpu_error) > 30);
}

#[test]
fn a_dispatch_that_is_cut_short_is_noticed() {
    let mut errors = 0;
    let struck = sweep(Fault::ShortDispatch, Backend::Gpu, 3, |context, wait, outcome| {
        // An indirect dispatch may have had nothing to do.
        if outcome.is_err() {
            errors += 1;
            is_gpu_error(context, wait, outcome);
        }
    });
    assert!(2 * errors > struck && struck > 30, "{errors} of {struck}");
}

#[test]
fn loops_that_are_cut_short_lead_to_another_attempt() {
    assert!(sweep(Fault::ShortLoops, Backend::Gpu, 7, stays_on_gpu) > 15);
}

#[test]
fn a_buffer_that_cannot_be_made_leads_to_another_attempt() {
    assert!(sweep(Fault::NoMemory, Backend::Gpu, 2, stays_on_gpu) > 30);
}

#[test]
fn nothing_is_submitted_after_a_cancellation() {
    let struck = sweep(Fault::Cancellation, Backend::Gpu, 1, |context, wait, outcome| {
        assert_eq!((outcome.err(), context.faults.plan().submissions), (Some(Error::Cancelled), wait + 1));
    });
    assert!(struck > 30);
}

#[test]
fn auto_finishes_on_the_cpu_and_says_why() {
    for (fault, step) in [(Fault::DroppedSubmission, 4), (Fault::LostDevice, 1000)] {
        let struck = sweep(fault, Backend::Auto, step, |_, _, outcome| {
            let stats = outcome.unwrap();
            assert!(stats.gpu_failure.is_some(), "{stats:?}");
            assert_eq!((stats.backend, stats.device), (Backend::Cpu, None));
        });
        assert!(struck >= 4);
    }
}

#[test]
fn a_small_device_works_in_slabs_and_a_full_one_is_an_error() {
    let (context, points) = (own_device(), scattered(3, 300_000, 2));
    let expected = on_cpu(&points, labels);
    let ask = |backend, largest_buffer| {
        *context.faults.plan() = Plan { largest_buffer, ..Plan::default() };
        labels(&engine_on(&context, backend).dataset(&points, Metric::Euclidean)?)
    };
    assert_eq!(
        ask(Backend::Gpu, Some(1 << 10)).unwrap_err(),
        Error::Gpu("the device is out of memory".into())
    );
    let (found, stats) = ask(Backend::Auto, Some(1 << 10)).unwrap();
    assert!(found == expected && stats.gpu_failure.is_some_and(|cause| cause.contains("out of memory")));
    let (found, stats) = ask(Backend::Gpu, Some(2 << 20)).unwrap();
    assert!(found == expected && stats.method == "grid, sorted on the CPU");
}
