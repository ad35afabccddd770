//! The algorithms. Each asks a back end about distances, and decides the result itself.

pub(crate) mod centres;
pub(crate) mod dbcv;
pub(crate) mod dbscan;
pub(crate) mod eps;
pub(crate) mod groups;
pub(crate) mod hierarchy;
mod input;
pub(crate) mod lists;
pub(crate) mod neighbors;
pub(crate) mod parts;
pub(crate) mod predict;
mod sets;
pub(crate) mod summary;
pub(crate) mod tune;

pub(crate) use input::{Input, Pairing};
