//! Leaves of consecutive positions, under a tree of tight boxes. Both are laid out by axis, so
//! that one vector holds many points or many boxes.

use std::ops::Range;

use fearless_simd::{Level, Simd, SimdBase, dispatch};

use super::Frame;
use super::Indexed;
use crate::runtime::Phase;
use crate::runtime::memory::{Aligned, zeroed};
use crate::runtime::simd::{Scalar, load};
use crate::runtime::{Result, bits, parallel};

/// The points in a leaf. Each has a *lane*, its place in the leaf's vectors and its bit in a mask.
pub(crate) const LEAF: usize = 32;
/// The children of one parent. They are *siblings*, and their boxes are stored side by side.
pub(crate) const FAN: usize = 16;

/// A node by height and rank. Height 0 holds the leaves.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub height: usize,
    pub rank: usize,
    /// Where it is in an array over all nodes, in which each height starts at a multiple of [`FAN`].
    pub id: usize,
}

impl Node {
    /// The sibling that is `slot` places further on.
    #[inline(always)]
    pub fn sibling(self, slot: usize) -> Self {
        Self { rank: self.rank + slot, id: self.id + slot, ..self }
    }
}

/// The tree over a number of points, without its geometry.
#[derive(Clone)]
pub(crate) struct Shape {
    len: usize,
    /// The ids at each height. The nodes of the top height are all siblings.
    heights: Vec<Range<usize>>,
}

impl Shape {
    pub fn new(len: usize) -> Self {
        let above = |below: &Range<usize>| {
            let start = below.end.next_multiple_of(FAN);
            (below.len() > FAN).then(|| start..start + below.len().div_ceil(FAN))
        };
        Self { len, heights: std::iter::successors(Some(0..len.div_ceil(LEAF)), above).collect() }
    }

    pub fn leaves(&self) -> usize {
        self.heights[0].len()
    }

    pub fn heights(&self) -> usize {
        self.heights.len()
    }

    /// The length of an array over all nodes.
    pub fn ids(&self) -> usize {
        self.heights[self.heights() - 1].start + FAN
    }

    #[inline(always)]
    pub fn node(&self, height: usize, rank: usize) -> Node {
        Node { height, rank, id: self.heights[height].start + rank }
    }

    /// The first sibling of a leaf's ancestor, and how many places further on the ancestor is.
    #[inline(always)]
    pub fn ancestor(&self, leaf: usize, height: usize) -> (Node, usize) {
        let rank = leaf >> (height * FAN.ilog2() as usize);
        (self.node(height, rank - rank % FAN), rank % FAN)
    }

    #[inline(always)]
    pub fn positions(&self, node: Node) -> Range<usize> {
        let size = LEAF << (node.height * FAN.ilog2() as usize);
        node.rank * size..self.len.min((node.rank + 1) * size)
    }

    /// The lanes of a leaf that hold points.
    #[inline(always)]
    pub fn lanes(&self, leaf: usize) -> u32 {
        bits::lowest(self.len - leaf * LEAF)
    }

    /// Given a value for each leaf, returns one for each node by joining its children's.
    pub fn summarise<V: Copy>(&self, mut values: Vec<V>, nothing: V, join: impl Fn(V, V) -> V) -> Vec<V> {
        values.reserve_exact(self.ids().saturating_sub(values.len()));
        values.resize(self.ids(), nothing);
        for (below, above) in self.heights.iter().zip(&self.heights[1..]) {
            for (children, parent) in below.clone().step_by(FAN).zip(above.clone()) {
                values[parent] = values[children..][..FAN].iter().copied().fold(nothing, &join);
            }
        }
        values
    }
}

pub(crate) struct Tree<T> {
    pub shape: Shape,
    pub dims: usize,
    /// By leaf and axis. The last leaf is filled up with copies of its last point.
    points: Aligned<[T; LEAF]>,
    /// By set of siblings and axis: the lows, then the highs. An absent node's box is empty.
    boxes: Aligned<[[T; FAN]; 2]>,
}

impl<T: Scalar> Tree<T> {
    pub(super) fn new(indexed: Indexed, level: Level, frame: &Frame) -> Result<Self> {
        let order = indexed.spatial_order(level)?;
        let (shape, dims) = (Shape::new(order.len()), indexed.space.dims());
        let mut points = Aligned::zeroed(shape.leaves() * dims)?;
        let mut boxes = Aligned::zeroed(shape.ids() / FAN * dims)?;
        if order.len() > LEAF {
            indexed.run.begin(Phase::Index, order.len())?;
        }

        let parents = (16 / dims).max(1);
        let parts = order.chunks(parents * FAN * LEAF).zip(points.chunks_mut(parents * FAN * dims));
        parallel::try_for_each(parts.zip(boxes.chunks_mut(parents * dims)), |((rows, points), boxes)| {
            let mut values = zeroed(rows.len().next_multiple_of(LEAF).min(FAN * LEAF))?;
            let parts =
                rows.chunks(FAN * LEAF).zip(points.chunks_mut(FAN * dims)).zip(boxes.chunks_mut(dims));
            for ((rows, points), boxes) in parts {
                dispatch!(level, simd => fill_siblings(simd, indexed, frame, rows, &mut values, points, boxes));
            }
            indexed.run.advance(rows.len())
        })?;

        for (below, above) in shape.heights.iter().zip(&shape.heights[1..]) {
            boxes[above.start / FAN * dims..above.end.div_ceil(FAN) * dims].fill(no_boxes());
            for (children, parent) in (below.start / FAN..).zip(above.clone()) {
                for axis in 0..dims {
                    let [lows, highs] = boxes[children * dims + axis];
                    let joined = &mut boxes[parent / FAN * dims + axis];
                    joined[0][parent % FAN] =
                        lows.into_iter().fold(lows[0], |a, b| if b < a { b } else { a });
                    joined[1][parent % FAN] =
                        highs.into_iter().fold(highs[0], |a, b| if b > a { b } else { a });
                }
            }
        }
        Ok(Self { shape, dims, points, boxes })
    }

    /// One leaf's points, by axis.
    #[inline(always)]
    pub fn leaf(&self, leaf: usize) -> &[[T; LEAF]] {
        &self.points[leaf * self.dims..][..self.dims]
    }

    /// The low and high end of a node's box along each axis.
    #[inline(always)]
    pub fn box_of(&self, node: Node) -> impl Iterator<Item = [T; 2]> {
        let siblings = &self.boxes[node.id / FAN * self.dims..][..self.dims];
        siblings.iter().map(move |[lows, highs]| [lows[node.id % FAN], highs[node.id % FAN]])
    }

    /// The points and the boxes.
    pub fn arrays(&self) -> (&[[T; LEAF]], &[[[T; FAN]; 2]]) {
        (&self.points, &self.boxes)
    }
}

fn no_boxes<T: Scalar>() -> [[T; FAN]; 2] {
    [[T::INFINITE; FAN], [T::rounded(f64::NEG_INFINITY); FAN]]
}

#[inline(always)]
fn fill_siblings<S: Simd, T: Scalar>(
    simd: S,
    indexed: Indexed,
    frame: &Frame,
    rows: &[u32],
    values: &mut [f64],
    points: &mut [[T; LEAF]],
    boxes: &mut [[[T; FAN]; 2]],
) {
    let dims = boxes.len();
    boxes.fill(no_boxes());
    // Short rows are fetched many at once, to overlap their cache misses; long ones a leaf at once,
    // so that they stay cached from axis to axis.
    let batch = if dims <= 16 { FAN * LEAF } else { LEAF };
    for (part, rows) in rows.chunks(batch).enumerate() {
        indexed.space.prefetch(rows);
        let values = &mut values[..rows.len().next_multiple_of(LEAF)];
        for (axis, [lows, highs]) in boxes.iter_mut().enumerate() {
            indexed.space.gather(rows, axis, values);
            let last = values[rows.len() - 1];
            values[rows.len()..].fill(last);
            for (leaf, values) in (part * batch / LEAF..).zip(values.as_chunks::<LEAF>().0) {
                let lanes = &mut points[leaf * dims + axis];
                frame.place_axis(axis, values, lanes);
                let mut low: T::Vector<S> = load(simd, lanes, 0);
                let mut high = low;
                for index in 1..LEAF / T::Vector::<S>::LEN {
                    let next: T::Vector<S> = load(simd, lanes, index);
                    (low, high) = (low.min(next), high.max(next));
                }
                (lows[leaf], highs[leaf]) = (low.reduce_min(), high.reduce_max());
            }
        }
    }
}
