//! The public calls. Each checks its arguments, enters the engine's threads and calls one algorithm.

#[cfg(feature = "gpu")]
pub(crate) mod auto;
mod dataset;
mod devices;
mod engine;
mod index;
mod matrix;
mod model;
pub mod parts;
mod summaries;
mod trees;

pub use dataset::Dataset;
pub use devices::{all_devices, devices, silence_mesa};
pub use engine::Engine;
pub use index::{Index, Queries};
pub use matrix::DistanceBlock;
pub use model::{GroupedModel, Model, Prediction};
