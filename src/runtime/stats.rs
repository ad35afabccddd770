//! What a call reports about its work.

use std::time::Duration;

use super::Device;
use super::names::named;

/// Where the geometry is computed. Every back end gives the same results.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum Backend {
    /// A hardware GPU where a short trial shows that it gains, else the CPU. Never a software adapter.
    #[default]
    Auto,
    /// WGSL shaders, on a software adapter if there is no other. With no adapter it is an error.
    Gpu,
    /// Threads and SIMD.
    Cpu,
    /// The plain quadratic algorithm, on one thread.
    Reference,
}

named!(Backend, "back end", { Auto => "auto", Gpu => "gpu", Cpu => "cpu", Reference => "reference" });

/// A step of the work. A call goes through those that it needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// Putting the points in spatial order.
    Index,
    /// Counting neighbours.
    Count,
    /// Linking core points.
    Link,
    /// Numbering the clusters.
    Number,
    /// Giving border points their clusters.
    Border,
    /// Writing the labels in row order.
    Label,
    /// Finding nearest neighbours.
    Nearest,
    /// One round of the search for the spanning tree.
    Span,
    /// Listing the rows within a radius.
    List,
    /// Going through several values of eps.
    Sweep,
    /// Computing the distance matrix.
    Distances,
}

named!(Phase, "phase", {
    Index => "index",
    Count => "count",
    Link => "link",
    Number => "number",
    Border => "border",
    Label => "label",
    Nearest => "nearest",
    Span => "span",
    List => "list",
    Sweep => "sweep",
    Distances => "distances",
});

/// What a call did.
#[derive(Debug, Clone, PartialEq, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The back end that gave the result; never [`Backend::Auto`].
    pub backend: Backend,
    /// The adapter, if the back end was the GPU.
    pub device: Option<Device>,
    /// The search that the back end chose, for people to read.
    pub method: &'static str,
    /// Pairs of points that a kernel tested.
    pub pair_tests: u64,
    /// Products of two int8 codes that the screen computed; 0 if a tree was searched.
    pub multiply_adds: u64,
    /// Pairs that a kernel left to the f64 distance function.
    pub unsure_pairs: u64,
    /// The time that each phase took.
    pub phases: Vec<(Phase, Duration)>,
    /// The time that the whole call took.
    pub elapsed: Duration,
    /// What the GPU did in each phase; empty if none was used.
    pub device_work: Vec<DeviceWork>,
    /// Why [`Backend::Auto`] left the GPU and finished on the CPU, if it did.
    pub gpu_failure: Option<String>,
}

/// What the GPU did in one phase.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct DeviceWork {
    /// The phase.
    pub phase: Phase,
    /// The time in shaders, by the device's own clock if it has one.
    pub device_time: Option<Duration>,
    /// The part of the phase's time in which the host waited for the device or for its compiler.
    pub waited: Duration,
    /// Bytes sent to the device.
    pub bytes_up: u64,
    /// Bytes fetched from it.
    pub bytes_down: u64,
    /// Dispatches, empty indirect ones included.
    pub dispatches: u64,
    /// The times that the host waited for an answer.
    pub round_trips: u64,
}

impl Stats {
    #[cfg(feature = "gpu")]
    pub(crate) fn work_in(&mut self, phase: Phase) -> &mut DeviceWork {
        let at = self.device_work.iter().position(|work| work.phase == phase).unwrap_or_else(|| {
            let (device_time, waited, bytes_up, bytes_down, dispatches, round_trips) = Default::default();
            self.device_work.push(DeviceWork {
                phase,
                device_time,
                waited,
                bytes_up,
                bytes_down,
                dispatches,
                round_trips,
            });
            self.device_work.len() - 1
        });
        &mut self.device_work[at]
    }
}
