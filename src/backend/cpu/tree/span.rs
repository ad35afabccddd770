//! Borůvka's rounds: each lane looks for a lighter edge out of its component.

use super::TreeSearch;
use super::walk::{Visitor, Walker};
use crate::backend::components::Components;
use crate::index::{LEAF, Node};
use crate::runtime::Result;
use crate::runtime::bits::{self, ones};
use crate::runtime::memory::{reserved, zeroed};
use crate::runtime::parallel::{self, TASK_SIZE};
use crate::runtime::simd::Scalar;

/// In place of a node's component: `MIXED` if it has several, and `EMPTY` if it has no points.
const MIXED: u32 = u32::MAX;
const EMPTY: u32 = u32::MAX - 1;

/// What holds for all of a node's points.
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

/// A leaf's mark, and each lane's component and core distance.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct LeafMembers {
    mark: Mark,
    components: [u32; LEAF],
    /// The [`high_half`] of each reduced core distance.
    cores: [u32; LEAF],
}

/// The high 32 bits of a reduced distance, which can be compared 32 at a time. They are ordered as it is,
/// apart from ties.
#[inline(always)]
fn high_half(reduced: f64) -> u32 {
    (reduced.to_bits() >> 32) as u32
}

impl<T: Scalar> TreeSearch<'_, T> {
    /// Each leaf's members in this round, from those of the round before if there was one.
    pub(super) fn update_members(
        &self,
        mut leaves: Vec<LeafMembers>,
        components: &Components,
    ) -> Result<Vec<LeafMembers>> {
        let is_first_round = leaves.is_empty();
        if is_first_round {
            leaves = zeroed(self.tree.shape.leaves())?;
        }
        let tasks = self.order.chunks(TASK_SIZE).zip(leaves.chunks_mut(TASK_SIZE / LEAF));
        parallel::for_each(tasks, |(rows, leaves)| {
            for (rows, leaf) in rows.chunks(LEAF).zip(leaves) {
                if is_first_round {
                    (leaf.mark, leaf.components) =
                        (Mark { component: MIXED, ..Mark::NOTHING }, [EMPTY; LEAF]);
                    for (&row, core) in rows.iter().zip(&mut leaf.cores) {
                        *core = high_half(components.reduced_core(row));
                        leaf.mark.least_core = leaf.mark.least_core.min(components.reduced_core(row));
                    }
                }
                let first = components.component(rows[0]);
                if leaf.mark.component == MIXED {
                    leaf.components
                        .iter_mut()
                        .zip(rows)
                        .for_each(|(slot, &row)| *slot = components.component(row));
                    let is_uniform =
                        self.kernel.equal_to(&leaf.components, first) == bits::lowest(rows.len());
                    leaf.mark.component = if is_uniform { first } else { MIXED };
                } else if leaf.mark.component != first {
                    leaf.components[..rows.len()].fill(first);
                    leaf.mark.component = first;
                }
            }
        });
        Ok(leaves)
    }

    pub(super) fn offer_lighter_edges(&self, components: &Components) -> Result<()> {
        let (shape, leaves) = (&self.tree.shape, &self.members[..]);
        let mut marks = reserved(shape.ids())?;
        marks.extend(leaves.iter().map(|leaf| leaf.mark));
        let marks = shape.summarise(marks, Mark::NOTHING, Mark::join);
        let span = || Span {
            components,
            leaves,
            marks: &marks,
            own: MIXED,
            bounds: [0.0; LEAF],
            loosest: 0.0,
            reduced: [[T::zeroed(); LEAF]; LEAF],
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
    components: &'a Components<'a>,
    leaves: &'a [LeafMembers],
    marks: &'a [Mark],
    /// The probe's component.
    own: u32,
    /// The bound from which each lane's reach was set, and the greatest of them.
    bounds: [f64; LEAF],
    loosest: f64,
    reduced: [[T; LEAF]; LEAF],
    near: [u32; LEAF],
}

impl<T: Scalar> Span<'_, T> {
    /// Stops the lanes that can no longer beat their bounds, and shrinks the others' reach to them.
    fn follow_bounds(&mut self, walker: &mut Walker<T>) {
        let (search, members) = (walker.search, &self.leaves[walker.probe.leaf]);
        let rows = &search.order[walker.probe.leaf * LEAF..];
        let mut rest = std::mem::take(&mut walker.alive);
        (self.loosest, walker.probe.widest) = (0.0, T::zeroed());
        while rest != 0 {
            let first = rest.trailing_zeros() as usize;
            let (component, bound) = (members.components[first], self.components.bound(rows[first]));
            let together = rest & search.kernel.equal_to(&members.components, component);
            rest &= !together;
            let searching = together & self.below(search, walker.probe.leaf, bound);
            if searching == 0 || component == self.components.largest {
                continue;
            }
            let reach = search.frame.band(Components::limit_below(bound)).outside;
            for lane in ones(searching) {
                (self.bounds[lane % LEAF], walker.probe.reach[lane % LEAF]) = (bound, reach);
            }
            walker.alive |= searching;
            if bound > self.loosest {
                (self.loosest, walker.probe.widest) = (bound, reach);
            }
        }
    }

    /// The lanes of a leaf whose reduced core distances are below `bound`.
    #[inline(always)]
    fn below(&self, search: &TreeSearch<T>, leaf: usize, bound: f64) -> u32 {
        let (cores, kernel) = (&self.leaves[leaf].cores, &search.kernel);
        let close = kernel.equal_to(cores, high_half(bound)) & search.tree.shape.lanes(leaf);
        let is_below = |lane| self.components.reduced_core(search.order[leaf * LEAF + lane]) < bound;
        kernel.short_of(cores, high_half(bound)) | bits::filter(close, is_below)
    }
}

impl<T: Scalar> Visitor<T> for Span<'_, T> {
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
                .equal_to(&self.leaves[walker.probe.leaf].components, self.marks[node.id].component)
    }

    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let (search, components) = (walker.search, self.components);
        let reaching = search.kernel.measure(&walker.probe, lanes, other, &mut self.reduced, &mut self.near);
        walker.pairs.tested += u64::from(lanes.count_ones()) * LEAF as u64;
        let (mut has_fallen, mut foreign) = (false, (MIXED, 0));
        for lane in ones(reaching) {
            let (row, component) = (
                search.order[walker.probe.leaf * LEAF + lane],
                self.leaves[walker.probe.leaf].components[lane],
            );
            if component != foreign.0 {
                let own = search.kernel.equal_to(&self.leaves[other].components, component);
                foreign = (
                    component,
                    search.tree.shape.lanes(other) & !own & self.below(search, other, self.bounds[lane]),
                );
            }
            for at in ones(self.near[lane] & foreign.1) {
                let (other_row, bound) = (search.order[other * LEAF + at], components.bound(row));
                has_fallen |= bound < self.bounds[lane];
                if components.reduced_core(other_row).max(components.reduced_core(row)) < bound {
                    let is_lightest = components.offer(row, other_row);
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
