//! How points are laid out on the device, and so what its shaders are compiled for.

use crate::geometry::metric::Norm;
use crate::index::LEAF;

/// The type of a coordinate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Number {
    Float,
    /// An i32, with 31 bits across the widest axis where f32 has 25.
    Fixed,
    /// An f64 in software: slow, but never unsure.
    Double,
}

/// How a query finds the points to measure: a file in `shaders/walk/`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Route {
    Alone,
    Together,
    Screened,
}

/// The sizes of a point that workgroups share leaves of, in chunks. Few, so that few shaders are compiled.
const TILE_CHUNKS: [usize; 8] = [1, 2, 3, 4, 6, 8, 12, 16];
/// Up to this many dimensions, points are ordered along a curve through a grid.
pub(super) const GRID_DIMS: usize = 3;

/// A point is a row of *chunks*, each a vector of coordinates.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Format {
    pub number: Number,
    pub route: Route,
    pub norm: Norm,
    pub dims: usize,
}

impl Format {
    pub fn for_tree(number: Number, norm: Norm, dims: usize) -> Self {
        let is_tiled = number != Number::Double && (GRID_DIMS + 1..=4 * TILE_CHUNKS[7]).contains(&dims);
        Self { number, route: if is_tiled { Route::Together } else { Route::Alone }, norm, dims }
    }

    pub fn for_screen(dims: usize) -> Self {
        Self { number: Number::Float, route: Route::Screened, norm: Norm::Squared, dims }
    }

    pub fn is_exact(self) -> bool {
        self.number == Number::Double
    }

    pub fn is_screened(self) -> bool {
        self.route == Route::Screened
    }

    /// Coordinates in a chunk.
    pub fn width(self) -> usize {
        if self.is_exact() { 1 } else { self.dims.clamp(2, 4) }
    }

    pub fn chunks(self) -> usize {
        let least = self.dims.div_ceil(self.width());
        let tiled = TILE_CHUNKS.into_iter().find(|&chunks| chunks >= least && self.route == Route::Together);
        tiled.unwrap_or(least)
    }

    /// Words in a point.
    pub fn stride(self) -> usize {
        self.chunks() * if self.width() <= 2 { 2 } else { 4 }
    }

    /// Words in a coordinate, or in a reduced distance.
    pub fn number_words(self) -> usize {
        if self.is_exact() { 2 } else { 1 }
    }

    /// The chunks of a query that stay in registers: all or none.
    pub fn held(self) -> usize {
        let is_short = self.route == Route::Together || (self.dims <= GRID_DIMS && !self.is_exact());
        if is_short { self.chunks() } else { 0 }
    }

    /// Points in a leaf. A walk cannot pause within one, so long rows get short leaves.
    pub fn leaf(self) -> usize {
        if self.dims <= GRID_DIMS { 8 } else { LEAF.min(1 << (2048 / self.chunks()).max(1).ilog2()) }
    }

    /// The leaves of a tree over this many points, rounded up to a power of two. Node numbers are below
    /// twice this. A screen has no tree.
    pub fn leaves(self, len: usize) -> usize {
        if self.is_screened() { 0 } else { len.div_ceil(self.leaf()).next_power_of_two() }
    }

    /// Whether the device has a way to put these points in spatial order.
    pub fn is_sortable(self) -> bool {
        !self.is_screened() && self.held() > 0
    }

    pub fn method(self, is_sorted_on_device: bool) -> &'static str {
        match (self.dims <= GRID_DIMS, self.is_exact(), is_sorted_on_device) {
            _ if self.is_screened() => "int8 screen",
            (true, false, true) => "grid",
            (true, false, false) => "grid, sorted on the CPU",
            (true, true, _) => "grid in f64",
            (false, false, true) => "k-d tree",
            (false, false, false) => "k-d tree, sorted on the CPU",
            (false, true, _) => "k-d tree in f64",
        }
    }
}

/// The low word, then the high.
pub(super) fn halves(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}

pub(super) fn whole(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
