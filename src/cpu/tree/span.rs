//! One Borůvka round: each lane looks for a lighter edge out of its component.

use super::TreeSearch;
use super::walk::{Visitor, Walker};
use crate::Result;
use crate::bits::{self, ones};
use crate::index::{LEAF, Node};
use crate::simd::Lane;
use crate::spanning::Spanning;

/// As a node's component: it has several, or no points.
const MIXED: u32 = u32::MAX;
const EMPTY: u32 = u32::MAX - 1;

#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Mark {
    component: u32,
    least_core_sum: f64,
}

impl Mark {
    const NOTHING: Self = Self { component: EMPTY, least_core_sum: f64::INFINITY };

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
        let is_less = other.least_core_sum < self.least_core_sum;
        Self { component, least_core_sum: if is_less { other.least_core_sum } else { self.least_core_sum } }
    }
}

impl<T: Lane> TreeSearch<'_, T> {
    pub(super) fn offer_edges(&self, spanning: &Spanning) -> Result<()> {
        let shape = &self.tree.shape;
        let rows = |leaf| &self.order[shape.positions(shape.node(0, leaf))];
        let mut components = vec![[EMPTY; LEAF]; shape.leaves()];
        let marks = self.each_leaf_with(&mut components, Vec::new, |_, marks, leaf, components| {
            let mark = |(&row, component): (&u32, &mut u32)| {
                *component = spanning.component(row);
                Mark { component: *component, least_core_sum: spanning.core_sum(row) }
            };
            marks.push(rows(leaf).iter().zip(components).map(mark).fold(Mark::NOTHING, Mark::join));
            Ok(())
        })?;
        let marks = shape.summarise(marks.concat(), Mark::NOTHING, Mark::join);
        let span = || Span {
            spanning,
            components: &components,
            marks: &marks,
            own: MIXED,
            bounds: [0.0; LEAF],
            loosest: 0.0,
            sums: [[T::zeroed(); LEAF]; LEAF],
            near: [0; LEAF],
        };
        self.each_leaf_with(&mut vec![(); shape.leaves()], span, |walker, span, leaf, ()| {
            walker.start(leaf, shape.lanes(leaf));
            (span.own, span.bounds) = (marks[leaf].component, [f64::NAN; LEAF]);
            span.follow_bounds(walker);
            walker.search_all(span)
        })?;
        Ok(())
    }
}

struct Span<'a, T> {
    spanning: &'a Spanning<'a>,
    /// By leaf and lane.
    components: &'a [[u32; LEAF]],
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
        let rows = &walker.search.order[walker.probe.leaf * LEAF..];
        walker.alive = bits::filter(walker.alive, |lane| self.spanning.is_searching(rows[lane]));
        (self.loosest, walker.probe.widest) = (0.0, T::zeroed());
        let mut last = (f64::NAN, T::zeroed());
        for lane in ones(walker.alive) {
            let bound = self.spanning.bound(rows[lane]);
            if bound != self.bounds[lane] {
                if bound != last.0 {
                    last = (bound, walker.search.tree.frame.band(bound.next_down()).outside);
                }
                (self.bounds[lane], walker.probe.reach[lane]) = last;
            }
            if bound > self.loosest {
                (self.loosest, walker.probe.widest) = (bound, walker.probe.reach[lane]);
            }
        }
    }
}

impl<T: Lane> Visitor<T> for Span<'_, T> {
    #[inline]
    fn may_want(&self, node: Node) -> bool {
        let mark = self.marks[node.id];
        (mark.component == MIXED || mark.component != self.own) && mark.least_core_sum < self.loosest
    }

    #[inline]
    fn enter(&mut self, walker: &mut Walker<T>, node: Node, lanes: u32) -> u32 {
        lanes
            & !walker
                .search
                .kernel
                .equal_to(&self.components[walker.probe.leaf], self.marks[node.id].component)
    }

    fn leaf(&mut self, walker: &mut Walker<T>, other: usize, lanes: u32) {
        let (search, spanning) = (walker.search, self.spanning);
        let reaching = search.kernel.measure(&walker.probe, lanes, other, &mut self.sums, &mut self.near);
        walker.pairs.tested += u64::from(lanes.count_ones()) * LEAF as u64;
        let (mut has_fallen, mut foreign) = (false, (MIXED, 0));
        for lane in ones(reaching) {
            let (row, component) =
                (search.order[walker.probe.leaf * LEAF + lane], self.components[walker.probe.leaf][lane]);
            if component != foreign.0 {
                let own = search.kernel.equal_to(&self.components[other], component);
                foreign = (component, search.tree.shape.lanes(other) & !own);
            }
            for at in ones(self.near[lane] & foreign.1) {
                let (other_row, bound) = (search.order[other * LEAF + at], spanning.bound(row));
                has_fallen |= bound < self.bounds[lane];
                if spanning.core_sum(other_row).max(spanning.core_sum(row)) < bound {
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
