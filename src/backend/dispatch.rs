//! From a search to the kernels that answer it: the plan, and the retry at a finer precision.

use std::sync::Arc;

use fearless_simd::Level;

use super::screen::Encoding;
use super::{Search, Work, plan};
use crate::geometry::space::Space;
use crate::index::Frame;
use crate::runtime::{Error, Result};

/// The type of a kernel's coordinates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Precision {
    Single,
    /// An i32, with 31 bits across the widest axis where f32 has 25.
    #[cfg(feature = "gpu")]
    Fixed,
    /// f64, which is slower but settles all but a few pairs by itself.
    Double,
}

/// One way to run a search.
pub(crate) struct Attempt<'a> {
    pub search: Search<'a>,
    pub precision: Precision,
    /// The frame of the indexed points at that precision. Its bounds hold for the queries too.
    pub frame: Frame,
    /// The screen's encoding, or `None` to search a tree. Only single precision uses the screen.
    pub screen: Option<Arc<Encoding>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Answered,
    /// The kernels left so many pairs to f64 that a finer precision will be quicker.
    TooUnsure,
}

/// A back end whose kernels filter in a narrow type: the CPU or the GPU.
pub(crate) trait Kernels {
    /// The vector instructions for any work on the host.
    fn level(&self) -> Level;

    /// Whether to screen all pairs, or `None` to decide by estimating a tree's cost.
    fn wants_screen(&self, search: Search) -> Option<bool>;

    /// Roughly how many times as fast as the CPU's the kernels are.
    fn speedup(&self) -> f64 {
        1.0
    }

    /// The precisions to try in turn. The last is [`Precision::Double`].
    fn precisions(&self, search: Search) -> &'static [Precision];

    fn frame(&self, space: &Space, precision: Precision) -> Frame;

    fn attempt(&self, attempt: &Attempt, work: Work) -> Result<Outcome>;
}

/// Runs `work` at ever finer precision, until the kernels can tell enough of the pairs apart.
pub(crate) fn run(kernels: &dyn Kernels, search: Search, work: Work) -> Result<()> {
    for &precision in kernels.precisions(search) {
        let frame = kernels.frame(search.indexed.space, precision);
        let frame = match search.outside {
            Some(queries) => frame.including(queries.space),
            None => Some(frame),
        };
        let Some(frame) = frame.filter(|frame| frame.resolves(search.question.limit())) else { continue };
        let screen = match precision {
            Precision::Single => plan::screen_for(search, &frame, kernels)?,
            _ => None,
        };
        if kernels.attempt(&Attempt { search, precision, frame, screen }, work)? == Outcome::Answered {
            return Ok(());
        }
    }
    Err(Error::Gpu("pairs were unsure even in f64".into()))
}
