//! DBSCAN.

mod clustering;
pub(crate) mod driver;
mod min_size;
mod params;
mod reference;
#[cfg(test)]
mod tests;
pub(crate) mod verify;

pub use clustering::{Clustering, Kind, NOISE};
pub use params::Params;

use super::{Input, Pairing};
use crate::backend::Question;
use crate::runtime::Result;

/// From this min_samples up, counting seldom stops early, and costs more than all the rest.
const LONG_COUNT: usize = 257;

pub(crate) fn cluster(input: Input, params: Params) -> Result<Clustering> {
    let (pairing, density) =
        (Pairing::new(input, None, Some(params.eps()))?, input.density(params.min_samples()));
    if pairing.is_empty() {
        return Ok(Clustering::default());
    }
    pairing.afford_search(if input.weights.is_some() { 16 } else { 8 })?;
    let limit = pairing.space().limit(params.eps());
    let counts_all =
        density.min_samples >= LONG_COUNT || density.weights.is_some_and(|weights| weights.any_negative);
    let question = if counts_all { Question::AllWithin { limit } } else { Question::SomeWithin { limit } };
    pairing.ask(question, |searcher| match searcher.core_graph() {
        Some(graph) => driver::cluster(graph, density, input.run),
        None => reference::cluster(pairing.space(), params.eps(), density, input.run),
    })
}
