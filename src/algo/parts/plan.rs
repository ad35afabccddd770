//! Cutting space into regions of bounded load, and sending rows to them.
//!
//! Under every metric, neighbours differ by at most one *reach* along each axis. So the neighbours of a
//! region's own rows lie within one reach of its box, and their neighbours within two.

use ndarray::Array2;

use crate::algo::dbscan::Params;
use crate::geometry::metric::Transform;
use crate::geometry::points::{Value, flat, with_matrix};
use crate::geometry::space::Space;
use crate::geometry::{Metric, Points};
use crate::runtime::Result;
use crate::runtime::memory::zeroed;

/// Meeting in pairs costs the square of a region's load. A cut must leave at most this share of that.
const WORTH_CUTTING: f64 = 0.8;
const AXES_TRIED: usize = 4;
const QUANTILES_TRIED: usize = 16;

/// A node of a [`Plan`]'s tree.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Branch {
    /// Coordinates below `at` belong to the next node, and the others to node `above`.
    Cut {
        /// The coordinate that is compared.
        axis: usize,
        /// Where space is cut.
        at: f64,
        /// The index of the upper side's node.
        above: usize,
    },
    /// A region, which has the parts from `first` up to `end`.
    Region {
        /// Its first part.
        first: usize,
        /// One past its last part.
        end: usize,
    },
}

/// Where a row lies for the region that it is sent to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Zone {
    /// The region's own, and in no other's inner halo.
    Private = 0,
    /// The region's own, and in another's inner halo.
    Shared = 1,
    /// In the inner halo: it may neighbour an own row, and all its neighbours are sent too.
    Inner = 2,
    /// In the outer halo: it is sent only to be counted.
    Outer = 3,
}

/// The rows that one part gets from one batch of points.
#[derive(Debug, Clone, Default)]
pub struct Delivery {
    /// Their indices in the batch, in order.
    pub rows: Vec<u32>,
    /// Their zones.
    pub zones: Vec<Zone>,
}

/// A division of all rows into parts. It is plain data, so that it can be sent to other machines.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    /// The metric.
    pub metric: Metric,
    /// The most by which neighbours differ along an axis.
    pub reach: f64,
    /// The tree of cuts, root first.
    pub tree: Vec<Branch>,
    /// For each part, the row from which it takes its region's rows.
    pub starts: Vec<u64>,
}

impl Plan {
    /// Plans from an even sample, whose row numbers ascend. No part gets more than `capacity` of the
    /// sample's rows, halo included. The sample bears only on the balance, never on the labels.
    ///
    /// # Panics
    /// If `rows` is shorter than the sample.
    pub fn new(sample: Points, rows: &[u64], metric: Metric, eps: f64, capacity: usize) -> Result<Self> {
        Params::new(eps, 1)?;
        let space = Space::new(sample.view(), metric)?;
        // The margins cover the distance function's rounding, and squares that underflow.
        let length = if is_plain(metric) { eps } else { space.norm().length(space.limit(eps)) + 1e-150 };
        let reach = (length * (1.0 + 1e-9)).next_up();
        let mut plan = Self { metric, reach, tree: Vec::new(), starts: Vec::new() };
        plan.divide(&plan.coordinates(sample)?, rows, (0..rows.len()).collect(), capacity.max(1));
        Ok(plan)
    }

    /// Checks a batch of points that starts at row `first_row`, and returns each part's share of it.
    ///
    /// # Panics
    /// If the points have fewer columns than the sample had.
    pub fn route(&self, points: Points, first_row: u64) -> Result<Vec<Delivery>> {
        let mut deliveries = vec![Delivery::default(); self.starts.len()];
        let (points, mut found) = (self.coordinates(points)?, Vec::new());
        with_matrix!(points, matrix => {
            for (row, point) in (0..).zip(flat(matrix).chunks(matrix.ncols().max(1))) {
                self.locate(point, 0, Zone::Private, &mut found);
                let is_shared = found.iter().any(|&(_, _, zone)| zone == Zone::Inner);
                for (first, end, zone) in found.drain(..) {
                    let later = self.starts[first + 1..end].partition_point(|&start| start <= first_row + u64::from(row));
                    let delivery = &mut deliveries[first + later];
                    delivery.rows.push(row);
                    delivery.zones.push(if is_shared { zone.max(Zone::Shared) } else { zone });
                }
            }
        });
        Ok(deliveries)
    }

    /// Lists the regions below a node that need a point: their parts, and its zone in each.
    fn locate<T: Value>(
        &self,
        point: &[T],
        mut node: usize,
        zone: Zone,
        found: &mut Vec<(usize, usize, Zone)>,
    ) {
        loop {
            let (axis, at, above) = match self.tree[node] {
                Branch::Cut { axis, at, above } => (axis, at, above),
                Branch::Region { first, end } => return found.push((first, end, zone)),
            };
            let value = point[axis].widen();
            let (near, far) =
                std::hint::select_unpredictable(value < at, (node + 1, above), (above, node + 1));
            let gap = (value - at).abs();
            if gap <= self.halo() {
                self.locate(
                    point,
                    far,
                    zone.max(if gap <= self.reach { Zone::Inner } else { Zone::Outer }),
                    found,
                );
            }
            node = near;
        }
    }

    /// Two reaches, and room for the rounding of a gap.
    fn halo(&self) -> f64 {
        self.reach * (2.0 + 1e-9)
    }

    /// Checked points as row-major coordinates that do not depend on the other rows.
    fn coordinates<'a>(&self, points: Points<'a>) -> Result<Points<'a>> {
        let points = points.into_row_major()?;
        let space = Space::new(points.view(), self.metric)?;
        if is_plain(self.metric) {
            drop(space);
            return Ok(points);
        }
        let dims = space.dims() - usize::from(space.has_zero_rows());
        let mut values = zeroed(space.len() * dims)?;
        values.chunks_mut(dims.max(1)).enumerate().for_each(|(row, out)| space.coordinates(row, out));
        Ok(Array2::from_shape_vec((space.len(), dims), values).expect("one a row and axis").into())
    }

    /// Adds the subtree for the sample's `members`, which are a region's own rows and its halo.
    fn divide(&mut self, sample: &Points, rows: &[u64], members: Vec<usize>, capacity: usize) {
        let node = self.tree.len();
        let cut = (members.len() > capacity).then(|| self.best_cut(sample, &members)).flatten();
        let Some((axis, at)) = cut else {
            let (first, parts) = (self.starts.len(), members.len().div_ceil(capacity));
            self.starts.push(0);
            self.starts.extend((1..parts).map(|part| rows[members[part * members.len() / parts]]));
            return self.tree.push(Branch::Region { first, end: self.starts.len() });
        };
        let halo = self.halo();
        let side = |sign: f64| {
            members.iter().copied().filter(|&member| sign * (at - sample.get(member, axis)) <= halo).collect()
        };
        self.tree.push(Branch::Cut { axis, at, above: 0 });
        self.divide(sample, rows, side(-1.0), capacity);
        self.tree[node] = Branch::Cut { axis, at, above: self.tree.len() };
        self.divide(sample, rows, side(1.0), capacity);
    }

    /// The axis and place at which to cut, unless the halos would cover too much.
    fn best_cut(&self, sample: &Points, members: &[usize]) -> Option<(usize, f64)> {
        let (len, halo) = (members.len() as f64, self.halo());
        let values = |axis| members.iter().map(move |&member| sample.get(member, axis));
        let spread = |axis| {
            let mean: f64 = values(axis).map(|value| value / len).sum();
            values(axis).map(|value| (value - mean).abs()).sum::<f64>()
        };
        let mut axes: Vec<(f64, usize)> = (0..sample.columns()).map(|axis| (spread(axis), axis)).collect();
        axes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut best = (WORTH_CUTTING * len * len, None);
        for &(_, axis) in axes.iter().take(AXES_TRIED) {
            let mut sorted: Vec<f64> = values(axis).collect();
            sorted.sort_unstable_by(f64::total_cmp);
            for quantile in (1..QUANTILES_TRIED).map(|at| sorted[at * sorted.len() / QUANTILES_TRIED]) {
                // A cut just clear of a crowd keeps it out of the other side's halo.
                for at in [0.0, -1.01, 1.01]
                    .map(|halos| quantile + halos * halo)
                    .into_iter()
                    .filter(|at| at.is_finite())
                {
                    let below = sorted.partition_point(|&value| value - at <= halo) as f64;
                    let above = len - sorted.partition_point(|&value| at - value > halo) as f64;
                    let cost = below * below + above * above;
                    if cost < best.0 {
                        best = (cost, Some((axis, at)));
                    }
                }
            }
        }
        best.1
    }
}

/// Whether the stored values are the coordinates.
fn is_plain(metric: Metric) -> bool {
    metric.definition().transform == Transform::Plain
}
