//! Device memory, the size of submissions, and sizes beyond 32 bits.

use std::sync::Arc;

use super::faults::Script;
use super::{engine_on, in_session, own_device, scattered};
use crate::backend::gpu::clocks::MOST_CLOCKS;
use crate::backend::gpu::context::Context;
use crate::backend::gpu::expected;
use crate::backend::gpu::format::{Format, Number};
use crate::backend::gpu::placement::{self, Placement};
use crate::backend::gpu::searcher::NOTHING;
use crate::backend::gpu::shaders::params::{NearestParams, Status};
use crate::backend::gpu::slabs::{Slab, capacity};
use crate::backend::gpu::walk::{Queries, Walk};
use crate::backend::{Question, Search};
use crate::geometry::metric::Norm;
use crate::geometry::space::Space;
use crate::index::{Indexed, Layout};
use crate::runtime::run::{Monitor, Run};
use crate::{Backend, Engine, MAX_COLUMNS, MAX_ROWS, Metric, Params};

fn allocated(context: &Context) -> u64 {
    context.device.generate_allocator_report().expect("Vulkan and DirectX keep one").total_allocated_bytes
}

fn labels(engine: &Engine, points: &ndarray::Array2<f32>) -> Vec<i64> {
    engine.cluster(points, Metric::Euclidean, Params::new(1.2, 5).unwrap()).unwrap().labels
}

#[test]
#[cfg_attr(target_vendor = "apple", ignore = "Metal does not report its allocations")]
fn device_memory_stays_flat_over_many_calls_and_can_be_given_back() {
    let context = own_device();
    let (engine, at_first) = (engine_on(&context, Backend::Gpu), allocated(&context));
    let held = |round: u64| {
        for (rows, dims) in [(900, 2), (40, 2), (300, 6), (100, 24)] {
            let dataset = engine.dataset(scattered(round, rows, dims), Metric::Euclidean).unwrap();
            dataset.cluster(Params::new(1.2, 5).unwrap()).unwrap();
            dataset.k_distances(3).unwrap();
        }
        allocated(&context)
    };
    let early = (0..5).map(held).max().unwrap();
    let late = (5..25).map(held).max().unwrap();
    assert!(late <= early + early / 8, "from {early} to {late} bytes");
    assert!(allocated(&context) > at_first);
    engine.release_gpu_memory();
    assert!(allocated(&context) <= at_first);
}

#[test]
fn an_upload_goes_through_a_small_ring_with_or_without_unified_memory() {
    let words = Vec::from_iter(0..20u32 << 20);
    in_session(|session| {
        session.allowance.buffer_bytes = 4 * words.len();
        let buffer = session.upload("test", &words).unwrap();
        assert!(*session.read([(&buffer, 0..words.len())]).unwrap().1[0] == words);
        assert!(session.context.faults.script().most_upload_bytes <= 40 << 20);
    });
    let (mut separate, points) = (Arc::into_inner(own_device()).unwrap(), scattered(1, 3000, 3));
    separate.is_unified = false;
    assert_eq!(
        labels(&engine_on(&Arc::new(separate), Backend::Gpu), &points),
        labels(&Engine::new(Backend::Cpu), &points)
    );
}

#[test]
fn no_submission_holds_more_work_than_the_pace_allows() {
    let context = own_device();
    (0..8).for_each(|_| context.pace.back_off());
    for (rows, dims) in [(100_000, 2), (20_000, 6), (6_000, 24)] {
        *context.faults.script() = Script::default();
        let points = scattered(1, rows, dims);
        assert_eq!(
            labels(&engine_on(&context, Backend::Gpu), &points),
            labels(&Engine::new(Backend::Cpu), &points)
        );
        let script = context.faults.script();
        assert!(script.most_work <= context.pace.budget() && script.submissions > 10, "{dims} dimensions");
    }
}

#[test]
fn only_a_few_sets_of_timestamps_are_ever_made() {
    let context = own_device();
    let lent = Vec::from_iter((0..40).filter_map(|_| context.clocks.lend(&context.device)));
    assert!(lent.len() <= MOST_CLOCKS);
    let points = scattered(1, 200, 2);
    assert_eq!(
        labels(&engine_on(&context, Backend::Gpu), &points),
        labels(&Engine::new(Backend::Cpu), &points)
    );
}

#[test]
fn every_shader_of_a_fit_is_compiled_beside_its_upload() {
    for (rows, dims) in [(5_000, 2), (5_000, 6), (300, 24)] {
        let (context, points, monitor) = (own_device(), scattered(1, rows, dims), Monitor::default());
        labels(&engine_on(&context, Backend::Gpu), &points);
        let space = &Space::new(points.into(), Metric::Euclidean).unwrap();
        let indexed = Indexed { space, layout: &Layout::default(), run: &Run::new(&monitor) };
        let format = if dims > 16 {
            Format::for_screen(dims)
        } else {
            Format::for_tree(Number::Float, Norm::Squared, dims)
        };
        let expected = expected::shaders(Search::own(indexed, Question::SomeWithin { limit: 1.0 }), format);
        let late = context.pipelines.compiled().into_iter().filter(|source| !expected.contains(source));
        // This one starts the session.
        assert_eq!(Vec::from_iter(late.map(|source| source.label())), ["signature main"]);
    }
}

#[test]
fn no_index_in_a_slab_passes_31_bits_however_large_the_input() {
    let binding = i32::MAX as usize / 64 * 64;
    for dims in [1, 2, 3, 10, 64, 65, 1536, MAX_COLUMNS] {
        let tree = |number| Format::for_tree(number, Norm::Squared, dims);
        for format in [tree(Number::Float), tree(Number::Double), Format::for_screen(dims)] {
            for len in [(1 << 31) / dims + 1, (1 << 32) / dims + 1, MAX_ROWS].map(|len| len.min(MAX_ROWS)) {
                let Ok(slab) = capacity(format, len, binding, binding) else {
                    assert_eq!(dims, MAX_COLUMNS);
                    continue;
                };
                assert!(slab < len && 4 * slab * format.stride().max(4) <= binding, "{format:?}");
                assert!(64 * format.leaves(slab) <= 1 << 31, "{format:?}");
            }
        }
    }
}

#[test]
fn positions_near_2_to_the_31_and_pair_counts_beyond_2_to_the_32_come_back_whole() {
    let stats = in_session(|session| {
        let at = std::mem::offset_of!(Status, tested_low) / 4;
        session.write_words(&session.status.clone(), at, &[u32::MAX - 9]).unwrap();
        // Two slabs from far along in a huge input. Each point of the first has a twin in the second.
        let points = ndarray::Array2::from_shape_fn((128, 1), |(row, _)| row as f32);
        let space = Space::new(points.into(), Metric::Euclidean).unwrap();
        let format = Format::for_tree(Number::Float, Norm::Squared, 1);
        let placement = Placement { format, frame: placement::frame(&space, format.number), zero_axis: 1.0 };
        let [from, to] = &[1 << 30, MAX_ROWS - 128].map(|first| {
            let placed = placement.upload(session, &space, 0..128).unwrap();
            Slab::new(session, format, first, &[placed]).unwrap()
        });
        let (heaps, job) = (
            session.zeroed("heaps", 2 * 128).unwrap(),
            NearestParams { capacity: 1, first_position: to.first as u32 },
        );
        let (queries, bounds, buffers) =
            (Queries::Range(0..128), placement.bounds(f64::MAX), &[("heaps", &heaps)]);
        let walk = Walk { job, buffers, from, to, queries, bounds, encoder: None, steps: 0 };
        let ended = walk.run(session, NOTHING, &[(&heaps, 0..2 * 128)]).unwrap();
        assert!(ended.downloads[0].chunks(2).map(|entry| entry[1] as usize).eq(to.positions()));
    });
    assert!((1 << 32..(1 << 32) + 128 * 128).contains(&stats.pair_tests));
}
