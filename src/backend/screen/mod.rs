//! The int8 *screen*: a cheap lower bound on Euclidean distance that rules out nearly all pairs.
//!
//! The CPU runs it on all rows. Both back ends use it on a sample, to choose their [`Encoding`].

mod codes;
mod coordinates;
mod kernel;
mod principal;
mod trial;

pub(crate) use codes::{Codes, Encoding};
pub(crate) use coordinates::Coordinates;
pub(crate) use kernel::{PANEL, Query, cycles_a_word};
#[cfg(all(test, feature = "gpu"))]
pub(crate) use principal::Basis;
pub(crate) use trial::ScreenTrial;
