//! The choice of vector instructions, and the two float types that kernels run on.

use bytemuck::Pod;
use fearless_simd::{Level, Simd, SimdBase, SimdFloat, SimdFloatElement, f32x16, f64x8};

use crate::runtime::names::named;

/// The widest vector instructions that the CPU back end may use. It never uses any that the
/// processor lacks.
///
/// The default is the one that the environment variable `CORESCAN_SIMD` names, else [`Self::Best`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InstructionSet {
    /// The best that the processor has.
    Best,
    /// On x86, up to AVX2.
    Avx2,
    /// On x86, up to SSE4.2.
    Sse4,
    /// Only what every processor of the architecture has.
    Baseline,
}

named!(InstructionSet, "instruction set", {
    Best => "best",
    Avx2 => "avx2",
    Sse4 => "sse4",
    Baseline => "baseline",
});

impl Default for InstructionSet {
    fn default() -> Self {
        std::env::var("CORESCAN_SIMD").ok().and_then(|name| name.parse().ok()).unwrap_or(Self::Best)
    }
}

impl InstructionSet {
    pub(crate) fn level(self) -> Level {
        let best = Level::new();
        match self {
            Self::Baseline => Level::baseline(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => best.as_avx2().map_or(best, Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            Self::Sse4 => best.as_sse4_2().map_or(best, Level::Sse4_2),
            _ => best,
        }
    }
}

/// The type of a kernel's coordinates: f32, which leaves some pairs unsure, or f64, which repeats the exact
/// distance function step for step.
pub(crate) trait Scalar: SimdFloatElement + Pod + PartialOrd + Into<f64> + Send + Sync {
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
    const IS_EXACT: bool;
    const LARGEST: Self;
    const INFINITE: Self;

    fn rounded(value: f64) -> Self;

    #[inline(always)]
    fn largest_of(values: &[Self; 32]) -> Self {
        // Comparing half with half, again and again, lets the compiler use vectors.
        let mut values = *values;
        for half in [16, 8, 4, 2, 1] {
            for at in 0..half {
                values[at] = if values[at + half] > values[at] { values[at + half] } else { values[at] };
            }
        }
        values[0]
    }

    /// Holds a position in a float's bits, so that one mask can select a distance and its position
    /// together. Arithmetic would spoil it.
    fn from_position(number: u32) -> Self;
    fn to_position(self) -> u32;

    /// Rounds down.
    fn at_most(value: f64) -> Self;
    /// Rounds up, but stays finite.
    fn at_least(value: f64) -> Self;
}

impl Scalar for f32 {
    type Vector<S: Simd> = f32x16<S>;
    const IS_EXACT: bool = false;
    const LARGEST: Self = f32::MAX;
    const INFINITE: Self = f32::INFINITY;

    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn from_position(number: u32) -> Self {
        Self::from_bits(number)
    }

    #[inline(always)]
    fn to_position(self) -> u32 {
        self.to_bits()
    }

    fn at_most(value: f64) -> Self {
        (value as f32).next_down()
    }

    #[inline(always)]
    fn at_least(value: f64) -> Self {
        (value as f32).next_up().min(f32::MAX)
    }
}

impl Scalar for f64 {
    type Vector<S: Simd> = f64x8<S>;
    const IS_EXACT: bool = true;
    const LARGEST: Self = f64::MAX;
    const INFINITE: Self = f64::INFINITY;

    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn from_position(number: u32) -> Self {
        Self::from_bits(number.into())
    }

    #[inline(always)]
    fn to_position(self) -> u32 {
        self.to_bits() as u32
    }

    fn at_most(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn at_least(value: f64) -> Self {
        value.min(f64::MAX)
    }
}

/// The `index`-th vector of a slice.
#[inline(always)]
pub(crate) fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], index: usize) -> V {
    V::from_slice(simd, &values[index * V::LEN..][..V::LEN])
}
