//! The public calls. Each checks its arguments, enters the engine's threads and calls one algorithm.

#[cfg(feature = "gpu")]
mod auto;
mod dataset;
mod engine;
mod index;
mod matrix;
mod model;
pub mod parts;
mod summaries;
mod trees;

pub use dataset::Dataset;
pub use engine::{Engine, devices};
pub use index::{Index, Queries};
pub use matrix::DistanceBlock;
pub use model::{GroupedModel, Model, Prediction};
