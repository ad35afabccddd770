//! Borůvka's rounds: each lane looks for a lighter edge out of its component.

use super::TreeSearch;
use super::walk::{Visitor, Walker};
use crate::runtime::Result;
use crate::runtime::bits::{self, ones};
use crate::index::{LEAF, Node};
use crate::runtime::memory::zeroed;
use crate::runtime::parallel::{self, STRIDE};
use crate::runtime::simd::Lane;
use crate::backend::components::Spanning;

/// As a node's component: it has several, or no points.
const MIXED: u32 = u32::MAX;
const EMPTY: u32 = u32::MAX - 1;

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Mark {
    component: u32,
    least_core: f64,
}

impl Mark {
    const NOTHING: Self = Self { component: EMPTY, least_core: f64::INFINITY };

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        let (a, b) = (self.component, other.component);
        let component = if a == b || b == EMPTY {
            a
        } else if a == EMPTY {
            b
        } else {
            MIXED
        };
        let is_less = other.least_core < self.least_core;
        Self { component, least_core: if is_less { other.least_core } else { self.least_core } }
    }
}

/// A leaf's points, by lane.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Members {
    components: [u32; LEAF],
    /// The [`rough`] core sums.
    cores: [u32; LEAF],
}

/// The high half of a sum. A lower sum never has a higher one.
#[inline(always)]
fn rough(sum: f64) -> u32 {
    (sum.to_bits() >> 32) as u32
}

impl<T: Lane> TreeSearch<'_, T> {
    pub(super) fn complete(&self, spanning: &mut Spanning) -> Result<()> {
        let mut leaves: Vec<(Members, Mark)> = zeroed(self.tree.shape.leaves())?;
        self.update_leaves(&mut leaves, |rows, members, mark| {
            *mark = Mark { component: MIXED, ..Mark::NOTHING };
            members.components = [EMPTY; LEAF];
            for (&row, core) in rows.iter().zip(&mut members.cores) {
                *core = rough(spanning.reduced_core(row));
                mark.least_core = mark.least_core.min(spanning.reduced_core(row));
            }
        });
        spanning.complete(self.referee.job.run, |spanning| {
            self.update_leaves(&mut leaves, |rows, members, mark| {
                let first = spanning.component(rows[0]);
                if mark.component == MIXED {
                    members
                        .components
                        .iter_mut()
                        .zip(rows)
                        .for_each(|(slot, &row)| *slot = spanning.component(row));
                    let is_uniform =
                        self.kernel.equal_to(&members.components, first) == bits::lowest(rows.len());
                    mark.component = if is_uniform { first } else { MIXED };
                } else if mark.component != first {
                    members.components[..rows.len()].fill(first);
                    mark.component = first;
                }
            });
            self.offer_edges(spanning, &leaves)
        })
    }

    fn update_leaves(
        &self,
        leaves: &mut [(Members, Mark)],
        work: impl Fn(&[u32], &mut Members, &mut Mark) + Sync,
    ) {
        parallel::for_each(
            self.order.chunks(STRIDE).zip(leaves.chunks_mut(STRIDE / LEAF)),
            |(rows, leaves)| {
                rows.chunks(LEAF).zip(leaves).for_each(|(rows, (members, mark))| work(rows, members, mark));
            },
        );
    }

    fn offer_edges(&self, spanning: &Spanning, leaves: &[(Members, Mark)]) -> Result<()> {
        let shape = &self.tree.shape;
        let marks = shape.summarise(leaves.iter().map(|leaf| leaf.1).collect(), Mark::NOTHING, Mark::join);
        let span = || Span {
            spanning,
            leaves,
            marks: &marks,
            own: MIXED,
            bounds: [0.0; LEAF],
            loosest: 0.0,
            sums: [[T::zeroed(); LEAF]; LEAF],
            near: [0; LEAF],
        };
        self.each_leaf_with(&mut vec![(); shape.leaves()], span, |walker, span, leaf, ()| {
            span.own = marks[leaf].component;
            walker.start(leaf, shape.lanes(leaf));
            span.follow_bounds(walker);
            if span.own == MIXED { walker.search_all(span) } else { walker.search_others(span) }
        })?;
        Ok(())
    }
}

struct Span<'a, T> {
    spanning: &'a Spanning<'a>,
    leaves: &'a [(Members, Mark)],
    marks: &'a [Mark],
    /// The probe's component.
    own: u32,
    /// The bound from which each lane's reach was set, and the greatest of them.
    bounds: [f64; LEAF],
    loosest: f64,
    sums: [[T; LEAF]; LEAF],
    near: [u32; LEAF],
}

impl<T: Lane> Span<'_, T> {
    /// Stops the lanes that can no longer beat their bounds, and shrinks the others' reach to them.
    fn follow_bounds(&mut self, walker: &mut Walker<T>) {
        let (search, members) = (walker.search, &self.leaves[walker.probe.leaf].0);
        let rows = &search.order[walker.probe.leaf * LEAF..];
        let mut rest = std::mem::take(&mut walker.alive);
        (self.loosest, walker.probe.widest) = (0.0, T::zeroed());
        while rest != 0 {
            let first = rest.trailing_zeros() as usize;
            let (component, bound) = (members.components[first], self.spanning.bound(rows[first]));
            let together = rest & search.kernel.equal_to(&members.components, component);
            rest &= !together;
            let searching = together & self.below(search, walker.probe.leaf, bound);
            if searching == 0 || self.spanning.is_resting(component) {
                continue;
            }
            let reach = search.tree.frame.band(bound.next_down()).outside;
            for lane in ones(searching) {
                (self.bounds[lane % LEAF], walker.probe.reach[lane % LEAF]) = (bound, reach);
            }
            walker.alive |= searching;
            if bound > self.loosest {
                (self.loosest, walker.probe.widest) = (bound, reach);
            }
        }
    }

    /// The lanes of a leaf whose core sums are below `bound`.
    #[inline(always)]
    fn below(&self, search: &TreeSearch<T>, leaf: usize, bound: f64) -> u32 {
        let (cores, kernel) = (&self.leaves[leaf].0.cores, &search.kernel);
        let close = kernel.equal_to(cores, rough(bound)) & search.tree.shape.lanes(leaf);
        let is_below = |lane| self.spanning.reduced_core(search.order[leaf * LEAF + lane]) < bound;
        kernel.short_of(cores, rough(bound)) | bits::filter(close, is_below)
    }
}

impl<T: Lane> Visitor<T> for Span<'_, T> {
    #[inline]
    fn may_want(&self, node: Node) -> bool {
        let mark = self.marks[node.id];
        (mark.component == MIXED || mark.component != self.own) && mark.least_core < self.loosest
    }

    #[inline]
    fn enter(&mut self, walker: &mut Walker<T>, node: Node, lanes: u32) -> u32 {
        lanes
            & !walker
                .search
                .kernel
                .equal_to(&self.leaves[walker.probe.leaf].0.components, self.marks[node.id].component)
    }

    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let (search, spanning) = (walker.search, self.spanning);
        let reaching = search.kernel.measure(&walker.probe, lanes, other, &mut self.sums, &mut self.near);
        walker.pairs.tested += u64::from(lanes.count_ones()) * LEAF as u64;
        let (mut has_fallen, mut foreign) = (false, (MIXED, 0));
        for lane in ones(reaching) {
            let (row, component) = (
                search.order[walker.probe.leaf * LEAF + lane],
                self.leaves[walker.probe.leaf].0.components[lane],
            );
            if component != foreign.0 {
                let own = search.kernel.equal_to(&self.leaves[other].0.components, component);
                foreign = (
                    component,
                    search.tree.shape.lanes(other) & !own & self.below(search, other, self.bounds[lane]),
                );
            }
            for at in ones(self.near[lane] & foreign.1) {
                let (other_row, bound) = (search.order[other * LEAF + at], spanning.bound(row));
                has_fallen |= bound < self.bounds[lane];
                if spanning.reduced_core(other_row).max(spanning.reduced_core(row)) < bound {
                    let is_lightest = spanning.offer(row, other_row);
                    has_fallen |= is_lightest;
                    walker.pairs.unsure += u64::from(!is_lightest && bound == self.bounds[lane]);
                }
            }
        }
        if has_fallen {
            self.follow_bounds(walker);
        }
    }
}
