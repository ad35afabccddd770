//! The engine's tests: every back end against worked answers and against the reference.

mod auto;
mod cases;
mod control;
mod equality;
mod extremes;
#[cfg(feature = "gpu")]
mod gpu;
mod hdbscan;
mod hierarchy;
mod input;
mod nearest;
mod queries;
mod support;
mod tiles;
mod tune;
