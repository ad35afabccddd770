//! Exact DBSCAN for large point sets, on any GPU or CPU, in linear memory.
//!
//! ```
//! use corescan::{Engine, Kind, Metric, Params};
//! use ndarray::array;
//!
//! let points = array![[0.0, 0.0], [0.4, 0.0], [0.8, 0.0], [6.0, 0.0]];
//! let engine = Engine::default();
//! let result = engine.cluster(points.view(), Metric::Euclidean, Params::new(0.5, 3)?)?;
//! assert_eq!(result.labels, [0, 0, 0, -1]);
//! assert_eq!(result.kinds, [Kind::Border, Kind::Core, Kind::Border, Kind::Noise]);
//! # Ok::<(), corescan::Error>(())
//! ```
//!
//! [`Engine::dataset`] leads to weights, groups, automatic eps, HDBSCAN and prediction, and
//! [`Engine::index`] to neighbour search.

// Imports run one way: api, algo, backend, index, geometry, runtime. tests/layers.rs checks that.
mod algo;
mod api;
mod backend;
mod geometry;
mod index;
mod runtime;

pub use algo::dbscan::verify::Mismatch;
pub use algo::dbscan::{Clustering, Kind, NOISE, Params};
pub use algo::eps::{EpsFinder, EpsRule, EpsSource, FoundEps};
pub use algo::groups::Groups;
pub use algo::hierarchy::{
    ClusterRules, EpsValues, Hdbscan, HdbscanParams, HdbscanTree, Hierarchy, Selection, Sweep, SweepPoint,
};
pub use algo::lists::{
    Graph, GraphClustering, HdbscanLists, HierarchyLists, NearestLists, NeighborSource, TreeLists,
    VisitNeighbors,
};
pub use algo::neighbors::{KDistances, Nearest, Neighbors, Radius};
pub use algo::summary::ClusterSummary;
pub use algo::tune::{Trial, Tuned, Tuner};
pub use api::{
    Dataset, DistanceBlock, Engine, GroupedModel, Index, Model, Prediction, Queries, all_devices, devices,
    parts, silence_mesa,
};
pub use geometry::{EARTH_RADIUS, Metric, Points};
pub use ndarray;
pub use runtime::budget::{available_memory, check_memory};
pub use runtime::{
    Backend, Cancel, Device, DeviceChoice, DeviceWork, Error, InstructionSet, MAX_COLUMNS, MAX_K, MAX_ROWS,
    Phase, Progress, RefusedDevice, Result, Stats,
};

/// Runs the manual's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/library.md")]
struct Manual;
