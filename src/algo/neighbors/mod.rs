//! Exact neighbour search: the nearest rows, and the rows within a radius.

pub(crate) mod nearest;
pub(crate) mod within;

pub use nearest::{KDistances, Nearest};
pub use within::{Neighbors, Radius};
