//! What an algorithm is given, and how it turns that into a search.

use std::sync::Arc;

use fearless_simd::Level;

use super::neighbors::within::check_radius;
use crate::backend::{Processor, Question, Search, Searcher, bytes_a_row};
use crate::geometry::density::{Density, Weights};
use crate::geometry::space::Space;
use crate::index::{Indexed, Layout};
use crate::runtime::budget::afford;
use crate::runtime::run::Run;
use crate::runtime::{Error, Result};

/// Some points, and where their searches run.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub processor: &'a dyn Processor,
    /// The vector instructions for work on the host.
    pub level: Level,
    pub space: &'a Space<'a>,
    pub layout: &'a Layout,
    pub weights: Option<&'a Weights<'a>>,
    pub run: &'a Run<'a>,
}

impl<'a> Input<'a> {
    pub fn rows(&self) -> usize {
        self.space.len()
    }

    pub fn indexed(&self) -> Indexed<'a> {
        Indexed { space: self.space, layout: self.layout, run: self.run }
    }

    pub fn density(&self, min_samples: usize) -> Density<'a> {
        Density { min_samples, weights: self.weights }
    }

    pub fn refuse_weights(&self) -> Result<()> {
        if self.weights.is_some() { Err(Error::WeightsUnsupported) } else { Ok(()) }
    }

    /// Checks that there is memory to index the rows, and for this many more bytes a row.
    pub fn afford_search(&self, more: usize) -> Result<()> {
        afford(
            self.rows(),
            more.saturating_add(if self.layout.is_built() { 0 } else { bytes_a_row(self.space) }),
        )
    }
}

/// The indexed rows and the queries of one call, at a scale that suits both and the radius.
pub(crate) struct Pairing<'a> {
    pub input: Input<'a>,
    /// The indexed rows at another scale or with the zero axis, in the rare case that the queries or the
    /// radius need it.
    changed: Option<Box<(Space<'a>, Arc<ChangedLayout>)>>,
    outside: Option<(Space<'a>, Layout)>,
}

struct ChangedLayout {
    view_key: (f64, usize),
    layout: Layout,
}

impl<'a> Pairing<'a> {
    /// With no `queries`, the indexed rows are the queries.
    pub fn new(input: Input<'a>, queries: Option<Space<'a>>, radius: Option<f64>) -> Result<Self> {
        radius.map_or(Ok(()), check_radius)?;
        let (outside, changed) = match (queries, radius) {
            (Some(queries), _) => {
                input.space.admit(queries, radius).map(|(queries, changed)| (Some(queries), changed))?
            }
            (None, Some(radius)) => (None, input.space.rescaled_for(radius)?),
            (None, None) => (None, None),
        };
        let with_kept_layout = |space: Space<'a>| {
            let view_key = space.view_key();
            let make = || Ok(ChangedLayout { view_key, layout: Layout::default() });
            let kept =
                input.layout.changed.get_or_make(|kept: &ChangedLayout| kept.view_key == view_key, make)?;
            Ok::<_, Error>(Box::new((space, kept)))
        };
        let changed = changed.map(with_kept_layout).transpose()?;
        Ok(Self { input, changed, outside: outside.map(|space| (space, Layout::default())) })
    }

    /// The indexed rows as they are searched.
    fn searched(&self) -> Input<'_> {
        match self.changed.as_deref() {
            Some((space, kept)) => Input { space, layout: &kept.layout, ..self.input },
            None => self.input,
        }
    }

    pub fn space(&self) -> &Space<'_> {
        self.searched().space
    }

    pub fn queries(&self) -> &Space<'_> {
        self.outside.as_ref().map_or(self.space(), |outside| &outside.0)
    }

    pub fn is_own(&self) -> bool {
        self.outside.is_none()
    }

    /// Whether there is no pair to search.
    pub fn is_empty(&self) -> bool {
        self.space().len() == 0 || self.queries().len() == 0
    }

    /// The same indexed rows with only some of the queries, which are then outside queries.
    pub fn with_queries(&self, queries: &[u32]) -> Result<Pairing<'_>> {
        let outside = Some((self.queries().select(queries)?, Layout::default()));
        Ok(Pairing { input: self.searched(), changed: None, outside })
    }

    /// Checks that there is memory to index both sides, and for this many more bytes a query.
    pub fn afford_search(&self, more: usize) -> Result<()> {
        let Some((queries, _)) = &self.outside else { return self.searched().afford_search(more) };
        self.searched().afford_search(0)?;
        afford(queries.len(), bytes_a_row(queries).saturating_add(more))
    }

    fn search(&self, question: Question) -> Search<'_> {
        let run = self.input.run;
        let outside = self.outside.as_ref().map(|(space, layout)| Indexed { space, layout, run });
        Search { indexed: self.searched().indexed(), outside, question }
    }

    /// Gives `work` a searcher. Neither the indexed rows nor the queries may be empty.
    pub fn ask<R>(&self, question: Question, work: impl FnMut(&mut dyn Searcher) -> Result<R>) -> Result<R> {
        self.input.processor.ask(self.search(question), work)
    }
}
