//! The Hilbert curve in 1 to 3 dimensions, as a table that takes several levels a step.
//!
//! The curve has no jumps, so any run of cells along it is compact. The recurrence is Butz's: within
//! a cube the curve visits the corners in Gray-code order, reflected by the corner where it enters
//! and rotated by the axis along which it leaves.

use std::sync::OnceLock;

pub(super) const MAX_DIMS: usize = 3;

pub(super) struct Curve<const DIMS: usize>(&'static [u16; TABLE]);

/// Room for 5 bits of state above 9 bits of cell.
const TABLE: usize = 1 << 14;
const STATE_SHIFT: u32 = 9;
const CELL_MASK: u32 = (1 << STATE_SHIFT) - 1;

impl<const DIMS: usize> Curve<DIMS> {
    const LEVELS_A_STEP: u32 = STATE_SHIFT / DIMS as u32;
    const BITS_A_STEP: u32 = Self::LEVELS_A_STEP * DIMS as u32;
    const STEPS: u32 = 3;
    /// The grid has 2 to this power cells a side.
    pub const LEVELS: u32 = Self::STEPS * Self::LEVELS_A_STEP;
    pub const KEY_BITS: u32 = Self::STEPS * Self::BITS_A_STEP;

    pub fn new() -> Self {
        static TABLES: [OnceLock<Box<[u16; TABLE]>>; MAX_DIMS] = [const { OnceLock::new() }; MAX_DIMS];
        Self(TABLES[DIMS - 1].get_or_init(Self::table))
    }

    /// One axis's share of a cell's *code*, which holds each step's bits side by side. The shares of
    /// all axes are or-ed together.
    #[inline(always)]
    pub fn code(axis: usize, coordinate: u32) -> u32 {
        (0..Self::STEPS).fold(0, |code, step| {
            let digit = coordinate >> (step * Self::LEVELS_A_STEP) & ((1 << Self::LEVELS_A_STEP) - 1);
            code | digit << (step * STATE_SHIFT + axis as u32 * Self::LEVELS_A_STEP)
        })
    }

    /// How far along the curve a cell lies.
    #[inline(always)]
    pub fn key(&self, code: u32) -> u32 {
        let (mut key, mut entry) = (0, 0);
        for step in (0..Self::STEPS).rev() {
            let index = entry & !CELL_MASK | code >> (step * STATE_SHIFT) & CELL_MASK;
            entry = u32::from(self.0[index as usize % TABLE]);
            key = key << Self::BITS_A_STEP | entry & CELL_MASK;
        }
        key
    }

    fn table() -> Box<[u16; TABLE]> {
        let dims = DIMS as u32;
        let rotate_left =
            |bits: u32, by: u32| (bits << (by % dims) | bits >> (dims - by % dims)) & ((1 << dims) - 1);
        let gray = |index: u32| index ^ index >> 1;
        let mut table = Box::new([0; TABLE]);
        for state in 0..dims << dims {
            for cell in 0..1 << Self::BITS_A_STEP {
                let (mut entry, mut axis, mut key) = (state % (1 << dims), state >> dims, 0);
                for level in (0..Self::LEVELS_A_STEP).rev() {
                    let corner: u32 =
                        (0..dims).map(|at| (cell >> (at * Self::LEVELS_A_STEP + level) & 1) << at).sum();
                    let upright = rotate_left(corner ^ entry, 2 * dims - axis - 1);
                    let index = upright ^ upright >> 1 ^ upright >> 2;
                    key = key << dims | index;
                    if index > 0 {
                        entry ^= rotate_left(gray((index - 1) & !1), axis + 1);
                        axis += ((index - 1) | 1).trailing_ones();
                    }
                    axis = (axis + 1) % dims;
                }
                table[(state << STATE_SHIFT | cell) as usize] =
                    ((axis << dims | entry) << STATE_SHIFT | key) as u16;
            }
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::Curve;

    /// Checks the cube of `side` cells at the origin, which the curve fills before it leaves.
    fn each_step_is_to_an_adjacent_cell<const DIMS: usize>(side: u32) {
        let curve = Curve::<DIMS>::new();
        let cell =
            |index: u32| std::array::from_fn::<u32, DIMS, _>(|axis| index / side.pow(axis as u32) % side);
        let key =
            |cell: [u32; DIMS]| curve.key((0..DIMS).map(|axis| Curve::<DIMS>::code(axis, cell[axis])).sum());
        let mut path: Vec<_> = (0..side.pow(DIMS as u32)).map(cell).map(|cell| (key(cell), cell)).collect();
        path.sort();
        for (&(key, from), &(next, to)) in path.iter().zip(&path[1..]) {
            assert_eq!(next, key + 1);
            assert_eq!((0..DIMS).map(|axis| from[axis].abs_diff(to[axis])).sum::<u32>(), 1);
        }
    }

    #[test]
    fn the_curve_has_no_jumps() {
        each_step_is_to_an_adjacent_cell::<1>(2048);
        each_step_is_to_an_adjacent_cell::<2>(512);
        each_step_is_to_an_adjacent_cell::<3>(32);
    }
}
