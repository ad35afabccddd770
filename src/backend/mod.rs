//! The back ends, which only answer questions about distances.
//!
//! An algorithm describes a [`Search`] and hands it to a [`Processor`], which sets up a [`Searcher`] for it.

pub(crate) mod components;
pub(crate) mod core_graph;
pub(crate) mod cpu;
pub(crate) mod dispatch;
#[cfg(feature = "gpu")]
pub(crate) mod estimate;
#[cfg(feature = "gpu")]
pub(crate) mod gpu;
pub(crate) mod neighborhoods;
mod plan;
pub(crate) mod reference;
mod screen;
mod searcher;
mod waiting;

pub(crate) use searcher::{Processor, Question, Search, Searcher, TakeList, Work, bytes_a_row};
