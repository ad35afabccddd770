//! Points, metrics and the exact distance between two rows.

mod checks;
pub(crate) mod density;
pub(crate) mod duplicates;
pub(crate) mod exact;
pub(crate) mod metric;
pub(crate) mod points;
pub(crate) mod powers;
pub(crate) mod space;
mod transforms;

pub use metric::{EARTH_RADIUS, Metric};
pub use points::Points;
