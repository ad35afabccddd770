//! Device memory over many calls, sizes beyond 32 bits, and the self-check of cooperative matrices.

use super::faults::Fault;
use super::{engine_on, own_device, scattered};
use crate::backend::gpu::FUEL;
use crate::backend::gpu::cooperative::Shape;
use crate::backend::gpu::index::{Visit, Window, slab_len};
use crate::backend::gpu::lanes::{Format, Lanes, Number, Route};
use crate::backend::gpu::session::Session;
use crate::backend::gpu::shaders::Task;
use crate::backend::gpu::walk::{Queries, Walk};
use crate::geometry::metric::Norm;
use crate::runtime::run::{Monitor, Run};
use crate::geometry::space::Space;
use crate::runtime::{Backend, MAX_COLUMNS, MAX_ROWS};
use crate::geometry::{Metric};
use crate::algo::dbscan::{Params};

#[test]
#[cfg_attr(target_vendor = "apple", ignore = "Metal does not report its allocations")]
fn device_memory_stays_flat_over_many_calls() {
    let context = own_device();
    let engine = engine_on(&context, Backend::Gpu);
    let held = |round: u64| {
        for (rows, dims) in [(900, 2), (40, 2), (300, 6), (100, 24)] {
            let dataset = engine.dataset(scattered(round, rows, dims), Metric::Euclidean).unwrap();
            dataset.cluster(Params::new(1.2, 5).unwrap()).unwrap();
            dataset.k_distances(3).unwrap();
        }
        context.device.generate_allocator_report().expect("Vulkan and DirectX keep one").total_allocated_bytes
    };
    let early = (0..5).map(held).max().unwrap();
    let late = (5..40).map(held).max().unwrap();
    assert!(late <= early + early / 8, "from {early} to {late} bytes");
}

#[test]
fn no_index_in_a_window_passes_31_bits_however_large_the_input() {
    let binding = i32::MAX as usize / 16 * 16;
    for dims in [1, 2, 3, 10, 64, 65, 1536, MAX_COLUMNS] {
        let tree = |number| Format::for_tree(number, Norm::Squared, dims);
        let screened = Format { route: Route::Screened, ..tree(Number::Float) };
        for format in [tree(Number::Float), tree(Number::Double), screened] {
            for len in [(1 << 31) / dims + 1, (1 << 32) / dims + 1, MAX_ROWS].map(|len| len.min(MAX_ROWS)) {
                let Ok(slab) = slab_len(format, len, binding, binding) else {
                    assert_eq!(dims, MAX_COLUMNS);
                    continue;
                };
                let (window, leaves) = (2 * slab, (2 * slab / format.leaf()).next_power_of_two());
                assert!(slab < len && slab.is_power_of_two(), "{format:?}");
                assert!(
                    4 * window * format.stride().max(3) <= binding && 64 * leaves <= 1 << 31,
                    "{format:?}"
                );
            }
        }
    }
}

#[test]
fn positions_near_2_to_the_31_and_pair_counts_beyond_2_to_the_32_come_back_whole() {
    let (context, pool, monitor) = (own_device(), Default::default(), Monitor::default());
    let run = Run::new(&monitor);
    let session = &mut Session::new(&context, &pool, &run, 1 << 20, FUEL);
    let counted = session.upload_words(&[u32::MAX - 9]).unwrap();
    session.copy(&counted, 0..1, &session.status.clone(), 2);

    // Two slabs from far along in a huge input. Each point of the first has a twin in the second.
    let points = ndarray::Array2::from_shape_fn((256, 1), |(row, _)| (row % 128) as f32);
    let space = Space::new(points.into(), Metric::Euclidean).unwrap();
    let lanes = Lanes::new(&space, Format::for_tree(Number::Float, Norm::Squared, 1), None);
    let (first, second) = (1 << 30, MAX_ROWS + 1 - 256);
    let on_device = lanes.upload(session, &space, 256, |row| row as u32).unwrap();
    let slabs = [first..first + 128, second..second + 128];
    let window = &Window::new(session, lanes.format, slabs, on_device, None).unwrap();
    for (visit, start) in [(Visit { from: 0, to: 1 }, second), (Visit { from: 1, to: 0 }, first)] {
        let state = session.zeroed(2 * 128);
        let (queries, own) = (&Queries::Range(0..128), &window.heap_params(1, &lanes));
        let (bounds, buffers) = (lanes.bounds(f64::MAX), &[("state", &state)]);
        Walk { task: Task::Nearest, window, visit, queries, bounds, own, buffers, steps: 0 }
            .run(session)
            .unwrap();
        let (_, [heaps]) = session.read([(&state, 2 * 128)]).unwrap();
        assert!(heaps.chunks(2).map(|entry| entry[1] as usize).eq(start..start + 128));
    }
    assert!((1 << 32..(1 << 32) + 256 * 128).contains(&run.finish().pair_tests));
}

#[test]
fn cooperative_matrices_are_used_where_they_are_listed_unless_the_check_fails() {
    let method = |context| {
        let engine = engine_on(context, Backend::Gpu);
        engine
            .cluster(scattered(1, 200, 24), Metric::Euclidean, Params::new(1.2, 5).unwrap())
            .unwrap()
            .stats
            .method
    };
    let (sound, faulty) = (own_device(), own_device());
    assert_eq!(method(&sound).contains("cooperative"), sound.listed_shape.is_some());
    faulty.faults.plan().fault = Some((Fault::ShortDispatch, 0));
    assert_eq!(Shape::checked(&faulty), None);
    faulty.faults.plan().fault = None;
    assert_eq!(method(&faulty), "int8 screen");
}
