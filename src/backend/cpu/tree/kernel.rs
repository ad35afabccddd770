//! The SIMD kernels of the tree search, written once for every norm, lane type and vector width.
//!
//! They sit behind a trait object, so the walks above them are compiled once a lane type.

use fearless_simd::{Level, Select, Simd, SimdBase, SimdFloat, SimdMask, dispatch, mask32x16, u32x16};

use crate::runtime::bits::ones;
use crate::index::{Band, FAN, LEAF, Tree};
use crate::geometry::metric::Norm;
use crate::runtime::simd::{Lane, load};

/// The leaf that is searching, and how far each of its lanes reaches, as a kernel sum.
pub(super) struct Probe<T> {
    pub leaf: usize,
    pub reach: [T; LEAF],
    /// At least the reach of every lane still searching.
    pub widest: T,
    /// The low and high, along each axis, of a box around those lanes.
    pub bounds: Vec<[T; 2]>,
}

/// One leaf's lanes against another's. Only the entries of the lanes just compared are current.
#[derive(Default)]
pub(super) struct Tile {
    pub inside: [u32; LEAF],
    /// Inside or unsure.
    pub not_outside: [u32; LEAF],
    /// Grows by each lane's number inside.
    pub counts: [u32; LEAF],
}

/// Each lane's n-th nearest point so far.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Rank<T> {
    pub sums: [T; LEAF],
    /// As [`Lane::tag`]s.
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

    /// The nodes of the group starting at `first` that are within reach of the probe's box.
    fn near_nodes(&self, probe: &Probe<T>, first: usize) -> u32;

    /// For each of `nodes` in that group, which of `lanes` reach its box. Returns those reached.
    fn fan_out(&self, probe: &Probe<T>, lanes: u32, first: usize, nodes: u32, out: &mut [u32; FAN]) -> u32;

    /// The lanes of `leaf` for which the whole box of node `id` is within `inside`.
    fn covering(&self, leaf: usize, id: usize, inside: T) -> u32;

    /// Compares `lanes` of `leaf` with `among` of `other`.
    fn compare(
        &self,
        leaf: usize,
        lanes: u32,
        other: usize,
        among: u32,
        band: Band<T>,
        tile: &mut Tile,
    ) -> Found;

    /// The lanes that hold `wanted`.
    fn equal_to(&self, values: &[u32; LEAF], wanted: u32) -> u32;

    /// The lanes whose count is below `needed`.
    fn short_of(&self, counts: &[u32; LEAF], needed: u32) -> u32;

    /// Sorts into `ranks` the points `among` of `other` that any of `lanes` reaches, and shrinks every
    /// lane's reach to its last rank. Returns the lanes whose reach has shrunk to 0.
    fn rank(&self, probe: &mut Probe<T>, lanes: u32, other: usize, among: u32, ranks: &mut [Rank<T>]) -> u32;

    /// Writes the sums from `lanes` to the points of `other`, and which are within reach. Returns the
    /// lanes that reach any.
    fn measure(
        &self,
        probe: &Probe<T>,
        lanes: u32,
        other: usize,
        sums: &mut [[T; LEAF]; LEAF],
        near: &mut [u32; LEAF],
    ) -> u32;
}

pub(super) fn select<'t, T: Lane>(tree: &'t Tree<T>, level: Level) -> Box<dyn Kernel<T> + 't> {
    fn for_simd<'t, S: Simd, T: Lane>(simd: S, tree: &'t Tree<T>) -> Box<dyn Kernel<T> + 't> {
        let (points, boxes) = tree.arrays();
        let data = Data { simd, points, boxes, dims: tree.dims };
        match (tree.frame.norm(), tree.dims) {
            (Norm::Squared, 2) => Box::new(Kernels::<S, T, SQUARED, 2>(data)),
            (Norm::Squared, 3) => Box::new(Kernels::<S, T, SQUARED, 3>(data)),
            (Norm::Squared, _) => Box::new(Kernels::<S, T, SQUARED, ANY>(data)),
            (Norm::Absolute, _) => Box::new(Kernels::<S, T, ABSOLUTE, ANY>(data)),
            (Norm::Largest, _) => Box::new(Kernels::<S, T, LARGEST, ANY>(data)),
        }
    }
    dispatch!(level, simd => for_simd(simd, tree))
}

const SQUARED: u8 = Norm::Squared as u8;
const ABSOLUTE: u8 = Norm::Absolute as u8;
const LARGEST: u8 = Norm::Largest as u8;
/// As a number of dimensions: not known until run time.
const ANY: usize = 0;

struct Data<'t, S, T> {
    simd: S,
    points: &'t [[T; LEAF]],
    boxes: &'t [[[T; FAN]; 2]],
    dims: usize,
}

struct Kernels<'t, S, T, const NORM: u8, const DIMS: usize>(Data<'t, S, T>);

/// Up to a leaf's worth of sums. With f32 only the first two vectors are used.
type Sums<S, T> = [<T as Lane>::Vector<S>; 4];

impl<'t, S: Simd, T: Lane, const NORM: u8, const DIMS: usize> Kernels<'t, S, T, NORM, DIMS> {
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
    fn group(&self, id: usize) -> &'t [[[T; FAN]; 2]] {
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

    /// The norm of `count` differences at once. `difference` takes an axis and a vector's index.
    #[inline(always)]
    fn sums(&self, count: usize, difference: impl Fn(usize, usize) -> T::Vector<S>) -> Sums<S, T> {
        let mut sums = [self.splat(T::zeroed()); 4];
        for axis in 0..self.dims() {
            for (index, sum) in sums[..count / Self::WIDTH].iter_mut().enumerate() {
                let difference = difference(axis, index);
                *sum = match NORM {
                    SQUARED if T::IS_EXACT => *sum + difference * difference,
                    SQUARED => difference.mul_add(difference, *sum),
                    ABSOLUTE => *sum + difference.abs(),
                    _ => (*sum).max(difference.abs()),
                };
            }
        }
        sums
    }

    /// The distance between two intervals.
    #[inline(always)]
    fn gap(&self, a: [T::Vector<S>; 2], b: [T::Vector<S>; 2]) -> T::Vector<S> {
        (a[0] - b[1]).max(b[0] - a[1]).max(self.splat(T::zeroed()))
    }

    /// Which of `count` sums are at most their limits.
    #[inline(always)]
    fn within(&self, count: usize, sums: &Sums<S, T>, limit: impl Fn(usize) -> T::Vector<S>) -> u32 {
        let mut mask = 0;
        for (index, sum) in sums[..count / Self::WIDTH].iter().enumerate() {
            mask |= (sum.simd_le(limit(index)).to_bitmask() as u32) << (index * Self::WIDTH);
        }
        mask
    }

    #[inline(always)]
    fn below(&self, count: usize, sums: &Sums<S, T>, limit: T) -> u32 {
        self.within(
            count,
            sums,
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
    fn to_points(&self, leaf: &[[T; LEAF]], lane: usize, other: &[[T; LEAF]]) -> Sums<S, T> {
        self.sums(
            LEAF,
            #[inline(always)]
            |axis, index| self.splat(leaf[axis][lane % LEAF]) - self.load(&other[axis], index),
        )
    }

    /// From one box to all those of a group.
    #[inline(always)]
    fn to_boxes(&self, bounds: impl Fn(usize) -> [T; 2], group: &[[[T; FAN]; 2]]) -> Sums<S, T> {
        self.sums(
            FAN,
            #[inline(always)]
            |axis, index| {
                let ([low, high], [lows, highs]) = (bounds(axis), &group[axis]);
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
        group: &[[[T; FAN]; 2]],
        slot: usize,
        difference: impl Fn(T::Vector<S>, [T::Vector<S>; 2]) -> T::Vector<S>,
    ) -> Sums<S, T> {
        self.sums(
            LEAF,
            #[inline(always)]
            |axis, index| {
                let [lows, highs] = &group[axis];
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

impl<S: Simd, T: Lane, const NORM: u8, const DIMS: usize> Kernel<T> for Kernels<'_, S, T, NORM, DIMS> {
    fn enclose(&self, probe: &mut Probe<T>, lanes: u32) {
        vectorized!(self, {
            for (bounds, values) in probe.bounds.iter_mut().zip(self.leaf(probe.leaf)) {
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
            self.below(FAN, &self.to_boxes(|axis| bounds[axis], self.group(first)), probe.widest)
        })
    }

    fn fan_out(&self, probe: &Probe<T>, lanes: u32, first: usize, nodes: u32, out: &mut [u32; FAN]) -> u32 {
        vectorized!(self, {
            let (leaf, group) = (self.leaf(probe.leaf), self.group(first));
            let mut reached = 0;
            // A lane against the group takes half the vectors of a node against the leaf.
            if lanes.count_ones() < 2 * nodes.count_ones() {
                let mut by_node = u32x16::splat(self.0.simd, 0);
                for lane in ones(lanes) {
                    let sums = self.to_boxes(|axis| [leaf[axis][lane % LEAF]; 2], group);
                    let near = self.below(FAN, &sums, probe.reach[lane % LEAF]);
                    let near_mask = mask32x16::from_bitmask(self.0.simd, near.into());
                    by_node = near_mask.select(by_node | (1 << lane), by_node);
                    reached |= near;
                }
                by_node.store_array(out);
                return reached & nodes;
            }
            for slot in ones(nodes) {
                let sums = self.lanes_to_box(
                    leaf,
                    group,
                    slot,
                    #[inline(always)]
                    |point, bounds| self.gap([point; 2], bounds),
                );
                let near = lanes
                    & self.within(
                        LEAF,
                        &sums,
                        #[inline(always)]
                        |index| self.load(&probe.reach, index),
                    );
                out[slot % FAN] = near;
                reached |= u32::from(near != 0) << slot;
            }
            reached
        })
    }

    fn covering(&self, leaf: usize, id: usize, inside: T) -> u32 {
        vectorized!(self, {
            let sums = self.lanes_to_box(
                self.leaf(leaf),
                self.group(id),
                id,
                #[inline(always)]
                |point, [low, high]| (point - low).max(high - point),
            );
            self.below(LEAF, &sums, inside)
        })
    }

    fn compare(
        &self,
        leaf: usize,
        lanes: u32,
        other: usize,
        among: u32,
        band: Band<T>,
        tile: &mut Tile,
    ) -> Found {
        vectorized!(self, {
            let (leaf, other) = (self.leaf(leaf), self.leaf(other));
            // A copy of a short leaf stays in registers, where the stores below cannot be in its way.
            let held: [[T; LEAF]; DIMS] = std::array::from_fn(|axis| other[axis]);
            let other = if DIMS == ANY { other } else { &held };
            let (mut found, mut unsure) = (Found::default(), 0);
            for lane in ones(lanes).map(|lane| lane % LEAF) {
                let sums = self.to_points(leaf, lane, other);
                let inside = among & self.below(LEAF, &sums, band.inside);
                let not_outside = among & self.below(LEAF, &sums, band.outside);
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
        /// Points that sink through the ranks together, which saves loads and stores.
        const BATCH: usize = 4;
        vectorized!(self, {
            let (leaf, points) = (self.leaf(probe.leaf), self.leaf(other));
            let mut reached = if other == probe.leaf { u32::MAX } else { 0 };
            for lane in ones(lanes & !reached) {
                reached |= self.below(LEAF, &self.to_points(leaf, lane, points), probe.reach[lane % LEAF]);
            }
            reached &= among;
            if reached == 0 {
                return 0;
            }
            while reached != 0 {
                let mut batch = [([self.splat(T::INFINITE); 4], T::zeroed()); BATCH];
                for (sums, position) in &mut batch {
                    if reached != 0 {
                        let at = reached.trailing_zeros() as usize;
                        (*sums, *position) =
                            (self.to_points(points, at, leaf), T::tag((other * LEAF + at) as u32));
                        reached &= reached - 1;
                    }
                }
                for index in 0..LEAF / Self::WIDTH {
                    let mut sinking = [[self.splat(T::zeroed()); 2]; BATCH];
                    for (sinking, (sums, position)) in sinking.iter_mut().zip(&batch) {
                        *sinking = [sums[index], self.splat(*position)];
                    }
                    for rank in ranks.iter_mut() {
                        let (mut held, mut held_at) =
                            (self.load(&rank.sums, index), self.load(&rank.positions, index));
                        for [sum, at] in &mut sinking {
                            let is_nearer = sum.simd_lt(held);
                            (held, *sum) = (held.min(*sum), held.max(*sum));
                            (held_at, *at) = (is_nearer.select(*at, held_at), is_nearer.select(held_at, *at));
                        }
                        held.store_slice(&mut rank.sums[index * Self::WIDTH..][..Self::WIDTH]);
                        held_at.store_slice(&mut rank.positions[index * Self::WIDTH..][..Self::WIDTH]);
                    }
                }
            }
            let (mut reach, mut widest) = ([self.splat(T::zeroed()); 4], self.splat(T::zeroed()));
            for (index, reach) in reach[..LEAF / Self::WIDTH].iter_mut().enumerate() {
                *reach = self.load(&probe.reach, index).min(self.load(&ranks[ranks.len() - 1].sums, index));
                reach.store_slice(&mut probe.reach[index * Self::WIDTH..][..Self::WIDTH]);
                widest = widest.max(*reach);
            }
            probe.widest = widest.reduce_max();
            self.below(LEAF, &reach, T::zeroed())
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
            let (leaf, other) = (self.leaf(probe.leaf), self.leaf(other));
            let mut reaching = 0;
            for lane in ones(lanes).map(|lane| lane % LEAF) {
                let sums = self.to_points(leaf, lane, other);
                for (sum, out) in sums.iter().zip(out[lane].chunks_exact_mut(Self::WIDTH)) {
                    sum.store_slice(out);
                }
                near[lane] = self.below(LEAF, &sums, probe.reach[lane]);
                reaching |= u32::from(near[lane] != 0) << lane;
            }
            reaching
        })
    }
}
