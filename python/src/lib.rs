//! `corescan._native`: NumPy arrays in and out of the library. The Python package checks and converts
//! the input, and `corescan/_native.pyi` gives the signatures.

mod arrays;
mod engines;
mod errors;
mod hierarchy;
mod lists;
mod parts;
mod points;
mod sparse;
mod summaries;
mod watch;

/// The native half of the corescan package.
#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        arrays::{take_rows, widen_integers},
        engines::devices,
        hierarchy::{Hierarchy, dbcv, hierarchy, hierarchy_in_lists},
        lists::{cluster_lists, find_eps_in_lists, k_distances_in_lists, predict_lists},
        parts::{add_neighbors, check, first_rows, plan, route},
        points::{cluster, default_k, find_eps, k_distances, neighbor_counts, predict},
        sparse::sparse_distances,
        summaries::summarize,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
