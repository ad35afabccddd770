//! Uniting neighbouring core points.
//!
//! Each leaf is first split into its own connected *pieces*, which then stand for their points.
//! Leaves meet their lower siblings one height at a time, so near pairs are joined first, and by the
//! time a far node is met it is usually one component that a single look-up can skip.

use super::TreeSearch;
use super::neighbor_leaves::AllNeighborLeaves;
use super::walk::{Visitor, Walker};
use crate::geometry::density::Density;
use crate::index::{FAN, LEAF, Node};
use crate::runtime::Phase;
use crate::runtime::Result;
use crate::runtime::bits::{self, ones};
use crate::runtime::forest::Forest;
use crate::runtime::memory::{collected, reserved, zeroed};
use crate::runtime::simd::Scalar;

/// A node's *mark* is a position in the one component of all its core points, or one of these.
const NO_CORES: u32 = u32::MAX;
const MIXED: u32 = u32::MAX - 1;

fn join_marks(a: u32, b: u32) -> u32 {
    if a == b || a.max(b) == NO_CORES { a.min(b) } else { MIXED }
}

/// One leaf's place in the core graph, while it is being filled in.
pub(super) struct Split<'a> {
    forest: &'a Forest,
    leaf: &'a mut Leaf,
    pieces: &'a mut [u32; LEAF],
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Leaf {
    cores: u32,
    /// Whether it has several pieces.
    is_split: bool,
}

impl Split<'_> {
    /// Finds the pieces from each lane's neighbours in the leaf, and makes the first point of each
    /// piece the parent of the others.
    #[inline]
    pub fn set(&mut self, leaf: usize, cores: u32, neighbors: &[u32; LEAF]) {
        let (start, mut rest, mut is_split) = ((leaf * LEAF) as u32, cores, false);
        while rest != 0 {
            let first = rest.trailing_zeros();
            let (mut piece, mut expanded) = (neighbors[first as usize % LEAF] & cores, 1 << first);
            while piece != expanded && piece != rest {
                let newest = piece & !expanded;
                expanded = piece;
                piece = cores & ones(newest).fold(piece, |piece, lane| piece | neighbors[lane % LEAF]);
            }
            is_split |= piece != cores;
            for lane in ones(piece) {
                self.forest.attach(start + lane as u32, start + first);
                if is_split {
                    self.pieces[lane % LEAF] = piece;
                }
            }
            rest &= !piece;
        }
        *self.leaf = Leaf { cores, is_split };
    }
}

#[derive(Clone, Copy)]
struct PieceGraph<'a> {
    leaves: &'a [Leaf],
    /// For each core point, the lanes of its piece. Not filled in for a leaf that is one piece.
    pieces: &'a [[u32; LEAF]],
    forest: &'a Forest,
}

impl PieceGraph<'_> {
    /// The pieces of a leaf that `lanes` touch: each one's first position, and its lanes.
    #[inline(always)]
    fn pieces(&self, leaf: usize, mut lanes: u32) -> impl Iterator<Item = (u32, u32)> {
        std::iter::from_fn(move || {
            (lanes != 0).then(|| {
                let lane = lanes.trailing_zeros() as usize % LEAF;
                let Leaf { cores, is_split } = self.leaves[leaf];
                let piece = if is_split { self.pieces[leaf][lane] } else { cores };
                lanes &= !piece;
                ((leaf * LEAF) as u32 + piece.trailing_zeros(), piece)
            })
        })
    }

    /// A leaf's current mark, given an earlier one.
    #[inline]
    fn mark(&self, leaf: usize, earlier: u32) -> u32 {
        if earlier != MIXED {
            return if earlier == NO_CORES { NO_CORES } else { self.forest.find(earlier) };
        }
        let mut roots = self.pieces(leaf, self.leaves[leaf].cores).map(|(first, _)| self.forest.find(first));
        roots.next().map_or(NO_CORES, |root| if roots.all(|other| other == root) { root } else { MIXED })
    }
}

impl<T: Scalar> TreeSearch<'_, T> {
    /// Returns the core points, and where the others have their neighbours.
    pub(super) fn count_and_link(
        &self,
        density: Density,
        forest: &Forest,
    ) -> Result<(Vec<u32>, Option<AllNeighborLeaves>)> {
        let (shape, run) = (&self.tree.shape, self.run());
        let (mut leaves, mut pieces) =
            (zeroed(shape.leaves())?, run.spares.words.take(shape.leaves() * LEAF)?);
        let splits = leaves.iter_mut().zip(pieces.as_chunks_mut().0).map(|(leaf, pieces)| Split {
            forest,
            leaf,
            pieces,
        });
        let neighbor_leaves = self.find_cores(density, &mut collected(splits)?)?;

        run.begin(Phase::Link, 2 * shape.leaves() * shape.heights())?;
        let graph = PieceGraph { leaves: &leaves, pieces: pieces.as_chunks().0, forest };
        let mut marks = reserved(shape.ids())?;
        marks.resize(shape.leaves(), MIXED);
        for height in 0..shape.heights() {
            let remark = |_: &mut Walker<T>, (): &mut (), leaf, mark: &mut u32| {
                *mark = graph.mark(leaf, *mark);
                Ok(())
            };
            self.each_leaf_with(&mut marks[..shape.leaves()], || (), remark)?;
            marks = shape.summarise(marks, NO_CORES, join_marks);
            self.meet_siblings(graph, &marks, height)?;
        }
        run.spares.words.keep(pieces);
        Ok((collected(leaves.iter().map(|leaf| leaf.cores))?, neighbor_leaves))
    }

    /// Links each leaf to the lower siblings of its ancestor at one height.
    fn meet_siblings(&self, graph: PieceGraph, marks: &[u32], height: usize) -> Result<()> {
        let shape = &self.tree.shape;
        let link = |node: Node| Link { graph, marks, own: marks[node.id] };
        // A node that is out of a parent's reach is out of all its leaves' reach, so each task tests the
        // parent once and remembers the nodes that are left.
        let no_parent = || (usize::MAX, u32::MAX);
        self.each_leaf_with(
            &mut vec![(); shape.leaves()],
            no_parent,
            |walker, (parent, siblings), leaf, ()| {
                let (first, slot) = shape.ancestor(leaf, height);
                if height > 0 && *parent != leaf / FAN {
                    *parent = leaf / FAN;
                    walker.enclose_node(shape.node(1, *parent));
                    *siblings = walker.wanted_nodes(&link(shape.node(1, *parent)), first, u32::MAX);
                }
                let mut chosen = *siblings & bits::lowest(slot);
                if chosen != 0 && graph.leaves[leaf].cores != 0 {
                    walker.start(leaf, graph.leaves[leaf].cores);
                    let mut link = link(shape.node(0, leaf));
                    if height == 0 && link.joins_previous(walker) {
                        chosen &= !(1 << (slot - 1));
                    }
                    walker.enclose_node(shape.node(0, leaf));
                    walker.visit_siblings(&mut link, first, chosen, walker.alive);
                }
                walker.outcome()
            },
        )?;
        Ok(())
    }
}

struct Link<'a> {
    graph: PieceGraph<'a>,
    marks: &'a [u32],
    /// The probe's mark.
    own: u32,
}

impl Link<'_> {
    /// Tries to join the probe to the previous leaf through the probe's first four lanes. Where points are
    /// dense that works, and the other leaves near by are then in the same component and can be skipped.
    fn joins_previous<T: Scalar>(&self, walker: &mut Walker<T>) -> bool {
        let previous = walker.probe.leaf - 1;
        let (mark, cores) = (self.marks[previous], self.graph.leaves[previous].cores);
        let joins =
            self.own.max(mark) < MIXED && walker.compare(walker.alive & 0b1111, previous, cores).lanes != 0;
        if joins {
            self.graph.forest.unite(self.own, mark);
        }
        joins
    }
}

impl<T: Scalar> Visitor<T> for Link<'_> {
    #[inline]
    fn may_want(&self, node: Node) -> bool {
        let (mark, forest) = (self.marks[node.id], self.graph.forest);
        mark != NO_CORES
            && (mark.max(self.own) >= MIXED
                || (mark != self.own && forest.find(mark) != forest.find(self.own)))
    }

    #[inline]
    fn enter(&mut self, walker: &mut Walker<T>, node: Node, lanes: u32) -> u32 {
        let (mark, forest) = (self.marks[node.id], self.graph.forest);
        if mark == MIXED {
            return lanes;
        }
        let root = forest.find(mark);
        if self.own != MIXED {
            return if forest.find(self.own) == root { 0 } else { lanes };
        }
        let joined =
            self.graph.pieces(walker.probe.leaf, lanes).filter(|&(first, _)| forest.find(first) == root);
        joined.fold(lanes, |lanes, (_, piece)| lanes & !piece)
    }

    #[inline]
    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let (graph, leaf) = (self.graph, walker.probe.leaf);
        let found = walker.compare(lanes, other, graph.leaves[other].cores);
        for (first, piece) in graph.pieces(leaf, found.lanes) {
            let reached = if found.lanes & !piece == 0 {
                found.others
            } else {
                ones(piece & found.lanes).fold(0, |reached, lane| reached | walker.tile.inside[lane % LEAF])
            };
            for (other_first, _) in graph.pieces(other, reached) {
                graph.forest.unite(first, other_first);
            }
        }
    }
}
