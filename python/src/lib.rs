//! `corescan._native`: NumPy arrays in and out of the library. The Python package checks and converts
//! the input, and `corescan/_native.pyi` gives the signatures.

mod arrays;
mod engines;
mod errors;
mod kept;
mod lists;
mod model;
mod neighbors;
mod parts;
mod points;
mod sparse;
mod summaries;
mod trees;
mod watch;

/// The native half of the corescan package.
#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        arrays::{take_rows, widen_integers},
        engines::{chosen_device, devices, release_gpu_memory},
        lists::{cluster_lists, find_eps_in_lists, k_distances_in_lists, predict_lists},
        model::Model,
        neighbors::{Index, split},
        parts::{add_neighbors, check, first_rows, plan, route},
        points::{cluster, default_k, find_eps, k_distances, neighbor_counts},
        sparse::sparse_distances,
        summaries::{centroids, dbcv, medoids, summarize},
        trees::{
            DbscanTree, HdbscanTree, dbscan_tree, dbscan_tree_in_lists, hdbscan_tree, hdbscan_tree_in_lists,
        },
    };

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        // SAFETY: an import holds the GIL, which is all that guards Python's own changes to the environment.
        unsafe { corescan::silence_mesa() };
        Ok(())
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
