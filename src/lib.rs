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
//! [`Engine::dataset`] leads to the rest: weights, progress, cancellation, automatic eps, nearest
//! neighbours, neighbour counts, the distance matrix and prediction.

mod bits;
mod budget;
mod clustering;
mod cpu;
mod dataset;
mod dbcv;
mod density;
mod device;
mod driver;
mod duplicates;
mod engine;
mod eps;
mod error;
mod forest;
#[cfg(feature = "gpu")]
mod gpu;
mod graph;
mod groups;
mod hierarchy;
mod index;
mod memory;
mod metric;
mod min_size;
mod names;
mod nearest;
mod parallel;
mod params;
pub mod parts;
mod points;
mod reference;
mod run;
mod search;
mod simd;
mod space;
mod spanning;
mod summary;
mod verify;

pub use budget::available_memory;
pub use clustering::{Clustering, Kind, NOISE};
pub use dataset::{Dataset, DistanceBlock};
pub use device::{Device, devices};
pub use engine::{Backend, Engine};
pub use eps::{EpsFinder, EpsRule, EpsSource, FoundEps};
pub use error::{Error, Result};
pub use graph::{Graph, GraphClustering, HierarchyLists, NearestLists, NeighborSource, VisitNeighbors};
pub use groups::Groups;
pub use hierarchy::{Hdbscan, HdbscanParams, Hierarchy, Selection, SweepPoint};
pub use metric::{EARTH_RADIUS, Metric};
pub use ndarray;
pub use nearest::{KDistances, Nearest};
pub use params::Params;
pub use points::Points;
pub use run::{Cancel, DeviceWork, Phase, Progress, Stats};
pub use simd::InstructionSet;
pub use summary::ClusterSummary;
pub use verify::Mismatch;

/// The most rows that one call takes.
pub const MAX_ROWS: usize = i32::MAX as usize;
/// The most columns that a point can have.
pub const MAX_COLUMNS: usize = 1 << 20;
/// The largest k for k-dist and nearest rows.
pub const MAX_K: usize = 1 << 16;

/// Runs the manual's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/library.md")]
struct Manual;
