//! The SIMD kernels of the tree search, written once for every norm, float type and vector width.
//!
//! They sit behind a trait object, so the walks above them are compiled once for each float type.

use std::marker::PhantomData;

use fearless_simd::{Level, Select, Simd, SimdBase, SimdMask, dispatch, mask32x16, u32x16};

use crate::geometry::metric::{Lanes, Norm};
use crate::index::{Band, FAN, LEAF, Tree};
use crate::runtime::bits::ones;
use crate::runtime::simd::{Scalar, load};

/// The leaf of queries that is searching, and how far each of its lanes reaches, as a reduced distance.
pub(super) struct Probe<'q, T> {
    pub leaf: usize,
    /// The queries' coordinates, by axis.
    pub points: &'q [[T; LEAF]],
    /// The indexed leaf from which a search goes outward.
    pub home: usize,
    pub reach: [T; LEAF],
    /// At least the reach of every lane still searching.
    pub widest: T,
    /// The low and high, along each axis, of a box around those lanes.
    pub bounds: Vec<[T; 2]>,
}

/// One leaf's lanes against another's. Only the entries of the lanes just compared are current.
#[derive(Default)]
pub(super) struct Tile {
    /// By lane, the points that are surely within the limit.
    pub inside: [u32; LEAF],
    /// By lane, the points that are inside or unsure.
    pub not_outside: [u32; LEAF],
    /// Grows by each lane's number inside.
    pub counts: [u32; LEAF],
}

/// Each lane's n-th nearest point so far.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Rank<T> {
    pub reduced: [T; LEAF],
    /// Each made by [`Scalar::from_position`].
    pub positions: [T; LEAF],
}

/// What a comparison found, as masks.
#[derive(Default)]
pub(super) struct Found {
    /// The probe's lanes with some point inside.
    pub lanes: u32,
    /// The other leaf's lanes that are inside for some lane.
    pub others: u32,
    pub any_unsure: bool,
}

pub(super) trait Kernel<T>: Sync {
    /// Fits the probe's box around some of its lanes.
    fn enclose(&self, probe: &mut Probe<T>, lanes: u32);

    /// The siblings from node `first` on that are within reach of the probe's box.
    fn near_nodes(&self, probe: &Probe<T>, first: usize) -> u32;

    /// For each of those siblings that is in `nodes`, which of `lanes` reach its box. Returns those reached.
    fn fan_out(&self, probe: &Probe<T>, lanes: u32, first: usize, nodes: u32, out: &mut [u32; FAN]) -> u32;

    /// The probe's lanes for which the whole box of node `id` is within `inside`.
    fn covering(&self, probe: &Probe<T>, id: usize, inside: T) -> u32;

    /// Compares the probe's `lanes` with the lanes `among` of the indexed leaf `other`.
    fn compare(
        &self,
        probe: &Probe<T>,
        lanes: u32,
        other: usize,
        among: u32,
        band: Band<T>,
        tile: &mut Tile,
    ) -> Found;

    /// The reduced distance from one of the probe's lanes to the box of each sibling from node `first` on.
    fn gaps(&self, probe: &Probe<T>, lane: usize, first: usize) -> [T; FAN];

    /// The lanes that hold `wanted`.
    fn equal_to(&self, values: &[u32; LEAF], wanted: u32) -> u32;

    /// The lanes whose count is below `needed`.
    fn short_of(&self, counts: &[u32; LEAF], needed: u32) -> u32;

    /// Sorts into `ranks` the points `among` of `other` that any of `lanes` reaches, and shrinks every
    /// lane's reach to its last rank. Returns the lanes whose reach has shrunk to 0.
    fn rank(&self, probe: &mut Probe<T>, lanes: u32, other: usize, among: u32, ranks: &mut [Rank<T>]) -> u32;

    /// Writes the reduced distances from `lanes` to the points of `other`, and which are within reach.
    /// Returns the lanes that reach any.
    fn measure(
        &self,
        probe: &Probe<T>,
        lanes: u32,
        other: usize,
        reduced: &mut [[T; LEAF]; LEAF],
        near: &mut [u32; LEAF],
    ) -> u32;
}

pub(super) fn select<'t, T: Scalar>(tree: &'t Tree<T>, norm: Norm, level: Level) -> Box<dyn Kernel<T> + 't> {
    fn for_simd<'t, S: Simd, T: Scalar>(simd: S, tree: &'t Tree<T>, norm: Norm) -> Box<dyn Kernel<T> + 't> {
        let (points, boxes) = tree.arrays();
        let data = Data { simd, points, boxes, dims: tree.dims };
        match (norm, tree.dims) {
            (Norm::Squared, 2) => Box::new(Specialised::<S, T, Squared, 2>(data, PhantomData)),
            (Norm::Squared, 3) => Box::new(Specialised::<S, T, Squared, 3>(data, PhantomData)),
            (Norm::Squared, _) => Box::new(Specialised::<S, T, Squared, ANY>(data, PhantomData)),
            (Norm::Absolute, _) => Box::new(Specialised::<S, T, Absolute, ANY>(data, PhantomData)),
            (Norm::Largest, _) => Box::new(Specialised::<S, T, Largest, ANY>(data, PhantomData)),
        }
    }
    dispatch!(level, simd => for_simd(simd, tree, norm))
}

/// A norm as a type, so that each has kernels of its own.
trait FixedNorm: Sync {
    const NORM: Norm;
}

macro_rules! fixed_norms {
    ($($norm:ident),+) => {$(
        struct $norm;

        impl FixedNorm for $norm {
            const NORM: Norm = Norm::$norm;
        }
    )+};
}

fixed_norms!(Squared, Absolute, Largest);

/// As a number of dimensions: not known until run time.
const ANY: usize = 0;

struct Data<'t, S, T> {
    simd: S,
    points: &'t [[T; LEAF]],
    boxes: &'t [[[T; FAN]; 2]],
    dims: usize,
}

/// The kernels for one instruction set, float type, norm and number of dimensions.
struct Specialised<'t, S, T, N, const DIMS: usize>(Data<'t, S, T>, PhantomData<N>);

/// Up to a leaf's worth of reduced distances. With f32 only the first two vectors are used.
type Reduced<S, T> = [<T as Scalar>::Vector<S>; 4];

impl<'t, S: Simd, T: Scalar, N: FixedNorm, const DIMS: usize> Specialised<'t, S, T, N, DIMS> {
    const WIDTH: usize = T::Vector::<S>::LEN;

    #[inline(always)]
    fn dims(&self) -> usize {
        if DIMS == ANY { self.0.dims } else { DIMS }
    }

    #[inline(always)]
    fn leaf(&self, leaf: usize) -> &'t [[T; LEAF]] {
        &self.0.points[leaf * self.dims()..][..self.dims()]
    }

    #[inline(always)]
    fn queries<'q>(&self, probe: &Probe<'q, T>) -> &'q [[T; LEAF]] {
        &probe.points[..self.dims()]
    }

    #[inline(always)]
    fn siblings(&self, id: usize) -> &'t [[[T; FAN]; 2]] {
        &self.0.boxes[id / FAN * self.dims()..][..self.dims()]
    }

    #[inline(always)]
    fn splat(&self, value: T) -> T::Vector<S> {
        T::Vector::<S>::splat(self.0.simd, value)
    }

    #[inline(always)]
    fn load(&self, values: &[T], index: usize) -> T::Vector<S> {
        load(self.0.simd, values, index)
    }

    /// `count` reduced distances at once. `difference` takes an axis and a vector's index.
    #[inline(always)]
    fn reduce(&self, count: usize, difference: impl Fn(usize, usize) -> T::Vector<S>) -> Reduced<S, T> {
        let mut reduced = [self.splat(T::zeroed()); 4];
        for axis in 0..self.dims() {
            for (index, total) in reduced[..count / Self::WIDTH].iter_mut().enumerate() {
                *total = N::NORM.add(Lanes::<S, T>(*total), Lanes(difference(axis, index))).0;
            }
        }
        reduced
    }

    /// The distance between two intervals.
    #[inline(always)]
    fn gap(&self, a: [T::Vector<S>; 2], b: [T::Vector<S>; 2]) -> T::Vector<S> {
        (a[0] - b[1]).max(b[0] - a[1]).max(self.splat(T::zeroed()))
    }

    /// Which of `count` reduced distances are at most their limits.
    #[inline(always)]
    fn within(&self, count: usize, reduced: &Reduced<S, T>, limit: impl Fn(usize) -> T::Vector<S>) -> u32 {
        let mut mask = 0;
        for (index, total) in reduced[..count / Self::WIDTH].iter().enumerate() {
            mask |= (total.simd_le(limit(index)).to_bitmask() as u32) << (index * Self::WIDTH);
        }
        mask
    }

    #[inline(always)]
    fn below(&self, count: usize, reduced: &Reduced<S, T>, limit: T) -> u32 {
        self.within(
            count,
            reduced,
            #[inline(always)]
            |_| self.splat(limit),
        )
    }

    #[inline(always)]
    fn lanes_where(&self, values: &[u32; LEAF], test: impl Fn(u32x16<S>) -> mask32x16<S>) -> u32 {
        let (low, high) = (test(load(self.0.simd, values, 0)), test(load(self.0.simd, values, 1)));
        (low.to_bitmask() | high.to_bitmask() << 16) as u32
    }

    /// From one lane of a leaf to all the points of another.
    #[inline(always)]
    fn to_points(&self, leaf: &[[T; LEAF]], lane: usize, other: &[[T; LEAF]]) -> Reduced<S, T> {
        self.reduce(
            LEAF,
            #[inline(always)]
            |axis, index| self.splat(leaf[axis][lane % LEAF]) - self.load(&other[axis], index),
        )
    }

    /// From one box to those of a set of siblings.
    #[inline(always)]
    fn to_boxes(&self, bounds: impl Fn(usize) -> [T; 2], siblings: &[[[T; FAN]; 2]]) -> Reduced<S, T> {
        self.reduce(
            FAN,
            #[inline(always)]
            |axis, index| {
                let ([low, high], [lows, highs]) = (bounds(axis), &siblings[axis]);
                self.gap(
                    [self.splat(low), self.splat(high)],
                    [self.load(lows, index), self.load(highs, index)],
                )
            },
        )
    }

    /// From all the lanes of a leaf to one box, by a difference between a point and an interval.
    #[inline(always)]
    fn lanes_to_box(
        &self,
        leaf: &[[T; LEAF]],
        siblings: &[[[T; FAN]; 2]],
        slot: usize,
        difference: impl Fn(T::Vector<S>, [T::Vector<S>; 2]) -> T::Vector<S>,
    ) -> Reduced<S, T> {
        self.reduce(
            LEAF,
            #[inline(always)]
            |axis, index| {
                let [lows, highs] = &siblings[axis];
                difference(
                    self.load(&leaf[axis], index),
                    [self.splat(lows[slot % FAN]), self.splat(highs[slot % FAN])],
                )
            },
        )
    }
}

/// Compiles a block for the kernel's instruction set.
macro_rules! vectorized {
    ($kernels:ident, $body:block) => {
        $kernels.0.simd.vectorize(
            #[inline(always)]
            move || $body,
        )
    };
}

impl<S: Simd, T: Scalar, N: FixedNorm, const DIMS: usize> Kernel<T> for Specialised<'_, S, T, N, DIMS> {
    fn enclose(&self, probe: &mut Probe<T>, lanes: u32) {
        vectorized!(self, {
            let leaf = self.queries(probe);
            for (bounds, values) in probe.bounds.iter_mut().zip(leaf) {
                let member = self.splat(values[lanes.trailing_zeros() as usize % LEAF]);
                let (mut low, mut high) = (member, member);
                for index in 0..LEAF / Self::WIDTH {
                    let chosen = u64::from(lanes) >> (index * Self::WIDTH);
                    let chosen = <T::Vector<S> as SimdBase<S>>::Mask::from_bitmask(self.0.simd, chosen);
                    let values = chosen.select(self.load(values, index), member);
                    (low, high) = (low.min(values), high.max(values));
                }
                *bounds = [low.reduce_min(), high.reduce_max()];
            }
        })
    }

    fn near_nodes(&self, probe: &Probe<T>, first: usize) -> u32 {
        vectorized!(self, {
            let bounds = &probe.bounds[..self.dims()];
            self.below(FAN, &self.to_boxes(|axis| bounds[axis], self.siblings(first)), probe.widest)
        })
    }

    fn fan_out(&self, probe: &Probe<T>, lanes: u32, first: usize, nodes: u32, out: &mut [u32; FAN]) -> u32 {
        vectorized!(self, {
            let (leaf, siblings) = (self.queries(probe), self.siblings(first));
            let mut reached = 0;
            // A lane against all siblings takes half the vectors of a node against the leaf.
            if lanes.count_ones() < 2 * nodes.count_ones() {
                let mut by_node = u32x16::splat(self.0.simd, 0);
                for lane in ones(lanes) {
                    let reduced = self.to_boxes(|axis| [leaf[axis][lane % LEAF]; 2], siblings);
                    let near = self.below(FAN, &reduced, probe.reach[lane % LEAF]);
                    let near_mask = mask32x16::from_bitmask(self.0.simd, near.into());
                    by_node = near_mask.select(by_node | (1 << lane), by_node);
                    reached |= near;
                }
                by_node.store_array(out);
                return reached & nodes;
            }
            for slot in ones(nodes) {
                let reduced = self.lanes_to_box(
                    leaf,
                    siblings,
                    slot,
                    #[inline(always)]
                    |point, bounds| self.gap([point; 2], bounds),
                );
                let near = lanes
                    & self.within(
                        LEAF,
                        &reduced,
                        #[inline(always)]
                        |index| self.load(&probe.reach, index),
                    );
                out[slot % FAN] = near;
                reached |= u32::from(near != 0) << slot;
            }
            reached
        })
    }

    fn covering(&self, probe: &Probe<T>, id: usize, inside: T) -> u32 {
        vectorized!(self, {
            let reduced = self.lanes_to_box(
                self.queries(probe),
                self.siblings(id),
                id,
                #[inline(always)]
                |point, [low, high]| (point - low).max(high - point),
            );
            self.below(LEAF, &reduced, inside)
        })
    }

    fn compare(
        &self,
        probe: &Probe<T>,
        lanes: u32,
        other: usize,
        among: u32,
        band: Band<T>,
        tile: &mut Tile,
    ) -> Found {
        vectorized!(self, {
            let (leaf, other) = (self.queries(probe), self.leaf(other));
            // With few dimensions a copy of the leaf stays in registers, so the stores below force no reload.
            let held: [[T; LEAF]; DIMS] = std::array::from_fn(|axis| other[axis]);
            let other = if DIMS == ANY { other } else { &held };
            let (mut found, mut unsure) = (Found::default(), 0);
            for lane in ones(lanes).map(|lane| lane % LEAF) {
                let reduced = self.to_points(leaf, lane, other);
                let inside = among & self.below(LEAF, &reduced, band.inside);
                let not_outside = among & self.below(LEAF, &reduced, band.outside);
                (tile.inside[lane], tile.not_outside[lane]) = (inside, not_outside);
                tile.counts[lane] += inside.count_ones();
                found.lanes |= u32::from(inside != 0) << lane;
                found.others |= inside;
                unsure |= inside ^ not_outside;
            }
            Found { any_unsure: unsure != 0, ..found }
        })
    }

    fn rank(&self, probe: &mut Probe<T>, lanes: u32, other: usize, among: u32, ranks: &mut [Rank<T>]) -> u32 {
        /// Points are inserted this many at a time, which saves loading and storing the ranks.
        const BATCH: usize = 4;
        vectorized!(self, {
            let (leaf, points) = (self.queries(probe), self.leaf(other));
            let mut reached = if other == probe.home { u32::MAX } else { 0 };
            for lane in ones(lanes & !reached) {
                reached |= self.below(LEAF, &self.to_points(leaf, lane, points), probe.reach[lane % LEAF]);
            }
            reached &= among;
            if reached == 0 {
                return 0;
            }
            while reached != 0 {
                let mut batch = [([self.splat(T::INFINITE); 4], T::zeroed()); BATCH];
                for (reduced, position) in &mut batch {
                    if reached != 0 {
                        let at = reached.trailing_zeros() as usize;
                        (*reduced, *position) =
                            (self.to_points(points, at, leaf), T::from_position((other * LEAF + at) as u32));
                        reached &= reached - 1;
                    }
                }
                for index in 0..LEAF / Self::WIDTH {
                    let mut sinking = [[self.splat(T::zeroed()); 2]; BATCH];
                    for (sinking, (reduced, position)) in sinking.iter_mut().zip(&batch) {
                        *sinking = [reduced[index], self.splat(*position)];
                    }
                    for rank in ranks.iter_mut() {
                        let (mut held, mut held_at) =
                            (self.load(&rank.reduced, index), self.load(&rank.positions, index));
                        for [total, at] in &mut sinking {
                            let is_nearer = total.simd_lt(held);
                            (held, *total) = (held.min(*total), held.max(*total));
                            (held_at, *at) = (is_nearer.select(*at, held_at), is_nearer.select(held_at, *at));
                        }
                        held.store_slice(&mut rank.reduced[index * Self::WIDTH..][..Self::WIDTH]);
                        held_at.store_slice(&mut rank.positions[index * Self::WIDTH..][..Self::WIDTH]);
                    }
                }
            }
            let (mut reach, mut widest) = ([self.splat(T::zeroed()); 4], self.splat(T::zeroed()));
            for (index, reach) in reach[..LEAF / Self::WIDTH].iter_mut().enumerate() {
                *reach =
                    self.load(&probe.reach, index).min(self.load(&ranks[ranks.len() - 1].reduced, index));
                reach.store_slice(&mut probe.reach[index * Self::WIDTH..][..Self::WIDTH]);
                widest = widest.max(*reach);
            }
            probe.widest = widest.reduce_max();
            self.below(LEAF, &reach, T::zeroed())
        })
    }

    fn gaps(&self, probe: &Probe<T>, lane: usize, first: usize) -> [T; FAN] {
        vectorized!(self, {
            let (leaf, mut gaps) = (self.queries(probe), [T::zeroed(); FAN]);
            let reduced = self.to_boxes(|axis| [leaf[axis][lane % LEAF]; 2], self.siblings(first));
            reduced
                .iter()
                .zip(gaps.chunks_exact_mut(Self::WIDTH))
                .for_each(|(gap, out)| gap.store_slice(out));
            gaps
        })
    }

    fn equal_to(&self, values: &[u32; LEAF], wanted: u32) -> u32 {
        vectorized!(self, {
            self.lanes_where(
                values,
                #[inline(always)]
                |values| values.simd_eq(wanted),
            )
        })
    }

    fn short_of(&self, counts: &[u32; LEAF], needed: u32) -> u32 {
        vectorized!(self, {
            self.lanes_where(
                counts,
                #[inline(always)]
                |counts| counts.simd_lt(needed),
            )
        })
    }

    fn measure(
        &self,
        probe: &Probe<T>,
        lanes: u32,
        other: usize,
        out: &mut [[T; LEAF]; LEAF],
        near: &mut [u32; LEAF],
    ) -> u32 {
        vectorized!(self, {
            let (leaf, other) = (self.queries(probe), self.leaf(other));
            let mut reaching = 0;
            for lane in ones(lanes).map(|lane| lane % LEAF) {
                let reduced = self.to_points(leaf, lane, other);
                for (total, out) in reduced.iter().zip(out[lane].chunks_exact_mut(Self::WIDTH)) {
                    total.store_slice(out);
                }
                near[lane] = self.below(LEAF, &reduced, probe.reach[lane]);
                reaching |= u32::from(near[lane] != 0) << lane;
            }
            reaching
        })
    }
}
