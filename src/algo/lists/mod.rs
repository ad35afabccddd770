//! The algorithms on neighbour lists that the caller supplies: a distance matrix, or a metric of their own.

mod graph;
mod nearest;
mod spanning;

pub use graph::{Graph, GraphClustering, NeighborSource, VisitNeighbors};
pub use nearest::NearestLists;
pub use spanning::{HdbscanLists, HierarchyLists, TreeLists};
