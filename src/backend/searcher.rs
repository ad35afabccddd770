//! The questions that every back end answers.

use std::ops::Range;

use crate::geometry::density::Density;
use crate::index::Layout;
use crate::backend::neighborhoods::Neighborhoods;
use crate::runtime::run::Run;
use crate::geometry::space::Space;
use crate::backend::components::Spanning;
use crate::algo::dbscan::{Clustering};
use crate::runtime::{Result};

/// One call's points, of which there is at least one.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub space: &'a Space<'a>,
    /// Index work, kept between calls on the same points.
    pub layout: &'a Layout,
    pub run: &'a Run<'a>,
}

pub(crate) trait Search: Sync {
    fn cluster(&self, job: Job, eps: f64, density: Density) -> Result<Clustering>;

    /// Labels the rows that follow the first `known.len()`, which are core points of those clusters.
    fn predict(&self, job: Job, eps: f64, known: &[u32]) -> Result<Vec<i64>>;

    /// Tells `found` every row's nearest others. There are more than `found.k()` rows.
    fn nearest(&self, job: Job, found: &Neighborhoods) -> Result<()>;

    /// Completes the spanning tree. There are at least two rows.
    fn span(&self, job: Job, spanning: &mut Spanning) -> Result<()>;

    /// Each row's number of neighbours within `radius`, itself included.
    fn count(&self, job: Job, radius: f64) -> Result<Vec<u32>>;

    /// Fills a row-major block of the distance matrix, and returns a bound on its absolute error.
    fn distances(&self, job: Job, rows: Range<usize>, columns: Range<usize>, out: &mut [f64]) -> Result<f64>;
}
