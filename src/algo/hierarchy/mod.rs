//! Every eps at once: the minimum spanning tree under mutual reachability, and what follows from it.

mod boruvka;
pub(crate) mod condensed;
pub(crate) mod cut;
pub(crate) mod hdbscan;
mod params;
mod reference;
mod selection;
mod stored;
pub(crate) mod sweep;
pub(crate) mod tree;

pub use cut::Hierarchy;
pub use hdbscan::{Hdbscan, HdbscanTree};
pub use params::{ClusterRules, HdbscanParams, Selection};
pub use sweep::{EpsValues, Sweep, SweepPoint};
