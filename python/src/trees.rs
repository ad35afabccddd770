//! The spanning trees: the one for DBSCAN at every eps, and HDBSCAN's.

use corescan::{
    ClusterRules, HdbscanLists, HdbscanParams, Hierarchy, HierarchyLists, TreeLists, check_memory,
};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::{Labelled, Vector, collected, labelled};
use crate::engines::{run_on_cpu, tell_gpu_failure};
use crate::errors::Result;
use crate::lists::read;
use crate::points::{Job, LONG};
use crate::sparse::{Csr, SparsePairs};

/// The size, in values, of a fit that takes as long as reading a tree of this many rows.
fn reading(rows: usize) -> usize {
    rows / 16
}

/// Unlike `PyBytes::new`, this reports a lack of memory.
fn python_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> Result<Bound<'py, PyBytes>> {
    let copy = |out: &mut [u8]| {
        out.copy_from_slice(bytes);
        Ok(())
    };
    Ok(PyBytes::new_with(py, bytes.len(), copy)?)
}

/// The tree whose cuts are DBSCAN's clusterings.
#[pyclass(frozen, module = "corescan._native")]
pub struct DbscanTree(Hierarchy);

impl DbscanTree {
    pub fn copy(&self) -> Result<Hierarchy> {
        check_memory(self.0.rows() * (12 * self.0.min_samples() + 16))?;
        Ok(self.0.clone())
    }
}

#[pymethods]
impl DbscanTree {
    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8]) -> Result<Self> {
        run_on_cpu(py, 1, 0, |_| Hierarchy::from_bytes(bytes)).map(Self)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        python_bytes(py, &run_on_cpu(py, 1, 0, |_| self.0.try_to_bytes())?)
    }

    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn min_samples(&self) -> usize {
        self.0.min_samples()
    }

    fn weights<'py>(&self, py: Python<'py>) -> Result<Vector<'py, f64>> {
        Ok(collected(self.0.weights())?.into_pyarray(py))
    }

    fn core_distances<'py>(&self, py: Python<'py>) -> Result<Vector<'py, f64>> {
        Ok(self.0.core_distances()?.into_pyarray(py))
    }

    fn eps_range<'py>(&self, py: Python<'py>, count: usize) -> Result<Vector<'py, f64>> {
        Ok(PyArray1::from_vec(
            py,
            run_on_cpu(py, 1, reading(self.rows()), |engine| self.0.eps_range(engine, count))?,
        ))
    }

    fn cut<'py>(&self, py: Python<'py>, eps: f64, threads: usize) -> Result<Labelled<'py>> {
        Ok(labelled(py, run_on_cpu(py, threads, reading(self.rows()), |engine| self.0.cut(engine, eps))?))
    }

    /// The number of clusters, and the shares of noise and of the largest cluster.
    fn sweep_point(&self, py: Python, eps: f64, threads: usize) -> Result<(usize, f64, f64)> {
        let point = run_on_cpu(py, threads, reading(self.rows()), |engine| self.0.sweep_point(engine, eps))?;
        Ok((point.clusters, point.noise_share, point.largest_share))
    }
}

/// HDBSCAN's settings, under scikit-learn's names.
#[derive(FromPyObject)]
pub struct Settings {
    min_cluster_size: usize,
    min_samples: usize,
    max_cluster_size: usize,
    cluster_selection_method: String,
    cluster_selection_epsilon: f64,
    allow_single_cluster: bool,
    alpha: f64,
}

impl Settings {
    fn params(&self) -> corescan::Result<HdbscanParams> {
        HdbscanParams::new(self.min_cluster_size, self.min_samples)?
            .with_max_cluster_size(self.max_cluster_size)
            .with_selection(self.cluster_selection_method.parse()?)
            .with_single_cluster(self.allow_single_cluster)
            .with_selection_eps(self.cluster_selection_epsilon)?
            .with_alpha(self.alpha)
    }
}

/// The tree that HDBSCAN picks its clusters from.
#[pyclass(frozen, module = "corescan._native")]
pub struct HdbscanTree {
    tree: corescan::HdbscanTree,
    /// The rules of the fit that built it. A stored tree has none.
    rules: Option<ClusterRules>,
}

#[pymethods]
impl HdbscanTree {
    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8]) -> Result<Self> {
        Self::from_version_1(py, bytes, 1.0)
    }

    /// Release 0.1.0 kept alpha beside the bytes.
    #[staticmethod]
    fn from_version_1(py: Python, bytes: &[u8], alpha: f64) -> Result<Self> {
        let tree = run_on_cpu(py, 1, 0, |_| corescan::HdbscanTree::from_bytes_with_alpha(bytes, alpha))?;
        Ok(Self { tree, rules: None })
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        python_bytes(py, &run_on_cpu(py, 1, 0, |_| self.tree.to_bytes())?)
    }

    fn rows(&self) -> usize {
        self.tree.rows()
    }

    /// The labels and probabilities, under the settings that it was built for.
    fn clusters<'py>(&self, py: Python<'py>) -> Result<(Vector<'py, i64>, Vector<'py, f64>)> {
        let rules = self.rules.ok_or_else(|| PyValueError::new_err("a stored tree has no settings"))?;
        let found = run_on_cpu(py, 1, reading(self.rows()), |engine| self.tree.clusters(engine, rules))?;
        Ok((found.clustering.labels.into_pyarray(py), found.probabilities.into_pyarray(py)))
    }

    fn cut<'py>(
        &self,
        py: Python<'py>,
        height: f64,
        min_size: usize,
        threads: usize,
    ) -> Result<Vector<'py, i64>> {
        let cut = |engine: &_| self.tree.components_below(engine, height, min_size);
        Ok(run_on_cpu(py, threads, reading(self.rows()), cut)?.into_pyarray(py))
    }
}

/// Builds the tree for cuts from dense points.
#[pyfunction]
pub fn dbscan_tree(py: Python, job: Job, min_samples: usize) -> Result<DbscanTree> {
    let tree = job.ask(py, LONG, |dataset| dataset.hierarchy(min_samples))?;
    tell_gpu_failure(py, tree.stats()).map(|()| DbscanTree(tree))
}

/// Builds HDBSCAN's tree from dense points.
#[pyfunction]
pub fn hdbscan_tree(py: Python, job: Job, settings: Settings) -> Result<HdbscanTree> {
    let params = settings.params()?;
    let tree = job.ask(py, LONG, |dataset| dataset.hdbscan_tree(params))?;
    tell_gpu_failure(py, tree.stats()).map(|()| HdbscanTree { tree, rules: Some(params.rules()) })
}

/// Builds the tree for cuts from chunks, as [`fill`] reads them.
#[pyfunction]
pub fn dbscan_tree_in_lists(
    rows: usize,
    min_samples: usize,
    nearest: &Bound<PyAny>,
    all: &Bound<PyAny>,
    sparse: Option<(String, Csr)>,
) -> Result<DbscanTree> {
    Ok(DbscanTree(fill(HierarchyLists::new(rows, min_samples)?, nearest, all, sparse)?.finish()?))
}

/// Builds HDBSCAN's tree from chunks, as [`fill`] reads them.
#[pyfunction]
pub fn hdbscan_tree_in_lists(
    rows: usize,
    settings: Settings,
    nearest: &Bound<PyAny>,
    all: &Bound<PyAny>,
    sparse: Option<(String, Csr)>,
) -> Result<HdbscanTree> {
    let params = settings.params()?;
    let tree = fill(HdbscanLists::new(rows, params)?, nearest, all, sparse)?.finish()?;
    Ok(HdbscanTree { tree, rules: Some(params.rules()) })
}

/// Reads chunks of each row's nearest, then of all its distances. With `sparse`, a metric and its rows,
/// the latter are lower bounds.
fn fill<Tree: Send>(
    mut lists: TreeLists<Tree>,
    nearest: &Bound<PyAny>,
    all: &Bound<PyAny>,
    sparse: Option<(String, Csr)>,
) -> Result<TreeLists<Tree>> {
    let mut sparse = match &sparse {
        Some((metric, matrix)) => Some((SparsePairs::new(metric.parse()?), matrix.rows()?)),
        None => None,
    };
    let push_nearest = |list: &[u32], distances: &[f64]| {
        lists.push_nearest(list.iter().copied().zip(distances.iter().copied()))
    };
    read(nearest, push_nearest, || Ok(()))?;
    let mut row = -1;
    let push_all = |list: &[u32], bounds: &[f64]| {
        row += 1;
        lists.push_all(list.iter().copied().zip(bounds.iter().copied()), |other, bound| match &mut sparse {
            Some((pairs, stored)) => pairs.distance(stored(row), stored(other.into())),
            None => Ok(bound),
        })
    };
    read(all, push_all, || Ok(()))?;
    Ok(lists)
}
