//! What every layer needs to run: errors, progress, statistics, threads, memory and SIMD.

pub(crate) mod bits;
pub(crate) mod budget;
mod device;
mod error;
pub(crate) mod forest;
pub(crate) mod memory;
pub(crate) mod names;
pub(crate) mod parallel;
pub(crate) mod run;
pub(crate) mod simd;
mod stats;
pub(crate) mod threads;

pub use device::{Device, DeviceChoice, RefusedDevice};
pub use error::{Error, Result};
pub use run::{Cancel, Progress};
pub use simd::InstructionSet;
pub use stats::{Backend, DeviceWork, Phase, Stats};

/// The most rows that one call takes.
pub const MAX_ROWS: usize = i32::MAX as usize;
/// The most columns that a point can have.
pub const MAX_COLUMNS: usize = 1 << 20;
/// The largest k for k-dist and nearest rows.
pub const MAX_K: usize = 1 << 16;
